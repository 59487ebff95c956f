"""Bootstrap intervals, paired tests and the summary tables."""

from itertools import product

import numpy as np
import pytest

from sif.bundle import RESOURCES
from sif.induction.evaluation.bootstrap import RESAMPLE_COUNT, Estimate
from sif.induction.evaluation.summary import Summary


def build_scenario_rows(get_rouge_l, folds=(1, 2), seeds=(1,), scenario_count=1):
    shared_fields = {"lm": "a", "prompt": "custom", "method": "paper", "scripts": 5}
    return [
        {**shared_fields, "stage": stage, "fold": fold, "seed": seed, "scenario": f"{fold}-{index}"}
        | {"rouge_l": get_rouge_l(stage, fold, seed, index)}
        | {"bleu": 100, "bleu_counts": "4 3 2 1 4 3 2 1 4 4"}
        for stage in ("generated", "relevant")
        for fold, seed, index in product(folds, seeds, range(scenario_count))
    ]


def test_standard_deviations_over_folds_and_seeds():
    rows = build_scenario_rows(lambda _, fold, seed, __: 10 * fold + seed, seeds=(1, 3))
    table4_row, _ = Summary(rows).build_table4({}, RESOURCES / "published_bleu.tsv")
    assert (table4_row["bleu"], table4_row["rouge_l"]) == pytest.approx((100, 17))
    assert (table4_row["folds"], table4_row["seeds"]) == ("1 2", "1 3")
    assert (table4_row["rouge_l_sd"], table4_row["rouge_l_seed_sd"]) == pytest.approx(
        (50**0.5, 2**0.5)
    )


def test_interval_matches_normal_approximation_and_test_is_paired():
    base_scores = np.random.default_rng(0).normal(30, 10, (9, 5))

    def compare_stages(get_difference):
        def get_rouge_l(stage, fold, _, index):
            return base_scores[fold, index] + (get_difference(index) if stage == "relevant" else 0)

        summary = Summary(build_scenario_rows(get_rouge_l, folds=range(1, 9), scenario_count=5))
        table4_row, _ = summary.build_table4({}, RESOURCES / "published_bleu.tsv")
        interval_width = table4_row["rouge_l_high"] - table4_row["rouge_l_low"]
        assert interval_width == pytest.approx(2 * 1.96 * base_scores[1:].std() / 40**0.5, rel=0.1)
        return next(row for row in summary.build_comparisons() if row["metric"] == "rouge_l")

    constant, varying = compare_stages(lambda index: 0.1), compare_stages(lambda index: index - 1.9)
    assert constant["difference"] == pytest.approx(varying["difference"])
    assert constant["p_value"] < 0.01 < 0.3 < varying["p_value"]


@pytest.mark.parametrize("scenario_count", [5, 10, 40])
def test_false_positive_rate_is_near_nominal_level(scenario_count):
    rng = np.random.default_rng(0)
    weights = (
        rng.multinomial(scenario_count, np.full(scenario_count, 1 / scenario_count), RESAMPLE_COUNT)
        / scenario_count
    )
    null_estimates = [
        Estimate(values.mean(), weights @ values, scenario_count)
        for values in rng.normal(size=(1000, scenario_count))
    ]
    assert 0.03 < np.mean([estimate.p_value < 0.05 for estimate in null_estimates]) < 0.09
    assert 0.03 < np.mean([np.prod(estimate.interval) > 0 for estimate in null_estimates]) < 0.09


@pytest.mark.parametrize("scenario_count", [1, 3, 4, 5])
def test_too_few_scenarios_give_note_instead_of_interval(scenario_count):
    """Additional seeds do not increase the scenario count."""
    rows = build_scenario_rows(
        lambda stage, _, __, index: index * len(stage), [1], (1, 2, 3), scenario_count
    )
    summary = Summary(rows)
    table4_row, _ = summary.build_table4({}, RESOURCES / "published_bleu.tsv")
    comparison = next(row for row in summary.build_comparisons() if row["metric"] == "rouge_l")
    bounds = (
        table4_row["rouge_l_low"],
        table4_row["bleu_high"],
        comparison["low"],
        comparison["high"],
        comparison["p_value"],
    )
    assert np.isnan(bounds).tolist() == [scenario_count < 5] * 5
    for row in (table4_row, comparison):
        assert row["scenarios"] == scenario_count
        assert ("at least 5 scenarios" in (row["interval_note"] or "")) == (scenario_count < 5)
