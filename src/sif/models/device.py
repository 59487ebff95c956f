"""Choosing the device and the precision from the hardware."""

import ctypes
import functools
import logging
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch

from sif.config.base import FAST_PATHS_VARIABLE
from sif.errors import SifError
from sif.models.cuda_diagnostics import diagnose_gpu, has_gpu

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeviceConfig:
    device: torch.device
    dtype: torch.dtype
    name: str
    fast_paths: bool = True
    """If false, batches are padded instead of packed, and `transformers` manages the KV cache."""

    @property
    def is_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def precision(self) -> str:
        return str(self.dtype).removeprefix("torch.")

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def __str__(self) -> str:
        return f"{self.name}, {self.precision}{'' if self.fast_paths else ', plain paths'}"


_device_override: ContextVar[DeviceConfig | None] = ContextVar("device_config", default=None)


def get_device_config() -> DeviceConfig:
    return _device_override.get() or _detect_device()


@contextmanager
def use_device(device_config: DeviceConfig) -> Iterator[None]:
    """Override the detected device. Models must be both loaded and used within the block."""
    token = _device_override.set(device_config)
    try:
        yield
    finally:
        _device_override.reset(token)


@functools.cache
def _detect_device() -> DeviceConfig:
    """bf16 where it is native, fp16 on a GPU with older tensor cores (such as a T4), else fp32."""
    fast_paths = _are_fast_paths_enabled()
    if gpu_error := diagnose_gpu():
        if has_gpu():
            log.warning("Warning: the GPU is unusable, so only the CPU is available. %s", gpu_error)
        _disable_heap_trimming()
        has_native_bf16 = (
            torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        )
        name = f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()})"
        dtype = torch.bfloat16 if has_native_bf16 else torch.float32
        return DeviceConfig(torch.device("cpu"), dtype, name, fast_paths)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # for deterministic cuBLAS
    torch.use_deterministic_algorithms(True)
    # Deterministic mode would also fill new tensors, which no code here reads before writing.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    major_version, _ = torch.cuda.get_device_capability()
    name = torch.cuda.get_device_name()
    return DeviceConfig(torch.device("cuda"), select_gpu_dtype(major_version), name, fast_paths)


def select_gpu_dtype(major_version: int) -> torch.dtype:
    if major_version >= 8:
        return torch.bfloat16
    return torch.float16 if major_version == 7 else torch.float32


def require_gpu() -> None:
    if get_device_config().is_gpu:
        return
    if has_gpu():
        raise SifError(
            f"This config needs a GPU, and the GPU on {platform.node()} is unusable. "
            f"{diagnose_gpu()}"
        )
    raise SifError(
        f"This config needs a GPU, and torch finds none on {platform.node()}. "
        "Use --profile slurm on a cluster, or a config made for a CPU: "
        "config/quickstart.yaml or config/cpu.yaml (`sif run --preset quickstart` or `cpu`). "
        "To run on the CPU anyway, add --config allow_cpu=true."
    )


def _are_fast_paths_enabled() -> bool:
    value = os.environ.get(FAST_PATHS_VARIABLE) or "true"
    if value.lower() not in ("true", "1", "false", "0"):
        raise SifError(f"{FAST_PATHS_VARIABLE} is {value!r}. Set it to true or false.")
    return value.lower() in ("true", "1")


def _disable_heap_trimming() -> None:
    """By default, glibc unmaps large freed tensors, which causes page faults at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
