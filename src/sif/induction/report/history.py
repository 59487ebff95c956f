"""The history of a script: a diff of its events for each stage, with the logged reasons."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sif.induction.event_diff import find_common_subsequence
from sif.io.tables import Row

REASON_DESCRIPTIONS = {
    "irrelevant": "Removed as irrelevant",
    "repeat": "Removed as a repeat",
    "cut off": "Removed, since the length limit cut it off",
    "cycle": "Not moved, since the classifier's predictions form a cycle",
}
EVIDENCE_TEMPLATES = {
    "repeats": "matches “{}”",
    "precedes": "should come before “{}”",
    "follows": "should come after “{}”",
}
SCORE_TEMPLATES = {
    "probability": "probability {:.2f}",
    "similarity": "cosine similarity {:.2f}",
    "gain": "the LM prefers the result by {:.1f} nats",
    "distance": "edit distance {:.0f}",
}
RELEVANCE_SCORE_TEMPLATES = SCORE_TEMPLATES | {
    "probability": "probability of relevance {:.2f}",
    "similarity": "cosine similarity to the other events {:.2f}",
}


class DiffLine(NamedTuple):
    event: str
    change: str = ""
    """`removed`, `moved`, `added`, `cycle`, or empty for an unchanged event."""
    note: str = ""


def build_history(
    events_by_stage: Mapping[str, Sequence[str]], changes_by_stage: Mapping[str, Sequence[Row]]
) -> Iterator[tuple[str, list[DiffLine]]]:
    """Each stage's name, and its diff against the previous stage."""
    previous_events = None
    for stage, events in events_by_stage.items():
        changes = {
            int(row.get_number("step")) - 1: row for row in changes_by_stage[stage] if row["step"]
        }
        if previous_events is None:  # events that the parser dropped are only in its change log
            previous_events = list(events)
            for index in sorted(changes):
                previous_events.insert(index, changes[index]["event"])
        yield stage, diff_events(previous_events, events, changes)
        previous_events = list(events)


def diff_events(
    before: Sequence[str], after: Sequence[str], changes: Mapping[int, Row]
) -> list[DiffLine]:
    """The fewest moves, removals and additions. `changes` is keyed by the index in `before`.

    `changes` alone is insufficient: a stage may log events that only shifted, or log nothing.
    """
    matches = find_common_subsequence(before, after, avoided_indices=changes)
    unmatched_indices = [index for index in range(len(before)) if index not in matches.values()]
    lines = []
    for new_index, event in enumerate(after):
        if new_index in matches:
            change = changes.get(matches[new_index])
            if change and change["reason"] == "cycle":
                lines.append(DiffLine(event, "cycle", _explain_change(change)))
            else:
                lines.append(DiffLine(event))
        elif old_indices := [index for index in unmatched_indices if before[index] == event]:
            unmatched_indices.remove(old_index := old_indices[0])
            note = _format_note(f"Moved from step {old_index + 1}", changes.get(old_index))
            lines.append(DiffLine(event, "moved", note))
        else:
            lines.append(DiffLine(event, "added", "Added"))
    for index in reversed(unmatched_indices):
        insert_index = max(
            (new_index + 1 for new_index, old_index in matches.items() if old_index < index),
            default=0,
        )
        note = _explain_change(changes[index]) if index in changes else "Removed."
        lines.insert(insert_index, DiffLine(before[index], "removed", note))
    return lines


def _explain_change(change: Row) -> str:
    reason = change["reason"]
    return _format_note(REASON_DESCRIPTIONS.get(reason, f"Removed as {reason}"), change)


def _format_note(description: str, change: Row | None) -> str:
    """`description`, followed by the evidence and the scores in `change`."""
    if not change:
        return f"{description}."
    evidence = [
        template.format(change[column])
        for column, template in EVIDENCE_TEMPLATES.items()
        if change.get(column)
    ]
    templates = RELEVANCE_SCORE_TEMPLATES if change["reason"] == "irrelevant" else SCORE_TEMPLATES
    scores = [
        template.format(change.get_number(column))
        for column, template in templates.items()
        if change.get(column)
    ]
    note = f"{description}: it {' and '.join(evidence)}" if evidence else description
    return f"{note} ({'; '.join(scores)})." if scores else f"{note}."
