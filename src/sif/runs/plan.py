"""Estimating the cost of a run from the jobs of a dry run."""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from sif.errors import SifError
from sif.io.tables import Record
from sif.runs.rates import DeviceRates, get_device_rates

log = logging.getLogger(__name__)

PLAN_COLUMNS = (
    *("rule", "jobs", "submissions", "gpu_hours", "disk_gb", "basis"),
    *("steps", "startup_hours"),
)
PLAN_FILE_VARIABLE = "SIF_PLAN_FILE"
"""If this environment variable is set, a dry run writes its jobs to that path."""
BYTES_LOADED_PER_SECOND = 1e9  # of a model's weights, from disk


@dataclass(frozen=True)
class Workload:
    operations: float = 0
    """Floating-point operations, divided by the fraction of the peak rate that they reach."""
    steps: int = 0
    """Optimizer steps, decoding steps or inference batches."""
    step_bytes: float = 0
    """The memory traffic of one step that does not depend on its batch size."""
    model_bytes: float = 0


@dataclass(frozen=True)
class PlannedJob:
    rule: str
    is_pending: bool = True
    submissions: int = 0
    """Jobs that share a Slurm allocation count as one submission, assigned to the first."""
    disk_gb: float = 0
    previous_seconds: float | None = None
    workload: Workload = Workload()


def estimate_run_cost(dry_run_command: Sequence[str]) -> list[Record]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "jobs.json")
        environment = os.environ | {PLAN_FILE_VARIABLE: str(path)}
        process = subprocess.run(dry_run_command, env=environment, capture_output=True, text=True)
        if process.returncode or not path.exists():
            output = f"{process.stdout}{process.stderr}".strip()
            raise SifError(f"Snakemake could not plan the run.\n{output}")
        plan = json.loads(path.read_bytes())
    jobs = [PlannedJob(**job | {"workload": Workload(**job["workload"])}) for job in plan["jobs"]]
    log.info(
        "Jobs and submissions are exact. Hours and disk space are estimates, for the papers' data."
    )
    return build_cost_table(jobs, get_device_rates(plan["needs_gpu"]))


def build_cost_table(jobs: Sequence[PlannedJob], rates: DeviceRates) -> list[Record]:
    """A row for each rule with pending jobs, and a total. `gpu_hours` includes `startup_hours`."""
    rows = [
        _estimate_rule_cost([job for job in jobs if job.rule == rule], rates)
        for rule in dict.fromkeys(job.rule for job in jobs if job.is_pending)
    ]
    labels = {"rule": "total", "basis": "estimate"}
    total = {key: labels.get(key) or sum(row[key] for row in rows) for key in PLAN_COLUMNS}  # type: ignore[misc]
    return [
        {key: round(value, 2) if isinstance(value, float) else value for key, value in row.items()}
        for row in (*rows, total)
    ]


def _estimate_rule_cost(jobs: Sequence[PlannedJob], rates: DeviceRates) -> Record:
    """The estimate is scaled by the median ratio of measured to estimated time of finished jobs."""
    pending_jobs = [job for job in jobs if job.is_pending]
    ratios = [
        job.previous_seconds / _estimate_job_seconds(job.workload, rates)
        for job in jobs
        if not job.is_pending and job.previous_seconds and job.workload.operations
    ]
    scale = median(ratios or [1])
    submission_count = sum(job.submissions for job in pending_jobs)
    allocation_seconds = submission_count * rates.startup_seconds
    loading_seconds = sum(_estimate_loading_seconds(job.workload) for job in pending_jobs)
    job_seconds = sum(_estimate_job_seconds(job.workload, rates) for job in pending_jobs)
    seconds = allocation_seconds + scale * job_seconds
    return {
        "rule": jobs[0].rule,
        "jobs": len(pending_jobs),
        "submissions": submission_count,
        "gpu_hours": seconds / 3600,
        "disk_gb": float(sum(job.disk_gb for job in pending_jobs)),
        "basis": ("earlier jobs" if ratios else rates.basis) if seconds else "",
        "steps": sum(job.workload.steps for job in pending_jobs),
        "startup_hours": (allocation_seconds + scale * loading_seconds) / 3600,
    }


def _estimate_loading_seconds(workload: Workload) -> float:
    return workload.model_bytes / BYTES_LOADED_PER_SECOND


def _estimate_job_seconds(workload: Workload, rates: DeviceRates) -> float:
    step_seconds = rates.step_seconds + workload.step_bytes / rates.bytes_per_second
    arithmetic_seconds = workload.operations / rates.operations_per_second
    return _estimate_loading_seconds(workload) + workload.steps * step_seconds + arithmetic_seconds
