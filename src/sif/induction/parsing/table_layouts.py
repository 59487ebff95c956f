"""The layouts of a script table: one row per event, one row per script, or proScript."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sif.errors import SifError
from sif.induction.parsing import ParseDiagnostics, split_script
from sif.induction.partial_order.data import NO_CONTEXT, PROSCRIPT_COLUMNS, ScriptGraph
from sif.induction.words import split_words
from sif.io.columns import ColumnMapping
from sif.io.tables import Row, TableSource, read_table

log = logging.getLogger(__name__)

LAYOUTS = (("scenario", "text"), ("scenario", "step", "event"))
# These include the column names of CoScript, CoPlan and proScript.
COLUMN_ALIASES = {
    "scenario": ("specific_goal", "goal"),
    "text": ("script", "steps", "events", "plan"),
}
LONG_UNMARKED_WORD_COUNT, LONG_MARKED_WORD_COUNT = 8, 25
"""The word counts from which a text parsed as one event probably contains several."""
LIST_FORMAT_ADVICE = "Number the steps, give each a line or a bullet, or write them as a JSON list."
INTEGER = re.compile(r"\+?0*([0-9]+)(?:[.,]0+)?")
MISSING_VALUE = re.compile(r"nan|#?n/a|#(?:ref!|value!|div/0!|name\?|num!|null!)")
DIAGNOSTIC_WARNINGS = {
    "has_alternatives": "the numbering restarts for an alternative method. Only the first method "
    "is read. To read the others, give each its own row",
    "has_restart": "the numbering restarts. The lists are read as consecutive parts of one script. "
    "If they are alternatives, give each its own row",
    "has_cycle": "the edges form a cycle. Its events are read in the order of the text",
}


class ParsedRow(NamedTuple):
    """The steps that one table row contributes to a script."""

    row: Row
    sample: str
    steps: dict[float, str]
    source_columns: tuple[str, ...]
    """The columns that the steps came from."""
    diagnostics: ParseDiagnostics


def read_parsed_rows(
    path: TableSource, keys: Sequence[str], column_mapping: ColumnMapping
) -> list[ParsedRow]:
    # A column that the user maps to `text` or `event` selects its layout.
    source_by_target = {target: source for source, target in column_mapping.renames.items()}
    mapped_layouts = [layout for layout in LAYOUTS if layout[-1] in source_by_target]
    layouts = ((*layout, *keys) for layout in mapped_layouts or LAYOUTS)
    rows = list(
        read_table(path, *layouts, column_mapping=replace(column_mapping, aliases=COLUMN_ALIASES))
    )
    _unify_identifiers(rows)
    has_script_ids = _is_id_per_script(rows)
    parsed_rows = []
    for number, row in enumerate(rows, 1):
        if mapped_layouts == [LAYOUTS[0]] and "event" in row:
            row["original_event"] = row.pop("event")
        default_sample = (
            str(number) if "step" not in row else row.get_text("id") if has_script_ids else "1"
        )
        sample = row.get_text("sample") if "sample" in row else default_sample
        diagnostics = ParseDiagnostics()
        text_column = source_by_target.get("text") or row.aliases.get("text")
        parsed_rows.append(
            ParsedRow(row, sample, *_parse_steps(row, text_column, diagnostics), diagnostics)
        )
    _check_lists([parsed_row for parsed_row in parsed_rows if "step" not in parsed_row.row])
    _log_diagnostics(parsed_rows)
    if any(parsed_row.diagnostics.is_graph for parsed_row in parsed_rows):
        log.info("%s: events follow the edges. The start and goal nodes are left out.", path)
    return parsed_rows


def normalize_identifier(text: str) -> str:
    """Map `1`, `1.0` and `01`, or `A` and `a`, to the same string."""
    value = unicodedata.normalize("NFKC", text).strip().casefold()
    return match[1] if (match := INTEGER.fullmatch(value)) else value


def _unify_identifiers(rows: Sequence[Row]) -> None:
    """Rewrite equivalent sample identifiers to their first spelling, so that no script is split."""
    spellings: dict[tuple[str, str, str], str] = {}
    for row in rows:
        if "step" in row and (column := "sample" if "sample" in row else "id") in row:
            identifier = normalize_identifier(row[column])
            if column == "sample" and MISSING_VALUE.fullmatch(identifier):
                raise SifError(
                    f"{row.location}: `sample` is {row[column]!r}, a missing value. "
                    "Name the script that this event belongs to."
                )
            key = column, " ".join(row["scenario"].casefold().split()), identifier
            row[column] = spellings.setdefault(key, row[column])


def _is_id_per_script(rows: Sequence[Row]) -> bool:
    """Whether `id` identifies scripts. If it identifies rows, no two steps share a value."""
    steps: dict[tuple[str, str], str] = {}
    rows_without_sample = (
        row for row in rows if "sample" not in row and "id" in row and "step" in row
    )
    return any(
        steps.setdefault((row["scenario"], row["id"]), row["step"]) != row["step"]
        for row in rows_without_sample
    )


def _parse_steps(
    row: Row, text_column: str | None, diagnostics: ParseDiagnostics
) -> tuple[dict[float, str], tuple[str, ...]]:
    """Return the events by step, and their source columns.

    `text_column` is the source name of the column `text`, if it was renamed.
    """
    if "step" in row and "event" in row:
        return _make_single_step(row, row["event"].strip()), ()
    source_columns: tuple[str, ...] = ("text", row.aliases.get("text", "text"))
    if PROSCRIPT_COLUMNS[-1] in row and text_column == "events":
        graph, diagnostics.is_graph = ScriptGraph.from_row(row, "text"), True
        events, source_columns = (
            [graph.events[node] for node in graph.sort_inner_nodes()],
            (*source_columns, *PROSCRIPT_COLUMNS),
        )
    else:
        events = split_script(row["text"], diagnostics)
        if diagnostics.is_graph:
            events = _remove_terminal_nodes(events, row)
    if "step" not in row:
        return dict(enumerate(events or [""])), source_columns
    if len(events) > 1 and not row["text"].strip().startswith(events[0]):
        raise SifError(
            f"{row.location}: with a column `step`, each `text` is one event, "
            "but this is a list. If `step` has another meaning, rename it, as in "
            "--columns checkpoint=step."
        )
    if len(events) != 1:
        diagnostics.dropped_lines.clear()
    return _make_single_step(
        row, events[0] if len(events) == 1 else row["text"].strip()
    ), source_columns


def _remove_terminal_nodes(events: list[str], row: Row) -> list[str]:
    """Remove the start and goal nodes of a graph, as `ScriptGraph` does."""
    goal = row["scenario"].strip()
    start_nodes = (NO_CONTEXT, f"decided to {goal}", row.get("context", "").strip())
    events = [event for event in events if event not in start_nodes]
    has_goal = len(events) > 1 and events[-1].split() == goal.split()
    return events[:-1] if has_goal else events


def _make_single_step(row: Row, event: str) -> dict[float, str]:
    return {row.get_number("step"): event} if event or row["step"].strip() else {}


def _log_diagnostics(parsed_rows: Sequence[ParsedRow]) -> None:
    """Log one warning for each kind of diagnostic, at its first row."""
    if affected_rows := [
        parsed_row for parsed_row in parsed_rows if parsed_row.diagnostics.dropped_lines
    ]:
        lines = [
            line for parsed_row in affected_rows for line in parsed_row.diagnostics.dropped_lines
        ]
        log.warning(
            "%s: %d lines in %d of %d scripts are dropped as titles, remarks or lists of "
            "ingredients or tips, such as %r. To keep a line, number it as a step.",
            *(
                affected_rows[0].row.location,
                len(lines),
                len(affected_rows),
                len(parsed_rows),
                lines[0][:60],
            ),
        )
    for attribute, message in DIAGNOSTIC_WARNINGS.items():
        if affected_rows := [
            parsed_row for parsed_row in parsed_rows if getattr(parsed_row.diagnostics, attribute)
        ]:
            location = affected_rows[0].row.location
            log.warning(
                "%s: in %d of %d scripts, %s.",
                location,
                len(affected_rows),
                len(parsed_rows),
                message,
            )


def _check_lists(parsed_rows: Sequence[ParsedRow]) -> None:
    """Detect lists in an unknown format, which would be parsed as one event and score poorly."""
    non_empty_rows = [parsed_row for parsed_row in parsed_rows if any(parsed_row.steps.values())]
    single_event_rows = [parsed_row for parsed_row in non_empty_rows if len(parsed_row.steps) == 1]
    long_event_rows = [parsed_row for parsed_row in single_event_rows if _is_long(parsed_row)]
    if 2 * len(long_event_rows) > len(non_empty_rows):
        first_row = long_event_rows[0]
        raise SifError(
            f"{first_row.row.location}: no list of steps in {first_row.steps[0][:60]!r}. "
            f"{len(long_event_rows)} of {len(non_empty_rows)} scripts would be one long event "
            f"each. {LIST_FORMAT_ADVICE} If each row is one event, add a column `step`."
        )
    if suspect_rows := [
        parsed_row
        for parsed_row in single_event_rows
        if _is_unmarked(parsed_row) or _is_long(parsed_row)
    ]:
        log.warning(
            "%s: %d of %d scripts contain no list, and are read as one event each. %s",
            *(
                suspect_rows[0].row.location,
                len(suspect_rows),
                len(non_empty_rows),
                LIST_FORMAT_ADVICE,
            ),
        )


def _is_unmarked(parsed_row: ParsedRow) -> bool:
    return parsed_row.steps[0] == parsed_row.row["text"].strip()


def _is_long(parsed_row: ParsedRow) -> bool:
    return len(split_words(parsed_row.steps[0])) >= (
        LONG_UNMARKED_WORD_COUNT if _is_unmarked(parsed_row) else LONG_MARKED_WORD_COUNT
    )
