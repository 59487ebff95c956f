"""Step 3 of SIF: sorting events by a classifier's predictions of their pairwise order."""

from collections.abc import Sequence
from itertools import combinations

lazy import networkx as nx

from sif.induction.event_diff import find_moved_events
from sif.induction.script import Repair, Script
from sif.induction.stages.paper.examples import (
    PredictFunction,
    build_classifier_input,
    predict_positive_probabilities,
)
from sif.io.tables import Record


def reorder_events(scripts: Sequence[Script], predict: PredictFunction) -> Repair:
    """Sort each script topologically. A script whose precedence graph has a cycle is unchanged."""
    inputs = [
        build_classifier_input(script.scenario, *pair)
        for script in scripts
        for pair in combinations(script.events, 2)
    ]
    probabilities = predict_positive_probabilities(predict, inputs)
    repair = Repair([], [], evidence=("new_step", "precedes", "follows", "probability"))
    for script in scripts:
        graph: nx.DiGraph[int] = nx.DiGraph()
        graph.add_nodes_from(range(len(script.events)))
        for first_index, second_index in combinations(range(len(script.events)), 2):
            if (probability := next(probabilities)) >= 0.5:
                graph.add_edge(first_index, second_index, probability=probability)
            else:
                graph.add_edge(second_index, first_index, probability=1 - probability)

        if nx.is_directed_acyclic_graph(graph):
            order = list(nx.topological_sort(graph))
            repair.scripts.append(script.with_events(script.events[index] for index in order))
            repair.changes.extend(
                _build_move_row(script, graph, order, index) for index in find_moved_events(order)
            )
        else:
            repair.scripts.append(script)
            repair.changes.extend(
                _build_edge_row(script, graph, edge[0], edge[1], change="none", reason="cycle")
                for edge in nx.find_cycle(graph)
            )
    return repair


def _build_move_row(script: Script, graph: nx.DiGraph[int], order: list[int], index: int) -> Record:
    """The change row of the event at `index`. Its evidence is a pair that `order` inverts."""
    new_index = order.index(index)
    fields = {"change": "moved", "reason": "order", "new_step": new_index + 1}
    if successors := [other_index for other_index in order[new_index:] if other_index < index]:
        return _build_edge_row(script, graph, index, successors[0], **fields)
    predecessor = next(other_index for other_index in order[new_index::-1] if other_index > index)
    evidence = {"follows": script.events[predecessor], **graph.edges[predecessor, index]}
    return script.row(index, **fields, **evidence)


def _build_edge_row(
    script: Script, graph: nx.DiGraph[int], index: int, successor: int, **fields: object
) -> Record:
    evidence = {"precedes": script.events[successor], **graph.edges[index, successor]}
    return script.row(index, **fields, **evidence)
