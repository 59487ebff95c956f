"""The options and help texts of `sif`. This package imports nothing slow."""

import argparse

from sif.cli.options import relabeling, scoring, scripts, workflow


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "sif", description="Script induction and connective relabeling with language models."
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    workflow.add_run_parser(subparsers)
    workflow.add_plan_parser(subparsers)
    workflow.add_status_parser(subparsers)
    workflow.add_check_parser(subparsers)
    scoring.add_score_parser(subparsers)
    scoring.add_compare_parser(subparsers)
    scripts.add_repair_parser(subparsers)
    scripts.add_generate_parser(subparsers)
    relabeling.add_relabel_parser(subparsers)
    return parser
