"""Reading tables from TSV, CSV, JSON, Parquet and workbooks, and writing them as TSV.

Every field is read as a string, so `NA`, `null` and `007` are preserved.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice, tee
from typing import TextIO

from sif.errors import SifError
from sif.io.columns import IDENTITY_MAPPING, ColumnMapping, Columns, HeaderMatcher
from sif.io.files import StrPath, get_format_suffix, open_output, open_text
from sif.io.formats import (
    JSON_SUFFIXES,
    PARQUET_SUFFIX,
    WORKBOOK_SUFFIX,
    is_json,
    read_json_objects,
    read_parquet,
    read_workbook,
)

DELIMITED_SUFFIXES = (".tsv", ".csv")
TABLE_SUFFIXES = (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, PARQUET_SUFFIX, WORKBOOK_SUFFIX)
SEPARATORS = "\t,;"
MAX_TITLE_LINES = 50
MAX_FIELD_CHARACTERS = 1_000_000
CODE_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[\w+-]*\s*")

Record = Mapping[str, object]

csv.field_size_limit(MAX_FIELD_CHARACTERS)


@dataclass(frozen=True)
class TableText:
    """A table in memory, such as a data frame's. Error messages refer to it by `name`."""

    name: str
    text: str

    def open_stream(self) -> TextIO:
        return io.StringIO(self.text, newline="")

    def __str__(self) -> str:
        return self.name


TableSource = StrPath | TableText


class Row(dict[str, str]):
    """Fields by lower-case column name, with the file and line for error messages."""

    __slots__ = ("aliases", "line", "path", "unit")
    path: TableSource
    unit: str
    """What `line` counts: lines, a sheet's rows, or the items of a JSON list."""
    line: int
    aliases: Mapping[str, str]
    """The source column of each field that was copied from an alias."""

    @property
    def location(self) -> str:
        return f"{self.path}, {self.unit} {self.line}"

    def get_number(self, column: str) -> float:
        try:
            value = float(self[column])
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise SifError(
                f"{self.location}: `{column}` is {self[column]!r}. Write a finite number."
            )
        return value

    def get_text(self, column: str) -> str:
        """Return the stripped field, or raise `SifError` if it is empty."""
        if not (value := self[column].strip()):
            raise SifError(f"{self.location}: `{column}` is empty. Fill it in, or delete the row.")
        return value

    def get_choice(self, column: str, allowed: Sequence[str]) -> str:
        # pandas writes 1.0 in an integer column that has missing values.
        if (value := self[column].strip().lower().removesuffix(".0")) not in allowed:
            raise SifError(
                f"{self.location}: `{column}` is {self[column]!r}. "
                f"Write one of {', '.join(allowed)}."
            )
        return value


def read_table(
    path: TableSource, *layouts: Sequence[str], column_mapping: ColumnMapping = IDENTITY_MAPPING
) -> Iterator[Row]:
    """Stream the rows of a table that has all the columns of at least one of `layouts`."""
    readers = {WORKBOOK_SUFFIX: _read_workbook_rows, PARQUET_SUFFIX: _read_parquet_rows}
    if not isinstance(path, TableText) and (read_rows := readers.get(get_format_suffix(path))):
        yield from read_rows(path, HeaderMatcher(layouts, column_mapping))
        return
    with path.open_stream() if isinstance(path, TableText) else open_text(path) as file:
        yield from parse_table(file, path, *layouts, column_mapping=column_mapping)


def read_tables(paths: Iterable[StrPath], columns: Sequence[str]) -> Iterator[Row]:
    return (row for path in paths for row in read_table(path, columns))


def parse_table(
    lines: Iterable[str],
    path: TableSource,
    *layouts: Sequence[str],
    column_mapping: ColumnMapping = IDENTITY_MAPPING,
) -> Iterator[Row]:
    """Parse delimited text, JSON or JSON Lines."""
    lines, matcher = iter(lines), HeaderMatcher(layouts, column_mapping)
    leading_lines = list(islice(lines, MAX_TITLE_LINES))
    if is_json(str(path), leading_lines):
        return _parse_json_rows(chain(leading_lines, lines), path, matcher)
    return _parse_delimited_rows(leading_lines, lines, path, matcher)


def _parse_delimited_rows(
    leading_lines: list[str],
    remaining_lines: Iterator[str],
    path: TableSource,
    matcher: HeaderMatcher,
) -> Iterator[Row]:
    """Parse TSV or CSV. The header line determines the separator."""
    candidates = [
        (number, next(csv.reader([line[:10_000].rstrip("\r\n")], delimiter=separator), []))
        for number, line in enumerate(leading_lines, 1)
        for separator in SEPARATORS
    ]
    header_index, columns = matcher.find_header(candidates, f"{path}, line")
    header_line_number, separator = (
        candidates[header_index][0],
        SEPARATORS[header_index % len(SEPARATORS)],
    )
    body, raw_body = tee(chain(leading_lines[header_line_number:], remaining_lines))
    reader = csv.reader(body, delimiter=separator, strict=True)
    is_fenced = (
        sum(bool(CODE_FENCE.fullmatch(text)) for text in leading_lines[:header_line_number]) % 2
        == 1
    )
    line_number = header_line_number + 1
    try:
        for fields in reader:
            raw_lines = list(
                islice(raw_body, header_line_number + reader.line_num + 1 - line_number)
            )
            if is_fenced and CODE_FENCE.fullmatch(raw_lines[0]):
                _check_no_rows(
                    raw_body, separator, len(columns.names), f"{path}, line {line_number}"
                )
                return
            if len(raw_lines) > 1 and _has_merged_rows(raw_lines, fields, separator):
                raise csv.Error(
                    f"a quotation mark joins lines {line_number} to "
                    f"{line_number + len(raw_lines) - 1}, which look like separate rows. "
                    "If they are one row, quote all of its fields"
                )
            if any(map(str.strip, fields)):
                yield _make_row(fields, columns, path, "line", line_number)
            line_number = header_line_number + reader.line_num + 1
    except csv.Error as error:
        raise SifError(
            f"{path}, line {line_number}: {error}. Quote a field that contains quotation marks, "
            'and double the inner ones: """Hi,"" she said".'
        ) from None


