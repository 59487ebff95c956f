"""Step 2 of SIF: removing the events that repeat an earlier one."""

from collections.abc import Sequence

lazy import editdistance

from sif.induction.script import Repair, Script


def drop_repeats(scripts: Sequence[Script], max_distance: int = 0) -> Repair:
    """Drop each event within case-insensitive edit distance `max_distance` of a kept event."""
    repair = Repair([], [], evidence=("repeats", "distance"))
    for script in scripts:
        kept_events: list[str] = []
        for index, event in enumerate(script.events):
            for earlier_event in kept_events:
                if (
                    distance := editdistance.eval(event.lower(), earlier_event.lower())
                ) <= max_distance:
                    evidence = {"repeats": earlier_event, "distance": distance}
                    repair.changes.append(
                        script.row(index, change="removed", reason="repeat", **evidence)
                    )
                    break
            else:
                kept_events.append(event)
        repair.scripts.append(script.with_events(kept_events))
    return repair
