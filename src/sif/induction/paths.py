"""The study's directories within a run. Braces mark the rules' wildcards."""

from pathlib import Path

from sif.runs.paths import RunDirectory

EXPERIMENT_DIRECTORY = "induction/lm_{lm}/prompt_{prompt}/fold_{fold}/seed_{seed}"
"""The directory of one LM, prompt, fold and seed. Each method has a subdirectory."""
TEXTS_DIRECTORY = "induction/texts/prompt_{prompt}/fold_{fold}"
CLASSIFIER_DIRECTORY = "induction/judges/{judge}/fold_{fold}/seed_{seed}"
NOVEL_DIRECTORY = "induction/novel"


def get_table_path(run: RunDirectory, name: str) -> Path:
    """The path of a summary table, such as `scripts` or `table4`."""
    return run.root / "induction" / f"{name}.tsv"
