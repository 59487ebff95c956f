"""Polling `squeue` for the jobs that have ended, and for those that can never start.

The plugin's status check waits indefinitely for unschedulable jobs, for the state "CANCELLED by
UID" of `sacct`, and for jobs that `squeue` has purged, by default five minutes after their end.
"""

import asyncio
import re
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

from snakemake.jobs import AbstractJob
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

from sif.snakemake_integration.failures import ensure_failure_cause, find_failed_jobs
from sif.snakemake_integration.job_properties import get_member_jobs
from sif.snakemake_integration.patching import patch_attribute
from sif.snakemake_integration.slurm import site
from sif.snakemake_integration.slurm.submission import SubmittingExecutor

# States that the cluster causes. Where Slurm requeues instead, the job is pending again.
INTERRUPTED_STATES = {"BOOT_FAIL", "NODE_FAIL", "PREEMPTED"}
MAX_RESUBMISSIONS = 20  # per job, so that a job that crashes its node does not loop forever
FAILED_STATES = {"CANCELLED", "DEADLINE", "FAILED", "OUT_OF_MEMORY", "TIMEOUT", *INTERRUPTED_STATES}
HELD_STATES = {"REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}

# `squeue` prints a reason's code, or free text where the controller has set a description.
# Pending reasons that the request itself causes, and that persist when other jobs end.
UNSCHEDULABLE_REASONS = re.compile(
    r"Partition(TimeLimit|NodeLimit|Config|M..Nodes)|BadConstraints|MaxMemPerLimit"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|QOSMin\w+|(QOS|Assoc)Max\w+Per(Job|Node)\w*"
    r"|Job's (QOS|account) not permitted to use this partition.*"
)
HELD_REASON = re.compile(r"JobHeld\w+|JobHold\w+|.*\bheld\b.*")
LAUNCH_FAILURE_REASON = "launch failed requeued held"
# Reasons of a job that is queued normally. Any other reason is logged.
QUEUEING_REASON = re.compile(
    r"|None|Priority|Resources|BeginTime|Cleaning|Prolog|InvalidAccount|(QOS|Assoc)(Grp|Max)\w+"
)


def install_executor() -> None:
    plugin = ExecutorPluginRegistry().get_plugin("slurm")
    patch_attribute(plugin, "executor", "workflow, logger", PollingExecutor)


class JobStatus(NamedTuple):
    state: str
    partitions: str = ""
    requested_time: str = ""
    reason: str = ""

    def get_blocking_reason(
        self, previous_status: JobStatus | None, *cluster_options: str
    ) -> str | None:
        """Return the reason why the job is unschedulable, or None."""
        if self.state != "PENDING" or not UNSCHEDULABLE_REASONS.fullmatch(self.reason):
            return None
        # Without accounting, Slurm 23.11 gives runnable jobs this reason until they start.
        if self.reason == "InvalidAccount" and not site.is_account_enforced(*cluster_options):
            return None
        if self.reason == "PartitionTimeLimit":
            minutes = site.parse_minutes(self.requested_time)
            limit_minutes = site.get_time_limit(self.partitions, *cluster_options)
            if minutes > limit_minutes:
                details = (
                    f"It requests {minutes} minutes, and `{self.partitions}` allows {limit_minutes}"
                )
                return f"{self.reason}. {details}"
        # A reason may be transient during a Slurm restart, or apply to only one partition.
        return self.reason if self == previous_status and "," not in self.partitions else None

    def get_warning(self, job_id: str, *cluster_options: str) -> str | None:
        """A message for a job that may start later, but is not queued normally."""
        is_pending = self.state == "PENDING"
        if self.state in HELD_STATES or (is_pending and HELD_REASON.fullmatch(self.reason)):
            command = " ".join(["scontrol", *cluster_options, "release", job_id])
            return f"Slurm job {job_id} is held ({self.reason}), and waits for `{command}`."
        if is_pending and not QUEUEING_REASON.fullmatch(self.reason):
            return f"Slurm jobs are pending in `{self.partitions}`: {self.reason}."
        return None


class PollingExecutor(SubmittingExecutor):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.resubmission_counts: Counter[AbstractJob] = Counter()

    async def check_active_jobs(
        self, active_jobs: list[SubmittedJobInfo]
    ) -> AsyncIterator[SubmittedJobInfo]:
        """Report the jobs that have ended, and yield the others. It needs no accounting."""
        if not active_jobs:
            return
        async with self.status_rate_limiter:
            statuses = self._query_statuses()
        for job_info in active_jobs:
            # If `squeue` fails, every job is treated as still active.
            default_status = JobStatus("UNKNOWN" if statuses is None else "PURGED")
            status = (statuses or {}).get(job_info.external_jobid, default_status)
            if blocking_reason := status.get_blocking_reason(
                job_info.aux.get("status"), *self.get_cluster_options()
            ):
                self._cancel_unschedulable_job(job_info, blocking_reason)
            elif status.reason == LAUNCH_FAILURE_REASON and status.state == "PENDING":
                self._cancel_job(job_info)
                self._report_final_state(job_info, "NODE_FAIL")
            elif status.state in {"COMPLETED", "PURGED", *FAILED_STATES}:
                self._report_final_state(job_info, status.state)
            else:
                if warning := status.get_warning(
                    job_info.external_jobid, *self.get_cluster_options()
                ):
                    self.warn_once(warning)
                job_info.aux["status"] = status
                yield job_info

    async def sleep(self) -> None:
        """Sleep in 1-second intervals, so that shutdown does not wait for the next status check."""
        for _ in range(round(self.next_seconds_between_status_checks)):
            if self.wait:
                await asyncio.sleep(1)

    def _query_statuses(self) -> dict[str, JobStatus] | None:
        squeue_output = site.run_command(
            *("squeue", "--all", "--states=all", "--noheader", "--format=%i|%T|%P|%l|%r"),
            *self.get_filter_options(),
        )
        if squeue_output is None:
            return None
        rows = (line.split("|", 4) for line in squeue_output.splitlines() if "|" in line)
        return {job_id: JobStatus(*fields) for job_id, *fields in rows}

    def _cancel_job(self, job_info: SubmittedJobInfo) -> None:
        site.run_command("scancel", job_info.external_jobid, *self.get_filter_options())

    def _cancel_unschedulable_job(self, job_info: SubmittedJobInfo, blocking_reason: str) -> None:
        self._cancel_job(job_info)
        cause = f"Slurm job {job_info.external_jobid} can never start: {blocking_reason}."
        self.handle_unschedulable_job(job_info.job, cause)

    def _report_final_state(self, job_info: SubmittedJobInfo, state: str) -> None:
        slurm_log = Path(job_info.aux["slurm_logfile"])
        if state == "PURGED":
            self.logger.info(
                f"Slurm has purged job {job_info.external_jobid}: checking its outputs."
            )
            is_current = self.workflow.persistence.is_current
            state = "COMPLETED" if all(map(is_current, get_member_jobs(job_info.job))) else "FAILED"
        if state == "COMPLETED":
            self.report_job_success(job_info)
            if not self.workflow.executor_settings.keep_successful_logs:
                slurm_log.unlink(missing_ok=True)
        elif (
            state in INTERRUPTED_STATES
            and self.resubmission_counts[job_info.job] < MAX_RESUBMISSIONS
        ):
            self.resubmission_counts[job_info.job] += 1
            self.logger.warning(
                f"Slurm job {job_info.external_jobid} ended as {state}. Resubmitting it."
            )
            self.resubmit_job(job_info.job)
        else:
            cause = f"Slurm job {job_info.external_jobid} ended as {state}. See {slurm_log}"
            for job in find_failed_jobs(job_info.job):
                ensure_failure_cause(job, cause)
            self.report_job_error(job_info, msg=f"{cause}\n", aux_logs=[str(slurm_log)])
