"""Reading JSON, JSON Lines, Parquet and workbooks as string fields."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import chain, islice
from typing import Any
from zipfile import ZipFile

lazy from openpyxl import load_workbook
lazy from pyarrow import ArrowException
lazy from pyarrow.parquet import ParquetFile

from sif.errors import SifError
from sif.io.files import StrPath, check_unpacked_size, get_format_suffix, open_bytes

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
WORKBOOK_SUFFIX = ".xlsx"
PARQUET_SUFFIX = ".parquet"
PARQUET_BATCH_SIZE = 1024
MAX_WORKBOOK_CELLS = 10_000_000

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
SINGLE_LINE_OBJECT = re.compile(r"\s*\{.*\}\s*")
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def is_json(name: StrPath, first_lines: Sequence[str]) -> bool:
    """Decide by the file's suffix or, for a pipe, by its first characters."""
    return get_format_suffix(name) in JSON_SUFFIXES or bool(JSON_START.match("".join(first_lines)))


def read_json_objects(lines: Iterable[str], name: str) -> Iterator[tuple[str, int, dict[str, str]]]:
    """Yield (unit, number, fields) for each object.

    The unit is "line" in JSON Lines and "item" in a JSON list.
    """
    numbered_lines = enumerate(lines, 1)
    start_number, first_line = next(
        ((number, line) for number, line in numbered_lines if line.strip()), (1, "[]")
    )
    if SINGLE_LINE_OBJECT.fullmatch(first_line):
        next_lines = list(
            islice(((number, line) for number, line in numbered_lines if line.strip()), 1)
        )
        json_texts: Iterable[tuple[int, str]] = chain(
            [(start_number, first_line)], next_lines, numbered_lines
        )
        is_document = not next_lines and get_format_suffix(name) not in JSON_LINES_SUFFIXES
    else:
        json_texts, is_document = (
            [(start_number, first_line + "".join(line for _, line in numbered_lines))],
            True,
        )
    for number, text in json_texts:
        value = _parse_json(text, name, number) if text.strip() else []
        if isinstance(value, dict) and len(value) == 1 and _is_object_list(*value.values()):
            (value,) = value.values()  # as in {"data": [...]}
        elif is_document and isinstance(value, dict) and _is_keyed_by_id(value):
            value = [{"key" if "id" in item else "id": key} | item for key, item in value.items()]
        if isinstance(value, list):
            for index, item in enumerate(value, 1):
                yield "item", index, _format_object(item, f"{name}, item {index}")
        else:
            yield "line", number, _format_object(value, f"{name}, line {number}")


def _is_object_list(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def _is_keyed_by_id(document: dict[str, Any]) -> bool:
    """Whether the values are rows: objects that have a key in common."""
    rows = list(document.values())
    return bool(rows and _is_object_list(rows) and set(rows[0]).intersection(*rows))


def _parse_json(text: str, name: str, line_number: int) -> object:
    def build_unique_dict(pairs: list[tuple[str, object]]) -> dict[str, object]:
        members: dict[str, object] = {}
        for key, value in pairs:
            if key in members:
                raise SifError(
                    f"{name}, from line {line_number}: an object has `{key}` twice. Keep one."
                )
            members[key] = value
        return members

    try:
        return json.loads(text.rstrip(), object_pairs_hook=build_unique_dict)
    except (ValueError, RecursionError) as error:
        raise SifError(
            f"{name}, line {line_number + getattr(error, 'lineno', 1) - 1}: broken JSON "
            f"({getattr(error, 'msg', error)}). Write a list of objects, or one object per line."
        ) from None


def _format_object(item: object, location: str) -> dict[str, str]:
    if not isinstance(item, dict):
        raise SifError(
            f'{location} is not a JSON object. Write each row like {{"column": "value"}}.'
        )
    return {
        replace_lone_surrogates(key): replace_lone_surrogates(format_field(value))
        for key, value in item.items()
    }


def replace_lone_surrogates(text: str) -> str:
    """Replace lone surrogates, which JSON allows and UTF-8 cannot encode."""
    return LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def format_field(value: object) -> str:
    """Convert `value` to a string. Lists and dicts are serialized as JSON."""
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, float):
        return "" if value != value else repr(value).removesuffix(".0")
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def read_parquet(path: StrPath) -> Iterator[list[str]]:
    """Yield the column names, and then each row."""
    with open_bytes(path) as file:
        try:
            table = ParquetFile(file)
            yield table.schema_arrow.names
            for batch in table.iter_batches(PARQUET_BATCH_SIZE):
                for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                    yield list(map(format_field, values))
        except (ArrowException, OSError) as error:
            raise SifError(
                f"{path} is not a valid Parquet file ({error}). Save it again."
            ) from None


def read_workbook(path: StrPath) -> dict[str, list[list[str]]]:
    """Return the rows by sheet name. A formula is read as its cached value."""
    sheets: dict[str, list[list[str]]] = {}
    cell_count = 0
    with open_bytes(path) as file, warnings.catch_warnings(action="ignore"):  # style warnings
        try:
            check_unpacked_size(sum(member.file_size for member in ZipFile(file).infolist()), path)
            for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs store wrong dimensions
                rows = sheets[sheet.title] = []
                for row in sheet.iter_rows(values_only=True):
                    if (cell_count := cell_count + max(len(row), 1)) > MAX_WORKBOOK_CELLS:
                        raise SifError(
                            f"{path} has over {MAX_WORKBOOK_CELLS:,} cells, the limit. "
                            "Save it as CSV."
                        )
                    rows.append(list(map(format_field, row)))
        except SifError:
            raise
        except Exception as error:  # openpyxl raises zip, XML and validation errors
            raise SifError(f"{path} is not a valid workbook ({error}). Save it again.") from None
    return sheets
