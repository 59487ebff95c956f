"""Measuring the device's peak speed, for `sif plan`."""

import logging
from timeit import repeat

import torch

from sif.models.device import get_device_config
from sif.runs.rates import write_rate

log = logging.getLogger(__name__)

GPU_MATRIX_SIZE, CPU_MATRIX_SIZE = 8192, 1536
REPEAT_COUNT = 10
COPY_BYTES = 2**28  # larger than any cache
OPERATIONS_PER_STEP = 2000  # kernel launches in one training or decoding step


def measure_throughput() -> None:
    device_config = get_device_config()
    size = GPU_MATRIX_SIZE if device_config.is_gpu else CPU_MATRIX_SIZE
    matrix = torch.randn(size, size, device=device_config.device, dtype=device_config.dtype)
    seconds = repeat(lambda: (matrix @ matrix)[0, 0].item(), number=1, repeat=REPEAT_COUNT)
    rate = 2 * size**3 / min(seconds)
    log.info("A large matrix product runs at %.3g TFLOP/s on %s.", rate / 1e12, device_config)
    step_rates = _measure_step_rates(device_config.device)
    try:
        write_rate(device_config.is_gpu, device_config.name, rate, **step_rates)
    except OSError as error:
        log.warning("The throughput cannot be stored for `sif plan`: %s.", error)


def _measure_step_rates(device: torch.device) -> dict[str, float]:
    """The memory bandwidth, and the host's overhead for one step."""
    source, destination = torch.zeros(2, COPY_BYTES, dtype=torch.uint8, device=device)
    scalar = torch.zeros(1, device=device)
    copy_seconds = repeat(
        lambda: destination.copy_(source)[0].item(), number=1, repeat=REPEAT_COUNT
    )
    step_seconds = repeat(lambda: scalar + 1, number=OPERATIONS_PER_STEP, repeat=REPEAT_COUNT)
    return {
        "bytes_per_second": 2 * COPY_BYTES / min(copy_seconds),
        "step_seconds": min(step_seconds),
    }
