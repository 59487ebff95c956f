"""The most probable order of a script's events, even if the pairwise predictions form cycles."""

from collections.abc import Sequence
from itertools import combinations

lazy import numpy as np
lazy from scipy.special import expit

from sif.induction.input_validation import skip_unreadable_scripts
from sif.induction.script import Repair, Script
from sif.induction.stages.moves import improve_order
from sif.induction.stages.paper.examples import (
    PredictFunction,
    build_classifier_input,
    predict_positive_probabilities,
)
lazy from sif.induction.metrics.overlap import FloatArray

MAX_EXACT_EVENTS = 14
MIN_PROBABILITY = 1e-4


@skip_unreadable_scripts
def reorder_by_probability(
    scripts: Sequence[Script], predict: PredictFunction, trust: float
) -> Repair:
    repair = Repair([], [], evidence=("new_step", "precedes", "probability"))
    for script, log_odds in zip(
        scripts, compute_pair_log_odds(scripts, predict, trust), strict=True
    ):
        order = find_best_order(log_odds)
        repair.scripts.append(script.with_events(script.events[index] for index in order))
        for new_index, index in enumerate(order):
            if new_index != index:
                evidence: dict[str, object] = {"new_step": new_index + 1}
                for successor in order[new_index + 1 : new_index + 2]:
                    evidence["precedes"] = script.events[successor]
                    evidence["probability"] = float(expit(log_odds[index, successor]))
                repair.changes.append(script.row(index, change="moved", reason="order", **evidence))
    return repair


def compute_pair_log_odds(
    scripts: Sequence[Script], predict: PredictFunction, trust: float
) -> list[FloatArray]:
    """For each script, the log-odds that event i precedes event j.

    `trust` is added in favor of the input order, which is also evidence. The classifier
    cannot distinguish the copies of a repeated event, so their pairs keep the input order.
    """
    inputs = [
        build_classifier_input(script.scenario, *pair)
        for script in scripts
        for pair in combinations(script.events, 2)
    ]
    probabilities = np.fromiter(predict_positive_probabilities(predict, inputs), float)
    probabilities = probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    pair_logits, offset, matrices = np.log(probabilities / (1 - probabilities)), 0, []
    for script in scripts:
        events = [event.lower() for event in script.events]
        is_repeated = np.array([events.count(event) > 1 for event in events], dtype=bool)
        row_indices, column_indices = np.triu_indices(len(events), 1)
        script_logits, offset = (
            pair_logits[offset : offset + len(row_indices)],
            offset + len(row_indices),
        )
        log_odds = np.zeros((len(events), len(events)))
        max_log_odds = -np.log(MIN_PROBABILITY)
        log_odds[row_indices, column_indices] = np.where(
            is_repeated[row_indices] | is_repeated[column_indices],
            max_log_odds,
            script_logits + trust,
        )
        matrices.append(log_odds - log_odds.T)
    return matrices


def find_best_order(log_odds: FloatArray) -> list[int]:
    """Solve the linear ordering problem: maximize the sum of the pairs' log-odds."""
    if (np.triu(log_odds) >= 0).all():
        return list(range(len(log_odds)))
    return (
        _find_exact_order(log_odds)
        if len(log_odds) <= MAX_EXACT_EVENTS
        else _find_approximate_order(log_odds)
    )


def score_order(log_odds: FloatArray, order: Sequence[int]) -> float:
    return float(np.triu(log_odds[np.ix_(order, order)]).sum())


def _find_exact_order(log_odds: FloatArray) -> list[int]:
    """Dynamic programming over the subsets of events that form a prefix of the order."""
    bits = 1 << np.arange(len(log_odds))
    membership = np.arange(2 ** len(log_odds))[:, None] & bits > 0  # (subsets, events)
    sizes, gain_if_last = membership.sum(axis=1), membership @ log_odds
    best_scores, last_events = np.zeros(len(membership)), np.zeros(len(membership), dtype=int)
    for size in range(1, len(log_odds) + 1):
        subsets = np.flatnonzero(sizes == size)
        totals = np.where(
            membership[subsets],
            best_scores[subsets[:, None] ^ bits] + gain_if_last[subsets],
            -np.inf,
        )
        best_scores[subsets] = totals.max(axis=1)
        # Ties keep the input order.
        last_events[subsets] = len(log_odds) - 1 - totals[:, ::-1].argmax(axis=1)
    order, remaining_mask = [], len(membership) - 1
    while remaining_mask:
        order.append(int(last_events[remaining_mask]))
        remaining_mask ^= 1 << order[-1]
    return order[::-1]


def _find_approximate_order(log_odds: FloatArray) -> list[int]:
    """Local search from two initial orders: the input order, and that by total log-odds."""
    initial_orders = range(len(log_odds)), np.argsort(-log_odds.sum(axis=1), kind="stable").tolist()
    # Swapping a pair changes its term from -x to x, so x is half of the log-odds.
    local_optima = [improve_order(order, log_odds / 2) for order in initial_orders]
    return max(local_optima, key=lambda order: score_order(log_odds, order))
