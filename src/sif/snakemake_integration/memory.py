"""Estimating the memory of jobs, and reading the machine's memory limit."""

from pathlib import Path

import psutil

BASE_PROCESS_MB = 500  # a job without a model, or Snakemake itself
LOCAL_OVERHEAD_MB = 2000  # torch and the activations
CLUSTER_OVERHEAD_MB = 4000  # also the CUDA libraries, and the Snakemake process in the allocation
# Weights, gradients, Adam's two moments, the best weights, and a checkpoint.
TRAINED_BYTES_PER_PARAMETER = 28
# Weights in fp32 and the key-value cache, or half-precision weights and their mapped file.
FROZEN_BYTES_PER_PARAMETER = 5
CGROUP_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # v2 and v1


def estimate_memory_mb(million_parameters: int, updates_weights: bool, is_local: bool) -> int:
    """The peak host memory of a model job. `updates_weights` is false for inference and LoRA."""
    bytes_per_parameter = (
        TRAINED_BYTES_PER_PARAMETER if updates_weights else FROZEN_BYTES_PER_PARAMETER
    )
    overhead_mb = LOCAL_OVERHEAD_MB if is_local else CLUSTER_OVERHEAD_MB
    return overhead_mb + million_parameters * bytes_per_parameter


def get_machine_memory_mb(root: Path = Path("/")) -> int:
    """The physical memory, or the lowest limit of this process's cgroup and its ancestors."""
    limits = [path.read_text().strip() for path in _find_cgroup_limit_files(root)]
    physical_bytes: int = psutil.virtual_memory().total
    return min([physical_bytes, *(int(limit) for limit in limits if limit != "max")]) // 10**6


def _find_cgroup_limit_files(root: Path) -> list[Path]:
    if not (cgroup_file := root / "proc/self/cgroup").exists():
        return []
    paths = []
    for line in cgroup_file.read_text().splitlines():
        _, controller, cgroup = line.split(":", 2)
        if file_name := CGROUP_LIMIT_FILES.get(controller):
            mount, leaf = root / "sys/fs/cgroup" / controller, Path(cgroup.lstrip("/"))
            paths += [mount / directory / file_name for directory in (leaf, *leaf.parents)]
    return [path for path in paths if path.exists()]
