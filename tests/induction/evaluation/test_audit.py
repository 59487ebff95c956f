"""The audit of script repair, on repairs whose effect is known."""

import random

from hypothesis import given
from hypothesis import strategies as st

from sif.induction.evaluation.audit import CORRUPTIONS, audit_repair
from sif.induction.script import Repair, Script
from sif.induction.stages.paper.dedup import drop_repeats

ORIGINALS = [
    Script(f"scenario {n}", "1", tuple(f"get the {letter}{n}" for letter in "abcde"))
    for n in range(12)
]


def run_audit(repair, **options):
    rows = audit_repair(ORIGINALS, ORIGINALS, repair, seed=0, **options)
    return {row["measure"]: (row["scripts"], row["share"]) for row in rows}


def test_categories_have_equal_counts_and_separate_rows():
    assert run_audit(drop_repeats) == {
        "changed": (12, 0),
        "restored": (12, 2 / 12),
        "restored: moved": (4, 0),
        "restored: foreign": (4, 0),
        "restored: repeat": (4, 0.5),
        "restored: repeat in the same words": (2, 1),
        "restored: repeat in other words": (2, 0),
    }


def test_repair_may_reorder_scripts():
    def sort_events(scripts):
        return Repair(
            [script.with_events(sorted(script.events)) for script in reversed(scripts)], []
        )

    rates = run_audit(sort_events, limit=6)
    assert (rates["changed"], rates["restored: moved"]) == ((6, 0), (2, 1))


def test_changes_to_originals_are_counted():
    def truncate_events(scripts):
        return Repair([script.with_events(script.events[:4]) for script in scripts], [])

    assert run_audit(truncate_events)["changed"] == (12, 1)


def test_empty_scripts_yield_no_rows():
    assert not list(audit_repair([Script("s", "1", ())], [], drop_repeats, seed=0))


@given(st.lists(st.sampled_from(["get it", "b", "c", "d"]), max_size=6), st.integers(0, 99))
def test_corruption_changes_one_event_or_returns_none(events, seed):
    script = Script("s", "1", tuple(events))
    for corrupt in CORRUPTIONS.values():
        if corrupted := corrupt(script, [script, *ORIGINALS], random.Random(seed)):
            assert corrupted.events != script.events
            assert list_single_deletions(corrupted.events) & (
                list_single_deletions(script.events) | {script.events}
            )


def list_single_deletions(events):
    return {events[:index] + events[index + 1 :] for index in range(len(events))}
