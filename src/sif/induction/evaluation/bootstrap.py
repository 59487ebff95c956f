"""Confidence intervals and paired tests, by a bootstrap over scenarios.

With n scenarios, the percentile interval is too narrow by the ratio of z to t * sqrt(n / (n - 1)).
The expanded percentile interval (Hesterberg 2015) adjusts the quantiles to correct that bias.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
lazy from scipy.special import ndtr, ndtri, stdtr, stdtrit

from sif.induction.metrics.base import Metric, get_float_column
from sif.induction.metrics.overlap import FloatArray
from sif.io.tables import Record, group_rows
from sif.seeds import derive_seed

RESAMPLE_COUNT = 2000
CONFIDENCE_LEVEL = 0.95
MIN_SCENARIOS = 5
"""With fewer scenarios, the interval is approximately the range of the scenarios' scores."""
DIFFERENCE_DECIMALS = 9  # a smaller difference is floating-point error from the summation order


class Estimate(NamedTuple):
    value: float
    resampled_values: FloatArray
    """The value in each resample, or NaN in a resample without a scored scenario."""
    scenario_count: int
    """The number of scenarios that have a score."""

    def __sub__(self, other: Estimate) -> Estimate:
        """The paired difference. Both estimates must come from the same `Bootstrap`."""
        return Estimate(
            round(self.value - other.value, DIFFERENCE_DECIMALS) + 0.0,  # converts -0.0 to 0.0
            np.round(self.resampled_values - other.resampled_values, DIFFERENCE_DECIMALS) + 0.0,
            min(self.scenario_count, other.scenario_count),
        )

    @property
    def interval_note(self) -> str | None:
        """The reason why a value has no interval, if it has none."""
        if not 0 < self.scenario_count < MIN_SCENARIOS:
            return None
        return (
            f"Intervals and tests need at least {MIN_SCENARIOS} scenarios, and this score is "
            f"from {self.scenario_count}."
        )

    @property
    def interval(self) -> tuple[float, float]:
        """NaN with fewer than `MIN_SCENARIOS` scenarios."""
        if self.scenario_count < MIN_SCENARIOS:
            return np.nan, np.nan
        t_quantile = stdtrit(self.scenario_count - 1, (1 - CONFIDENCE_LEVEL) / 2)
        tail_probability = ndtr(t_quantile / self._bias_factor)
        quantiles = [tail_probability, 1 - tail_probability]
        low, high = np.nanquantile(self.resampled_values, quantiles)
        return float(low), float(high)

    @property
    def p_value(self) -> float:
        """Two-sided: the significance level at which a bound of the interval equals zero."""
        if self.scenario_count < MIN_SCENARIOS:
            return np.nan
        values = self.resampled_values
        tail_count = min(np.sum(values <= 0), np.sum(values >= 0))
        tail_probability = (tail_count + 1) / (np.sum(~np.isnan(values)) + 1)
        t_statistic = ndtri(tail_probability) * self._bias_factor
        return min(1.0, float(2 * stdtr(self.scenario_count - 1, t_statistic)))

    @property
    def _bias_factor(self) -> float:
        return float(np.sqrt(1 - 1 / self.scenario_count))


class Bootstrap:
    """Resamples scenarios with replacement. All systems get the same resamples, for pairing."""

    def __init__(self, scenarios: Sequence[str]) -> None:
        self._indices = {name: index for index, name in enumerate(sorted(set(scenarios)))}
        count, rng = len(self._indices), np.random.default_rng(derive_seed("bootstrap"))
        resamples = rng.multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT)
        self._weights = np.vstack([np.ones(count), resamples])  # row 0 is the original sample

    def estimate_metric(
        self, metric: Metric, rows: Sequence[Record], repetition_keys: Sequence[str] = ()
    ) -> Estimate:
        """The mean of `metric` over the groups of rows with equal values of `repetition_keys`."""
        weighted_sums, total_weights = np.zeros((2, len(self._weights)))
        for group in group_rows(rows, repetition_keys).values():
            weights = self._weights[:, [self._indices[str(row["scenario"])] for row in group]]
            values = metric.aggregate_rows(group, weights)
            group_weights = weights.mean(axis=1) * ~np.isnan(values)  # its sampling rate
            weighted_sums += group_weights * np.nan_to_num(values)
            total_weights += group_weights
        with np.errstate(invalid="ignore"):
            means = weighted_sums / total_weights
        return Estimate(float(means[0]), means[1:], len(find_scored_scenarios(metric, rows)))


def find_scored_scenarios(metric: Metric, rows: Sequence[Record]) -> set[str]:
    has_score = ~np.isnan(get_float_column(rows, metric.name))
    return {str(row["scenario"]) for row in compress(rows, has_score)}
