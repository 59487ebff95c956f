"""Formatting scripts as an LM's training texts and prompts."""

from collections.abc import Mapping
from pathlib import Path

lazy from lemminflect import getLemma

from sif.induction.config import PromptConfig
from sif.induction.corpus.folds import Fold
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import Script, normalize_scenario
from sif.io.files import StrPath
from sif.io.tables import read_table, write_table

TRAINING_COLUMNS = ("scenario", "sample", "opening", "text")
PROMPT_COLUMNS = ("scenario", "opening")


def derive_plain_form(scenario: str) -> str:
    """Lemmatize a leading gerund: "baking a cake" becomes "bake a cake"."""
    verb, separator, remainder = scenario.partition(" ")
    lemmas = getLemma(verb, upos="VERB") if verb.endswith("ing") else ()
    return f"{lemmas[0]}{separator}{remainder}" if lemmas else scenario


def read_plain_forms(path: StrPath | None) -> dict[str, str]:
    rows = read_table(Path(path).expanduser(), ("scenario", "plain")) if path else ()
    return {normalize_scenario(row["scenario"]): row.get_text("plain").lower() for row in rows}


def format_prompt(prompt: PromptConfig, scenario: str, plain_forms: Mapping[str, str]) -> str:
    plain_form = (
        (plain_forms.get(scenario) or derive_plain_form(scenario))
        if prompt.needs_plain_form
        else ""
    )
    return prompt.opening.format(scenario=scenario, plain=plain_form)


def format_events(prompt: PromptConfig, script: Script) -> str:
    events = [event.lower() for event in script.events]
    if prompt.event_tags is None:
        return join_numbered_steps(events)
    start_tag, end_tag = prompt.event_tags
    return " ".join(f"{start_tag} {event} {end_tag}" for event in events)


def write_lm_texts(
    fold: Fold,
    prompt: PromptConfig,
    plain_forms: Mapping[str, str],
    training_path: StrPath,
    test_path: StrPath,
) -> None:
    """Write the LM's training texts, validation scenario included, and its test prompts."""
    scripts = fold.train + fold.validation
    scenarios = {*(script.scenario for script in scripts), *fold.test_scenarios}
    prompt_by_scenario = {
        scenario: format_prompt(prompt, scenario, plain_forms) for scenario in scenarios
    }
    training_rows = (
        {
            "scenario": script.scenario,
            "sample": script.sample,
            "opening": prompt_by_scenario[script.scenario],
            "text": f"{prompt_by_scenario[script.scenario]} {format_events(prompt, script)}",
        }
        for script in scripts
    )
    write_table(training_path, TRAINING_COLUMNS, training_rows)
    prompt_rows = (
        {"scenario": name, "opening": prompt_by_scenario[name]} for name in fold.test_scenarios
    )
    write_table(test_path, PROMPT_COLUMNS, prompt_rows)


def read_training_texts(path: StrPath, is_encoder_decoder: bool = False) -> list[tuple[str, str]]:
    """(context, text) pairs. A causal LM gets no context, because its loss is on the whole line."""
    texts = []
    for row in read_table(path, ("opening", "text") if is_encoder_decoder else ("text",)):
        context = row.get_text("opening") if is_encoder_decoder else ""
        texts.append((context, row.get_text("text").removeprefix(context)))
    return texts