def _check_no_rows(lines: Iterable[str], separator: str, column_count: int, location: str) -> None:
    """Raise `SifError` if any of the `lines` after a closing code fence could be a row."""
    if any(line.strip() and len(line.split(separator)) >= column_count for line in lines):
        raise SifError(
            f"{location}: a code fence ends the table, but more rows seem to follow. "
            "Delete the fences and any text outside the table."
        )


def _has_merged_rows(raw_lines: Sequence[str], fields: Sequence[str], separator: str) -> bool:
    """Whether a multi-line record is several rows between two stray quotation marks."""
    quoted_record = separator.join('"' + field.replace('"', '""') + '"' for field in fields)
    if len(fields) < 2 or "".join(raw_lines).rstrip("\r\n") == quoted_record:
        return False
    rows = [line.split(separator) for line in raw_lines if line.strip()]
    if len(rows) < 2 or any(len(row) != len(fields) for row in rows):
        return False
    first_key, *remaining_keys = (row[0].strip() for row in rows)
    if separator == "\t":
        # A leading tab can be the indentation of a sub-item.
        return any(remaining_keys) or not first_key
    # Commas are common in text, so the first column must also repeat or be numeric.
    return bool(first_key) and (
        first_key in remaining_keys or all(map(str.isdecimal, (first_key, *remaining_keys)))
    )


def _parse_json_rows(
    lines: Iterable[str], path: TableSource, matcher: HeaderMatcher
) -> Iterator[Row]:
    columns_by_keys: dict[tuple[str, ...], Columns] = {}  # each object has its own keys
    for unit, number, fields in read_json_objects(lines, str(path)):
        if (keys := tuple(fields)) not in columns_by_keys:
            _, columns_by_keys[keys] = matcher.find_header([(number, keys)], f"{path}, {unit}")
        yield _make_row(list(fields.values()), columns_by_keys[keys], path, unit, number)


def _read_parquet_rows(path: StrPath, matcher: HeaderMatcher) -> Iterator[Row]:
    rows = read_parquet(path)
    _, columns = matcher.find_header([(1, next(rows))], f"{path}, row")
    for number, fields in enumerate(rows, 1):
        if any(map(str.strip, fields)):
            yield _make_row(fields, columns, path, "row", number)


def _read_workbook_rows(path: StrPath, matcher: HeaderMatcher) -> Iterator[Row]:
    """Read the only sheet that has the required columns. Other sheets are ignored."""
    sheets = {
        name: list(enumerate(rows, 1)) for name, rows in read_workbook(path).items() if any(rows)
    }
    matching_sheets = [
        name for name, rows in sheets.items() if matcher.has_header(rows[:MAX_TITLE_LINES])
    ]
    if len(matching_sheets) > 1:
        raise SifError(
            f"{path} has the table on several sheets: {', '.join(matching_sheets)}. "
            "Merge them into one sheet, or save each as a file."
        )
    rows = sheets.get(next(chain(matching_sheets, sheets), ""), [])
    header_index, columns = matcher.find_header(rows[:MAX_TITLE_LINES], f"{path}, row")
    for number, fields in rows[header_index + 1 :]:
        if any(map(str.strip, fields)):
            yield _make_row(fields, columns, path, "row", number)


def _make_row(
    fields: list[str], columns: Columns, path: TableSource, unit: str, number: int
) -> Row:
    names = columns.names
    if any(map(str.strip, fields[len(names) :])):
        raise SifError(
            f"{path}, {unit} {number}: {len(fields)} fields under {len(names)} columns. "
            "Name each column, and quote any field that contains the separator."
        )
    fields += [""] * (len(names) - len(fields))  # editors strip trailing tabs
    row = Row(zip(names, fields, strict=False))
    row.pop("", None)
    for name, (index, json_path) in columns.paths.items():
        row[name] = json_path.extract_value(fields[index], f"{path}, {unit} {number}")
    for name, alias in columns.aliases.items():
        row[name] = row[alias]
    row.path, row.unit, row.line, row.aliases = path, unit, number, columns.aliases
    return row


def group_rows[R: Record](rows: Iterable[R], keys: Sequence[str]) -> dict[tuple[str, ...], list[R]]:
    groups: dict[tuple[str, ...], list[R]] = {}
    for row in rows:
        groups.setdefault(tuple(str(row[key]) for key in keys), []).append(row)
    return groups


def print_table(file: TextIO, columns: Sequence[str], rows: Iterable[Record]) -> None:
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    quoting_writer = csv.writer(file, delimiter="\t", lineterminator="\n", quoting=csv.QUOTE_ALL)
    writer.writerow(columns)
    for row in rows:
        fields = [_format_value(row.get(column)) for column in columns]
        text = "".join(fields)
        is_ambiguous = "\t" in text and ("\n" in text or "\r" in text)  # see `_has_merged_rows`
        (quoting_writer if is_ambiguous else writer).writerow(fields)


def write_table(path: StrPath, columns: Sequence[str], rows: Iterable[Record]) -> None:
    with open_output(path) as file:
        print_table(file, columns, rows)


def _format_value(value: object) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return "" if value is None else str(value)
