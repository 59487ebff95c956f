"""proScript's edge prediction task: predict the edges among shuffled events, scored by F1."""

from collections.abc import Iterator, Sequence

import numpy as np

from sif.induction.partial_order.data import ScriptGraph
from sif.induction.partial_order.decoding import (
    DEFAULT_CONFIDENCE,
    find_direct_edges,
    find_most_likely_order,
)
from sif.induction.partial_order.examples import build_edge_example, get_inner_nodes
from sif.induction.partial_order.pair_scores import (
    BEFORE,
    Logits,
    PairCalibration,
    PairScoreFunction,
    compute_pair_probabilities,
)
from sif.io.tables import Record

EDGE_SCORE_COLUMNS = ("edges", "scripts", "precision", "recall", "f1", "calibration_error")
CALIBRATION_BIN_COUNT = 10

type Edges = set[tuple[int, int]]


def fit_edge_calibration(
    graphs: Sequence[ScriptGraph], predictor: PairScoreFunction
) -> PairCalibration:
    examples = [build_edge_example(graph) for graph in graphs]
    logits = predictor([example[:2] for example in examples])
    return PairCalibration.from_logits(logits, [precedes for *_, precedes in examples])


def score_edges(
    graphs: Sequence[ScriptGraph],
    predictor: PairScoreFunction,
    confidence: float = DEFAULT_CONFIDENCE,
) -> Iterator[Record]:
    """Yield two rows of `EDGE_SCORE_COLUMNS`, in percent, micro-averaged over `graphs`.

    `all` counts every gold edge. `inner` excludes the edges of the start and goal nodes.
    """
    examples = [build_edge_example(graph) for graph in graphs]
    all_logits = predictor([example[:2] for example in examples])
    predicted_edge_sets = [
        predict_edges(*graph_and_logits, confidence)
        for graph_and_logits in zip(graphs, all_logits, strict=True)
    ]
    calibration_error = _compute_calibration_error(
        [
            (float(probability), bool(precedes[pair]))
            for logits, (*_, precedes) in zip(all_logits, examples, strict=True)
            for pair, probability in np.ndenumerate(compute_pair_probabilities(logits)[..., BEFORE])
            if pair[0] != pair[1]
        ]
    )
    for name in ("all", "inner"):
        correct_count = predicted_count = gold_count = 0
        for graph, edges in zip(graphs, predicted_edge_sets, strict=True):
            excluded_nodes = {graph.start, graph.goal} if name == "inner" else set()
            predicted_edges, gold_edges = (
                {edge for edge in edge_set if excluded_nodes.isdisjoint(edge)}
                for edge_set in (edges, graph.edges)
            )
            correct_count += len(predicted_edges & gold_edges)
            predicted_count += len(predicted_edges)
            gold_count += len(gold_edges)
        scores = (
            correct_count / max(count, 1)
            for count in (predicted_count, gold_count, (predicted_count + gold_count) / 2)
        )
        fields = name, len(graphs), *(100 * value for value in (*scores, calibration_error))
        yield dict(zip(EDGE_SCORE_COLUMNS, fields, strict=True))


def predict_edges(graph: ScriptGraph, logits: Logits, confidence: float) -> Edges:
    """Decode the `logits` of the inner events. `graph.edges` is not read."""
    order = list(find_most_likely_order(logits))
    probabilities = compute_pair_probabilities(logits)[np.ix_(order, order)]
    is_direct = find_direct_edges(probabilities, confidence)
    nodes = np.array(get_inner_nodes(graph), dtype=int)[order]
    edges = {(int(nodes[source]), int(nodes[target])) for source, target in np.argwhere(is_direct)}
    if graph.start is not None:
        edges |= {(graph.start, int(node)) for node in nodes[~is_direct.any(axis=0)]}
    if graph.goal is not None:
        edges |= {(int(node), graph.goal) for node in nodes[~is_direct.any(axis=1)]}
    return edges


def _compute_calibration_error(predictions: Sequence[tuple[float, bool]]) -> float:
    """The expected calibration error (ECE) over `CALIBRATION_BIN_COUNT` equal-width bins."""
    probabilities, outcomes = np.array(predictions, dtype=float).reshape(-1, 2).T
    bins = np.minimum(probabilities * CALIBRATION_BIN_COUNT, CALIBRATION_BIN_COUNT - 1).astype(int)
    bin_errors = np.bincount(bins, weights=probabilities - outcomes)
    return float(np.abs(bin_errors).sum() / max(len(predictions), 1))
