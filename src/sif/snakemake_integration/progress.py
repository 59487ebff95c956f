"""Writing the journal that `sif status` reads, and logging a finished run's scores."""

from collections.abc import Iterable
from pathlib import Path

from snakemake.jobs import Job
from snakemake.logging import logger
from snakemake.workflow import Workflow
from tabulate import tabulate

from sif.induction.progress import read_current_scores
from sif.io.tables import read_table
from sif.runs import journal
from sif.runs.paths import RunDirectory


def record_state(run: RunDirectory, jobs: Iterable[Job], state: journal.State) -> None:
    entries = (
        journal.JournalEntry(
            job.rule.name, job.wildcards_dict, state, str(Path(job.log[0]).relative_to(run.root))
        )
        for job in jobs
        if job.log
    )
    journal.write_entries(run, entries)


def start_journal(workflow: Workflow, run: RunDirectory) -> None:
    """A run that builds a report page replaces the journal. Any other run appends to it."""
    dag = workflow.dag
    kept_entries = [] if _list_report_pages(workflow) else journal.read_journal(run)
    journal.write_entries(run, kept_entries, overwrite=True)
    record_state(run, dag.jobs, "done")
    record_state(run, dag.needrun_jobs(), "waiting")


def log_summary(workflow: Workflow, run: RunDirectory) -> None:
    if not (pages := _list_report_pages(workflow)):
        return
    script_scores = list(read_current_scores(run, journal.read_journal(run)))
    predictor_scores = [
        {key: row[key] for key in ("method", "predictor", "seed", "accuracy", "macro_f1")}
        for job in workflow.dag.jobs
        if job.rule.name == "connective_tables"
        for row in read_table(job.output.predictors, ())
        if (row["level"], row["none"]) == ("connective", "without")
    ]
    tables = [
        tabulate(rows, "keys", floatfmt=".3g") for rows in (script_scores, predictor_scores) if rows
    ]
    logger.warning("\n\n".join(["", *tables, f"The report is in {min(pages, key=len)}"]))


def _list_report_pages(workflow: Workflow) -> list[str]:
    return [job.output.page for job in workflow.dag.jobs if job.output.get("page")]
