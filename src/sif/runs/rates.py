"""The device speeds that `sif plan` uses: assumed ones, or those that `sif check` measured."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from sif.io.files import write_json


@dataclass(frozen=True)
class DeviceRates:
    basis: str
    operations_per_second: float
    """Of a large matrix product, in the precision that models run in."""
    bytes_per_second: float
    """Of a large copy within the device's memory, counting reads and writes."""
    step_seconds: float
    """The host's overhead for one training or decoding step."""
    startup_seconds: float = 12
    """From the start of an allocation to its first job: Snakemake, and the import of torch."""


# The A100's operation rate is a third of its peak in bf16.
ASSUMED_GPU_RATES = DeviceRates("assumed for an A100", 100e12, 1.3e12, 0.02)
ASSUMED_CPU_RATES = DeviceRates("assumed for two CPU cores", 0.15e12, 20e9, 0.01)


def write_rate(is_gpu: bool, device: str, operations_per_second: float, **rates: float) -> None:
    """Store measurements. `rates` has further fields of `DeviceRates`."""
    write_json(_get_rate_path(is_gpu), [device, operations_per_second, rates])


def read_rate(needs_gpu: bool) -> tuple[str, float] | None:
    """The measured device's name, and its operations per second."""
    path = _find_rate_path(needs_gpu)
    return tuple(json.loads(path.read_bytes())[:2]) if path else None


def get_device_rates(needs_gpu: bool) -> DeviceRates:
    """The stored measurements, with assumed values for the fields that were not measured."""
    if not (path := _find_rate_path(needs_gpu)):
        return ASSUMED_GPU_RATES if needs_gpu else ASSUMED_CPU_RATES
    device, operations_per_second, *other_rates = json.loads(path.read_bytes())
    return replace(
        ASSUMED_GPU_RATES if path == _get_rate_path(is_gpu=True) else ASSUMED_CPU_RATES,
        basis=f"sif check on {device}",
        operations_per_second=operations_per_second,
        **dict(*other_rates),
    )


def _find_rate_path(needs_gpu: bool) -> Path | None:
    """A config that allows the CPU also uses a GPU, if there is one."""
    return next(filter(Path.exists, map(_get_rate_path, (True, needs_gpu))), None)


def _get_rate_path(is_gpu: bool) -> Path:
    return user_cache_path("sif") / f"{'gpu' if is_gpu else 'cpu'}_rate.json"
