"""Scores for each pair of a script's events, independent of the input order."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
lazy from scipy.optimize import minimize
lazy from scipy.special import logsumexp, softmax

from sif.induction.partial_order.graphs import compute_transitive_reduction
from sif.induction.stages.verified.likelihood import (
    BOUNDARY,
    ScriptLikelihood,
    compute_order_log_odds,
)
from sif.io.files import StrPath
from sif.io.tables import read_table, write_table
from sif.models.interfaces import LoglikelihoodFunction

BEFORE, FREE, AFTER = range(3)

type Logits = NDArray[np.floating[Any]]
"""(events, events, 3), for the pair (a, b): `order` (a comes first), `free` (either may come
first) and `link` (b follows a directly)."""
type PairScoreFunction = Callable[[Sequence[tuple[str, Sequence[str]]]], Sequence[Logits]]
"""Returns `Logits` for each (scenario, events)."""


def compute_pair_probabilities(logits: Logits) -> NDArray[np.float64]:
    """(..., 3): the probabilities of the classes `BEFORE`, `FREE` and `AFTER` for each pair."""
    order_logits, free_logits = logits[..., 0], logits[..., 1]
    class_logits = np.stack([order_logits, free_logits, -order_logits], axis=-1).astype(float)
    probabilities: NDArray[np.float64] = softmax(class_logits, axis=-1)
    return probabilities


@dataclass(frozen=True)
class PairCalibration:
    """Platt scaling of `Logits`."""

    order_scale: float = 1.0
    free_scale: float = 1.0
    free_bias: float = 0.0
    link_scale: float = 1.0
    link_bias: float = 0.0

    def __call__(self, logits: Logits) -> Logits:
        scales = np.array([self.order_scale, self.free_scale, self.link_scale])
        scaled_logits: Logits = logits * scales + np.array([0, self.free_bias, self.link_bias])
        return scaled_logits

    def wrap_predictor(self, predictor: PairScoreFunction) -> PairScoreFunction:
        return lambda scripts: [self(logits) for logits in predictor(scripts)]

    @classmethod
    def from_logits(cls, logits: Sequence[Logits], precedes: Sequence[NDArray[np.bool_]]) -> Self:
        """Fit by maximum likelihood. `precedes[n][a, b]` is true if a must precede b."""

        def concatenate_pairs(matrices: Sequence[NDArray[Any]]) -> NDArray[Any]:
            return np.concatenate([matrix[~np.eye(len(matrix), dtype=bool)] for matrix in matrices])

        raw_logits = concatenate_pairs(logits)
        labels = concatenate_pairs(
            [np.select([matrix, matrix.T], [BEFORE, AFTER], FREE) for matrix in precedes]
        )
        is_linked = concatenate_pairs(list(map(compute_transitive_reduction, precedes)))

        def compute_loss(parameters: NDArray[np.float64]) -> float:
            scaled_logits = cls(*parameters)(raw_logits)
            label_probabilities = compute_pair_probabilities(scaled_logits)[
                np.arange(len(labels)), labels
            ]
            link_loss = np.logaddexp(0, np.where(is_linked, -1, 1) * scaled_logits[:, 2])
            return float(np.mean(link_loss - np.log(label_probabilities + 1e-12)))

        return cls(*minimize(compute_loss, np.zeros(len(fields(cls)))).x.round(4).tolist())

    @classmethod
    def from_path(cls, path: StrPath) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*map(next(read_table(path, names)).get_number, names))

    def write_table(self, path: StrPath) -> None:
        write_table(path, list(asdict(self)), [asdict(self)])


def make_lm_pair_scorer(loglikelihood: LoglikelihoodFunction) -> PairScoreFunction:
    """Uncalibrated scores from an LM's likelihood of each pair as a script's first two events."""

    def compute_logits(scenario: str, events: Sequence[str]) -> Logits:
        bigrams = ScriptLikelihood(loglikelihood, scenario).compute_bigrams(tuple(events))
        # Log-softmax over each event's possible predecessors: the other events and the start.
        masked_bigrams = np.where(np.eye(len(bigrams), dtype=bool), -np.inf, bigrams)
        link_logits = (bigrams - logsumexp(masked_bigrams, axis=0))[:BOUNDARY, :BOUNDARY]
        np.fill_diagonal(link_logits, 0)
        return np.stack(
            [compute_order_log_odds(bigrams), link_logits + link_logits.T, link_logits], axis=-1
        )

    return lambda scripts: [compute_logits(*script) for script in scripts]


LM_CALIBRATION = PairCalibration(0.2057, 0.0724, -1.9555, 0.1488, -1.0776)


def make_calibrated_lm_scorer(loglikelihood: LoglikelihoodFunction) -> PairScoreFunction:
    """Apply `LM_CALIBRATION`, which was fitted for SmolLM2-360M on 55 training graphs."""
    return LM_CALIBRATION.wrap_predictor(make_lm_pair_scorer(loglikelihood))
