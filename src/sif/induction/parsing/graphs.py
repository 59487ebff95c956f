"""Scripts that are written as the edges of a directed graph."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

lazy import networkx as nx

from sif.induction.parsing.diagnostics import ParseDiagnostics

ARROW = re.compile(r"--?>|→")
NODE_ID = re.compile(r"step ?([0-9]{1,3})\b", re.IGNORECASE)
NODE_DEFINITION = re.compile(rf"(?<![^\s;,]){NODE_ID.pattern} ?:", re.IGNORECASE)
EDGE_CHAIN = re.compile(
    rf"(?:\bedges:\s*)?\b{NODE_ID.pattern}(?: *(?:{ARROW.pattern}) *{NODE_ID.pattern})+", re.I
)
STATEMENT_END = re.compile(r"[;\n]")

Edge = tuple[str, str]


def parse_graph(text: str, diagnostics: ParseDiagnostics) -> list[str] | None:
    """Return the events in topological order, or None if `text` is not a graph."""
    if not ARROW.search(text):
        return None
    return _parse_flattened_graph(text, diagnostics) or _parse_edge_list(text, diagnostics)


def _parse_flattened_graph(text: str, diagnostics: ParseDiagnostics) -> list[str] | None:
    """Parse proScript's target text: `step0: boil; step1: pour; step0 -> step1`."""
    # An edge begins a statement, unlike the one in "step2: repeat step0 -> step1".
    chains = [
        chain
        for chain in EDGE_CHAIN.finditer(text)
        if text[max(0, chain.start() - 20) : chain.start()].rstrip(" ")[-1:] in ";,\n"
    ]
    if not chains:
        return None
    edges = [edge for chain in chains for edge in pairwise(NODE_ID.findall(chain[0]))]
    end_offsets = [*(chain.start() for chain in chains), len(text)]
    start_offsets = [0, *(chain.end() for chain in chains)]
    events: dict[str, str] = {}
    for start, end in zip(start_offsets, end_offsets, strict=True):
        preamble, *fields = NODE_DEFINITION.split(text[start:end])
        diagnostics.record_dropped([preamble])
        for node, event in zip(fields[::2], fields[1::2], strict=True):
            # A repeated ID defines another event, which no edge refers to.
            unique_node = f"{node}/{len(events)}" if node in events else node
            events[unique_node] = event.replace("\n", " ").strip(";, ")
    if not events:
        return None
    edges = [edge for edge in edges if events.keys() >= set(edge)]
    return [events[node] for node in _sort_nodes(events, edges, diagnostics)]


def _parse_edge_list(text: str, diagnostics: ParseDiagnostics) -> list[str] | None:
    """Parse Interscript's format: `boil -> pour; pour -> drink`.

    Some edge must continue another, so that menu paths like `File -> Open` remain steps.
    """
    statements = filter(str.strip, STATEMENT_END.split(text))
    chains = [list(map(str.strip, ARROW.split(statement))) for statement in statements]
    if any(len(chain) < 2 or not all(chain) for chain in chains):
        return None
    sources = {chain[0] for chain in chains}
    if not any(chain[-1] in sources and chain[-1] != chain[0] for chain in chains):
        return None
    nodes = dict.fromkeys(node for chain in chains for node in chain)
    return _sort_nodes(nodes, [edge for chain in chains for edge in pairwise(chain)], diagnostics)


def _sort_nodes(
    nodes: Collection[str], edges: Sequence[Edge], diagnostics: ParseDiagnostics
) -> list[str]:
    """Sort topologically. The order of `nodes` breaks ties and orders the members of a cycle."""
    index_by_node = {node: index for index, node in enumerate(nodes)}
    graph: nx.DiGraph[str] = nx.DiGraph(edges)
    graph.add_nodes_from(nodes)
    condensation = nx.condensation(graph)
    members = {
        component: sorted(data["members"], key=index_by_node.__getitem__)
        for component, data in condensation.nodes(data=True)
    }
    diagnostics.is_graph, diagnostics.has_cycle = True, len(members) < len(nodes)
    order = nx.lexicographical_topological_sort(
        condensation, lambda component: index_by_node[members[component][0]]
    )
    return [node for component in order for node in members[component]]
