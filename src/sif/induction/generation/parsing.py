"""Parsing an LM's completions into scripts."""

import logging
import re
from collections import Counter

from sif.errors import SifError
from sif.induction.config import PromptConfig
from sif.induction.parsing import ParseDiagnostics, split_numbered_steps, split_steps
from sif.induction.script import Repair, Script, check_limits, normalize_scenario
from sif.io.files import StrPath
from sif.io.tables import read_table

log = logging.getLogger(__name__)


def parse_completion(
    text: str,
    prompt: PromptConfig,
    cut_off: bool,
    tuned: bool = False,
    diagnostics: ParseDiagnostics | None = None,
) -> tuple[list[str], str]:
    """Return the complete events, and the fragment of a last event truncated by the length limit.

    An LM that was `tuned` on the prompt has a fixed list format, so none of its text is dropped.
    For other LMs, `diagnostics` receives the dropped lines.
    """
    segments = [text]
    if prompt.event_tags is None:
        segments = split_numbered_steps(text) if tuned else split_steps(text, diagnostics)
    # A special token of the prompt is never part of an event, so it is a delimiter like the tags.
    if delimiters := sorted({*prompt.tokens, *(prompt.event_tags or ())}, key=len, reverse=True):
        boundary = re.compile("|".join(map(re.escape, delimiters)))
        segments = [part.strip() for segment in segments for part in boundary.split(segment)]
    fragment = segments.pop() if cut_off else ""
    return [segment for segment in segments if segment], fragment


def parse_samples(path: StrPath, prompt: PromptConfig, count: int, tuned: bool = False) -> Repair:
    """Parse the first `count` samples of each scenario, and log the number of dropped lines."""
    repair = Repair([], [])
    sample_counts: Counter[str] = Counter()
    diagnostics = ParseDiagnostics()
    rows = list(read_table(path, ("scenario", "sample", "output", "cut_off")))
    if rows and not any(row["output"].strip() for row in rows):
        raise SifError(f"Every `output` in {path} is empty. Delete the file to sample again.")
    for row in rows:
        scenario = normalize_scenario(row.get_text("scenario"))
        sample_counts[scenario] += 1
        if sample_counts[scenario] > count:
            continue
        cut_off = row.get_choice("cut_off", ("0", "1")) == "1"
        events, fragment = parse_completion(row["output"], prompt, cut_off, tuned, diagnostics)
        check_limits(events, row.location)
        script = Script(scenario, row.get_text("sample"), tuple(events))
        repair.scripts.append(script)
        if fragment:
            untrimmed_script = script.with_events([*events, fragment])
            repair.changes.append(
                untrimmed_script.row(len(events), change="removed", reason="cut off")
            )
    if dropped_lines := diagnostics.dropped_lines:
        log.warning(
            "%s: lines dropped as titles or remarks: %d, such as %.80r.",
            path,
            len(dropped_lines),
            dropped_lines[0],
        )
    return repair
