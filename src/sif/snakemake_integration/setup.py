"""Loading the config, and installing the workflow's extensions of Snakemake."""

import atexit
import gc
import os
import sys
from typing import Any

from snakemake.exceptions import WorkflowError
from snakemake.script import PythonScript
from snakemake.workflow import Workflow

from sif.config.files import check_config_file, restore_strings
from sif.config.root import WorkflowConfig, list_string_keys, load_config
from sif.errors import SifError
from sif.induction.methods import build_methods
from sif.runs.migrations import migrate_run
from sif.runs.paths import RunDirectory
from sif.snakemake_integration import dag_caching, dispatch, limits, persistence
from sif.snakemake_integration.patching import patch_attribute
from sif.snakemake_integration.slurm import environment, status
from sif.snakemake_integration.worker import execute_in_process, execute_in_worker
from sif.startup import raise_gc_threshold


def load_workflow_config(workflow: Workflow, config: dict[str, Any]) -> WorkflowConfig:
    """Validate `config`. Strings that Snakemake parsed as numbers are restored in place."""
    config_sources = workflow.config_settings
    try:
        for path in config_sources.configfiles:
            check_config_file(path)
        restore_strings(
            config, list_string_keys(), config_sources.configfiles, config_sources.config_args or []
        )
        settings = load_config(config)
        build_methods(settings)
    except SifError as error:
        raise WorkflowError(str(error)) from None
    return settings


def install_extensions(workflow: Workflow, run: RunDirectory, settings: WorkflowConfig) -> None:
    """Call this while the Snakefile is read, before the DAG and the executor exist."""
    raise_gc_threshold()  # the DAG has millions of long-lived objects
    atexit.register(gc.freeze)  # skips the interpreter's final collections
    environment.prepare_environment()
    limits.set_default_memory(workflow)
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_MININTERVAL", "15")  # progress bars go to the logs
    uses_worker = settings.job_startup == "worker" and sys.platform == "linux"
    execute_script = execute_in_worker if uses_worker else execute_in_process
    patch_attribute(PythonScript, "execute_script", "self, fname, edit", execute_script)
    if not workflow.is_main_process:  # a Slurm job reads the Snakefile too
        limits.limit_gpu_jobs(workflow, 1)
        return
    migrate_run(run)
    workflow.resource_scopes["gpu"] = "local"  # the limit is per machine, not per cluster
    persistence.install_persistence(run, settings)
    dispatch.install_job_skipping()
    dag_caching.install_caches()
    status.install_executor()
