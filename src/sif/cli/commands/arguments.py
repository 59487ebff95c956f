"""Parsing the list arguments and script tables that several commands share."""

from collections.abc import Iterable, Sequence

from sif.errors import SifError
from sif.induction.evaluation.pooling import warn_about_pooling
from sif.induction.script import SCRIPT_COLUMNS, Script, list_extra_columns, read_scripts
from sif.io.columns import ColumnMapping, Renames
from sif.io.tables import Record, TableSource
lazy from sif.registry import Reference

type Table = tuple[Sequence[str], Iterable[Record]]
"""Columns and rows."""
type Names = str | Iterable[str]
"""A list of names, or one comma-separated string."""
type ReferenceList = Reference | Iterable[Reference]
"""Like `Names`, but an item may also be `module:function` or a function."""


def parse_names(names: Names | None) -> list[str]:
    """The distinct names, in lower case."""
    text = names if isinstance(names, str) else ",".join(names or ())
    return list(dict.fromkeys(map(str.lower, _split_commas(text))))


def parse_references(argument: ReferenceList | None) -> list[Reference]:
    """The distinct items. Built-in names are case-insensitive, but `module:function` is not."""
    if argument is None:
        return []
    if isinstance(argument, str) or not isinstance(argument, Iterable):
        argument = [argument]
    items: list[Reference] = []
    for item in argument:
        if isinstance(item, str):
            items += (name if ":" in name else name.lower() for name in _split_commas(item))
        else:
            items.append(item)
    # A `Stage` is not hashable, so duplicates are found by equality.
    return [item for index, item in enumerate(items) if item not in items[:index]]


def read_grouped_scripts(
    source: TableSource, by: Names | None, columns: Renames
) -> tuple[list[Script], list[str]]:
    """The scripts, and the columns that group them."""
    group_columns = parse_names(by)
    if {"step", "event"} & set(group_columns):
        raise SifError("--by groups whole scripts, so it cannot name `step` or `event`.")
    column_mapping = ColumnMapping.from_string(columns, "--columns")
    if not (scripts := read_scripts(source, group_columns, column_mapping)):
        raise SifError(f"{source} contains no scripts.")
    if by is None:
        warn_about_pooling(scripts)
    return scripts, get_group_keys(scripts) if by is None else group_columns


def get_group_keys(scripts: Sequence[Script]) -> list[str]:
    return [key for key, _ in scripts[0].group]


def build_script_table(scripts: Sequence[Script]) -> Table:
    columns = (*get_group_keys(scripts), *SCRIPT_COLUMNS, *list_extra_columns(scripts))
    return columns, (row for script in scripts for row in script.to_rows())


def _split_commas(text: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(","))))
