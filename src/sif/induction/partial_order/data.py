"""proScript: shuffled events, with the edges that order them."""

import json
from dataclasses import dataclass
from typing import Self

lazy import networkx as nx

from sif.errors import SifError
from sif.io.tables import Row, TableSource, read_table

PROSCRIPT_COLUMNS = ("scenario", "events", "gold_edges_for_prediction")
NO_CONTEXT = "NONE"


@dataclass(frozen=True)
class ScriptGraph:
    """A partially ordered script. Edges, `start` and `goal` are indices into `events`."""

    scenario: str
    events: tuple[str, ...]
    """Sorted by their node numbers in the file, which are shuffled."""
    edges: tuple[tuple[int, int], ...]
    """(earlier, later)"""
    start: int | None
    """The node that holds the context, or `NONE`. None if the file does not identify it."""
    goal: int | None
    """The node that repeats the scenario."""

    @classmethod
    def from_row(cls, row: Row, events_column: str = "events") -> Self:
        try:
            nodes = json.loads(row[events_column])
            names = sorted(nodes, key=lambda name: (len(name), name))  # "10" follows "9"
            index_by_name = {name: index for index, name in enumerate(names)}
            events = tuple(nodes[name].strip() for name in names)
            endpoints = (edge.split("->") for edge in json.loads(row["gold_edges_for_prediction"]))
            edges = tuple(
                (index_by_name[source.strip()], index_by_name[target.strip()])
                for source, target in endpoints
            )
        except AttributeError, KeyError, TypeError, ValueError:
            raise SifError(
                f'{row.location}: write `events` like {{"0": "boil water", "1": "pour"}}, and '
                '`gold_edges_for_prediction` like ["0->1"], between those events.'
            ) from None
        if not nx.is_directed_acyclic_graph(nx.DiGraph(edges)):
            raise SifError(f"{row.location}: the edges form a cycle. Remove one of them.")
        scenario, last_index = row.get_text("scenario"), len(events) - 1
        has_start = last_index > 0 and events[-2] in (NO_CONTEXT, row.get("context", "").strip())
        has_goal = bool(events) and events[-1].split() == scenario.split()
        return cls(
            scenario,
            events,
            edges,
            last_index - 1 if has_start else None,
            last_index if has_goal else None,
        )

    def sort_inner_nodes(self) -> list[int]:
        """Sort the nodes other than `start` and `goal` topologically, breaking ties by index."""
        graph: nx.DiGraph[int] = nx.DiGraph(self.edges)
        graph.add_nodes_from(range(len(self.events)))
        nodes = nx.lexicographical_topological_sort(graph)
        return [node for node in nodes if node not in (self.start, self.goal)]


def read_proscript(path: TableSource) -> list[ScriptGraph]:
    return [ScriptGraph.from_row(row) for row in read_table(path, PROSCRIPT_COLUMNS)]
