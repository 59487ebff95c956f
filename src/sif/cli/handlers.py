"""A handler for each subcommand. It takes the parsed options as keywords and prints the result.

Imports are lazy, so that a subcommand loads only what it uses.
"""

import sys
from collections.abc import Callable
from typing import Any

lazy from sif.cli.commands.arguments import build_script_table
lazy from sif.cli.commands.relabeling import relabel_texts
lazy from sif.cli.commands.scoring import compare_systems, score_scripts
lazy from sif.cli.commands.scripts import generate_scripts, repair_scripts
lazy from sif.cli.commands.workflow import build_status_tables, plan_workflow, run_workflow
lazy from sif.connectives.data.texts import read_texts
lazy from sif.induction.script import Script
lazy from sif.induction.selftest import get_check_cases
lazy from sif.io.tables import print_table
lazy from sif.models.selftest.comparison import check_device


def handle_run(**options: Any) -> None:
    run_workflow(**options)


def handle_plan(profile: str | None, **options: Any) -> None:
    """`profile` is accepted for symmetry with `sif run`, but does not affect the estimate."""
    print_table(sys.stdout, *plan_workflow(**options))


def handle_status(run: str | None) -> None:
    for index, table in enumerate(build_status_tables(run)):
        if index:
            print()
        print_table(sys.stdout, *table)


def handle_check() -> None:
    check_device(sys.stdout, get_check_cases())


def handle_score(file: str, **options: Any) -> None:
    print_table(sys.stdout, *score_scripts(file, **options))


def handle_compare(**options: Any) -> None:
    print_table(sys.stdout, *compare_systems(**options))


def handle_repair(file: str, **options: Any) -> None:
    print_table(sys.stdout, *build_script_table(repair_scripts(file, **options)))


def handle_generate(**options: Any) -> None:
    scripts = generate_scripts(**options)
    if sys.stdout.isatty():
        print(*map(_format_numbered_list, scripts), sep="\n\n")
    else:
        print_table(sys.stdout, *build_script_table(scripts))


def handle_relabel(file: str, columns: str | None, **options: Any) -> None:
    print_table(sys.stdout, *relabel_texts(*read_texts(file, columns), **options))


def _format_numbered_list(script: Script) -> str:
    steps = (f"{step:4}. {event}" for step, event in enumerate(script.events, 1))
    lines = f"{script.scenario} (sample {script.sample})", *steps
    # Control characters in model output could be terminal escape sequences.
    return "\n".join(
        "".join(char if char.isprintable() else " " for char in line) for line in lines
    )


HANDLERS: dict[str, Callable[..., None]] = {
    "run": handle_run,
    "plan": handle_plan,
    "status": handle_status,
    "check": handle_check,
    "score": handle_score,
    "compare": handle_compare,
    "repair": handle_repair,
    "generate": handle_generate,
    "relabel": handle_relabel,
}
