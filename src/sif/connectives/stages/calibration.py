"""Temperature and bias calibration of the masked LM, and the threshold for changing a word."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

lazy import numpy as np
lazy from scipy.optimize import minimize
lazy from scipy.special import log_softmax

from sif.connectives.data.examples import ConnectiveExample
from sif.connectives.relations import CONNECTIVES, LABELS, NONE
from sif.connectives.stages.decisions import compute_plausibility
from sif.connectives.stages.prediction import FloatArray
from sif.errors import SifError
from sif.io.files import StrPath
from sif.io.tables import read_table, write_table

L2_WEIGHT = 2.0  # regularizes toward the identity, for connectives with few examples


@dataclass(frozen=True)
class Calibration:
    """p' ∝ exp(scale * log p + bias)"""

    scale: float
    biases: Mapping[str, float]
    """One per label of `LABELS`. Other connectives are too rare in dialogue to fit a bias."""
    threshold: float
    """A connective can be changed if `compute_plausibility` returns less than this."""

    def calibrate_probabilities(
        self, probabilities: FloatArray, labels: Sequence[str] = LABELS
    ) -> FloatArray:
        biases = np.array([self.biases.get(label, 0) for label in labels])
        return np.exp(_calibrate_log_probabilities(probabilities, self.scale, biases)) * (
            probabilities > 0
        )

    def write_tsv(self, path: StrPath) -> None:
        values = {"scale": self.scale, "threshold": self.threshold, **self.biases}
        write_table(
            path,
            ("name", "value"),
            ({"name": name, "value": value} for name, value in values.items()),
        )

    @classmethod
    def from_path(cls, path: StrPath) -> Self:
        values = {
            row["name"]: row.get_number("value") for row in read_table(path, ("name", "value"))
        }
        if missing_names := {"scale", "threshold", *LABELS} - values.keys():
            raise SifError(f"{path} lacks the required row `{min(missing_names)}`.")
        return cls(values.pop("scale"), values, values.pop("threshold"))


def fit_calibration(
    examples: Sequence[ConnectiveExample], probabilities: FloatArray, change_rate: float
) -> Calibration:
    """Fit to a predictor's `probabilities` for held-out, human-written `examples`.

    The threshold is the `change_rate` quantile of their connectives' plausibility.
    """
    gold_indices = np.array([LABELS.index(example.connective) for example in examples])

    def compute_loss(parameters: FloatArray) -> float:
        log_probabilities = _calibrate_log_probabilities(
            probabilities, 1 + parameters[0], parameters[1:]
        )
        log_likelihood = log_probabilities[np.arange(len(examples)), gold_indices].sum()
        return float(L2_WEIGHT * parameters @ parameters - log_likelihood)

    solution = minimize(compute_loss, np.zeros(1 + len(LABELS)), method="L-BFGS-B")
    scale_offset, *bias_values = solution.x.tolist()
    scale, biases = 1 + scale_offset, dict(zip(LABELS, bias_values, strict=True))
    calibrated_probabilities = Calibration(scale, biases, 0).calibrate_probabilities(probabilities)
    connective_probabilities = calibrated_probabilities[:, : len(CONNECTIVES)]
    plausibilities = [
        compute_plausibility(
            dict(zip(CONNECTIVES, row / row.sum(), strict=True)), example.connective
        )
        for example, row in zip(examples, connective_probabilities, strict=True)
        if example.connective != NONE
    ]
    return Calibration(scale, biases, float(np.quantile(plausibilities, change_rate)))


def _calibrate_log_probabilities(
    probabilities: FloatArray, scale: float, biases: FloatArray
) -> FloatArray:
    logits = np.log(np.maximum(probabilities, 1e-30), dtype=np.float64)
    return np.asarray(log_softmax(scale * logits + biases, axis=1))
