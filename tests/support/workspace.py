"""A copy of the project to run the real workflow in, with tiny models."""

import copy
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import SimpleNamespace

import yaml
from snakemake.utils import update_config

import tiny
from launcher import start_snakemake
from sif.bundle import ROOT
from sif.induction.script import write_scripts
from sif.io.tables import read_table

PROJECT_PATHS = (
    "Snakefile",
    "environment.yml",
    "config",
    "profiles",
    "resources",
    "slurm",
    "src",
    "workflow",
)
JOB = "induction/lm_tiny/prompt_direct/fold_1/seed_1"
TABLES = ("induction_tables", "script_sheets")
"""The targets of script induction without its report, which takes seconds to render."""


def build_tiny_config(models):
    classifier = {
        "model": models.encoder,
        "rate": 5e-3,
        "epochs": 4,
        "patience": 4,
        "dropout": False,
    }
    joint = {"epochs": 25, "patience": 25, "checks_per_epoch": 1}
    joint |= {"relevance_weight": 2, "train_embeddings": True, "train_layers": None}
    lm = {"model": models.lm, "rate": 1e-2, "epochs": 20}
    predictor = {**classifier, "batch_size": 16, "epochs": 8, "patience": 8}
    return {
        "results": "results/tiny",
        "allow_cpu": True,
        "threads": 1,
        "model_jobs": 2,
        "corpus": "ann's corpus.tsv",
        "fold_count": 6,
        "folds": [1, 2],
        "prompts": ["direct", "alltokens"],
        "use_lms": ["tiny"],
        "lms": {"tiny": lm},
        "sampling": {"max_tokens": 60},
        "methods": ["paper"],
        "judges": {
            "relevance": {**classifier, "epochs": 8},
            "order": {**classifier, "head": "contrast"},
            "joint": {**classifier, **joint},
        },
        "refined": {
            "pool": 12,
            "critic": None,
            "verifier": models.scorer,
            "second_verifier": models.scorer,
            "embedder": models.encoder,
        },
        "metrics_model": None,
        "sense_model": None,
        "audit_scripts": None,
        "probe_models": [],
        "novel_scenarios": None,
        "train_dialogues": "train.txt",
        "valid_dialogues": "valid.txt",
        "posts": "posts.csv",
        "connectives": {
            "finetuned": {"training": dict(lm), "sampling": {"max_tokens": 60}},
            "organic": {"model": models.lm, "sampling": {"max_tokens": 40}},
            "held_out_posts": 0.2,
            "held_out_dialogues": 0.2,
            "predictors": {"paper": predictor, "refined": predictor},
        },
    }


class Workspace:
    has_torch = True

    def __init__(self, directory, models):
        self._set_directory(directory)
        directory.mkdir(parents=True)
        for name in PROJECT_PATHS:
            copy_function = shutil.copytree if (ROOT / name).is_dir() else shutil.copy
            copy_function(ROOT / name, directory / name)
        write_scripts(directory / "ann's corpus.tsv", tiny.make_corpus())
        tiny.write_dialogue_data(directory)
        (directory / "tiny.yaml").write_text(yaml.safe_dump(build_tiny_config(models)))

    def _set_directory(self, directory):
        self.directory, self.results = directory, directory / "results" / "tiny"
        self.env = {
            **os.environ,
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(directory / "src"),  # the copy's code runs, so tests can edit it
            "HF_HUB_OFFLINE": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # otherwise each job compiles the copy again
        }

    def copy_to(self, directory):
        shutil.copytree(self.directory, directory, ignore=shutil.ignore_patterns(".snakemake"))
        workspace = copy.copy(self)
        workspace._set_directory(directory)
        return workspace

    @classmethod
    def with_server(cls, directory, base_url):
        """One fold of script induction with a served LM, in which no job needs a local model."""
        workspace = cls(directory, SimpleNamespace(lm="unused", scorer="unused", encoder="unused"))
        workspace.has_torch = False
        workspace.configure(
            lms={"tiny": {"kind": "few-shot", "base_url": base_url, "examples": 2}},
            methods=["plain"],
            method_stages={"plain": ["dedup"]},
            folds=[1],
            prompts=["direct"],
            samples=2,
        )
        return workspace

    def configure(self, **overrides):
        config = yaml.safe_load((self.directory / "tiny.yaml").read_text())
        update_config(config, overrides)
        (self.directory / "tiny.yaml").write_text(yaml.safe_dump(config))

    def run_command(self, command, succeeds=True, **options):
        process = subprocess.run(
            command,
            cwd=self.directory,
            env=self.env,
            shell=isinstance(command, str),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            **options,
        )
        assert (process.returncode == 0) == succeeds, process.stdout[-6000:]
        return process.stdout

    @contextmanager
    def start(self, *arguments):
        """Yield a local run of Snakemake, with `pid` and `wait`. It has `output` once it ends."""
        arguments = [*arguments, "--cores", "2", "--configfile", "tiny.yaml"]
        with NamedTemporaryFile("r") as log:
            launch = start_snakemake(arguments, self.directory, self.env, log.name, self.has_torch)
            with launch as (pid, wait):
                process = SimpleNamespace(pid=pid, wait=wait)
                yield process
            process.output = log.read()

    def run(self, *arguments, succeeds=True):
        if "HF_HOME" in self.env or self.env["HF_HUB_OFFLINE"] != "1":  # these are read on import
            options = ["--cores", "2", "--configfile", "tiny.yaml"]
            return self.run_command(["snakemake", *arguments, *options], succeeds)
        with self.start(*arguments) as process:
            status = process.wait()
        assert (status == 0) == succeeds, process.output[-6000:]
        return process.output

    def count_planned_jobs(self, *arguments):
        """The number of jobs per rule in a dry run."""
        return count_jobs(self.run(*(arguments or TABLES), "--dry-run"))

    def read_table(self, name):
        return list(read_table(self.results / name, ()))

    def copy_results_from(self, source):
        """With new modification times, and without `.snakemake/`."""
        shutil.copytree(
            source.directory / "results", self.directory / "results", copy_function=shutil.copy
        )


def count_jobs(output):
    return Counter(re.findall(r"^ *(?:local)?rule (\w+):$", output, re.MULTILINE))
