"""Diagnosing why torch cannot use a GPU."""

import os
from pathlib import Path

import torch

DRIVER_FIX = "Its CUDA 13 needs NVIDIA driver 580 or later. Update the driver, or use another node."
FIX_BY_ERROR_TEXT = {  # keys are substrings of torch's error messages
    "not compiled with CUDA": "Install a CUDA build of torch: in the project's directory, run "
    "`make setup CUDA=cu132`.",
    "driver on your system is too old": DRIVER_FIX,
    "driver version is insufficient": DRIVER_FIX,
    "no kernel image": "It needs a GPU of compute capability 7.5 or higher, such as a T4, A100 or "
    "H100. On a cluster, set `gpu_model` in slurm/config.yaml.",
}
DEFAULT_FIX = "Check that `nvidia-smi` lists the GPU as free, and check CUDA_VISIBLE_DEVICES."


def diagnose_gpu() -> str | None:
    """Return the error and its fix, or None. Runs a kernel, since a listed GPU can be unusable."""
    try:
        (torch.ones(1, device="cuda") + 1).item()
    except (AssertionError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
        fix = next(
            (fix for error_text, fix in FIX_BY_ERROR_TEXT.items() if error_text in str(error)),
            DEFAULT_FIX,
        )
        return f'torch {torch.__version__} reports "{cause}". {fix}'
    return None


def has_gpu() -> bool:
    """Whether a GPU is allocated to this process, even if torch cannot use it."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if "SLURM_JOB_ID" in os.environ:
        return os.environ.get("SLURM_GPUS_ON_NODE", "0") != "0"
    return any(Path("/dev").glob("nvidia[0-9]*"))
