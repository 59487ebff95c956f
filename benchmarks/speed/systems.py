"""The implementation of each (task, system) pair, and the output row of a measurement."""

import contextlib
import os
import resource
import sys
from functools import partial
from statistics import median
from unittest.mock import patch

import torch

import baselines
import few_shot
import peers
import sif_tasks
from sif.models import device
from timing import measure_matmul_flops
from workload import Workload

COLUMNS = (
    *("task", "system", "rate", "unit", "peak_mb"),
    *("matrix_share", "against_recipe", "against_stock"),
)
UNITS = {
    "finetune": "scripts/s",
    "classifier": "examples/s",
    "joint": "scripts/s",
    "sample": "tokens/s",
    "reorder": "scripts/s",
    "score": "folds/s",
    "few-shot-8": "tokens/s",
    "few-shot-32": "tokens/s",
    "critic": "scripts/s",
    "moves": "scripts/s",
    "repair": "scripts/s",
}
ENGINES = {
    "stock": few_shot.StockEngine,
    "ctranslate2": peers.CTranslate2,
    "llama.cpp": peers.LlamaCpp,
    "sif": few_shot.SifEngine,
}
CPU_ENGINES = ("ctranslate2", "llama.cpp")
GPU_SYSTEMS = ("stock-compiled",)
FEW_SHOT_TASKS = {
    "few-shot-8": partial(few_shot.time_sampling, row_count=8),
    "few-shot-32": partial(few_shot.time_sampling, row_count=32),
    "critic": few_shot.time_critic,
    "moves": few_shot.time_move_scoring,
    "repair": few_shot.time_repair,
}


def _list_systems(task: str, time_baseline, time_sif, is_compilable: bool = True) -> dict:
    time_stock = partial(time_baseline, is_recipe=False)
    return {
        (task, "recipe"): partial(time_baseline, is_recipe=True),
        (task, "stock"): time_stock,
        **(
            {(task, "stock-compiled"): partial(time_stock, is_compiled=True)}
            if is_compilable
            else {}
        ),
        (task, "sif-exact"): partial(time_sif, is_exact=True),
        (task, "sif"): partial(time_sif, is_exact=False),
    }


SYSTEMS = {
    **_list_systems("finetune", baselines.time_finetuning, sif_tasks.time_finetuning),
    **_list_systems(
        "classifier", baselines.time_classifier_training, sif_tasks.time_classifier_training
    ),
    ("joint", "sif"): sif_tasks.time_joint_training,
    **_list_systems("sample", baselines.time_sampling, sif_tasks.time_sampling),
    **_list_systems(
        "reorder", baselines.time_reordering, sif_tasks.time_reordering, is_compilable=False
    ),
    ("score", "recipe"): baselines.time_bleu,
    ("score", "sif"): sif_tasks.time_bleu,
    **{
        (task, system): partial(time_task, engine_class=engine_class)
        for task, time_task in FEW_SHOT_TASKS.items()
        for system, engine_class in ENGINES.items()
    },
}


def prepare_workload(
    workload: Workload,
    selected_keys: list[tuple[str, str]],
    corpus_path: str,
    lm_name: str,
    size: str,
    from_config: bool,
) -> float:
    """Create the data and models that `selected_keys` need, and return the peak FLOP/s."""
    device_config = device.get_device_config()
    peak_flops = measure_matmul_flops(device_config.device, device_config.dtype)
    print(
        f"{device_config}, {peak_flops / 1e9:.0f} GFLOP/s; corpus: {corpus_path}", file=sys.stderr
    )
    workload.prepare_data(corpus_path)
    tasks, systems = map(set, zip(*selected_keys, strict=True))
    if tasks - set(FEW_SHOT_TASKS):
        workload.prepare_trained_models(size, from_config)
    if tasks & set(FEW_SHOT_TASKS):
        workload.prepare_few_shot_lm(lm_name, size, from_config)
    if "ctranslate2" in systems:
        peers.CTranslate2.convert_model(workload)
    return peak_flops


def measure_system(workload: Workload, task: str, system: str, peak_flops: float) -> dict:
    if not system.startswith("sif"):  # baselines run without sif's process settings
        with patch.object(device, "_disable_heap_trimming"):
            device.get_device_config()
        torch.use_deterministic_algorithms(False)
        os.environ.pop("CUBLAS_WORKSPACE_CONFIG", None)
    with contextlib.redirect_stdout(sys.stderr), contextlib.chdir(workload.directory):
        timing = SYSTEMS[task, system](workload)
    rate = median(timing.rates)
    peak_bytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    if device.get_device_config().is_gpu:
        peak_bytes = torch.cuda.max_memory_allocated()
    return {
        **{"task": task, "system": system, "rate": float(f"{rate:.3g}"), "unit": UNITS[task]},
        "peak_mb": peak_bytes // 2**20,
        "matrix_share": round(rate * timing.flops / peak_flops, 2) or None,
    }
