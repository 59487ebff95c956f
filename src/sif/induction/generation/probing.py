"""Probing a pretrained LM with 16 prompt variants (section 3 of the paper)."""

from collections.abc import Iterator, Mapping

from sif.errors import SifError
from sif.induction.config import PromptConfig
from sif.induction.generation.prompts import format_prompt
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import normalize_scenario
from sif.io.files import StrPath
from sif.io.tables import Record, read_table

PROBE_PROMPT_NAMES = ("expect", "ordered", "describe", "sequence")
PREFIX_EVENT_COLUMNS = ("first_event", "second_event")
PROBE_COLUMNS = ("scenario", "beginning", "continuation", "opening")
OUTPUT_COLUMNS = (*PROBE_COLUMNS, "sample", "output", "cut_off")


def build_probes(
    events_path: StrPath, prompts: Mapping[str, PromptConfig], plain_forms: Mapping[str, str]
) -> Iterator[Record]:
    """Yield the product of the rows of `events_path`, `prompts` and four continuations."""
    rows = list(read_table(events_path, ("scenario", *PREFIX_EVENT_COLUMNS)))
    if not rows:
        raise SifError(f"{events_path} has no scenario. Add a row, or set `probe_models: []`.")
    for row in rows:
        scenario = normalize_scenario(row.get_text("scenario"))
        events = [row.get_text(column).lower() for column in PREFIX_EVENT_COLUMNS]
        continuations = {
            "none": "",
            "number": "1.",
            "one event": join_numbered_steps(events[:1]),
            "two events": join_numbered_steps(events),
        }
        for prompt_name, prompt in prompts.items():
            for name, continuation in continuations.items():
                text = f"{format_prompt(prompt, scenario, plain_forms)} {continuation}".rstrip()
                yield dict(zip(PROBE_COLUMNS, (scenario, prompt_name, name, text), strict=True))
