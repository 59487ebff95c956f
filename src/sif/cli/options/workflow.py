"""The options of `sif run`, `sif plan`, `sif status` and `sif check`."""

import argparse

from sif.bundle import PRESETS
from sif.cli.options.shared import Subparsers


def add_run_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run the workflow in the working directory",
        usage="sif run [--preset PRESET] [snakemake arguments]",
        description="Run the workflow in the working directory. Other arguments go to Snakemake.",
        allow_abbrev=False,
    )
    _add_config_options(parser)


def add_plan_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "plan",
        help="estimate the jobs, GPU-hours and disk space of a run",
        usage="sif plan [--preset PRESET] [snakemake arguments]",
        description="Print the jobs, Slurm submissions, GPU-hours and disk space of each rule "
        "that `sif run` would start with the same arguments.",
        allow_abbrev=False,
    )
    _add_config_options(parser)


def add_status_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "status",
        help="show the progress of a run",
        description="Print how many jobs are done, running, failed and waiting, and the scores "
        "so far.",
    )
    parser.add_argument(
        "run", nargs="?", help="the run directory; default: the only one under results/"
    )


def add_check_parser(subparsers: Subparsers) -> None:
    subparsers.add_parser(
        "check",
        help="check that the model code works on this machine's GPU or CPU",
        description="Train, sample, score and classify with small random models. Print how far "
        "the optimized code's results are from the plain code's, and from fp32 on the CPU.",
    )


def _add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        default="full",
        help="the bundled config to start from; default: full",
    )
    parser.add_argument(
        "--configfile",
        "--configfiles",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="YAML files of your own settings, which override the preset's",
    )
    parser.add_argument(
        "--profile", help="a Snakemake profile; `slurm` submits model jobs to a Slurm cluster"
    )
