"""Limiting the jobs that run at once on one machine, by GPU and by memory."""

from snakemake.resources import Resources
from snakemake.workflow import Workflow

from sif.snakemake_integration.memory import BASE_PROCESS_MB, get_machine_memory_mb


def set_default_memory(workflow: Workflow) -> None:
    """Default `mem_mb` to `BASE_PROCESS_MB`. Call this before any rule is defined.

    In profiles/default, `default-resources` would replace the site settings of slurm/config.yaml.
    """
    settings = workflow.resource_settings
    settings.default_resources = settings.default_resources or Resources.default("bare")
    if "mem_mb" not in settings.default_resources:
        settings.default_resources["mem_mb"] = BASE_PROCESS_MB


def limit_gpu_jobs(workflow: Workflow, job_count: int) -> None:
    """Run at most `job_count` model jobs at once, unless `--resources gpu=N` is given."""
    if "gpu" not in workflow.global_resources:
        workflow.register_resource("gpu", job_count)


def limit_resources(workflow: Workflow, local_model_jobs: int) -> None:
    """Register the limits. Call this once the executor is known, before the DAG is built.

    On a cluster, the limit applies to each allocation, whose jobs use its one GPU in sequence.
    Snakemake caps each job's `mem_mb` at the limit, so a job with a larger estimate runs alone.
    """
    is_local = workflow.local_exec and not workflow.dryrun
    limit_gpu_jobs(workflow, local_model_jobs if is_local else 1)
    if is_local:
        limit_mb = max(get_machine_memory_mb() - BASE_PROCESS_MB, BASE_PROCESS_MB)
        if "mem_mb" in workflow.global_resources:
            limit_mb = min(limit_mb, workflow.global_resources["mem_mb"].value)
        workflow.register_resource("mem_mb", limit_mb)
