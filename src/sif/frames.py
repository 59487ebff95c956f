"""The commands as Python functions, from and to data frames. docs/own-work.md has examples.

The keywords are the commands' options. Bad input raises `sif.errors.SifError`.
"""

import csv
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from sif.cli.commands.arguments import Names, ReferenceList, Table, build_script_table
from sif.cli.commands.relabeling import relabel_texts
from sif.cli.commands.scoring import compare_systems, score_scripts
from sif.cli.commands.scripts import generate_scripts, repair_scripts
from sif.connectives.data.texts import check_text_length
from sif.errors import SifError
from sif.induction.defaults import (
    DEFAULT_CRITIC,
    DEFAULT_KEEP,
    DEFAULT_METRICS_MODEL,
    DEFAULT_STEPS,
)
from sif.induction.evaluation.compare.systems import Where
from sif.io.columns import Renames
from sif.io.files import StrPath
from sif.io.formats import format_field
from sif.io.tables import TableSource, TableText

__all__ = ["compare", "generate", "relabel", "repair", "score"]

ScriptSource = pd.DataFrame | StrPath


def generate(
    scenarios: str | Iterable[str],
    *,
    keep: int = DEFAULT_KEEP,
    seed: int = 1,
    results: StrPath | None = None,
    changes: StrPath | None = None,
    partial_order: StrPath | None = None,
    model: str | None = None,
    critic: str | None = None,
    api_key_env: str | None = None,
) -> pd.DataFrame:
    """Generate `keep` scripts for each scenario by the method `refined`, as a script table."""
    scripts = generate_scripts(
        [scenarios] if isinstance(scenarios, str) else scenarios,
        keep=keep,
        seed=seed,
        results=results,
        changes=changes,
        partial_order=partial_order,
        model=model,
        critic=critic,
        api_key_env=api_key_env,
    )
    return _build_frame(build_script_table(scripts))


def repair(
    scripts: ScriptSource,
    *,
    steps: ReferenceList = DEFAULT_STEPS,
    keep: int | None = None,
    by: Names | None = None,
    results: StrPath | None = None,
    changes: StrPath | None = None,
    partial_order: StrPath | None = None,
    columns: Renames = None,
    quick: bool = False,
) -> pd.DataFrame:
    """Apply `steps`: stage names, `module:function`, or functions. Return a script table."""
    repaired_scripts = repair_scripts(
        _convert_to_source(scripts, "scripts"),
        by=by,
        steps=steps,
        keep=keep,
        results=results,
        changes=changes,
        partial_order=partial_order,
        columns=columns,
        quick=quick,
    )
    return _build_frame(build_script_table(repaired_scripts))


def score(
    scripts: ScriptSource,
    references: ScriptSource | None = None,
    *,
    by: Names | None = None,
    model: str | bool = False,
    sense: str | bool = False,
    metrics: ReferenceList | None = None,
    per_script: bool = False,
    human: bool = False,
    intervals: bool = False,
    columns: Renames = None,
    reference_columns: Renames = None,
) -> pd.DataFrame:
    """Score each group of scripts. `model` and `sense` take a name, or True for the default.

    `metrics` adds a column for each `function(script, references)` or `module:function`.
    """
    table = score_scripts(
        _convert_to_source(scripts, "scripts"),
        None if references is None else _convert_to_source(references, "references"),
        by=by,
        model=_get_model_name(model, DEFAULT_METRICS_MODEL),
        sense=_get_model_name(sense, DEFAULT_CRITIC),
        metrics=metrics,
        per_script=per_script,
        human=human,
        intervals=intervals,
        columns=columns,
        reference_columns=reference_columns,
    )
    return _build_frame(table)


def compare(
    a: ScriptSource,
    b: ScriptSource,
    references: ScriptSource | None = None,
    *,
    by: Names | None = None,
    where: Where = None,
    where_a: Where = None,
    where_b: Where = None,
    model: str | bool = False,
    sense: str | bool = False,
    metrics: ReferenceList | None = None,
    columns: Renames = None,
    columns_a: Renames = None,
    columns_b: Renames = None,
    reference_columns: Renames = None,
) -> pd.DataFrame:
    """Paired tests of `b` against `a`. Each is a data frame, a script table or a run directory."""
    table = compare_systems(
        _convert_to_source(a, "A"),
        _convert_to_source(b, "B"),
        None if references is None else _convert_to_source(references, "references"),
        by=by,
        where=where,
        where_a=where_a,
        where_b=where_b,
        model=_get_model_name(model, DEFAULT_METRICS_MODEL),
        sense=_get_model_name(sense, DEFAULT_CRITIC),
        metrics=metrics,
        columns=columns,
        columns_a=columns_a,
        columns_b=columns_b,
        reference_columns=reference_columns,
    )
    return _build_frame(table)


def relabel(
    texts: pd.DataFrame | str | Iterable[str],
    *,
    results: StrPath | None = None,
    threshold: float | None = None,
) -> pd.DataFrame:
    """Add the columns of `sif relabel` to `texts`, which has `text` and optionally `prompt`."""
    if not isinstance(texts, pd.DataFrame):
        texts = pd.DataFrame({"text": [texts] if isinstance(texts, str) else list(texts)})
    columns = [str(column).strip().lower() for column in texts.columns]
    if columns.count("text") != 1:
        raise SifError(f"`texts` needs exactly one column `text`, but its columns are {columns}.")
    records = texts.astype("string").fillna("").itertuples(index=False)
    rows = [dict(zip(columns, record, strict=True)) for record in records]
    for label, row in zip(texts.index, rows, strict=True):
        check_text_length(row["text"], f"Row {label}")
    relabeled_frame = _build_frame(relabel_texts(columns, rows, results, threshold))
    new_fields = relabeled_frame.iloc[:, len(columns) :]
    return texts.assign(**{name: new_fields[name].to_numpy() for name in new_fields.columns})


def _get_model_name(option: str | bool, default_name: str) -> str | None:
    return default_name if option is True else option or None


def _convert_to_source(scripts: ScriptSource, argument_name: str) -> TableSource:
    """Serialize a data frame as TSV, so that it is validated like a file."""
    if not isinstance(scripts, pd.DataFrame):
        return scripts
    frame = scripts.reset_index() if any(scripts.index.names) else scripts
    frame = frame.map(_serialize_nested_value)
    text = frame.to_csv(sep="\t", index=False, quoting=csv.QUOTE_ALL, float_format="%.15g")
    return TableText(f"The data frame of {argument_name}", text)


def _serialize_nested_value(value: Any) -> Any:
    if isinstance(value, np.ndarray | tuple):
        value = list(value)
    return format_field(value) if isinstance(value, list | dict) else value


def _build_frame(table: Table) -> pd.DataFrame:
    columns, rows = table
    return pd.DataFrame(list(rows), columns=list(columns))
