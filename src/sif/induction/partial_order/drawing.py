"""Rendering partial orders as one SVG image, with the scripts stacked vertically."""

import re
import textwrap
from collections.abc import Iterable, Sequence
from itertools import count
from xml.etree.ElementTree import Element, SubElement, tostring

lazy import networkx as nx

from sif.io.files import StrPath, open_output
from sif.io.tables import Record

BOX_WIDTH, BOX_HEIGHT, GAP_X, GAP_Y, LINE_HEIGHT, MARGIN = 200, 40, 24, 44, 15, 20
MAX_LINE_LENGTH = 30
INVALID_XML_CHARACTERS = re.compile("[\x00-\x1f\ufffe\uffff]")


def write_svg(edges: Iterable[Record], path: StrPath, keys: Sequence[str] = ()) -> None:
    with open_output(path) as file:
        file.write(render_svg(edges, keys))


def render_svg(edges: Iterable[Record], keys: Sequence[str] = ()) -> str:
    """Render rows of `predict_partial_orders`. Events on one level are mutually unordered."""
    graphs: dict[str, nx.DiGraph[int]] = {}
    for row in edges:
        names = [f"{key} {row[key]}" for key in (*keys, "sample")]
        graph = graphs.setdefault(", ".join([str(row["scenario"]), *names]), nx.DiGraph())
        step = int(str(row["step"]))
        graph.add_node(step, event=str(row["event"]))
        if row.get("later_step"):
            graph.add_edge(step, int(str(row["later_step"])))

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", style="font: 12px sans-serif")
    _add_element(svg, "rect", width="100%", height="100%", fill="white")
    arrowhead = _add_element(
        svg, "marker", id="tip", refX=6, refY=3, markerWidth=6, markerHeight=6, orient="auto"
    )
    _add_element(arrowhead, "path", d="M0,0 L6,3 L0,6", fill="#555")
    svg.set("width", str(2 * BOX_WIDTH))
    y_offset = MARGIN
    for title, graph in graphs.items():
        levels = [sorted(level) for level in nx.topological_generations(graph)]
        _add_element(
            svg, "text", title, x=MARGIN, y=y_offset + LINE_HEIGHT, style="font-weight: bold"
        )
        _render_graph(svg, graph, levels, y_offset + 2 * LINE_HEIGHT)
        y_offset += 2 * LINE_HEIGHT + len(levels) * (BOX_HEIGHT + GAP_Y)
    svg.set("height", str(y_offset))
    return tostring(svg, encoding="unicode")


def _render_graph(
    svg: Element, graph: nx.DiGraph[int], levels: Sequence[Sequence[int]], y_offset: int
) -> None:
    """Layered layout. An edge that skips levels reserves a column in them, to cross no box."""
    level_by_step = {step: index for index, level in enumerate(levels) for step in level}
    column_by_step: dict[int, int] = {}
    occupied_cells: set[tuple[int, int]] = set()
    for step, index in level_by_step.items():
        last_level = max((level_by_step[successor] for successor in graph[step]), default=index + 1)
        column_by_step[step] = next(
            column for column in count() if (index, column) not in occupied_cells
        )
        occupied_cells |= {
            (level_index, column_by_step[step]) for level_index in range(index, last_level)
        }

    def get_top_left(step: int) -> tuple[int, int]:
        x = MARGIN + column_by_step[step] * (BOX_WIDTH + GAP_X)
        return x, y_offset + level_by_step[step] * (BOX_HEIGHT + GAP_Y)

    for predecessor, successor in graph.edges:
        (x1, y1), (x2, y2) = get_top_left(predecessor), get_top_left(successor)
        x1, x2 = x1 + BOX_WIDTH // 2, x2 + BOX_WIDTH // 2
        path_data = f"M{x1},{y1 + BOX_HEIGHT} V{y2 - GAP_Y} L{x2},{y2 - 8} V{y2}"
        _add_element(
            svg, "path", d=path_data, fill="none", stroke="#555", style="marker-end: url(#tip)"
        )
    for step in graph:
        event = graph.nodes[step]["event"]
        (x, y), box = get_top_left(step), _add_element(svg, "g")
        _add_element(box, "title", event)
        _add_element(
            box, "rect", x=x, y=y, width=BOX_WIDTH, height=BOX_HEIGHT, rx=6, fill="#e4ecf7"
        )
        lines = textwrap.wrap(f"{step}. {event}", MAX_LINE_LENGTH, max_lines=2, placeholder="…")
        for index, line in enumerate(lines, 1):
            _add_element(
                box, "text", line, x=x + 8, y=y + (index + 1 - len(lines) / 2) * LINE_HEIGHT + 2
            )
    width = max(column_by_step.values()) * (BOX_WIDTH + GAP_X) + BOX_WIDTH + 2 * MARGIN
    svg.set("width", str(max(width, int(svg.get("width", 0)))))


def _add_element(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    element = SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})
    element.text = INVALID_XML_CHARACTERS.sub(" ", text)
    return element
