"""Scripts, and the script table that holds them: one row for each event."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Self

from sif.errors import SifError
from sif.induction.parsing.table_layouts import ParsedRow, normalize_identifier, read_parsed_rows
from sif.io.columns import IDENTITY_MAPPING, ColumnMapping
from sif.io.files import StrPath
from sif.io.tables import Record, TableSource, read_tables, write_table

GROUP_KEYS = ("lm", "prompt", "method", "stage", "fold", "seed")
SYSTEM_KEYS = ("system", "model", *GROUP_KEYS)
"""The default columns that group a table's scripts by system."""
INTEGER_KEYS = ("fold", "seed")
SCRIPT_COLUMNS = ("scenario", "sample", "step", "event")
CHANGE_COLUMNS = (*SCRIPT_COLUMNS, "change", "reason")
GENERATED = "generated"
"""The table that every method starts from."""
MAX_EVENTS = 500
MAX_EVENT_CHARACTERS = 5_000

Group = tuple[tuple[str, str], ...]


class Event(str):
    """An event string that keeps the extra fields of its row when a stage reorders it."""

    extra_fields: Mapping[str, str]

    @classmethod
    def from_text(cls, text: str, extra_fields: Mapping[str, str]) -> Self:
        event = cls(text)
        event.extra_fields = extra_fields
        return event


@dataclass(frozen=True, slots=True)
class Script:
    scenario: str
    sample: str
    events: tuple[str, ...]
    group: Group = ()
    """The (column, value) pairs that identify its system, such as (("lm", "gpt2"),)."""
    extra_fields: Mapping[str, str] = field(default_factory=dict, compare=False, repr=False)
    """Fields to copy to the output: the scenario's original spelling and the extra columns."""

    def with_events(self, events: Iterable[str]) -> Self:
        return replace(self, events=tuple(events))

    def get_values(self, keys: Iterable[str]) -> tuple[str, ...]:
        fields = {"scenario": self.scenario, "sample": self.sample, **dict(self.group)}
        return tuple(fields[key] for key in keys)

    def row(self, index: int, **fields: object) -> Record:
        event = self.events[index] if self.events else ""
        return {
            **dict(self.group),
            "scenario": self.scenario,
            **self.extra_fields,
            **getattr(event, "extra_fields", {}),
            "sample": self.sample,
            "step": index + 1,
            "event": str(event),
            **fields,
        }

    def to_rows(self) -> Iterator[Record]:
        """Yield one row per event. An empty script has one row, so that it counts in scores."""
        return (self.row(index) for index in range(max(len(self.events), 1)))


@dataclass(frozen=True)
class Repair:
    """A stage's output scripts, and a row for each event that it removed or moved."""

    scripts: list[Script]
    changes: list[Record]
    evidence: tuple[str, ...] = ()
    """The stage-specific columns in `changes`."""

    def chain_repair(self, next_repair: Repair) -> Repair:
        evidence = tuple(dict.fromkeys(self.evidence + next_repair.evidence))
        return Repair(next_repair.scripts, self.changes + next_repair.changes, evidence)

    def write_tables(self, scripts_path: StrPath, changes_path: StrPath) -> None:
        self.write_changes(changes_path)
        write_scripts(scripts_path, self.scripts)

    def write_changes(self, path: StrPath, keys: Sequence[str] = ()) -> None:
        columns = (*keys, *CHANGE_COLUMNS, *self.evidence, *list_extra_columns(self.scripts))
        write_table(path, list(dict.fromkeys(columns)), self.changes)


def normalize_scenario(text: str) -> str:
    """Normalize case, spacing and Unicode, so that variants cannot leak across folds."""
    text = unicodedata.normalize("NFKC", text).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(text.lower().split())


def check_limits(events: Sequence[str], location: str) -> None:
    if len(events) > MAX_EVENTS:
        raise SifError(f"{location}: a script has over {MAX_EVENTS} events, the limit. Split it.")
    if events and (length := max(map(len, events))) > MAX_EVENT_CHARACTERS:
        raise SifError(
            f"{location}: an event has {length} characters, and the limit is "
            f"{MAX_EVENT_CHARACTERS}. Shorten it."
        )


