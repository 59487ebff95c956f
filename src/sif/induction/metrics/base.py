"""The types of metric. Each computes a scenario's fields, and aggregates them over scenarios."""

import math
import reprlib
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, override

import numpy as np

from sif.errors import SifError
from sif.induction.metrics.inputs import MetricInput, Requirement
from sif.induction.metrics.overlap import FloatArray
from sif.induction.script import Script
from sif.io.tables import Record

SCRIPT_COUNT_COLUMN = "scripts"


@dataclass(frozen=True)
class Metric:
    """`function(MetricInput)` scores one scenario. Scenarios are weighted by their script count."""

    name: str
    """The name of its column."""
    function: Callable[..., Any]
    requirements: Requirement = Requirement.NONE

    @property
    def auxiliary_columns(self) -> tuple[str, ...]:
        """The additional columns of a scenario's row that `aggregate_rows` reads."""
        return ()

    def compute_fields(self, inputs: MetricInput) -> Record:
        return {self.name: float(self.function(inputs))}

    def aggregate_rows(self, rows: Sequence[Record], weights: FloatArray) -> FloatArray:
        """One value for each row of `weights`, which has shape (resamples, scenarios)."""
        script_counts = self._get_script_counts(rows)
        return compute_nan_means(get_float_column(rows, self.name), weights * script_counts)

    def _get_script_counts(self, rows: Sequence[Record]) -> FloatArray:
        return get_float_column(rows, SCRIPT_COUNT_COLUMN)


@dataclass(frozen=True)
class CorpusMetric(Metric):
    """`function` returns sufficient statistics, which are summed before `score_counts` applies."""

    score_counts: Callable[[FloatArray], FloatArray] = field(kw_only=True)

    @property
    @override
    def auxiliary_columns(self) -> tuple[str]:
        return (f"{self.name}_counts",)

    @override
    def compute_fields(self, inputs: MetricInput) -> Record:
        (column,), counts = self.auxiliary_columns, self.function(inputs)
        score = float(self.score_counts(counts[None].astype(float))[0])
        return {self.name: score, column: " ".join(map(str, counts))}

    @override
    def aggregate_rows(self, rows: Sequence[Record], weights: FloatArray) -> FloatArray:
        (column,) = self.auxiliary_columns
        if column not in rows[0]:
            return np.full(len(weights), np.nan)
        counts = np.array([str(row[column]).split() for row in rows], dtype=float)
        return self.score_counts(weights @ counts)


@dataclass(frozen=True)
class UserMetric(Metric):
    """The mean of `function(script, references)` over scripts. None and NaN are skipped."""

    @property
    @override
    def auxiliary_columns(self) -> tuple[str]:
        return (f"{self.name}_{SCRIPT_COUNT_COLUMN}",)

    @override
    def compute_fields(self, inputs: MetricInput) -> Record:
        values = [
            self._score_script(script, inputs.get_references(index))
            for index, script in enumerate(inputs.scripts)
        ]
        scored_count = sum(not math.isnan(value) for value in values)
        return {self.name: compute_nan_mean(values), self.auxiliary_columns[0]: scored_count}

    @override
    def _get_script_counts(self, rows: Sequence[Record]) -> FloatArray:
        return get_float_column(rows, self.auxiliary_columns[0])

    def _score_script(self, script: Script, references: Sequence[Script]) -> float:
        script_label = f"sample {script.sample} of {script.scenario!r}"
        try:
            value = self.function(script, references)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)[1:]  # from the user's function on
            location = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
            raise SifError(
                f"The metric `{self.name}(script, references)` failed on {script_label}"
                f"{location}: {type(error).__name__}: {error}"
            ) from error
        if value is None:
            return math.nan
        if not isinstance(value, Real | np.bool_) or math.isinf(value):
            raise SifError(
                f"The metric `{self.name}` must return a finite number or None, but returned "
                f"{reprlib.repr(value)} ({type(value).__name__}) for {script_label}."
            )
        return float(value)


def get_float_column(rows: Sequence[Record], name: str) -> FloatArray:
    """An empty or missing field becomes NaN."""
    return np.array([str(row.get(name, "")) or "nan" for row in rows], dtype=float)


def compute_nan_means(values: FloatArray, weights: FloatArray) -> FloatArray:
    """For each row of `weights`, the weighted mean of the values that are not NaN."""
    weights = weights * ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        means: FloatArray = weights @ np.nan_to_num(values) / weights.sum(axis=1)
    return means


def compute_nan_mean(values: Sequence[float] | FloatArray) -> float:
    """The mean of the values that are not NaN, or NaN if there are none."""
    return float(compute_nan_means(np.asarray(values), np.ones((1, len(values))))[0])
