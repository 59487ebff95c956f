"""Few-shot prompts: an instruction, `lm.examples` scripts, and the target scenario's prompt."""

from collections.abc import Iterable, Mapping, Sequence

from sif.config.models import LanguageModelConfig
from sif.induction.config import PromptConfig
from sif.induction.generation.prompts import format_events, format_prompt
from sif.induction.metrics.overlap import RougeL
from sif.induction.script import Script, group_by_scenario

PREFERRED_EVENT_COUNTS = range(7, 10)
MAX_COMPARED_SCRIPTS = 200


def select_examples(corpus: Iterable[Script], count: int) -> list[Script]:
    """Select the medoid script of each of the `count` scenarios with the highest agreement.

    These scripts are short and simply worded, and the LM imitates their style.
    """
    medoids = [
        _find_medoid(scripts[:MAX_COMPARED_SCRIPTS])
        for scripts in group_by_scenario(corpus).values()
    ]
    return [script for _, script in sorted(medoids, key=lambda medoid: -medoid[0])[:count]]


def format_few_shot_prompt(
    lm: LanguageModelConfig,
    prompt: PromptConfig,
    examples: Sequence[Script],
    scenario: str,
    plain_forms: Mapping[str, str],
) -> str:
    """Examples of `scenario` itself are excluded, because the LM would copy them."""
    included_examples = [example for example in examples if example.scenario != scenario][
        : lm.examples
    ]
    lines = (
        f"{format_prompt(prompt, example.scenario, plain_forms)} {format_events(prompt, example)}"
        for example in included_examples
    )
    return "\n\n".join(
        filter(None, [lm.instruction, *lines, format_prompt(prompt, scenario, plain_forms)])
    )


def _find_medoid(scripts: Sequence[Script]) -> tuple[float, Script]:
    """Maximize the mean ROUGE-L to `scripts`, within `PREFERRED_EVENT_COUNTS` if possible."""
    events = [script.events for script in scripts]
    agreement = RougeL(events)(events).mean(axis=1)
    best_index = max(
        range(len(scripts)),
        key=lambda index: (len(events[index]) in PREFERRED_EVENT_COUNTS, agreement[index]),
    )
    # Newlines are removed, because a newline is the stop sequence of a sample.
    normalized_events = (" ".join(event.split()).rstrip(" .") for event in events[best_index])
    return agreement[best_index], scripts[best_index].with_events(normalized_events)
