"""Reading and filtering one input of a comparison: a run directory or a script table."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self

from sif.errors import SifError
from sif.induction.evaluation.pooling import warn_about_pooling
from sif.induction.evaluation.summary import SYSTEM_STAGE_KEYS
from sif.induction.metrics.scores import HUMAN
from sif.induction.paths import get_table_path
from sif.induction.script import GROUP_KEYS, Script, normalize_scenario, read_scripts
from sif.io.columns import ColumnMapping
from sif.io.tables import Record, TableSource, TableText, group_rows, read_table
from sif.runs.migrations import migrate_run
from sif.runs.paths import RunDirectory
from sif.runs.receipts import hash_content, read_receipt

MAX_LISTED_VALUES = 20
SCORING_MODEL_KEYS = ("metrics_model", "sense_model")

Where = str | Mapping[str, object] | None
"""`method=paper,fold=1,fold=2`, or the equivalent mapping, whose values may be lists."""
Conditions = Mapping[str, Sequence[str]]
"""The allowed values of each column."""


@dataclass(frozen=True)
class SystemQuery:
    """The arguments for one input, A or B."""

    source: TableSource
    column_mapping: ColumnMapping
    conditions: Conditions


def parse_where(where: Where) -> dict[str, list[str]]:
    if isinstance(where, str):
        pairs = [part.split("=", 1) for part in where.split(",") if part.strip()]
    else:
        items = (where or {}).items()
        pairs = [[key, str(value)] for key, values in items for value in _wrap_scalar(values)]
    conditions: dict[str, list[str]] = {}
    for pair in pairs:
        if len(pair) < 2 or not pair[0].strip():
            raise SifError(
                f"Cannot parse {where!r}. Use COLUMN=VALUE pairs, as in --where lm=gpt2,fold=3."
            )
        conditions.setdefault(normalize_scenario(pair[0]), []).append(pair[1])
    return conditions


@cache
def normalize_value(value: object) -> str:
    """Ignore case and whitespace, and the suffix `.0` that pandas may add to an integer."""
    return normalize_scenario(str(value)).removesuffix(".0")


def _wrap_scalar(value: object) -> Iterable[object]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def find_run(source: TableSource) -> RunDirectory | None:
    """The run whose root or `induction` directory is `source`, or None if it is a table."""
    if isinstance(source, TableText) or not (directory := Path(source).expanduser()).is_dir():
        return None
    for run in map(RunDirectory, (directory, directory.resolve().parent)):
        scripts_path = get_table_path(run, "scripts")
        if scripts_path.exists() and any(map(directory.samefile, (run.root, scripts_path.parent))):
            return migrate_run(run)
    raise SifError(
        f"{source} is not a finished run of script induction: it has no induction/scripts.tsv. "
        "Pass a run directory, such as results/cpu, or a script table."
    )


def has_same_scoring_config(run_a: RunDirectory, run_b: RunDirectory) -> bool:
    """Whether both runs record the same corpus and the same scoring models."""
    config = _read_scoring_config(run_a)
    return config is not None and config == _read_scoring_config(run_b)


def _read_scoring_config(run: RunDirectory) -> list[object] | None:
    corpus_path = get_table_path(run, "corpus")
    config_name = read_receipt(run, get_table_path(run, "scenario_scores")).get("config")
    if not (config_name and run.get_config_path(config_name).exists() and corpus_path.exists()):
        return None
    config = json.loads(run.get_config_path(config_name).read_bytes())
    return [hash_content(corpus_path), *map(config.get, SCORING_MODEL_KEYS)]


@dataclass(frozen=True)
class ComparisonInput:
    query: SystemQuery
    is_run: bool
    keys: Sequence[str]
    rows: Sequence[Record]
    """Each has `keys` and `scenario`, and either that scenario's scores or one `script`."""

    @classmethod
    def from_scores(cls, query: SystemQuery) -> Self:
        run = find_run(query.source)
        assert run
        keys = SYSTEM_STAGE_KEYS
        table4 = group_rows(read_table(get_table_path(run, "table4"), keys), keys)
        rows = [
            {**row, "sense_note": table4[tuple(row[key] for key in keys)][0].get("sense_note")}
            for row in read_table(get_table_path(run, "scenario_scores"), GROUP_KEYS)
            if row["method"] != HUMAN
        ]
        return cls(query, True, GROUP_KEYS, rows)

    @classmethod
    def from_scripts(cls, query: SystemQuery, optional_keys: Sequence[str]) -> Self:
        """`optional_keys` are further columns that distinguish systems, if the table has them."""
        if run := find_run(query.source):
            scripts = read_scripts(get_table_path(run, "scripts"))
        else:
            keys = [*optional_keys, *query.conditions]
            scripts = read_scripts(query.source, (), query.column_mapping, keys)
        if not scripts:
            raise SifError(f"{query.source} contains no scripts.")
        warn_about_pooling(scripts)
        rows = [
            {**dict(script.group), "scenario": script.scenario, "script": script}
            for script in scripts
        ]
        return cls(query, bool(run), [key for key, _ in scripts[0].group], rows)

    def has_column(self, column: str) -> bool:
        return column in (*self.keys, "scenario")

    def filter_rows(self, conditions: Conditions) -> Self:
        rows, source = self.rows, self.query.source
        for column, values in conditions.items():
            if not self.has_column(column):
                raise SifError(
                    f"Cannot filter {source} by `{column}`. Use one of: "
                    f"{', '.join([*self.keys, 'scenario'])}."
                )
            spellings = {normalize_value(value): value for (value,) in group_rows(rows, [column])}
            if unknown_values := [
                value for value in values if normalize_value(value) not in spellings
            ]:
                raise SifError(
                    f"{source} has no {column}={unknown_values[0]} among the selected scripts. "
                    f"It has: {', '.join(list(spellings.values())[:MAX_LISTED_VALUES])}."
                )
            allowed_values = set(map(normalize_value, values))
            rows = [row for row in rows if normalize_value(row[column]) in allowed_values]
        return replace(self, rows=rows)

    def filter_last_stages(self) -> Self:
        """Only for a run, whose tables list each method's stages in execution order."""
        last_stages = {row["method"]: row["stage"] for row in self.rows}
        rows = [row for row in self.rows if row["stage"] == last_stages[row["method"]]]
        return replace(self, rows=rows)


def list_scripts(rows: Iterable[Record]) -> list[Script]:
    return [script for row in rows if isinstance(script := row.get("script"), Script)]
