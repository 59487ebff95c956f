"""Each type of corruption must change the metric that is designed to detect it."""

import random
from itertools import islice

import numpy as np
import pytest

from sif.bundle import RESOURCES
from sif.induction.evaluation.score_table import build_score_table
from sif.induction.script import Script, group_by_scenario, read_scripts
from tiny import embed_bag_of_words

STARTER_SCRIPTS = read_scripts(RESOURCES / "starter/scripts.tsv")
CORPUS = dict(islice(group_by_scenario(STARTER_SCRIPTS).items(), 8))
CANDIDATES = [script for scripts in CORPUS.values() for script in scripts[:2]]
REFERENCES = [script for scripts in CORPUS.values() for script in scripts[2:]]


def compute_scores(corrupt=lambda script: script.events):
    corrupted_scripts = [script.with_events(corrupt(script)) for script in CANDIDATES]
    return build_score_table(corrupted_scripts, REFERENCES, [], embed_bag_of_words)[1][0]


@pytest.fixture(scope="module")
def baseline():
    return compute_scores()


def test_truncation_lowers_coverage(baseline):
    assert compute_scores(lambda script: script.events[:3])["coverage"] < 0.6 * baseline["coverage"]


def test_shuffling_lowers_order_agreement_but_not_coverage(baseline):
    rng = random.Random(0)
    shuffled_scores = compute_scores(lambda script: rng.sample(script.events, len(script.events)))
    assert shuffled_scores["order_agreement"] < baseline["order_agreement"] - 20
    assert shuffled_scores["coverage"] == baseline["coverage"]


def test_duplication_raises_repetition_but_not_coverage(baseline):
    repeated_scores = compute_scores(
        lambda script: [*script.events, *(f"{event}!" for event in script.events)]
    )
    assert repeated_scores["repetition"] >= 50 > 2 * baseline["repetition"]
    assert repeated_scores["coverage"] == baseline["coverage"]


def test_wrong_scenario_lowers_precision_and_coverage(baseline):
    swapped_scores = compute_scores(lambda script: CANDIDATES[CANDIDATES.index(script) - 2].events)
    assert swapped_scores["precision"] < baseline["precision"] / 3
    assert swapped_scores["coverage"] < baseline["coverage"] / 3


def test_identical_samples_have_zero_diversity(baseline):
    assert (
        compute_scores(lambda script: CORPUS[script.scenario][0].events)["diversity"]
        == 0
        < baseline["diversity"]
    )


def test_empty_script_scores_zero():
    scores = compute_scores(lambda _: [])
    assert (scores["coverage"], scores["precision"], scores["bleu"]) == (0, 0, 0)
    assert np.isnan(scores["order_agreement"])


def test_human_baseline_excludes_the_scored_reference():
    references = [Script("s", "1", ("go", "pay")), Script("s", "2", ("pay", "go", "juggle"))]
    _, (_, human) = build_score_table(references, references, [], embed_bag_of_words, human=True)
    assert human["method"] == "human"
    assert human["order_agreement"] == 0
    assert human["precision"] == pytest.approx(100 * (1 + 2 / 3) / 2)
