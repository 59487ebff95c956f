"""Merging the tables of individual jobs into those of the whole study."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sif.induction.metrics.base import Metric, get_float_column
from sif.induction.metrics.scores import (
    HUMAN,
    list_scenario_columns,
    list_score_columns,
    score_groups,
)
from sif.induction.script import GROUP_KEYS, SCRIPT_COLUMNS
from sif.io.files import StrPath
from sif.io.tables import Record, group_rows, read_table, read_tables, write_table

CLASSIFIER_COLUMNS = ("judge", "fold", "seed", "accuracy", "best_step", "steps")


def merge_job_tables(
    script_paths: Iterable[StrPath],
    score_paths: Iterable[StrPath],
    output_paths: Mapping[str, StrPath],
    metrics: Sequence[Metric],
) -> Sequence[Record]:
    """Concatenate the jobs' tables, and return the scenario rows.

    Every job of a fold has the rows of the human baseline. They are deduplicated and sorted last.
    """
    script_columns = (*GROUP_KEYS, *SCRIPT_COLUMNS)
    write_table(output_paths["scripts"], script_columns, read_tables(script_paths, script_columns))
    columns = (*GROUP_KEYS, *list_scenario_columns(metrics))
    groups = group_rows(read_tables(score_paths, columns), (*GROUP_KEYS, "scenario")).values()
    rows = sorted((duplicates[0] for duplicates in groups), key=lambda row: row["method"] == HUMAN)
    write_score_tables(rows, output_paths, metrics)
    return rows


def write_score_tables(
    scenario_rows: Sequence[Record], output_paths: Mapping[str, StrPath], metrics: Sequence[Metric]
) -> None:
    """Write `scenario_rows` to the output `scenarios`, and their aggregates to `scores`."""
    scenario_columns = (*GROUP_KEYS, *list_scenario_columns(metrics))
    write_table(output_paths["scenarios"], scenario_columns, scenario_rows)
    score_rows = score_groups(scenario_rows, GROUP_KEYS, metrics)
    write_table(output_paths["scores"], (*GROUP_KEYS, *list_score_columns(metrics)), score_rows)


def read_classifier_accuracies(
    job_wildcards: Iterable[Record], curve_paths: Iterable[StrPath]
) -> Iterator[Record]:
    """Each classifier's validation accuracy at its best checkpoint."""
    for wildcards, path in zip(job_wildcards, curve_paths, strict=True):
        evaluations = [row for row in read_table(path, ("step", "accuracy")) if row["accuracy"]]
        best_row = max(evaluations, key=lambda row: row.get_number("accuracy"))
        accuracies = {wildcards["judge"]: best_row.get_number("accuracy")}
        if wildcards["judge"] == "joint":
            accuracies = _read_joint_accuracies(Path(path).with_name("answers.tsv"))
        steps = {"best_step": best_row["step"], "steps": evaluations[-1]["step"]}
        for name, accuracy in accuracies.items():
            yield {**wildcards, "judge": name, "accuracy": 100 * accuracy, **steps}


def read_labeled_rows(
    job_wildcards: Iterable[Record], paths: Iterable[StrPath]
) -> Iterator[Record]:
    """The rows of each job's table, with the job's wildcards as additional fields."""
    for wildcards, path in zip(job_wildcards, paths, strict=True):
        yield from ({**wildcards, **row} for row in read_table(path, ()))


def aggregate_audits(rows: Iterable[Record]) -> Iterator[Record]:
    """Average the audits over folds and seeds, weighted by their script counts."""
    for group in group_rows(rows, ("method", "measure")).values():
        script_counts = get_float_column(group, "scripts")
        fraction = float(np.average(get_float_column(group, "share"), weights=script_counts))
        yield {**group[0], "scripts": round(script_counts.sum()), "share": fraction}


def _read_joint_accuracies(path: StrPath) -> dict[object, float]:
    predictions = read_table(path, ("question", "label", "probability"))
    accuracies: dict[object, float] = {}
    for (task,), rows in group_rows(predictions, ["question"]).items():
        predicted_labels = get_float_column(rows, "probability") > 0.5
        is_correct = predicted_labels == get_float_column(rows, "label")
        accuracies[f"joint {task}"] = float(np.mean(is_correct))
    return accuracies
