"""Submitting jobs. If `sbatch` rejects one: retry later, request fewer resources, or fail.

The plugin counts each rejection as a failed attempt, and so exhausts all retries within a second.
"""

import re
import shlex
import sys
import threading
from typing import Any

import snakemake_executor_plugin_slurm as plugin
from snakemake.jobs import AbstractJob
from snakemake_executor_plugin_slurm.submit_string import get_submit_command
from snakemake_executor_plugin_slurm_jobstep import get_cpu_setting
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo

from sif.snakemake_integration.failures import append_failure_cause, find_failed_jobs
from sif.snakemake_integration.patching import patch_attribute, require_signature
from sif.snakemake_integration.slurm import restart, site

SBATCH_ERROR = re.compile(r"The error message was '(.*?)'\.\n +sbatch call:", re.DOTALL)
USER_LIMIT_ERRORS = re.compile("QOSMaxSubmitJobPerUserLimit|AssocMaxSubmitJobLimit")
CONTROLLER_ERRORS = re.compile("Unable to contact slurm controller|Socket timed out")
TRANSIENT_ERRORS = re.compile(f"MaxSubmitJob|GrpSubmitJobs|{CONTROLLER_ERRORS.pattern}")
RESOURCE_HINT = "Check slurm/config.yaml, or request less with --set-resources."


