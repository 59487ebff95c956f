"""Locating a table's header and mapping its columns to the required ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

from sif.errors import SifError
from sif.io.json_paths import JsonPath

MAX_LISTED_COLUMNS = 20

Renames = str | Mapping[str, str] | None
"""`required=source` pairs, such as `id=key,text=output`, or the equivalent mapping."""
HeaderCandidate = tuple[int, Sequence[str]]
"""The line number and fields of a possible header."""


class MissingColumnsError(SifError):
    """The table lacks required columns."""


@dataclass(frozen=True)
class ColumnMapping:
    """How a table's columns are renamed as it is read."""

    option: str = ""
    """The command-line option that sets `renames`, for error messages."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Maps each source column to its target name."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each required column, the alternative names to use if the table lacks it."""
    paths: Mapping[str, JsonPath] = field(default_factory=dict)
    """The keys of `renames` that can also be read as a path into a column of JSON."""

    @classmethod
    def from_string(cls, renames_spec: Renames, option: str) -> Self:
        if isinstance(renames_spec, str):
            pairs = [pair.partition("=")[::2] for pair in renames_spec.split(",")]
        else:
            pairs = list((renames_spec or {}).items())
        renames = {_normalize_name(source): _normalize_name(target) for target, source in pairs}
        if "" in chain(*renames.items()) or len(set(renames.values())) < len(pairs):
            raise SifError(
                f"{option} is {renames_spec!r}. Write pairs like scenario=task,text=output, "
                "with each column once."
            )
        paths = {
            _normalize_name(source): path
            for _, source in pairs
            if (path := JsonPath.from_string(source))
        }
        return cls(option, renames, paths=paths)


IDENTITY_MAPPING = ColumnMapping()


class Columns(NamedTuple):
    names: list[str]
    aliases: dict[str, str]
    paths: dict[str, tuple[int, JsonPath]]
    """For each column that is extracted from JSON, the index of its source column and the path."""


class HeaderMatcher:
    """Finds the line that contains every column of one of `layouts`."""

    def __init__(self, layouts: Sequence[Sequence[str]], column_mapping: ColumnMapping) -> None:
        self._layouts, self._mapping = layouts, column_mapping
        known_names = chain(*layouts, column_mapping.renames, *column_mapping.aliases.values())
        self._canonical_names = {
            name.replace("_", separator): name for name in known_names for separator in " -"
        }

    def has_header(self, candidates: Sequence[HeaderCandidate]) -> bool:
        return any(not self._list_missing_columns(fields) for _, fields in candidates)

    def find_header(
        self, candidates: Sequence[HeaderCandidate], location_prefix: str
    ) -> tuple[int, Columns]:
        """Return the index and columns of the first candidate that is a header.

        Among candidates from the same line, the one with the most fields is selected. Error
        messages start with `location_prefix`, followed by the line number.
        """
        sort_keys = [
            (len(self._list_missing_columns(fields)), line_number, -len(fields), index)
            for index, (line_number, fields) in enumerate(candidates)
            if any(map(str.strip, fields))
        ]
        if not sort_keys:
            raise MissingColumnsError(
                f"{location_prefix} 1: no header. Add one with {self._describe_layouts()}."
            )
        missing_count, line_number, _, index = min(sort_keys)
        fields = candidates[index][1]
        if missing_count:
            raise MissingColumnsError(
                f"{location_prefix} {line_number}: {self._format_missing_error(fields)}"
            )
        columns = self._resolve_columns(fields)
        if duplicates := [
            name for name, count in Counter(columns.names).items() if name and count > 1
        ]:
            raise SifError(
                f"{location_prefix} {line_number}: two columns are named `{duplicates[0]}`. "
                "Rename one."
            )
        return index, columns

    def _canonicalize_names(self, fields: Sequence[str]) -> list[str]:
        return [self._canonical_names.get(name, name) for name in map(_normalize_name, fields)]

    def _resolve_columns(self, fields: Sequence[str]) -> Columns:
        renames, source_names = self._mapping.renames, self._canonicalize_names(fields)
        displaced_names = {name: f"original_{name}" for name in renames.values()}
        names = [renames.get(name, displaced_names.get(name, name)) for name in source_names]
        paths = {
            renames[name]: (source_names.index(column), path)
            for name, path in self._mapping.paths.items()
            if name not in source_names and (column := _normalize_name(path.column)) in source_names
        }
        while len(names) > 1 and not names[-1]:  # trailing empty columns of a spreadsheet
            names.pop()
        aliases = {
            name: available_names[0]
            for name, alternatives in self._mapping.aliases.items()
            if name not in (*names, *paths)
            and (available_names := [alias for alias in alternatives if alias in names])
        }
        return Columns(names, aliases, paths)

    def _list_missing_columns(self, fields: Sequence[str]) -> list[str]:
        """Return the missing source columns of `renames`, or else those of the closest layout."""
        columns = self._resolve_columns(fields)
        available_names, mapped_names = set(chain(*columns)), {*columns.names, *columns.paths}
        layouts = sorted(self._layouts, key=len, reverse=True)  # ties go to the longer layout
        missing_by_layout = (
            [name for name in layout if name not in available_names] for layout in layouts
        )
        unmapped_sources = [
            source for source, target in self._mapping.renames.items() if target not in mapped_names
        ]
        return unmapped_sources or min(missing_by_layout, key=len)

    def _describe_layouts(self) -> str:
        return "the columns " + " or ".join(f"({', '.join(layout)})" for layout in self._layouts)

    def _format_missing_error(self, fields: Sequence[str]) -> str:
        names = filter(None, map(str.strip, fields[:MAX_LISTED_COLUMNS]))
        actual_names = ", ".join(repr(name[:40]) for name in names)
        missing_columns, option = self._list_missing_columns(fields), self._mapping.option
        name = self._mapping.renames.get(missing_columns[0], missing_columns[0])
        hint = f"Map a column with {option} {name}=NAME." if option else "Rename a column."
        return (
            f"no column `{'`, `'.join(missing_columns)}`. Found: {actual_names or 'none'}. "
            f"The table needs {self._describe_layouts()}. {hint}"
        )


def _normalize_name(name: str) -> str:
    return " ".join(name.lower().split())
