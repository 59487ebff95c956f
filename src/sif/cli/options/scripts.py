"""The options of `sif repair` and `sif generate`."""

import argparse

from sif.cli.options.shared import Subparsers, add_script_table_options
from sif.induction.defaults import DEFAULT_KEEP, DEFAULT_STEPS


def add_repair_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "repair",
        help="post-process the scripts of any system",
        description="Remove irrelevant and repeated events, and move misplaced ones, where "
        "a pretrained LM finds the result clearly better. Print every script, as a script table.",
    )
    add_script_table_options(parser, "the columns within which a scenario's samples are pooled")
    parser.add_argument(
        "--steps",
        default=DEFAULT_STEPS,
        help="a comma-separated list of relevance, dedup, reorder, select, other stages' names, "
        "and your own stages as module:function; default: %(default)s",
    )
    parser.add_argument(
        "--keep", type=int, metavar="N", help="select this many scripts of each scenario"
    )
    parser.add_argument(
        "--quick",
        action="store_true",
        help="use only the small verifier: 6.2 GB less to download, but more errors",
    )
    _add_repair_options(parser)


def add_generate_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "generate",
        help="generate scripts for any scenario",
        description="Sample scripts from an LM, and print the best of them (the method `refined`). "
        "They are numbered lists on a terminal, and a TSV with a row for each event in a pipe.",
    )
    parser.add_argument(
        "scenarios",
        nargs="+",
        metavar="SCENARIO",
        help='an everyday activity, such as "washing a car"',
    )
    parser.add_argument(
        "--keep",
        type=int,
        default=DEFAULT_KEEP,
        metavar="N",
        help="how many scripts to print for each scenario; default: %(default)s",
    )
    parser.add_argument("--seed", type=int, default=1, help="the random seed; default: 1")
    parser.add_argument(
        "--model",
        metavar="NAME",
        help="the causal LM that generates from a few-shot prompt; default: SmolLM3-3B, "
        "a download of 6 GB",
    )
    parser.add_argument(
        "--critic",
        metavar="NAME",
        help="the causal LM that rates the samples for selection; default: SmolLM3-3B, "
        "or none with another --model, or if the run of --results used none",
    )
    parser.add_argument(
        "--api-key-env",
        metavar="NAME",
        help="the environment variable with the API key, if the LM of --results is on a server; "
        "default: that LM's `api_key_env`",
    )
    _add_repair_options(parser)


def _add_repair_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--results", metavar="DIR", help="use this run's models and settings")
    parser.add_argument(
        "--changes", metavar="FILE", help="write a table of the changes and their reasons"
    )
    parser.add_argument(
        "--partial-order",
        metavar="FILE",
        help="write the partial orders as a table or, to FILE.svg, as a graph",
    )
