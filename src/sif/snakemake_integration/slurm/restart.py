"""Refusing to start while the Slurm jobs of an earlier Snakemake process are still active.

The executor records its job name in the results directory before each `sbatch`. The record
therefore survives SIGKILL, and is found from any working directory and with any executor.
"""

import getpass
import json
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from snakemake.exceptions import WorkflowError

from sif.io.files import write_json
from sif.runs.paths import RunDirectory
from sif.snakemake_integration.slurm import site

RECORD_DIRECTORY = ".slurm"


@dataclass(frozen=True)
class SubmissionRecord:
    """Identifies all jobs that one Snakemake process has submitted."""

    job_name: str
    user: str
    cluster_options: list[str]
    results_directory: str

    @property
    def filter_options(self) -> list[str]:
        """The options of `squeue` and `scancel` that select these jobs."""
        return [f"--user={self.user}", f"--name={self.job_name}", *self.cluster_options]

    def list_active_jobs(self) -> list[str] | None:
        """A line for each queued or running job, or None if `squeue` fails."""
        output = site.run_command(
            "squeue", "--all", "--noheader", "--format=%i %T %k", *self.filter_options
        )
        return None if output is None else output.splitlines()


def record_submission(run: RunDirectory, job_name: str, cluster_options: list[str]) -> None:
    record = SubmissionRecord(job_name, getpass.getuser(), cluster_options, str(run.root.resolve()))
    write_json(_get_record_path(run, job_name), asdict(record))


def remove_record_if_inactive(run: RunDirectory, job_name: str) -> None:
    path = _get_record_path(run, job_name)
    if path.exists() and _read_record(path).list_active_jobs() == []:
        path.unlink(missing_ok=True)


def require_no_active_jobs(run: RunDirectory) -> None:
    """Raise a `WorkflowError` that lists the jobs that may still write to `run`."""
    paths = sorted((run.root / RECORD_DIRECTORY).glob("*.json"))
    if conflicts := [conflict for path in paths if (conflict := _find_conflict(run, path))]:
        raise WorkflowError("\n".join(conflicts))


def _find_conflict(run: RunDirectory, path: Path) -> str | None:
    """Describe the active jobs of the record at `path`. Remove the record if it has none."""
    record = _read_record(path)
    original_directory = Path(record.results_directory)
    original_exists = original_directory.exists()
    is_copy = original_exists and not original_directory.samefile(run.root)
    jobs = [] if is_copy else record.list_active_jobs()
    cancel_command = shlex.join(["scancel", *record.filter_options])
    if jobs:
        summary = f"Slurm jobs of an earlier Snakemake process still write to {run.root}:"
        hint = f"Wait for them to end, or cancel them with: {cancel_command}"
        return "\n".join([summary, *(f"  {job}" for job in jobs), hint])
    if jobs is None and original_exists:  # otherwise the run was moved off its cluster
        return (
            f"Slurm jobs of an earlier Snakemake process may still write to {run.root}, and "
            "`squeue` fails on this machine. Restart on a machine where it works, or run "
            f"`{cancel_command}` on the cluster and then delete {path}."
        )
    path.unlink(missing_ok=True)
    return None


def _read_record(path: Path) -> SubmissionRecord:
    try:
        return SubmissionRecord(**json.loads(path.read_bytes()))
    except ValueError, TypeError:
        raise WorkflowError(
            f"{path} is corrupt. Delete it once `squeue --name={path.stem}` lists no jobs."
        ) from None


def _get_record_path(run: RunDirectory, job_name: str) -> Path:
    return run.root / RECORD_DIRECTORY / f"{job_name}.json"
