"""Aggregating the jobs' tables into the study's tables."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from sif.connectives.evaluation import agreement, metrics
from sif.connectives.evaluation.audit import AUDIT_COLUMNS
from sif.connectives.evaluation.gains import GAIN_COLUMNS, compute_gains
from sif.connectives.generation.responses import EXTRA_COLUMN
from sif.connectives.methods import PREDICTOR_SPECS
from sif.connectives.stages.correction import CORRECTED_COLUMNS
from sif.io.files import StrPath
from sif.io.sheets import read_answered_items, read_answers
from sif.io.tables import Record, Row, read_table, write_table
from sif.runs.annotation_keys import select_key
from sif.runs.paths import RunDirectory

JobTables = Sequence[tuple[Record, list[Row]]]
"""Each job's keys, such as its generator and seed, and the rows of its table."""


def read_job_tables(keys: Sequence[Record], paths: Sequence[StrPath]) -> JobTables:
    return [(key, list(read_table(path, ()))) for key, path in zip(keys, paths, strict=True)]


def write_tables(
    human_pairs: list[Row],
    responses: JobTables,
    corrected: JobTables,
    predictions: JobTables,
    audits: JobTables,
    paths: Mapping[str, StrPath],
) -> None:
    def compute_unbiased_frequencies(rows: list[Row]) -> Iterable[Record]:
        unbiased_rows = (row for row in rows if row.get(EXTRA_COLUMN) != "1")
        return metrics.compute_frequencies(
            [row["text" if "text" in row else "response"] for row in unbiased_rows]
        )

    text_tables = [*responses, ({"generator": "human", "seed": None}, human_pairs)]
    predictions = [
        ({"method": PREDICTOR_SPECS[str(key["predictor"])].method, **key}, rows)
        for key, rows in predictions
    ]
    for name, job_tables, columns, compute_rows in (
        ("frequencies", text_tables, metrics.FREQUENCY_COLUMNS, compute_unbiased_frequencies),
        ("predictors", predictions, metrics.SCORE_COLUMNS, metrics.compute_predictor_scores),
        ("confusion", predictions, metrics.CONFUSION_COLUMNS, metrics.compute_confusion),
        ("outcomes", corrected, metrics.OUTCOME_COLUMNS, metrics.count_outcomes),
    ):
        _write_summary(paths[name], job_tables, columns, compute_rows)
    _write_summary(paths["responses"], corrected, CORRECTED_COLUMNS, list)
    _write_summary(paths["audit"], audits, AUDIT_COLUMNS, list)


def read_annotated_tables(
    run: RunDirectory, keys: Sequence[Record], paths: Sequence[StrPath], sheets: Sequence[StrPath]
) -> JobTables:
    """Like `read_job_tables`, but each table in the version that the filled `sheets` refer to."""
    answered_items = read_answered_items(sheets, ["relation"])
    job_tables = []
    for key, path in zip(keys, paths, strict=True):
        version_path, version_fields = select_key(
            run, path, answered_items, lambda path: _list_item_ids(list(read_table(path, ())))
        )
        job_tables.append(({**key, **version_fields}, list(read_table(version_path, ()))))
    return job_tables


def _list_item_ids(corrected_rows: Sequence[Row]) -> list[str]:
    return [
        agreement.get_item_id(row)
        for row in (*corrected_rows, *agreement.list_resampled_responses(corrected_rows))
    ]


def write_human_tables(
    corrected: JobTables, sheets: Sequence[StrPath], paths: Mapping[str, StrPath]
) -> None:
    known_items = {item: "relation" for _, rows in corrected for item in _list_item_ids(rows)}
    answers_by_annotator = read_answers(sheets, {"relation": agreement.VALID_ANSWERS}, known_items)
    answers = {item: list(labels.values()) for item, labels in answers_by_annotator.items()}
    # All methods start from the same responses, so agreement is computed for one method only.
    first_method = corrected[0][0]["method"]
    responses = [
        ({name: key[name] for name in key if name != "method"}, rows)
        for key, rows in corrected
        if key["method"] == first_method
    ]
    for name, job_tables, columns, compute_rows in (
        (
            "agreement",
            responses,
            agreement.AGREEMENT_COLUMNS,
            agreement.compute_annotator_agreement,
        ),
        ("gains", corrected, GAIN_COLUMNS, compute_gains),
        ("consistency", corrected, agreement.CONSISTENCY_COLUMNS, agreement.compute_consistency),
        (
            "human_confusion",
            corrected,
            agreement.HUMAN_CONFUSION_COLUMNS,
            agreement.compute_human_confusion,
        ),
    ):
        _write_summary(paths[name], job_tables, columns, partial(compute_rows, answers=answers))


def _write_summary(
    path: StrPath,
    job_tables: JobTables,
    columns: Sequence[str],
    compute_rows: Callable[[list[Row]], Iterable[Record]],
) -> None:
    rows = ({**key, **row} for key, table in job_tables for row in compute_rows(table))
    key_columns = dict.fromkeys(column for key, _ in job_tables for column in key)
    write_table(path, (*key_columns, *columns), rows)