class SubmittingExecutor(plugin.Executor):
    def __post_init__(self) -> None:
        super().__post_init__()
        self.submission_lock = threading.Lock()  # at a submit limit, only one job retries
        self.stop_event = threading.Event()
        self.rejection_message: str | None = None
        self.accepted_job_ids: set[str] = set()
        self.logged_warnings: set[str] = set()
        self.clusters: set[str] = set()
        self.first_commands: dict[AbstractJob, str] = {}
        self.reduced_attempts: set[tuple[AbstractJob, int]] = set()  # jobs, with their attempt
        self._fallback_account_arg = ""  # the user's default account, which the plugin would guess
        self._patch_plugin()

    def _patch_plugin(self) -> None:
        parameters = "job, params, settings, failed_nodes, array_job"
        patch_attribute(plugin, "get_submit_command", parameters, self.build_submit_command)
        patch_attribute(plugin, "set_gres_string", "job", site.format_gpu_options)
        # `sbatch` validates the account too, and needs no `sacctmgr`.
        patch_attribute(plugin, "validate_account", "account, logger", lambda account, _: account)
        require_signature(plugin.Executor, "_report_job_error_threadsafe", "self, job_info, msg")

    @property
    def cores(self) -> str:
        """The value of `--cores` in an allocation."""
        return "all"

    def additional_general_args(self) -> str:
        """Omit the executor `slurm-jobstep`, a Snakemake process that only calls `srun`."""
        return ""

    def format_job_exec(self, job: AbstractJob) -> str:
        """Run Snakemake as a job step, since `sbatch --signal` signals only job steps."""
        command: str = super().format_job_exec(job)
        cpu_option = get_cpu_setting(job, bool(job.resources.get("gpu")))
        program = f"{sys.executable} -m snakemake"
        job_step = f"srun --nodes=1 --ntasks=1 --cpu-bind=quiet {cpu_option} {program}"
        return command.replace(program, job_step, 1)

    def build_submit_command(self, job: AbstractJob, params: dict[str, Any], **options: Any) -> str:
        """A retry requests more time, up to its partition's limit."""
        command: str = get_submit_command(job, params, **options)
        first_command = self.first_commands.setdefault(job, command)
        if (job, job.attempt) in self.reduced_attempts:
            return first_command
        if job.attempt > 1 and params["partition"]:
            partitions = shlex.split(params["partition"])[-1]
            limit = site.get_time_limit(partitions, *self.get_cluster_options())
            if job.resources.get("runtime", 0) > limit:
                return f"{command} --time={limit}"  # the last `--time` takes precedence
        return command

    def run_job(self, job: AbstractJob) -> None:
        try:
            with self.submission_lock:
                self._record_submission(job)
                rejection = self._submit_with_retry(job)
                if self.stop_event.is_set():
                    self._withdraw_job(job)
                elif rejection:
                    if not self.accepted_job_ids:
                        self._abort_run()
                    self.handle_unschedulable_job(job, f"Slurm refused the job: {rejection}.")
        except Exception as error:  # the plugin's thread would suppress it, and the run would hang
            self.workflow.scheduler.executor_error_callback(error)

    def report_job_submission(self, job_info: SubmittedJobInfo, register_job: bool = True) -> None:
        self.accepted_job_ids.add(job_info.external_jobid)
        super().report_job_submission(job_info, register_job)

    def handle_unschedulable_job(self, job: AbstractJob, cause: str) -> None:
        """Resubmit a retry with its first attempt's resources. Fail any other job permanently."""
        if job.attempt > 1 and (job, job.attempt) not in self.reduced_attempts:
            self.logger.warning(f"{cause} Requesting the first attempt's memory and time instead.")
            self.reduced_attempts.add((job, job.attempt))
            self.resubmit_job(job)
            return
        for failed_job in find_failed_jobs(job):
            append_failure_cause(failed_job, f"{cause} {RESOURCE_HINT}")
        job.attempt = job.restart_times + 1
        self.report_job_error(SubmittedJobInfo(job), msg=f"{cause}\n")

    def resubmit_job(self, job: AbstractJob) -> None:
        """Submit the job again without counting an attempt."""
        self._job_submission_executor.submit(self.run_job, job)

    def warn_once(self, message: str) -> None:
        if message not in self.logged_warnings:
            self.logged_warnings.add(message)
            self.logger.warning(message)

    def cancel(self) -> None:
        """Cancel by job name after submissions have stopped, so that no job remains queued."""
        self.stop_event.set()
        with self.submission_lock:
            site.run_command("scancel", *self.get_filter_options())
        self.shutdown()

    def shutdown(self) -> None:
        self.stop_event.set()
        super().shutdown()
        restart.remove_record_if_inactive(self.workflow.persistence.run, self.run_uuid)

    def get_cluster_options(self) -> list[str]:
        return [f"--clusters={','.join(sorted(self.clusters))}"] if self.clusters else []

    def get_filter_options(self) -> list[str]:
        """Select this run's jobs. Without `--me`, `squeue` loads every job of the cluster."""
        return ["--me", f"--name={self.run_uuid}", *self.get_cluster_options()]

    def _record_submission(self, job: AbstractJob) -> None:
        """Call this before `sbatch`, which may queue a job without confirming it."""
        if self.stop_event.is_set():
            return
        if clusters := site.get_clusters(job):
            self.clusters.update(clusters.split(","))
        run = self.workflow.persistence.run
        restart.record_submission(run, self.run_uuid, self.get_cluster_options())

    def _submit_with_retry(self, job: AbstractJob) -> str | None:
        """Submit, retrying on transient errors. Return Slurm's message for a permanent one."""
        had_no_jobs = False
        while not self.stop_event.is_set():
            self.rejection_message = None
            super().run_job(job)
            if not self.rejection_message:
                break
            is_user_limit = bool(USER_LIMIT_ERRORS.search(self.rejection_message))
            has_no_jobs = is_user_limit and site.is_user_queue_empty(*self.get_cluster_options())
            limit_is_zero = had_no_jobs and has_no_jobs  # sites disable an account this way
            if limit_is_zero or not TRANSIENT_ERRORS.search(self.rejection_message):
                return self.rejection_message
            had_no_jobs = has_no_jobs
            self.warn_once(f"Waiting until Slurm accepts more jobs: {self.rejection_message}.")
            self._wait_for_retry()
            if CONTROLLER_ERRORS.search(self.rejection_message):
                self._cancel_unconfirmed_jobs()
        return None

    def _cancel_unconfirmed_jobs(self) -> None:
        """Cancel jobs that were queued although `sbatch` timed out, to avoid duplicates."""
        filter_options = self.get_filter_options()
        while not self.stop_event.is_set():
            squeue_output = site.run_command(
                "squeue", "--all", "--noheader", "--format=%i", *filter_options
            )
            if squeue_output is not None:
                listed_ids = set(filter(str.isdigit, squeue_output.split()))
                if not (unconfirmed_ids := listed_ids - self.accepted_job_ids):
                    return
                site.run_command("scancel", *unconfirmed_ids, *self.get_cluster_options())
            self._wait_for_retry()

    def _wait_for_retry(self) -> None:
        self.stop_event.wait(self.next_seconds_between_status_checks)

    def _report_job_error_threadsafe(self, job_info: SubmittedJobInfo, msg: str) -> None:
        """The plugin's `run_job` calls this when `sbatch` rejects a job."""
        error_text = match[1] if (match := SBATCH_ERROR.search(msg)) else msg
        lines = (
            line.removeprefix("sbatch: error: ").strip(" .") for line in error_text.splitlines()
        )
        self.rejection_message = "; ".join(filter(None, lines)) or "sbatch failed without a message"

    def _abort_run(self) -> None:
        """If the first job is rejected, the site settings are invalid for all jobs."""
        self.stop_event.set()
        self.workflow.scheduler.keepgoing = False

    def _withdraw_job(self, job: AbstractJob) -> None:
        """Remove the job from the scheduler without marking it as failed."""
        scheduler = self.workflow.scheduler
        with scheduler._lock:
            scheduler.running.discard(job)
        scheduler._open_jobs.release()
