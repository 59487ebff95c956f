"""Skipping a job just before it starts, if it is up to date by then.

Snakemake schedules every job downstream of one that reruns. When such a job is ready, its inputs
are final, so it is skipped if they are unchanged. Training is skipped if its model still exists.
"""

from pathlib import Path

from snakemake.jobs import AbstractJob, Job
from snakemake.logging import logger
from snakemake.scheduling.job_scheduler import JobScheduler

from sif.io.files import atomic_write, remove_path, write_json
from sif.runs import model_cards
from sif.runs.receipts import read_receipt, write_receipt
from sif.snakemake_integration import progress
from sif.snakemake_integration.job_properties import (
    describe_job,
    get_member_jobs,
    get_training_directory,
)
from sif.snakemake_integration.patching import patch_attribute
from sif.snakemake_integration.persistence import ReceiptPersistence


def install_job_skipping() -> None:
    def run_outdated_jobs(
        scheduler: JobScheduler, jobs: list[AbstractJob], executor: object = None
    ) -> None:
        if scheduler.dryrun or scheduler.touch:
            run_jobs(scheduler, jobs, executor)
            return
        persistence, outdated_jobs = scheduler.workflow.persistence, []
        for job in jobs:
            if _skip_current_job(persistence, job):
                scheduler.finish_callback(job)
            else:
                outdated_jobs.append(job)
        members = (member for job in outdated_jobs for member in get_member_jobs(job))
        progress.record_state(persistence.run, members, "running")
        run_jobs(scheduler, outdated_jobs, executor)

    run_jobs = patch_attribute(JobScheduler, "run", "self, jobs, executor", run_outdated_jobs)


def _skip_current_job(persistence: ReceiptPersistence, job: AbstractJob) -> bool:
    """Return whether the job is skipped. If not, files that it would overwrite are archived."""
    members = get_member_jobs(job)
    forced_members = list(filter(persistence.is_forced, members)) if job.attempt == 1 else []
    for member in forced_members:
        _invalidate_job(persistence, member)
    if not forced_members and all(map(persistence.is_current, members)):
        reason = "its inputs are unchanged"
    else:
        for output in (output for member in members for output in member.output):
            persistence.archive_protected_output(output)
        if job.is_group() or not _restore_model(persistence, job):
            return False
        reason = "its model is already trained"
    for member in members:
        logger.info(f"Skipping {describe_job(member)}: {reason}.")
        if not (benchmark_path := Path(member.benchmark)).exists():  # Snakemake requires the file
            with atomic_write(benchmark_path) as temporary_path:
                temporary_path.write_text("s\tmax_rss\n")
    return True


def _invalidate_job(persistence: ReceiptPersistence, job: Job) -> None:
    """Remove a forced job's checkpoints and fingerprints, and mark its receipts as outdated."""
    if job.log:
        remove_path(persistence.run.get_scratch_directory(job.log[0]))
    if training_directory := get_training_directory(job):
        model_cards.remove_fingerprints(training_directory)
    for output in job.output:
        if receipt := read_receipt(persistence.run, output):
            write_json(persistence.run.get_receipt_path(output), {**receipt, "inputs": None})


def _restore_model(persistence: ReceiptPersistence, job: Job) -> bool:
    directory, signature = get_training_directory(job), persistence.get_signature(job)
    if not (directory and model_cards.promote_model(directory, signature.fingerprint, job.output)):
        return False
    for output in job.output:
        write_receipt(persistence.run, output, signature)
    return True
