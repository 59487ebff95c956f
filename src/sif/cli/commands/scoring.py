"""`sif score` and `sif compare`. Imports are lazy, so that each loads only what it uses."""

from sif.cli.commands.arguments import (
    Names,
    ReferenceList,
    Table,
    get_group_keys,
    parse_names,
    parse_references,
    read_grouped_scripts,
)
from sif.errors import SifError
from sif.induction.corpus.reading import read_corpus
from sif.induction.script import SCRIPT_COLUMNS, Script
from sif.io.columns import ColumnMapping, Renames
from sif.io.tables import TableSource
lazy from sif.induction.evaluation.compare.command import compare_sources
lazy from sif.induction.evaluation.compare.systems import SystemQuery, Where, parse_where
lazy from sif.induction.evaluation.score_table import build_score_table
lazy from sif.induction.evaluation.user_metrics import resolve_metrics
lazy from sif.induction.loaders import load_critic, load_embedder
lazy from sif.models.hub.loading import fetch_model


def score_scripts(
    source: TableSource,
    references: TableSource | None,
    *,
    by: Names | None,
    model: str | None,
    sense: str | None,
    metrics: ReferenceList | None,
    per_script: bool,
    human: bool,
    intervals: bool,
    columns: Renames,
    reference_columns: Renames,
) -> Table:
    """`model` is the sentence encoder, and `sense` is the critic LM."""
    user_metrics = parse_references(metrics)
    if references is None and (human or model or not (sense or user_metrics)):
        raise SifError("Give --references. Only --sense and --metrics work without them.")
    if per_script and (human or intervals):
        raise SifError("--human and --intervals apply to groups of scripts. Omit --per-script.")
    scripts, group_columns = read_grouped_scripts(source, by, columns)
    if per_script:
        group_columns = list(dict.fromkeys([*get_group_keys(scripts), "scenario", "sample"]))
    all_metrics = resolve_metrics(user_metrics, group_columns)
    corpus = _read_references(references, reference_columns)
    embed = load_embedder(fetch_model(model)) if model else None
    critic = load_critic(fetch_model(sense)) if sense else None
    return build_score_table(
        scripts, corpus, group_columns, embed, human, intervals, critic, all_metrics
    )


def compare_systems(
    a: TableSource,
    b: TableSource,
    references: TableSource | None,
    *,
    by: Names | None,
    where: Where,
    where_a: Where,
    where_b: Where,
    model: str | None,
    sense: str | None,
    metrics: ReferenceList | None,
    columns: Renames,
    columns_a: Renames,
    columns_b: Renames,
    reference_columns: Renames,
) -> Table:
    group_columns = parse_names(by)
    if invalid_columns := [column for column in group_columns if column in SCRIPT_COLUMNS]:
        raise SifError(f"--by separates systems, so it cannot name `{invalid_columns[0]}`.")
    mapping_a = ColumnMapping.from_string(columns_a or columns, "--columns-a")
    mapping_b = ColumnMapping.from_string(columns_b or columns, "--columns-b")
    queries = [
        SystemQuery(a, mapping_a, parse_where(where_a)),
        SystemQuery(b, mapping_b, parse_where(where_b)),
    ]
    all_metrics = resolve_metrics(parse_references(metrics))
    corpus = _read_references(references, reference_columns)
    return compare_sources(
        queries, group_columns, parse_where(where), corpus, model, sense, all_metrics
    )


def _read_references(source: TableSource | None, columns: Renames) -> list[Script] | None:
    column_mapping = ColumnMapping.from_string(columns, "--reference-columns")
    return None if source is None else read_corpus(source, column_mapping)
