"""The options that several subcommands share."""

import argparse

type Subparsers = argparse._SubParsersAction[argparse.ArgumentParser]


def add_script_table_options(parser: argparse.ArgumentParser, grouping_help: str) -> None:
    parser.add_argument(
        "file",
        help="a script table (TSV, CSV, JSON or XLSX) with the columns scenario, sample, step "
        "and event, or with `scenario` and a list of steps in `text`",
    )
    add_column_option(parser, "--columns", "the file", "scenario=task,text=output")
    parser.add_argument(
        "--by",
        nargs="*",
        metavar="COLUMN",
        help=f"{grouping_help}; default: those of system, model, lm, prompt, method, stage, "
        "fold and seed that the file has",
    )


def add_column_option(
    parser: argparse.ArgumentParser, flag: str, input_name: str, example: str
) -> None:
    parser.add_argument(
        flag,
        metavar="NAME=COLUMN,...",
        help=f"the names that columns have in {input_name}, if they differ, as in {example}",
    )
