"""The joint stages and selection with stub classifiers, antonym detection and SVG output."""

from itertools import permutations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.errors import SifError
from sif.induction.paraphrases import find_opposites
from sif.induction.partial_order.drawing import write_svg
from sif.induction.script import Script
from sif.induction.stages.joint import order as joint_order
from sif.induction.stages.joint.order import find_best_order, reorder_by_probability, score_order
from sif.induction.stages.joint.relevance import drop_calibrated_events
from sif.induction.stages.selection import consensus
from sif.induction.stages.selection.consensus import select_scripts


def make_classifier(get_probability):
    return lambda inputs: np.array(
        [
            [1 - get_probability(*segments[1:]), get_probability(*segments[1:])]
            for segments in inputs
        ]
    ).reshape(-1, 2)


def make_script(*events, sample=1):
    return Script("s", str(sample), events)


def make_pool(*texts):
    return [
        make_script(*filter(None, text.split(", ")), sample=n) for n, text in enumerate(texts, 1)
    ]


def sample_log_odds(event_count, seed):
    log_odds = np.random.default_rng(seed).normal(size=(event_count, event_count))
    return log_odds - log_odds.T


def test_calibrated_relevance_respects_threshold_and_max_fraction(tmp_path):
    rows = "".join(f"relevance\t1\t{p / 100}\nrelevance\t0\t0\norder\t1\t0\n" for p in range(101))
    (tmp_path / "answers.tsv").write_text(f"question\tlabel\tprobability\n{rows}")
    scripts = [make_script("0.3", "0.9", "0.19"), make_script("0.1", "0.01", "0.02"), make_script()]
    repair = drop_calibrated_events(
        scripts, make_classifier(float), tmp_path / "answers.tsv", 0.2, 0.34
    )
    assert [script.events for script in repair.scripts] == [("0.3", "0.9"), ("0.1", "0.02"), ()]


@pytest.mark.parametrize(
    "pair",
    [
        ("get on the bus", "Get off the bus."),
        ("lock the door", "unlock the door"),
        ("put the cake in the oven", "take the cake out of the oven"),
        ("put on left shoe", "put on right shoe"),
        ("drive to the store", "drive from the store"),
        ("stir it", "do not stir it"),
    ],
)
def test_find_opposites_detects_pair(pair):
    assert find_opposites(pair).tolist() == [[False, True], [True, False]]


@given(st.integers(0, 6), st.integers(0, 1000))
def test_best_order_matches_brute_force(event_count, seed):
    log_odds = sample_log_odds(event_count, seed)
    best_score = max(score_order(log_odds, order) for order in permutations(range(event_count)))
    assert sorted(find_best_order(log_odds)) == list(range(event_count))
    assert score_order(log_odds, find_best_order(log_odds)) == pytest.approx(best_score)


def test_local_search_is_near_optimal(monkeypatch):
    cases = [sample_log_odds(10, seed) for seed in range(30)]
    exact_score = sum(score_order(log_odds, find_best_order(log_odds)) for log_odds in cases)
    monkeypatch.setattr(joint_order, "MAX_EXACT_EVENTS", 0)
    assert (
        0.97 * exact_score
        < sum(score_order(log_odds, find_best_order(log_odds)) for log_odds in cases)
        <= exact_score + 1e-9
    )


def test_consistent_classifier_sorts_max_length_script():
    events = [f"{n:03}" for n in np.random.default_rng(0).permutation(500)]
    repair = reorder_by_probability(
        [make_script(*events)], make_classifier(lambda a, b: 0.9 - 0.8 * (a > b)), 0.5
    )
    assert repair.scripts[0].events == tuple(sorted(events))


def test_cycle_is_broken_at_weakest_pair():
    probabilities = {"ab": 0.9, "bc": 0.9, "ca": 0.6}
    cyclic_classifier = make_classifier(
        lambda a, b: probabilities.get(a + b) or 1 - probabilities[b + a]
    )
    repair = reorder_by_probability([make_script("c", "b", "a")], cyclic_classifier, trust=0)
    assert repair.scripts[0].events == ("a", "b", "c")


def test_low_confidence_and_repeated_events_keep_order():
    scripts = [make_script("b", "a"), make_script("soap", "rinse", "wax", "rinse")]
    repair = reorder_by_probability(
        scripts, make_classifier(lambda a, b: 0.55 if a < b else 0.45), 0.5
    )
    assert (repair.scripts, repair.changes) == (scripts, [])


def test_svg_escapes_text_and_aligns_unordered_events(tmp_path):
    markup_script = make_script("<script>&\x00", "b", "c")
    edges = [
        markup_script.row(0, later_step=3),
        markup_script.row(1, later_step=3),
        markup_script.row(2),
    ]
    write_svg(edges, tmp_path / "order.svg")
    boxes = ElementTree.parse(tmp_path / "order.svg").findall("{*}g")
    y_by_title = {box.findtext("{*}title"): int(box.find("{*}rect").get("y")) for box in boxes}
    assert y_by_title["<script>& "] == y_by_title["b"] < y_by_title["c"]


def test_selection_prefers_consensus_and_skips_duplicates():
    samples = make_pool(
        *("fly a kite, feed a cat, sing", ""),
        *["walk in, pay the man, sit down"] * 3,
        "walk to the door, pay, sit on a chair",
    )
    repair = select_scripts(samples, keep=2)
    assert [script.sample for script in repair.scripts] == ["3", "6"]
    assert [(row["sample"], row.get("copy_of")) for row in repair.changes] == [
        *[("1", None), ("2", None)],
        *[("4", "3"), ("5", "3")],
    ]
    selected_scripts = select_scripts(samples, keep=5).scripts
    assert [script.sample for script in selected_scripts] == ["3", "6", "1", "4", "5"]


SAMPLES = st.lists(
    st.lists(st.sampled_from(["go in", "Go in.", "pay", "sit down", "go out", "?"]), max_size=5),
    min_size=1,
    max_size=8,
).map(lambda scripts: [make_script(*events, sample=n) for n, events in enumerate(scripts)])


@given(SAMPLES, st.integers(1, 6))
def test_selection_returns_distinct_unchanged_samples(samples, keep):
    repair = select_scripts(samples, keep=keep)
    assert len(set(repair.scripts)) == min(keep, len(samples))
    assert set(repair.scripts) <= set(samples)
    assert len(repair.scripts) + len(repair.changes) == len(samples)


def test_oversized_pool_raises_error(monkeypatch):
    monkeypatch.setattr(consensus, "MAX_POOL", 2)
    with pytest.raises(SifError, match="has 3 samples"):
        select_scripts(make_pool("a", "b", "c"), keep=1)
