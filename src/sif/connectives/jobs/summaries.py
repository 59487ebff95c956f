"""Jobs that write annotation sheets and the study's tables."""

import shutil

from sif.bundle import RESOURCES
from sif.connectives.config import ConnectivesConfig
from sif.connectives.data.dialogues import read_pairs
from sif.connectives.evaluation.agreement import KEY_COLUMNS, select_sheet_items
from sif.connectives.evaluation.summary import (
    read_annotated_tables,
    read_job_tables,
    write_human_tables,
    write_tables,
)
from sif.connectives.stages.correction import CORRECTED_COLUMNS
from sif.io.sheets import write_sheet
from sif.io.tables import read_tables, write_table
from sif.runs.job import Job


def write_relation_sheet(job: Job[ConnectivesConfig]) -> None:
    items = select_sheet_items(list(read_tables(job.input, CORRECTED_COLUMNS)), job.params.limit)
    write_sheet(job.output.sheet, items, ("prompt", "sentence"), "relation")
    write_table(job.output.key, KEY_COLUMNS, items)


def score_annotations(job: Job[ConnectivesConfig]) -> None:
    sheets = job.input.sheets
    corrected_tables = read_annotated_tables(
        job.run, job.params.corrected, job.input.corrected, sheets
    )
    write_human_tables(corrected_tables, sheets, job.output)


def write_study_tables(job: Job[ConnectivesConfig]) -> None:
    tables = {
        name: read_job_tables(job.params[name], job.input[name])
        for name in ("responses", "corrected", "predictions", "audits")
    }
    write_tables(read_pairs(job.input.human), **tables, paths=job.output)
    shutil.copyfile(RESOURCES / "connective_instructions.md", job.output.instructions)
