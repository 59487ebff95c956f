"""The audit of the verified stages, on three datasets that no margin was tuned on.

python benchmarks/repair_audit.py DESCRIPT PROSCRIPT_DEV COSCRIPT_DEV [--cache FILE] [--dedup-only]
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from pathlib import Path

from repair_models import load_repair

from sif.induction.corpus.folds import FOLD_COLUMNS, PAPER_FOLDS
from sif.induction.corpus.reading import read_corpus
from sif.induction.evaluation.audit import AUDIT_COLUMNS, audit_repair
from sif.induction.methods import METHODS, STAGES
from sif.induction.script import Script, read_scripts
from sif.io.tables import Record, print_table, read_table

DEVELOPMENT_FOLDS = ("1", "2")


def read_held_out_descript(descript_directory: Path) -> list[Script]:
    scenarios = {
        row["scenario"]
        for row in read_table(PAPER_FOLDS, FOLD_COLUMNS)
        if row["role"] == "test" and row["fold"] not in DEVELOPMENT_FOLDS
    }
    return [script for script in read_corpus(descript_directory) if script.scenario in scenarios]


def run_audits(options: argparse.Namespace) -> Iterator[Record]:
    datasets = {
        "DeScript, folds 3 to 8": read_held_out_descript(options.descript),
        "proScript dev": read_scripts(options.proscript),
        "CoScript dev": read_scripts(options.coscript),
    }
    stages = [STAGES["verified_dedup"]] if options.dedup_only else METHODS["verified"].stages
    repair = load_repair(stages, options.cache)
    for name, scripts in datasets.items():
        if not name.startswith(options.only):
            continue
        for row in audit_repair(scripts, scripts, repair, options.seed, limit=options.scripts):
            yield {"set": name, **row}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("descript", "proscript", "coscript", "--cache"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--scripts", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="seeds the sampling and corruption")
    parser.add_argument("--only", default="", help="a prefix of the dataset's name")
    parser.add_argument("--dedup-only", action="store_true", help="skip the other two stages")
    logging.basicConfig()
    print_table(sys.stdout, ("set", *AUDIT_COLUMNS), run_audits(parser.parse_args()))
