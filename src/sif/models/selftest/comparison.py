"""Running each case on the fast path, the plain path and the CPU, and comparing the results."""

import io
import logging
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import torch
from numpy.typing import NDArray

from sif.config.base import FAST_PATHS_VARIABLE
from sif.errors import SifError
from sif.io.tables import print_table
from sif.models.cuda_diagnostics import diagnose_gpu, has_gpu
from sif.models.device import DeviceConfig, get_device_config, use_device
from sif.models.selftest import tiny_models
from sif.models.selftest.cases import CHECK_CASES, CheckCase
from sif.models.selftest.graph_replay import record_graph_support
from sif.models.selftest.throughput import measure_throughput
from sif.runs.pretrained import ModelRevision

COLUMNS = (
    *("device", "precision", "check", "model", "fast_vs_plain", "fast_vs_cpu", "plain_vs_cpu"),
    *("tolerance", "fast_seconds", "plain_seconds", "result"),
)
REFERENCE_DEVICE = DeviceConfig(torch.device("cpu"), torch.float32, "CPU", fast_paths=False)
TOLERANCES = {torch.float32: 0.01, torch.float16: 0.05, torch.bfloat16: 0.1}
PASSED = "ok"


@dataclass(frozen=True)
class CaseResult:
    values: NDArray[np.float64]
    seconds: float


def check_device(output: TextIO, extra_cases: Sequence[CheckCase] = ()) -> list[dict[str, Any]]:
    """Run `CHECK_CASES` and `extra_cases`, and print a row for each. Raise if any failed."""
    if has_gpu() and not get_device_config().is_gpu:
        raise SifError(
            f"The GPU is unusable. {diagnose_gpu()} To check the CPU, set CUDA_VISIBLE_DEVICES=-1."
        )
    cases = [*CHECK_CASES, *extra_cases]
    with tempfile.TemporaryDirectory() as directory, _suppress_output():
        model_types = {case.model_type for case in cases}
        models = {
            model_type: tiny_models.build_tiny_model(model_type, Path(directory, model_type))
            for model_type in model_types
        }
        rows = [_compare_paths(case, models[case.model_type]) for case in cases]
    print_table(output, COLUMNS, rows)
    if failed_rows := [row for row in rows if row["result"] != PASSED]:
        raise SifError(_format_failure(failed_rows, len(rows)))
    measure_throughput()
    if get_device_config().device.type == "cuda" and get_device_config().fast_paths:
        record_graph_support()
    return rows


def run_case(case: CheckCase, model: ModelRevision, device_config: DeviceConfig) -> CaseResult:
    with tempfile.TemporaryDirectory() as directory, use_device(device_config):
        start_time = time.perf_counter()
        values = np.asarray(case.compute_values(model, Path(directory)), np.float64)
        return CaseResult(values, time.perf_counter() - start_time)


def compute_error(actual: CaseResult, expected: CaseResult) -> float:
    """The root mean square error, divided by the standard deviation of the expected values."""
    differences = actual.values - expected.values
    return float(f"{np.sqrt(np.mean(differences**2)) / expected.values.std():.2g}")


def _compare_paths(case: CheckCase, model: ModelRevision) -> dict[str, Any]:
    current_device = get_device_config()
    tolerance = TOLERANCES[current_device.dtype]
    row: dict[str, Any] = dict.fromkeys(COLUMNS)
    row |= {
        "device": current_device.name,
        "precision": current_device.precision,
        "tolerance": tolerance,
    }
    row |= {"check": case.name, "model": case.model_type}
    device_by_path = {"cpu": REFERENCE_DEVICE, "plain": replace(current_device, fast_paths=False)}
    if current_device.fast_paths:
        device_by_path["fast"] = current_device
    results: dict[str, CaseResult] = {}
    for path, device_config in device_by_path.items():
        try:
            if device_config.is_gpu:
                run_case(case, model, device_config)  # CUDA loads each kernel at its first use
            result = run_case(case, model, device_config)
            errors = {baseline: compute_error(result, results[baseline]) for baseline in results}
        except Exception as exception:  # report any error, and continue with the other cases
            cause = f"{type(exception).__name__}: {exception}".splitlines()[0].rstrip(".")
            return row | {"result": f"{path} path: {cause}"}
        if errors:
            row[f"{path}_seconds"] = round(result.seconds, 3)
            row |= {f"{path}_vs_{baseline}": error for baseline, error in errors.items()}
        for baseline, error in errors.items():
            if not error <= tolerance:  # true of NaN too
                cause = (
                    f"error {error} against the {baseline} path exceeds the tolerance {tolerance}"
                )
                return row | {"result": f"{path} path: {cause}"}
        results[path] = result
    return row | {"result": PASSED}


def _format_failure(failed_rows: Sequence[dict[str, Any]], case_count: int) -> str:
    setting = f"`fast_paths: false` in the config, or {FAST_PATHS_VARIABLE}=false for a command"
    if all(row["result"].startswith("fast") for row in failed_rows):
        advice = f"The plain paths work: set {setting}."
    elif get_device_config().fast_paths:
        advice = f"Check again with {setting}. If that fails too, see docs/gpu.md."
    else:
        advice = "`fast_paths` is already false. Try another GPU or CUDA build: see docs/gpu.md."
    first_failure = "`{check}` with {model}, on the {result}".format(**failed_rows[0])
    return (
        f"{len(failed_rows)} of {case_count} checks failed on {get_device_config()}. "
        f"First {first_failure}. {advice}"
    )


@contextmanager
def _suppress_output() -> Iterator[None]:
    """Suppress the progress bars, logs and warnings of the cases."""
    logging.disable(logging.WARNING)
    try:
        with redirect_stderr(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
