"""The three stages of SIF, with stub classifiers."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from sif.induction.script import Script
from sif.induction.stages.paper.dedup import drop_repeats
from sif.induction.stages.paper.order import reorder_events
from sif.induction.stages.paper.relevance import drop_irrelevant_events


def make_classifier(predicate):
    return lambda inputs: np.array(
        [[0.1, 0.9] if predicate(*segments[1:]) else [0.8, 0.2] for segments in inputs]
    ).reshape(-1, 2)


def make_script(*events):
    return Script("s", "1", events)


def test_irrelevant_events_are_removed_with_probability():
    repair = drop_irrelevant_events(
        [make_script("Good", "bad"), make_script("bad"), make_script()],
        make_classifier("good".__eq__),
    )
    assert [script.events for script in repair.scripts] == [("Good",), (), ()]
    assert [(row["step"], row["probability"]) for row in repair.changes] == [(2, 0.2), (1, 0.2)]


def test_max_distance_controls_dedup():
    script = make_script("get in", "get on", "Get in", "leave")
    assert drop_repeats([script]).scripts[0].events == ("get in", "get on", "leave")
    fuzzy_repair = drop_repeats([script], max_distance=1)
    assert fuzzy_repair.scripts[0].events == ("get in", "leave")
    assert [(row["repeats"], row["distance"]) for row in fuzzy_repair.changes] == [
        ("get in", 1),
        ("get in", 0),
    ]


@given(st.lists(st.sampled_from("abcd")))
def test_dedup_keeps_first_occurrences(events):
    assert drop_repeats([make_script(*events)]).scripts[0].events == tuple(dict.fromkeys(events))


@given(st.lists(st.sampled_from("abcdefgh"), unique=True))
def test_consistent_classifier_sorts_script(events):
    repair = reorder_events(
        [make_script(*events)], make_classifier(lambda first, second: first < second)
    )
    assert repair.scripts[0].events == tuple(sorted(events))
    moved_events = {row["event"] for row in repair.changes}
    unmoved_events = [event for event in events if event not in moved_events]
    assert unmoved_events == sorted(unmoved_events)
    for row in repair.changes:
        assert sorted(events)[row["new_step"] - 1] == row["event"]
        first, second = row.get("follows", row["event"]), row.get("precedes", row["event"])
        assert first < second
        assert events.index(first) > events.index(second), "the evidence pair was already in order"


def test_single_move_logs_one_change():
    repair = reorder_events(
        [make_script(*"bcdea"), make_script(*"eabcd")], make_classifier(str.__lt__)
    )
    assert [(row["event"], row["new_step"]) for row in repair.changes] == [("a", 1), ("e", 5)]


def test_cycle_keeps_order_and_is_logged():
    repair = reorder_events(
        [make_script("b", "a", "c")],
        make_classifier(lambda *pair: "".join(pair) in ("ab", "bc", "ca")),
    )
    assert repair.scripts[0].events == ("b", "a", "c")
    assert sorted(row["event"] + row["precedes"] for row in repair.changes) == ["ab", "bc", "ca"]
