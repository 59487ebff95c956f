"""`sif run`, `sif plan` and `sif status`."""

import logging
import os
import shutil
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from sif.bundle import PRESETS, ROOT
lazy from sif.cli.commands.arguments import Table
lazy from sif.config.files import check_config_file
lazy from sif.induction.progress import read_current_scores
lazy from sif.runs.journal import read_journal
lazy from sif.runs.migrations import migrate_run
lazy from sif.runs.paths import RunDirectory
lazy from sif.runs.plan import PLAN_COLUMNS, estimate_run_cost
lazy from sif.runs.status import find_only_run, get_status

log = logging.getLogger(__name__)

JOB_LISTING_FLAGS = {"-n", "--dry-run", "--dryrun", "--verbose"}


def run_workflow(
    preset: str, configfile: Sequence[str], profile: str | None, snakemake_arguments: Sequence[str]
) -> None:
    """Replace this process with Snakemake."""
    options = ["--profile", profile] if profile else ["--cores", "all"]
    if profile == "slurm" and not Path("slurm").exists():
        shutil.copytree(ROOT / "slurm", "slurm")
        log.info("Wrote slurm/config.yaml. Set your partition, account and GPU type there.")
    if JOB_LISTING_FLAGS.isdisjoint(snakemake_arguments):
        options += ["--quiet", "rules"]
    os.execv(sys.executable, _build_command(preset, configfile, options, snakemake_arguments))


def plan_workflow(
    preset: str, configfile: Sequence[str], snakemake_arguments: Sequence[str]
) -> Table:
    """Leading YAML paths in `snakemake_arguments` are shorthand for `--configfile`."""
    config_paths = list(takewhile(_is_yaml_path, snakemake_arguments))
    command = _build_command(
        preset,
        [*configfile, *config_paths],
        ["--dry-run", "--quiet", "all", "--cores", "all"],
        snakemake_arguments[len(config_paths) :],
    )
    return PLAN_COLUMNS, estimate_run_cost(command)


def build_status_tables(run_path: str | None) -> list[Table]:
    run = migrate_run(RunDirectory.from_path(run_path or find_only_run()))
    tables: list[Table] = [*get_status(run)]
    if scores := list(read_current_scores(run, read_journal(run))):
        tables.append((list(scores[0]), scores))
    return tables


def _is_yaml_path(argument: str) -> bool:
    return argument.lower().endswith((".yaml", ".yml"))


def _build_command(
    preset: str, config_paths: Sequence[str], options: Sequence[str], user_arguments: Sequence[str]
) -> list[str]:
    for path in config_paths:
        check_config_file(path)
    preset_path = str(ROOT / "config" / PRESETS[preset])
    return [
        *(sys.executable, "-m", "snakemake", "--configfiles", preset_path, *config_paths, *options),
        *("--snakefile", str(ROOT / "Snakefile"), *user_arguments),
    ]
