"""Listing a run's failed jobs, each with its cause and a rerun command."""

import shlex
import sys
from collections.abc import Collection
from pathlib import Path

from snakemake.jobs import AbstractJob, Job
from snakemake.logging import logger
from snakemake.workflow import Workflow

from sif.runs.status import ERROR_PREFIX, read_failure_cause
from sif.snakemake_integration import progress
from sif.snakemake_integration.command_line import build_target_arguments
from sif.snakemake_integration.job_properties import describe_job, get_member_jobs


def find_failed_jobs(job: AbstractJob) -> list[Job]:
    """The members of a failed allocation that failed with all of their inputs available."""
    members, dag = get_member_jobs(job), job.dag
    unfinished_jobs = [
        member for member in members if not dag.workflow.persistence.is_current(member)
    ]
    ready_jobs = [
        member
        for member in unfinished_jobs
        if dag.dependencies[member].keys().isdisjoint(unfinished_jobs)
    ]
    jobs_with_error = [member for member in ready_jobs if read_failure_cause(Path(member.log[0]))]
    return jobs_with_error or ready_jobs[:1] or members[-1:]


def log_failures(workflow: Workflow) -> None:
    failed_jobs = sorted(
        (member for job in workflow.scheduler.failed for member in find_failed_jobs(job)),
        key=describe_job,
    )
    lines = [f"\nFailed jobs: {len(failed_jobs)}"] if failed_jobs else []
    for job in failed_jobs:
        cause = ensure_failure_cause(
            job, "The job logged no error message. It may have run out of memory."
        )
        progress.record_state(workflow.persistence.run, [job], "failed")
        lines += [
            f"\n{describe_job(job)}",
            f"  cause: {cause}",
            f"  log:   {job.log[0]}",
            f"  rerun: {_format_rerun_command(workflow, job)}",
        ]
    logger.warning("\n".join(lines))


def ensure_failure_cause(job: Job, fallback: str) -> str:
    """The error at the end of the job's log. If there is none, append `fallback` to the log."""
    return read_failure_cause(Path(job.log[0])) or append_failure_cause(job, fallback)


def append_failure_cause(job: Job, cause: str) -> str:
    """Append `cause` to the job's log, where it supersedes the error of an earlier attempt."""
    log_path = Path(job.log[0])
    try:
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with log_path.open("a", encoding="utf-8") as file:
            file.write(f"\n{ERROR_PREFIX}{cause}\n")
    except OSError as error:
        return f"{cause} Its log cannot be written: {error.strerror}."
    return cause


def warn_about_stale_summaries(workflow: Workflow, rules: Collection[str]) -> None:
    """Warn about existing outputs of `rules` that this run failed to update."""
    jobs = (job for job in workflow.dag.needrun_jobs() if job.rule.name in rules)
    if stale_paths := sorted(file for job in jobs for file in job.output if Path(file).exists()):
        heading = "These files are from an earlier run. `sif status` prints the current scores."
        logger.warning("\n  ".join([heading, *stale_paths]))


def _format_rerun_command(workflow: Workflow, job: Job) -> str:
    """The user's command line, with this job as the only target."""
    program = [sys.executable, "-m", "snakemake"] if sys.argv[0].endswith(".py") else ["snakemake"]
    arguments = build_target_arguments(job.output[-1], workflow.dag_settings.targets)
    return shlex.join([*program, *arguments])
