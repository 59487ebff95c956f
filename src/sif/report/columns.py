"""The label, number format and description of each column that the report shows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from sif.bundle import RESOURCES

TEMPLATE_DIRECTORY = RESOURCES / "report"

type TextRow = Mapping[str, str]
type ColumnsByTable = dict[str, dict[str, Column]]


@dataclass(frozen=True)
class Column:
    key: str
    label: str
    number_format: str = ""
    """A format specification. It is empty for a text column."""
    description: str = ""
    value_labels: Mapping[str, str] = field(default_factory=dict)
    """Display text for some of the column's values."""
    interval_keys: Sequence[str] = ()
    """The columns of its confidence interval. The default is `KEY_low` and `KEY_high`."""
    hide_if_constant: bool = False

    def format_value(self, row: TextRow) -> str:
        value = row.get(self.key, "")
        if value and self.number_format:
            return format(float(value), self.number_format)
        return self.value_labels.get(value, value)

    def format_interval(self, row: TextRow) -> str:
        bounds = map(row.get, self.interval_keys or (f"{self.key}_low", f"{self.key}_high"))
        return " to ".join(format(float(bound), self.number_format) for bound in bounds if bound)


def get_visible_columns(columns: Mapping[str, Column], rows: Sequence[TextRow]) -> list[Column]:
    """Omit the columns that are empty in all `rows`, or constant with `hide_if_constant`."""
    return [
        column
        for key, column in columns.items()
        if len({row.get(key, "") for row in rows} - {""}) >= (2 if column.hide_if_constant else 1)
    ]


def read_columns(directory: Path) -> ColumnsByTable:
    """Parse `directory/columns.yaml`."""
    tables = yaml.safe_load((directory / "columns.yaml").read_bytes())
    return {
        table: {key: Column(key, **entry) for key, entry in columns.items()}
        for table, columns in tables.items()
    }


def is_inconclusive(difference: TextRow) -> bool:
    """Whether the row has an interval from `low` to `high` that includes zero."""
    low, high = difference["low"], difference["high"]
    return bool(low) and float(low) <= 0 <= float(high)
