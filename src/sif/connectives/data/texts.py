"""Reading the input file of `sif relabel`."""

import csv
from collections.abc import Mapping

from sif.errors import SifError
from sif.io.columns import ColumnMapping, Renames
from sif.io.files import StrPath, get_format_suffix, open_text
from sif.io.formats import is_json
from sif.io.tables import MAX_TITLE_LINES, SEPARATORS, TABLE_SUFFIXES, parse_table, read_table

MAX_TEXT_CHARACTERS = 100_000


def read_texts(path: StrPath, columns: Renames = None) -> tuple[list[str], list[Mapping[str, str]]]:
    """Return the columns and rows of a table with `text`, or of a file of one text per line."""
    located_rows = _read_located_rows(path, ColumnMapping.from_string(columns, "--columns"))
    for location, row in located_rows:
        check_text_length(row["text"], location)
    if not located_rows:
        raise SifError(f"{path} contains no text.")
    empty_row = {name: "" for _, row in located_rows for name in row}  # JSON objects may omit keys
    return list(empty_row), [{**empty_row, **row} for _, row in located_rows]


def check_text_length(text: str, location: str) -> None:
    if len(text) > MAX_TEXT_CHARACTERS:
        raise SifError(
            f"{location}: the text has {len(text)} characters, and the limit is "
            f"{MAX_TEXT_CHARACTERS}. Split it into shorter texts."
        )


def _read_located_rows(
    path: StrPath, mapping: ColumnMapping
) -> list[tuple[str, Mapping[str, str]]]:
    """Return (location, row) pairs. `path` is read only once, because it may be a pipe."""
    if mapping.renames or get_format_suffix(path) in TABLE_SUFFIXES:
        return [(row.location, row) for row in read_table(path, ("text",), column_mapping=mapping)]
    with open_text(path) as file:
        lines = list(file)
    if is_json(path, lines[:MAX_TITLE_LINES]) or _has_header(lines[:MAX_TITLE_LINES]):
        return [
            (row.location, row)
            for row in parse_table(lines, path, ("text",), column_mapping=mapping)
        ]
    return [
        (f"{path}, line {line_number}", {"text": line.rstrip("\r\n")})
        for line_number, line in enumerate(lines, 1)
        if line.strip()
    ]


def _has_header(lines: list[str]) -> bool:
    """Whether the first line names the column `text`, in a file without a table suffix.

    A sentence such as "Hi,text,me" is not a header, so with commas or semicolons at least half of
    the following records must also have one field for each name.
    """
    first_lines = [line[:10_000] for line in lines if line.strip()]
    for separator in SEPARATORS if first_lines else "":
        names = [name.strip(' "\r\n').lower() for name in first_lines[0].split(separator)]
        if "text" not in names:
            continue
        if separator == "\t":
            return True
        records = list(csv.reader(first_lines[1:], delimiter=separator))
        row_count = sum(
            len(fields) == len(names) and not _is_prose(fields, first_lines[0])
            for fields in records
        )
        return 2 * row_count >= len(records) > 0 and not any(" " in name for name in names)
    return False


def _is_prose(fields: list[str], header: str) -> bool:
    """Whether a space follows each separator, although the header has none."""
    return " " not in header.strip() and all(field.startswith(" ") for field in fields[1:])
