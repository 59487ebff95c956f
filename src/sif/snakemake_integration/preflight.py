"""Checking the GPU before any job of the run starts.

On a cluster, rule `check` runs in a child Snakemake process. As an input of the model jobs, its
output would make finished jobs out of date.
"""

import os
import signal
import subprocess
import sys
import threading

from snakemake.dag import DAG
from snakemake.exceptions import WorkflowError
from snakemake.logging import logger
from snakemake.workflow import Workflow

from sif.config.root import WorkflowConfig
from sif.snakemake_integration.command_line import build_target_arguments
from sif.snakemake_integration.job_properties import is_model_job

CHECK_RULE = "check"
PREFLIGHT_VARIABLE = "SIF_PREFLIGHT"
"""Set in the child process, which runs under its parent's lock."""
# A subprocess runs this, so that the Snakemake process holds no CUDA context.
GPU_PROBE = """
from sif.errors import SifError
from sif.models.device import require_gpu
try:
    require_gpu()
except SifError as error:
    raise SystemExit(str(error))
"""


def run_preflight(workflow: Workflow, config: WorkflowConfig) -> None:
    """Raise a `WorkflowError` if model jobs are pending and their GPU is unusable."""
    if is_preflight_process():
        _interrupt_on_stdin_close()
    elif workflow.local_exec:
        pending_jobs = workflow.dag.needrun_jobs()
        if not (config.allow_cpu or workflow.touch) and any(map(is_model_job, pending_jobs)):
            _probe_local_gpu()
    elif is_check_required(workflow.dag, config):
        _submit_check(workflow)


def is_preflight_process() -> bool:
    return PREFLIGHT_VARIABLE in os.environ


def is_check_required(dag: DAG, config: WorkflowConfig) -> bool:
    """Whether a run on a cluster submits rule `check` before its other jobs."""
    if config.allow_cpu or CHECK_RULE in dag.workflow.dag_settings.omit_from:
        return False
    pending_jobs = dag.needrun_jobs(exclude_finished=False)  # a dry run marks them as finished
    return any(job.rule.name != CHECK_RULE and is_model_job(job) for job in pending_jobs)


def _probe_local_gpu() -> None:
    probe = subprocess.run([sys.executable, "-c", GPU_PROBE], capture_output=True, text=True)
    if probe.returncode:
        raise WorkflowError(probe.stderr.strip().rpartition("\n")[2])


def _submit_check(workflow: Workflow) -> None:
    """Force rule `check`, since an earlier run of it may have passed on other hardware."""
    logger.warning(f"Submitting rule {CHECK_RULE}. All other jobs wait for its result.")
    arguments = build_target_arguments(CHECK_RULE, workflow.dag_settings.targets)
    child = subprocess.Popen(
        [sys.executable, "-m", "snakemake", *arguments, "--force"],
        cwd=workflow.workdir_init,
        env=os.environ | {PREFLIGHT_VARIABLE: "1"},
        stdin=subprocess.PIPE,
        process_group=0,  # a second SIGINT, from the terminal, would abort the child's `scancel`
    )
    try:
        child.wait()
    finally:
        child.communicate()  # closes the child's stdin
    if child.returncode:
        raise WorkflowError(
            f"Rule {CHECK_RULE} failed, so no other job was started. "
            f"To skip it, add --omit-from {CHECK_RULE}."
        )


def _interrupt_on_stdin_close() -> None:
    """Cancel the submitted check when the parent process is interrupted or killed."""

    def wait_for_eof() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=wait_for_eof, daemon=True).start()
