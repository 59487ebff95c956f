"""The options of `sif score` and `sif compare`."""

import argparse

from sif.cli.options.shared import Subparsers, add_column_option, add_script_table_options
from sif.induction.defaults import DEFAULT_CRITIC, DEFAULT_METRICS_MODEL


def add_score_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "score",
        help="score scripts against reference scripts",
        description="Print BLEU, ROUGE-L, diversity and the mean number of events for each group "
        "of scripts, such as each system. A script is the list of events of an everyday scenario.",
    )
    add_script_table_options(parser, "the columns to group by")
    _add_scoring_options(parser)
    parser.add_argument("--per-script", action="store_true", help="print a row for each script")
    parser.add_argument(
        "--human",
        action="store_true",
        help="add a human baseline: each reference scored against the others",
    )
    parser.add_argument(
        "--intervals",
        action="store_true",
        help="add 95%% bootstrap confidence intervals, for groups of 5 or more scenarios",
    )


def add_compare_parser(subparsers: Subparsers) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="test whether two runs or script tables differ",
        description="For each metric, print the difference (B minus A), its 95% confidence "
        "interval and a two-sided p-value, from a paired bootstrap over the scenarios that both "
        "inputs have. Systems are paired where their LM, prompt and method match. A run gives the "
        "last stage of each method, averaged over its folds and seeds.",
    )
    parser.add_argument("a", metavar="A", help="the baseline: a run directory or a script table")
    parser.add_argument("b", metavar="B", help="the run or table to compare with it; it may be A")
    for suffix, input_name in (("", "both inputs"), ("-a", "A"), ("-b", "B")):
        parser.add_argument(
            f"--where{suffix}",
            metavar="COLUMN=VALUE,...",
            help=f"use only these scripts of {input_name}, as in method=paper,fold=3,fold=4",
        )
    parser.add_argument(
        "--by",
        nargs="+",
        metavar="COLUMN",
        help="compare separately for each value of these columns too, such as stage or seed",
    )
    for suffix, input_name in (("", "both tables"), ("-a", "A"), ("-b", "B")):
        add_column_option(parser, f"--columns{suffix}", input_name, "scenario=task,text=output")
    _add_scoring_options(parser)


def _add_scoring_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--references",
        metavar="CORPUS",
        help="the reference scripts: DeScript XML or script tables, in a file or directory",
    )
    add_column_option(parser, "--reference-columns", "the references", "scenario=task,text=gold")
    parser.add_argument(
        "--model",
        nargs="?",
        const=DEFAULT_METRICS_MODEL,
        metavar="NAME",
        help="add coverage, precision, order agreement and repetition, which match events with "
        "this sentence encoder; without a name: MiniLM-L12",
    )
    parser.add_argument(
        "--sense",
        nargs="?",
        const=DEFAULT_CRITIC,
        metavar="NAME",
        help="add `sense`: the probability, in percent, that a script is usable, as rated by this "
        "causal LM without references; without a name: SmolLM3-3B, a download of 6 GB",
    )
    parser.add_argument(
        "--metrics",
        nargs="+",
        action="extend",
        metavar="MODULE:FUNCTION",
        help="add your own metrics: function(script, references) returns one script's score",
    )
