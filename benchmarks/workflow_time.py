"""Time the whole workflow on the grid of Table 4, with models so small that start-up dominates.

    python benchmarks/workflow_time.py DESCRIPT --systems worker process ../older-checkout

A system is a value of `job_startup`, or another checkout of this project. The table gives each
system's wall and CPU time, the median start-up of its jobs, and a hash of its tables.
"""

import argparse
import hashlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

import torch
import yaml
from transformers import AutoModel, AutoTokenizer, GPT2Config, GPT2LMHeadModel

from sif.bundle import RESOURCES, ROOT
from sif.induction.defaults import DEFAULT_EMBEDDER
from sif.io.tables import Record, print_table
from sif.models.hub.loading import fetch_model, get_model_directory

TOKENIZER = "distilbert/distilgpt2@2290a62682d06624634c1f46a6ad5be0f47f38aa"
COLUMNS = ("system", "wall_s", "cpu_s", "model_startup_s", "light_startup_s", "tables")
MODEL_OUTPUTS = ("curve", "samples", "relevant", "reordered")
LIGHT_OUTPUTS = ("generated", "deduplicated", "scores")


def save_models(directory: Path) -> None:
    """A random GPT-2 of width 16, and the first layer of MiniLM, which can beat chance."""
    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=1000, n_embd=16, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
    )
    GPT2LMHeadModel(config).save_pretrained(directory / "lm")
    texts = [(RESOURCES / "starter" / "scripts.tsv").read_text()]
    tokenizer = AutoTokenizer.from_pretrained(get_model_directory(fetch_model(TOKENIZER)))
    tokenizer.train_new_from_iterator([texts], config.vocab_size).save_pretrained(directory / "lm")
    source = get_model_directory(fetch_model(DEFAULT_EMBEDDER))
    AutoModel.from_pretrained(source, num_hidden_layers=1).save_pretrained(directory / "encoder")
    AutoTokenizer.from_pretrained(source).save_pretrained(directory / "encoder")


def build_config(corpus: Path, model_directory: Path, folds: Sequence[int]) -> dict[str, object]:
    classifier = {"model": str(model_directory / "encoder"), "head": "contrast", "rate": 3e-4}
    classifier |= {"epochs": 1, "max_examples": 640, "dropout": False, "train_embeddings": False}
    relevance = classifier | {"rate": 1e-3, "max_examples": 2400, "checks_per_epoch": 1}
    lm = {"model": str(model_directory / "lm"), "rate": 0.03, "max_examples": 32, "batch_size": 4}
    return {
        **yaml.safe_load((ROOT / "config/table4.yaml").read_bytes()),
        "results": "results",
        "allow_cpu": True,
        "threads": 1,
        "model_jobs": os.process_cpu_count(),
        "corpus": str(corpus),
        "folds": list(folds),
        "use_lms": ["tiny"],
        "lms": {"tiny": lm},
        "sampling": {"max_new_tokens": 20},
        "judges": {"relevance": relevance, "order": classifier},
    }


def time_system(
    system: str, config: dict[str, object], directory: Path, options: Sequence[str]
) -> Record:
    is_checkout = system not in ("worker", "process")
    checkout = Path(system).resolve() if is_checkout else ROOT
    directory.mkdir()
    startup = {} if is_checkout else {"job_startup": system}
    (directory / "config.yaml").write_text(yaml.safe_dump(config | startup))
    command = [sys.executable, "-m", "snakemake", "induction_tables", "--configfile", "config.yaml"]
    command += ["--snakefile", str(checkout / "Snakefile"), *options]
    environment = os.environ | {"PYTHONPATH": str(checkout / "src"), "PYTHONDONTWRITEBYTECODE": ""}
    start_cpu, start_time = get_child_cpu_seconds(), time.monotonic()
    with (directory / "snakemake.log").open("w") as log:
        subprocess.run(command, cwd=directory, env=environment, stdout=log, stderr=log, check=True)
    results = directory / "results"
    return {
        "system": system,
        "wall_s": round(time.monotonic() - start_time),
        "cpu_s": round(get_child_cpu_seconds() - start_cpu),
        "model_startup_s": get_median_startup(results, MODEL_OUTPUTS),
        "light_startup_s": get_median_startup(results, LIGHT_OUTPUTS),
        "tables": hash_tables(results),
    }


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def get_median_startup(results: Path, tables: Sequence[str]) -> float | None:
    paths = (path for table in tables for path in results.glob(f".receipts/**/{table}.tsv.json"))
    seconds = [json.loads(path.read_bytes()).get("startup_s") for path in paths]
    return median(seconds) if all(seconds) else None


def hash_tables(results: Path) -> str:
    contents = (path.read_bytes() for path in sorted(results.glob("induction/**/*.tsv")))
    return hashlib.sha256(b"".join(contents)).hexdigest()[:12]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="DeScript's directory")
    parser.add_argument("--systems", nargs="+", default=["worker", "process"])
    parser.add_argument("--folds", nargs="+", type=int, default=range(1, 9))
    parser.add_argument("--profile", type=Path, help="a Snakemake profile, such as slurm")
    parser.add_argument("--directory", type=Path, help="keep the runs in this new directory")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    options = (
        ["--profile", str(arguments.profile.resolve())] if arguments.profile else ["-c", "all"]
    )
    with tempfile.TemporaryDirectory(dir=".") as temporary_directory:
        directory = Path(arguments.directory or temporary_directory).resolve()
        save_models(directory)
        config = build_config(arguments.corpus.resolve(), directory, arguments.folds)
        rows = (
            time_system(system, config, directory / f"run_{index}", options)
            for index, system in enumerate(arguments.systems)
        )
        print_table(sys.stdout, COLUMNS, rows)


if __name__ == "__main__":
    main()
