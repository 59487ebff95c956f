"""Timing repeats of a workload, on a CPU or a GPU."""

import math
import time
from collections.abc import Callable
from itertools import pairwise

import torch

from workload import REPEAT_COUNT


def get_synchronized_time() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def measure_rates(
    run_repeat: Callable[[int], float], timeout_seconds: float = math.inf
) -> list[float]:
    """Return units per second. `run_repeat(index)` returns its unit count; index 0 is a warm-up.

    No repeat starts after `timeout_seconds`.
    """
    run_repeat(0)
    rates, first_start_time = [], get_synchronized_time()
    while (
        len(rates) < REPEAT_COUNT
        and (start_time := get_synchronized_time()) - first_start_time < timeout_seconds
    ):
        rates.append(run_repeat(1 + len(rates)) / (get_synchronized_time() - start_time))
    return rates


def compute_epoch_rates(step_end_times: list[float], example_count: int) -> list[float]:
    """Return examples per second for each epoch after the warm-up epoch."""
    steps_per_epoch = len(step_end_times) // (1 + REPEAT_COUNT)
    return [
        example_count / (end_time - start_time)
        for start_time, end_time in pairwise(step_end_times[steps_per_epoch - 1 :: steps_per_epoch])
    ]


def measure_matmul_flops(device: torch.device, dtype: torch.dtype) -> float:
    """Return the peak FLOP/s of a large matrix multiplication."""
    size = 8192 if device.type == "cuda" else 2048
    matrix = torch.randn(size, size, device=device, dtype=dtype)
    return max(measure_rates(lambda _: 2 * size * (matrix @ matrix).numel()))
