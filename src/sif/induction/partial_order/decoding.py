"""Decoding pair scores into partial orders, in which some pairs of events are unordered.

For ordered scripts, call `predict_partial_orders`. For shuffled events, call
`find_most_likely_order` and then `find_direct_edges`.
"""

import logging
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from sif.induction.input_validation import MAX_CHARACTERS, is_english
from sif.induction.partial_order.graphs import compute_transitive_reduction
from sif.induction.partial_order.pair_scores import (
    BEFORE,
    FREE,
    Logits,
    PairScoreFunction,
    compute_pair_probabilities,
)
from sif.induction.script import SCRIPT_COLUMNS, Script
from sif.induction.stages.moves import apply_move, rank_improving_moves
from sif.induction.stages.verified.edits import get_sliding_windows
from sif.io.tables import Record

log = logging.getLogger(__name__)

EDGE_COLUMNS = (*SCRIPT_COLUMNS, "later_step", "later_event", "probability")
DEFAULT_CONFIDENCE = 0.5
LINK_WEIGHT = 2.0


def predict_partial_orders(
    scripts: Sequence[Script], predictor: PairScoreFunction, confidence: float = DEFAULT_CONFIDENCE
) -> Iterator[Record]:
    """Yield rows of `EDGE_COLUMNS`: one for each direct edge, and for each event with no successor.

    Edges point forward in the script. `probability` is P(the event must precede the later one),
    independent of the input order. An unscored pair keeps its order and has no `probability`.
    """
    if skipped_count := sum(not is_english(script) for script in scripts):
        log.warning(
            "%d scripts keep their order: a text has over %d characters, or is not English.",
            skipped_count,
            MAX_CHARACTERS,
        )
    for script in scripts:
        event_count = len(script.events)
        probabilities = np.full((event_count, event_count, 3), np.nan)
        windows = get_sliding_windows(event_count) if is_english(script) else []
        inputs = [
            build_predictor_input(script.scenario, script.events[window]) for window in windows
        ]
        for window, logits in zip(windows, predictor(inputs), strict=True):
            probabilities[window, window] = compute_pair_probabilities(logits)
        edges = find_direct_edges(probabilities, confidence)
        for index in range(event_count):
            if not edges[index].any():
                yield script.row(index)
            for successor in np.flatnonzero(edges[index]).tolist():
                edge_fields: dict[str, object] = {"later_step": successor + 1}
                if not np.isnan(probability := probabilities[index, successor, BEFORE]):
                    edge_fields["probability"] = float(probability)
                yield script.row(index, later_event=script.events[successor], **edge_fields)


def build_predictor_input(scenario: str, events: Sequence[str]) -> tuple[str, list[str]]:
    """Lowercase each text and strip its final period, both for training and for inference."""
    name, *texts = (text.lower().strip().rstrip(".") for text in (scenario, *events))
    return name, texts


def find_direct_edges(probabilities: NDArray[np.float64], confidence: float) -> NDArray[np.bool_]:
    """Return the transitive reduction for events that are already topologically sorted.

    An unordered pair appears in either order with probability 1/2, so a pair is an edge if
    P(before) / (P(before) + P(free) / 2) is at least `confidence`.
    """
    before_probabilities, free_probabilities = probabilities[..., BEFORE], probabilities[..., FREE]
    thresholds = confidence * (before_probabilities + free_probabilities / 2)
    precedes = np.triu(~(before_probabilities < thresholds), 1)
    return compute_transitive_reduction(precedes)


def find_most_likely_order(logits: Logits) -> tuple[int, ...]:
    """Steepest-ascent local search over insertion moves, from the order by total log-odds."""
    probabilities = compute_pair_probabilities(logits)
    precedence_scores = np.log(probabilities[..., BEFORE] + probabilities[..., FREE] / 2 + 1e-12)
    adjacency_scores = np.pad(LINK_WEIGHT * logits[..., 2], (0, 1))
    order = tuple(np.argsort(-logits[..., 0].sum(axis=1), kind="stable").tolist())
    while moves := rank_improving_moves(order, precedence_scores, adjacency_scores):
        order = apply_move(order, moves[0])
    return order
