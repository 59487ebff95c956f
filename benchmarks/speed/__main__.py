"""Benchmarks `sif` against the baselines `recipe` and `stock`. See docs/speed.md."""

import argparse
import contextlib
import multiprocessing
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import projection
from sif.bundle import RESOURCES
from sif.io.tables import print_table, write_table
from sif.models.cuda_diagnostics import has_gpu
from systems import (
    COLUMNS,
    CPU_ENGINES,
    FEW_SHOT_TASKS,
    GPU_SYSTEMS,
    SYSTEMS,
    measure_system,
    prepare_workload,
)
from workload import MODEL_SHAPES, Workload

FEW_SHOT_LM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"


def run_in_subprocess(function, *arguments):
    """Call `function` in a new process, so that it inherits no memory or allocator settings."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["systems", "transformers.trainer"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser("make bench ARGS=", description=__doc__)
    parser.add_argument("--corpus", default=find_corpus(), help="default: %(default)s")
    parser.add_argument("--size", choices=MODEL_SHAPES, default="small", help="default: small")
    parser.add_argument("--from-config", action="store_true", help="random weights, no download")
    parser.add_argument("--scale", type=int, default=1, help="work multiplier; use 8 on a GPU")
    parser.add_argument(
        "--only",
        nargs="+",
        metavar="TASK[:SYSTEM]",
        help="`few-shot` selects all five few-shot tasks",
    )
    parser.add_argument(
        "--lm", default=FEW_SHOT_LM, help="the few-shot tasks' LM; default: %(default)s"
    )
    parser.add_argument(
        "--gguf",
        dest="gguf_path",
        type=Path,
        help="the --lm model in GGUF format; enables the system llama.cpp",
    )
    parser.add_argument("--projection", metavar="FILE", help="output path for the grid's cost")
    arguments = parser.parse_args()
    selected_keys = [
        (task, system)
        for task, system in SYSTEMS
        if not arguments.only or get_selector_names(task, system) & set(arguments.only)
        if arguments.gguf_path or system != "llama.cpp"
        if system not in (CPU_ENGINES if has_gpu() else GPU_SYSTEMS)
    ]
    if not selected_keys or (arguments.only and arguments.projection):
        parser.error(
            f"--only is {arguments.only}, but it must name a task, "
            "and cannot be combined with --projection"
        )
    os.environ["TQDM_DISABLE"] = "1"
    sys.stdout.reconfigure(line_buffering=True)

    with tempfile.TemporaryDirectory() as directory:
        workload = Workload(
            Path(directory), arguments.scale, arguments.gguf_path and arguments.gguf_path.resolve()
        )
        from_config = arguments.from_config or arguments.size == "tiny"
        peak_flops = run_in_subprocess(
            prepare_workload,
            workload,
            selected_keys,
            arguments.corpus,
            arguments.lm,
            arguments.size,
            from_config,
        )
        rates = {}

        def measure_rows():
            for key in selected_keys:
                row = run_in_subprocess(measure_system, workload, *key, peak_flops)
                rates[key] = row["rate"]
                for baseline in ("recipe", "stock"):
                    with contextlib.suppress(KeyError):
                        row[f"against_{baseline}"] = round(row["rate"] / rates[key[0], baseline], 2)
                yield row

        print_table(sys.stdout, COLUMNS, measure_rows())
        if arguments.projection:
            write_table(
                arguments.projection, projection.COLUMNS, projection.project_costs(workload, rates)
            )


def get_selector_names(task: str, system: str) -> set[str]:
    tasks = {task, "few-shot"} if task in FEW_SHOT_TASKS else {task}
    return tasks | {f"{name}:{system}" for name in tasks}


def find_corpus() -> str:
    """Return DeScript from the test data or a run, or else the starter corpus."""
    candidate_paths = [f"{os.environ.get('SIF_TEST_DATA')}/descript"]
    candidate_paths += [f"results/{run}/induction/corpus.tsv" for run in ("cpu", "full")]
    return next(filter(os.path.exists, candidate_paths), str(RESOURCES / "starter/scripts.tsv"))


if __name__ == "__main__":
    main()
