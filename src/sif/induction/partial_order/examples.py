"""Training data for predicting partial orders: proScript, without the test scenarios."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from sif.errors import SifError
from sif.induction.paraphrases import EmbedFunction
from sif.induction.partial_order.data import ScriptGraph
from sif.induction.partial_order.decoding import build_predictor_input
from sif.induction.partial_order.graphs import compute_transitive_closure
from sif.induction.script import normalize_scenario
from sif.seeds import make_rng

MAX_SCENARIO_SIMILARITY = 0.6
"""The cosine similarity of "buy gas for car" and "fueling a car" in all-MiniLM-L6-v2."""
VALIDATION_FRACTION = 0.07


def split_graphs(
    graphs: Sequence[ScriptGraph],
    test_graphs: Sequence[ScriptGraph],
    corpus_scenarios: Collection[str],
    embed: EmbedFunction,
) -> tuple[list[ScriptGraph], list[ScriptGraph]]:
    """Split `graphs` by scenario into a training set and a validation set.

    Both exclude the scenarios of `test_graphs`, and those similar to any of `corpus_scenarios`.
    """
    names = sorted(set(map(_get_scenario_key, graphs)) - set(map(_get_scenario_key, test_graphs)))
    if names and corpus_scenarios:
        similarities = (embed(names) @ embed(sorted(corpus_scenarios)).T).max(axis=1)
        names = [
            name
            for name, cosine in zip(names, similarities, strict=True)
            if cosine < MAX_SCENARIO_SIMILARITY
        ]
    if len(names) < 2:
        raise SifError(
            f"Fewer than 2 scenarios of `proscript_train` ({len(names)}) differ from those of "
            "`proscript_dev` and of the corpus. Set `proscript_train` to proScript's train file, "
            "and `proscript_dev` to its dev file."
        )
    validation_count = max(1, round(VALIDATION_FRACTION * len(names)))
    validation_names = set(make_rng(0, "edges").sample(names, validation_count))
    training_names = set(names) - validation_names
    multi_event_graphs = [graph for graph in graphs if len(get_inner_nodes(graph)) > 1]
    return (
        [graph for graph in multi_event_graphs if _get_scenario_key(graph) in training_names],
        [graph for graph in multi_event_graphs if _get_scenario_key(graph) in validation_names],
    )


def get_inner_nodes(graph: ScriptGraph) -> list[int]:
    """The nodes other than `start` and `goal`, in the file's shuffled order."""
    return [node for node in range(len(graph.events)) if node not in (graph.start, graph.goal)]


def build_edge_example(graph: ScriptGraph) -> tuple[str, list[str], NDArray[np.bool_]]:
    """The scenario, the inner events, and whether the row's event must precede the column's."""
    adjacency = np.zeros((len(graph.events), len(graph.events)), dtype=bool)
    for edge in graph.edges:
        adjacency[edge] = True
    precedes = compute_transitive_closure(adjacency)
    inner_nodes = get_inner_nodes(graph)
    scenario, events = build_predictor_input(
        _get_scenario_key(graph), [graph.events[node] for node in inner_nodes]
    )
    return scenario, events, precedes[np.ix_(inner_nodes, inner_nodes)]


def _get_scenario_key(graph: ScriptGraph) -> str:
    return normalize_scenario(graph.scenario).rstrip(".")
