"""Deriving a Snakemake command for one target from the command line of this process."""

import sys
from collections.abc import Collection

# Options that add jobs to the DAG or restrict it. They are dropped with their values.
JOB_SELECTION_OPTIONS = {
    *("-F", "--forceall", "-f", "--force", "-R", "--forcerun", "-U", "--until"),
    *("-P", "--prioritize", "--allowed-rules", "--batch"),
}


def build_target_arguments(target: str, original_targets: Collection[str]) -> list[str]:
    """The arguments of this process, with `target` as the only target."""
    arguments, is_dropped = [target], False
    for argument in sys.argv[1:]:
        if argument.startswith("-"):
            option = argument.partition("=")[0] if argument.startswith("--") else argument[:2]
            is_dropped = option in JOB_SELECTION_OPTIONS
        if not is_dropped and argument != "--" and argument not in original_targets:
            arguments.append(argument)
    return arguments
