"""Annotation sheets: shuffled, blind, and safe to open in a spreadsheet."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from sif.errors import SifError
from sif.io.files import StrPath, find_input_files
from sif.io.tables import TABLE_SUFFIXES, Record, read_table, write_table

log = logging.getLogger(__name__)

FORMULA_PREFIXES = ("=", "+", "-", "@")

Answers = dict[str, dict[str, str]]
"""The answers by item ID and annotator."""


def make_item_id(*content: object) -> str:
    """Hash `content`, so that a label can never be joined to another text.

    The letter prefix prevents spreadsheets from parsing the ID as a number.
    """
    return "i" + hashlib.sha256(repr(content).encode()).hexdigest()[:12]


def shuffle_items(items: Iterable[Record]) -> list[Record]:
    """Deduplicate `items` and sort them by ID, which is a hash and so gives a random order."""
    items_by_id = {str(item["item"]): item for item in items}
    return [items_by_id[key] for key in sorted(items_by_id)]


def write_sheet(
    path: StrPath, items: Iterable[Record], visible_columns: Sequence[str], answer_column: str
) -> None:
    """Write a blank sheet. If `path` already has answers, add `.new` to the file name."""
    columns, target = ("item", *visible_columns), Path(path)
    while _has_answers(target, columns):
        log.warning("%s has answers, so it is not overwritten.", target)
        target = target.with_suffix(f".new{target.suffix}")
    rows = ({key: _escape_formula(str(item[key])) for key in columns} for item in items)
    write_table(target, (*columns, answer_column), rows)


def list_sheet_files(path: StrPath) -> list[Path]:
    return find_input_files(path, TABLE_SUFFIXES)


def read_answered_items(files: Iterable[StrPath], answer_columns: Collection[str]) -> set[str]:
    layouts = [("item", column) for column in answer_columns]
    return {
        row.get_text("item").lower()
        for file in files
        for row in read_table(file, *layouts)
        if any(row.get(column, "").strip() for column in answer_columns)
    }


def read_answers(
    files: Iterable[StrPath],
    choices: Mapping[str, Sequence[str]],
    column_by_item: Mapping[str, str],
) -> Answers:
    """Read and validate the answers in `files`.

    `choices` maps each answer column to its allowed values, and `column_by_item` each item ID to
    its answer column. A file without the column `annotator` counts as one annotator.
    """
    answers: Answers = {}
    for file in files:
        for row in read_table(file, *(("item", column) for column in choices)):
            column = next((column for column in choices if row.get(column, "").strip()), None)
            if column is None:
                continue
            item = row.get_text("item").lower()
            annotator = row.get("annotator", "").strip().lower() or str(file)
            if item not in column_by_item:
                raise SifError(
                    f"{row.location}: this run has no item {item}. The sheet was exported from "
                    "different texts: use the run directory and config that exported it."
                )
            if column_by_item[item] != column:
                raise SifError(
                    f"{row.location}: {item} is from another kind of sheet. "
                    f"Its answer column is `{column_by_item[item]}`, not `{column}`."
                )
            if annotator in answers.setdefault(item, {}):
                raise SifError(
                    f"{row.location}: a second answer for {item} from annotator {annotator!r}. "
                    "Give each annotator a file, or add a column `annotator`."
                )
            answers[item][annotator] = row.get_choice(column, choices[column])
    if not answers:
        raise SifError(f"No annotation sheet has anything in a column `{'` or `'.join(choices)}`.")
    return answers


def _has_answers(path: Path, columns: Sequence[str]) -> bool:
    if not path.exists():
        return False
    try:
        rows = read_table(path, ("item",))
        return any(
            value.strip() for row in rows for key, value in row.items() if key not in columns
        )
    except SifError:  # a spreadsheet may have saved it in another format
        return True


def _escape_formula(value: str) -> str:
    return f"'{value}" if value.lstrip().startswith(FORMULA_PREFIXES) else value
