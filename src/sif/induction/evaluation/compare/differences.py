"""Paired tests between the systems of two runs or script tables, over their common scenarios."""

import logging
from collections.abc import Iterator, Sequence

from sif.induction.evaluation.bootstrap import (
    MIN_SCENARIOS,
    Bootstrap,
    Estimate,
    find_scored_scenarios,
)
from sif.induction.evaluation.compare.pairing import SystemPair, build_pair_fields
from sif.induction.metrics.base import Metric
from sif.induction.metrics.inputs import Requirement
from sif.induction.metrics.scores import REPETITION_KEYS
from sif.io.tables import Record, group_rows

log = logging.getLogger(__name__)

DIFFERENCE_COLUMNS = ("metric", "a", "b", "difference", "low", "high", "p", "scenarios", "note")
MIN_CALIBRATED_SCENARIOS = 20
"""With fewer scenarios, the p-values are anti-conservative."""
SELECTION_BIAS_NOTE = "There is no test of `sense`, since its critic also selected the scripts."


def build_difference_table(
    pairs: Sequence[SystemPair], metrics: Sequence[Metric]
) -> tuple[list[str], list[Record]]:
    """The columns, and a row for each pair and each metric that both systems have."""
    pair_fields = build_pair_fields(pairs)
    rows: list[Record] = [
        {**fields, **row}
        for fields, pair in zip(pair_fields, pairs, strict=True)
        for row in _compare_pair(pair, metrics)
    ]
    for note in dict.fromkeys(row["note"] for row in rows if row["note"]):
        log.warning(note)
    return [*pair_fields[0], *DIFFERENCE_COLUMNS], rows


def _compare_pair(pair: SystemPair, metrics: Sequence[Metric]) -> Iterator[Record]:
    scenarios_a, scenarios_b = (system.scenarios for system in pair)
    common_scenarios, notes = scenarios_a & scenarios_b, []
    if scenarios_a != scenarios_b:
        notes.append(
            f"Only the scenarios that both inputs have are compared: {len(common_scenarios)} of "
            f"A's {len(scenarios_a)} and B's {len(scenarios_b)}."
        )
    if MIN_SCENARIOS <= len(common_scenarios) < MIN_CALIBRATED_SCENARIOS:
        notes.append(f"With only {len(common_scenarios)} scenarios, `p` is biased toward 0.")
    rows_a, rows_b = (
        [row for row in system.rows if row["scenario"] in common_scenarios] for system in pair
    )
    for input_name, rows in (("A", rows_a), ("B", rows_b)):
        if (seed_count := len(group_rows(rows, ["seed"]))) > 1:
            notes.append(f"{input_name} is the mean of {seed_count} seeds.")
    # The mean of per-fold BLEU differs from corpus BLEU, so it requires identical folds.
    has_same_folds = _get_fold_partition(rows_a) == _get_fold_partition(rows_b)
    repetition_keys = REPETITION_KEYS if has_same_folds else ("seed",)
    is_critic_selected = any(row.get("sense_note") for system in pair for row in system.rows)
    bootstrap = Bootstrap(list(common_scenarios))
    for metric in metrics:
        # A scenario may have a score in one input only, such as the diversity of a single script.
        scored_scenarios = find_scored_scenarios(metric, rows_a) & find_scored_scenarios(
            metric, rows_b
        )
        if scored_scenarios:
            estimate_a, estimate_b = (
                bootstrap.estimate_metric(
                    metric, _mask_scores(rows, metric, scored_scenarios), repetition_keys
                )
                for rows in (rows_a, rows_b)
            )
            is_biased = is_critic_selected and Requirement.CRITIC in metric.requirements
            yield {
                "metric": metric.name,
                **_test_difference(estimate_a, estimate_b, notes, is_biased),
            }


def _get_fold_partition(rows: Sequence[Record]) -> set[frozenset[object]]:
    folds = group_rows(rows, ["fold"]).values()
    return {frozenset(row["scenario"] for row in fold_rows) for fold_rows in folds}


def _mask_scores(rows: Sequence[Record], metric: Metric, scenarios: set[str]) -> list[Record]:
    """Clear the field of `metric` in the rows whose scenario is not in `scenarios`."""
    return [row if row["scenario"] in scenarios else {**row, metric.name: ""} for row in rows]


def _test_difference(
    estimate_a: Estimate, estimate_b: Estimate, notes: Sequence[str], is_biased: bool
) -> Record:
    difference = estimate_b - estimate_a
    low, high = difference.interval
    metric_note = SELECTION_BIAS_NOTE if is_biased else difference.interval_note
    return {
        "a": estimate_a.value,
        "b": estimate_b.value,
        "difference": difference.value,
        **({} if is_biased else {"low": low, "high": high, "p": difference.p_value}),
        "scenarios": difference.scenario_count,
        "note": " ".join(filter(None, [*notes, metric_note])),
    }