def read_scripts(
    path: TableSource,
    keys: Sequence[str] = (),
    column_mapping: ColumnMapping = IDENTITY_MAPPING,
    optional_keys: Sequence[str] = (),
) -> list[Script]:
    """Read a script table. `keys` are columns that identify a script, besides `SYSTEM_KEYS`."""
    parsed_rows, keys = read_parsed_rows(path, keys, column_mapping), (*keys, *optional_keys)
    present_keys = set(SYSTEM_KEYS).union(keys) & set().union(
        *(parsed_row.row for parsed_row in parsed_rows)
    )
    present_keys -= {*SCRIPT_COLUMNS}
    keys = [key for key in dict.fromkeys((*SYSTEM_KEYS, *keys)) if key in present_keys]
    spellings: dict[tuple[str, str], str] = {}
    normalize_name = cache(normalize_scenario)  # few distinct values recur in every row

    def get_first_spelling(key: str, value: str) -> str:
        normalized_value = (
            normalize_identifier(value) if key in INTEGER_KEYS else normalize_name(value)
        )
        return spellings.setdefault((key, normalized_value), value.strip())

    rows_by_script: dict[tuple[str, str, Group], list[ParsedRow]] = {}
    for parsed_row in parsed_rows:
        group = tuple((key, get_first_spelling(key, parsed_row.row.get(key, ""))) for key in keys)
        scenario = normalize_name(parsed_row.row.get_text("scenario"))
        rows_by_script.setdefault((scenario, parsed_row.sample, group), []).append(parsed_row)
    return [
        _assemble_script(Script(scenario, sample, (), group), script_rows)
        for (scenario, sample, group), script_rows in rows_by_script.items()
    ]


def _assemble_script(script: Script, parsed_rows: Sequence[ParsedRow]) -> Script:
    standard_columns = {*SCRIPT_COLUMNS, *dict(script.group), *parsed_rows[0].source_columns}
    extra_fields_by_row = [
        {key: value for key, value in parsed_row.row.items() if key not in standard_columns}
        for parsed_row in parsed_rows
    ]
    shared_fields = {key: value for fields in extra_fields_by_row for key, value in fields.items()}
    shared_fields |= {
        key: ""
        for fields in extra_fields_by_row
        for key in shared_fields
        if fields.get(key) != shared_fields[key]
    }
    steps: dict[float, str] = {}
    for parsed_row, fields in zip(parsed_rows, extra_fields_by_row, strict=True):
        if not steps.keys().isdisjoint(parsed_row.steps):
            raise SifError(
                f"{parsed_row.row.location}: sample {script.sample} of {script.scenario!r} "
                "already has this step. Give each script a unique `sample` and each event a unique "
                "`step`, or pass the column that distinguishes them to --by."
            )
        for step, event in parsed_row.steps.items():
            steps[step] = event if fields == shared_fields else Event.from_text(event, fields)
        check_limits(
            list((steps if len(steps) > MAX_EVENTS else parsed_row.steps).values()),
            parsed_row.row.location,
        )
    events = tuple(steps[step] for step in sorted(steps) if steps[step])
    return replace(
        script,
        events=events,
        extra_fields={"scenario": parsed_rows[0].row["scenario"], **shared_fields},
    )


def list_extra_columns(scripts: Iterable[Script]) -> list[str]:
    """Return the extra columns of the table that `scripts` were read from."""
    return list(
        dict.fromkeys(key for script in scripts for key in script.extra_fields if key != "scenario")
    )


def write_scripts(path: StrPath, scripts: Iterable[Script], keys: Sequence[str] = ()) -> None:
    write_table(
        path, (*keys, *SCRIPT_COLUMNS), (row for script in scripts for row in script.to_rows())
    )


def read_stage_tables(stages: Mapping[str, StrPath], job: Mapping[str, str]) -> list[Script]:
    """Read the table of each stage of `job`, and set all `GROUP_KEYS` on its scripts."""
    return [
        replace(script, group=tuple((key, {**job, "stage": stage}[key]) for key in GROUP_KEYS))
        for stage, path in stages.items()
        for script in read_scripts(path)
    ]


def group_by_scenario(scripts: Iterable[Script]) -> dict[str, list[Script]]:
    groups: dict[str, list[Script]] = {}
    for script in scripts:
        groups.setdefault(script.scenario, []).append(script)
    return groups


def group_samples(scripts: Iterable[Script]) -> list[list[Script]]:
    """Group `scripts` by system and scenario."""
    groups: dict[tuple[Group, str], list[Script]] = {}
    for script in scripts:
        groups.setdefault((script.group, script.scenario), []).append(script)
    return list(groups.values())


def read_scenarios(tables: Iterable[StrPath]) -> list[str]:
    rows = read_tables(tables, ["scenario"])
    return list(dict.fromkeys(normalize_scenario(row["scenario"]) for row in rows))
