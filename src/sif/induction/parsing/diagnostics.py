"""The step parser's discarded lines and ambiguity flags for one text."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass
class ParseDiagnostics:
    dropped_lines: list[str] = field(default_factory=list)
    """Titles, commentary and lists of ingredients or tips that are in no event."""
    has_alternatives: bool = False
    """The text has several scripts, and only the first was read."""
    has_restart: bool = False
    """The numbering restarts, and the lists were concatenated."""
    is_graph: bool = False
    """The events are the nodes of a graph, in topological order."""
    has_cycle: bool = False

    def record_dropped(self, texts: Iterable[str]) -> None:
        lines = (line.strip() for text in texts for line in text.split("\n"))
        self.dropped_lines += (line for line in lines if any(map(str.isalnum, line)))
