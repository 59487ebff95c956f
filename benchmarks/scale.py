"""Time and peak memory of the steps without a model, on real data and on copies of it.

python benchmarks/scale.py corpus DESCRIPT    # at 1x and 10x its size
python benchmarks/scale.py posts REDDIT       # until a million sentences are mined
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sif.connectives.data.posts import read_posts
from sif.induction.corpus.reading import read_corpus
from sif.induction.script import group_by_scenario, write_scripts
from sif.io.tables import Record, print_table, write_table

SIF_EXECUTABLE = str(Path(sys.executable).with_name("sif"))
TARGETS = {
    "corpus": "corpus.tsv",
    "folds": "folds.tsv",
    "lm_texts": "texts/prompt_expect/fold_1/train.tsv",
    "judge_examples (relevance)": "judges/relevance/fold_1/seed_1/train.tsv",
    "judge_examples (order)": "judges/order/fold_1/seed_1/train.tsv",
}
POST_COPY_COUNT = 32


def measure_command(directory: str, *arguments: str) -> Record:
    """Wall time and peak memory of the whole command, including Snakemake's startup."""
    start_time = time.monotonic()
    redirects = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([SIF_EXECUTABLE, *arguments], cwd=directory, **redirects)
    _, wait_status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        raise SystemExit(f"`sif {' '.join(arguments)}` failed with exit code {exit_code}")
    return {"seconds": round(time.monotonic() - start_time, 1), "peak_mb": usage.ru_maxrss // 1024}


def measure_corpus_rules(path: str) -> Iterator[Record]:
    corpus = read_corpus(path)
    for copy_count in (1, 10):
        with tempfile.TemporaryDirectory() as directory:
            scripts = (
                replace(script, sample=f"{script.sample}-{index}")
                for script in corpus
                for index in range(copy_count)
            )
            write_scripts(f"{directory}/corpus.tsv", scripts)
            for step, target in TARGETS.items():
                arguments = f"results/full/induction/{target}", "--config", "corpus=corpus.tsv"
                yield {
                    "step": step,
                    "size": copy_count,
                    **measure_command(directory, "run", *arguments),
                }
            candidates = (
                script for group in group_by_scenario(corpus).values() for script in group[:20]
            )
            write_scripts(f"{directory}/scripts.tsv", candidates)
            arguments = "score", "scripts.tsv", "--references", "corpus.tsv"
            yield {"step": "score", "size": copy_count, **measure_command(directory, *arguments)}


def measure_mining(path: str) -> Iterator[Record]:
    with tempfile.TemporaryDirectory() as directory:
        # A number at the end of each sentence prevents deduplication of the copies.
        posts = (
            {"id": f"{post_id}-{index}", "text": re.sub(r"(?=[.!?](?:\s|$))", f" {index}", text)}
            for index in range(POST_COPY_COUNT)
            for post_id, text in read_posts(path)
        )
        write_table(f"{directory}/posts.tsv", ("id", "text"), posts)
        measurement = measure_command(directory, "run", "mine", "--config", "posts=posts.tsv")
        log = Path(directory, "results/full/logs/mine.log").read_text()
        yield {"step": "mine", "size": re.findall(r"Mined (\d+)", log)[0], **measurement}


if __name__ == "__main__":
    measure_steps = {"corpus": measure_corpus_rules, "posts": measure_mining}[sys.argv[1]]
    print_table(sys.stdout, ("step", "size", "seconds", "peak_mb"), measure_steps(sys.argv[2]))
