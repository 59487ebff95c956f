"""Querying the cluster's limits, and formatting its GPU options."""

import math
import os
import re
import shlex
import subprocess
from functools import cache

from snakemake.jobs import AbstractJob

GPU_GRES = re.compile(r"(^|,)(gres[:/])?gpu(:|,|$)")


def format_gpu_options(job: AbstractJob) -> str:
    """The GPU options of `sbatch`. The plugin's own code rejects valid names like `a100-80gb`."""
    gres, model = job.resources.get("gres"), job.resources.get("gpu_model")
    options = [f"--gres={gres}"] if gres else []
    # Slurm rejects a typed `--gres=gpu:...` together with an untyped `--gpus`.
    has_gpu_gres = GPU_GRES.search(gres or os.environ.get("SBATCH_GRES", ""))
    if not has_gpu_gres and (gpu_count := job.resources.get("gpu", 1 if model else 0)):
        options.append(f"--gpus={model}:{gpu_count}" if model else f"--gpus={gpu_count}")
    return f" {shlex.join(options)}"


def get_clusters(job: AbstractJob) -> str | None:
    """The clusters that `sbatch` submits the job to. `squeue` ignores SBATCH_CLUSTERS."""
    resources = map(job.resources.get, ("cluster", "clusters", "slurm_cluster"))
    variables = map(os.environ.get, ("SBATCH_CLUSTERS", "SLURM_CLUSTERS"))
    return next(filter(None, (*resources, *variables)), None)


@cache
def get_time_limit(partitions: str, *cluster_options: str) -> float:
    """The largest time limit of `partitions` in minutes, or infinity if it is unknown."""
    command = "sinfo", "--noheader", "--format=%l", f"--partition={partitions}", *cluster_options
    return max(map(parse_minutes, (run_command(*command) or "").split()), default=math.inf)


@cache
def is_account_enforced(*cluster_options: str) -> bool:
    config = run_command("scontrol", *cluster_options, "show", "config") or ""
    return bool(re.search(r"^AccountingStorageEnforce\s*=.*associations", config, re.MULTILINE))


def parse_minutes(duration: str) -> float:
    """Parse Slurm's `[days-][hours:]minutes:seconds`, or a word such as `infinite`."""
    if ":" not in duration:
        return math.inf
    days, _, time_part = duration.rpartition("-")
    *_, hours, whole_minutes, _ = 0, *map(int, time_part.split(":"))
    return (int(days or 0) * 24 + hours) * 60 + whole_minutes


def is_user_queue_empty(*cluster_options: str) -> bool:
    return (
        run_command("squeue", "--me", "--all", "--noheader", "--format=%i", *cluster_options) == ""
    )


def run_command(*command: str) -> str | None:
    """The output of a Slurm command, or None if it fails, as when the controller is down."""
    try:
        output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=60)
    except subprocess.SubprocessError, OSError:
        return None
    # With --clusters, each cluster's rows have a heading, even with --noheader.
    return re.sub(r"^(CLUSTER: .*)?\n", "", output, flags=re.MULTILINE)
