"""The greedy edit loop of the verified stages. It skips scripts that fail input validation."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

lazy from tqdm import tqdm

from sif.errors import SifError
from sif.induction.input_validation import (
    MAX_CHARACTERS,
    MAX_NATS_PER_CHARACTER,
    is_english,
    is_in_distribution,
)
from sif.induction.script import Repair, Script
from sif.induction.stages.moves import apply_move
from sif.induction.stages.verified.likelihood import Events, ScriptLikelihood
from sif.io.tables import Record
lazy from sif.models.interfaces import LoglikelihoodFunction

log = logging.getLogger(__name__)

WINDOW_SIZE = 12  # events per LM input, which keeps the cost linear in a script's length
STRIDE = 8


@dataclass(frozen=True)
class Edit:
    index: int
    evidence: Record
    new_index: int | None = None
    """If None, the event is removed."""


type FindEdit = Callable[[ScriptLikelihood, Events], Edit | None]
"""Returns one edit that the LM has verified, or None."""


def apply_verified_edits(
    scripts: Sequence[Script],
    loglikelihood: LoglikelihoodFunction,
    find_edit: FindEdit,
    reason: str,
    evidence: tuple[str, ...],
    max_fraction: float = 1.0,
) -> Repair:
    """Apply the edits that `find_edit` returns, to at most `max_fraction` of a script's events."""
    repair = Repair([], [], evidence)
    skipped_by_cause: dict[str, list[Script]] = {}
    for script in tqdm(scripts, reason, delay=10, leave=False, unit="script"):
        try:
            order, evidence_by_index = _collect_edits(
                script, loglikelihood, find_edit, int(max_fraction * len(script.events))
            )
        except SifError as error:
            skipped_by_cause.setdefault(str(error), []).append(script)
            order, evidence_by_index = tuple(range(len(script.events))), {}
        repair.scripts.append(script.with_events(script.events[index] for index in order))
        for index, event_evidence in sorted(evidence_by_index.items()):
            move = {"change": "moved", "new_step": order.index(index) + 1} if index in order else {}
            repair.changes.append(
                script.row(index, **{"change": "removed", **move}, reason=reason, **event_evidence)
            )
    for cause, (first_script, *other_scripts) in skipped_by_cause.items():
        location = f"sample {first_script.sample} of {first_script.scenario!r}"
        remainder = f" and {len(other_scripts)} more" if other_scripts else ""
        log.warning("The `%s` check skipped %s%s. %s", reason, location, remainder, cause)
    return repair


def compute_confirmed_gain(
    compute_gain: Callable[[ScriptLikelihood], float],
    lm: ScriptLikelihood,
    second_verifier: LoglikelihoodFunction | None,
) -> float:
    """Average both LMs' gains. `second_verifier` runs only if the gain under `lm` is positive."""
    gain = compute_gain(lm)
    if second_verifier is None or gain <= 0:
        return gain
    return (gain + compute_gain(ScriptLikelihood(second_verifier, lm.scenario))) / 2


def get_sliding_windows(event_count: int) -> list[slice]:
    """Overlapping slices of at most `WINDOW_SIZE` that cover `event_count` events."""
    last_start = max(event_count - WINDOW_SIZE, 0)
    starts = [*range(0, last_start, STRIDE), last_start] if event_count > 1 else []
    return [slice(start, start + WINDOW_SIZE) for start in starts]


def get_context_events(events: Events, index: int) -> tuple[Events, Events]:
    """Up to `WINDOW_SIZE` events before `index`, and as many after it."""
    return events[max(index - WINDOW_SIZE, 0) : index], events[index + 1 : index + 1 + WINDOW_SIZE]


def _collect_edits(
    script: Script, loglikelihood: LoglikelihoodFunction, find_edit: FindEdit, max_edits: int
) -> tuple[tuple[int, ...], dict[int, Record]]:
    """Return the original indices of the resulting events, and the evidence for each edit."""
    if not is_english(script):
        raise SifError(
            f"The LM supports only English events of at most {MAX_CHARACTERS} characters."
        )
    lm = ScriptLikelihood(loglikelihood, script.scenario)
    order, evidence_by_index = tuple(range(len(script.events))), {}
    for _ in range(max_edits):
        if not (edit := find_edit(lm, tuple(script.events[index] for index in order))):
            break
        evidence_by_index[order[edit.index]] = edit.evidence
        if edit.new_index is None:
            order = order[: edit.index] + order[edit.index + 1 :]
        else:
            order = apply_move(order, (edit.index, edit.new_index))
    if evidence_by_index:
        first_events = tuple(script.events[index] for index in order[:WINDOW_SIZE])
        context, text = lm.build_ending_passage(first_events)
        [log_probability] = lm.score_passages([(context, text)])
        if not is_in_distribution(text, log_probability):
            raise SifError(
                "The text is too unlikely under the LM to verify edits: its surprisal exceeds "
                f"{MAX_NATS_PER_CHARACTER} nats per character. Check that it is English."
            )
    return order, evidence_by_index
