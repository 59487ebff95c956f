"""`sif repair` and `sif generate`. Imports are lazy, so that each loads only what it uses."""

import logging
from collections.abc import Iterable
from pathlib import Path

from sif.cli.commands.arguments import (
    Names,
    ReferenceList,
    get_group_keys,
    parse_references,
    read_grouped_scripts,
)
from sif.errors import SifError
from sif.induction.defaults import DEFAULT_CRITIC, DEFAULT_KEEP, DEFAULT_LM
from sif.induction.script import Repair, Script
from sif.io.columns import Renames
from sif.io.files import StrPath, is_stream
from sif.io.tables import TableSource, TableText
lazy from sif.induction import repair
lazy from sif.induction.generation.command import generate_for_scenarios
lazy from sif.induction.trained_run import TrainedRun
lazy from sif.runs.pretrained import split_revision

log = logging.getLogger(__name__)


def repair_scripts(
    source: TableSource,
    *,
    by: Names | None,
    steps: ReferenceList,
    keep: int | None,
    results: StrPath | None,
    changes: StrPath | None,
    partial_order: StrPath | None,
    columns: Renames,
    quick: bool,
) -> list[Script]:
    scripts, group_columns = read_grouped_scripts(source, by, columns)
    _check_output_paths(changes, partial_order, None if isinstance(source, TableText) else source)
    overrides = {"refined": {"second_verifier": None}} if quick else None
    run, scripts = TrainedRun(results, overrides), repair.regroup_scripts(scripts, group_columns)
    stages = repair.resolve_stages(parse_references(steps))
    if keep is not None and not any(stage.selects for stage in stages):
        stages += repair.resolve_stages(["select"])
    result = repair.repair_with_run(scripts, stages, DEFAULT_KEEP if keep is None else keep, run)
    if not result.scripts:
        raise SifError("The stages in --steps returned no scripts.")
    _write_optional_outputs(result, run, changes, partial_order)
    log.info(repair.describe_changes(scripts, result))
    return result.scripts


def generate_scripts(
    scenarios: Iterable[str],
    *,
    keep: int,
    seed: int,
    results: StrPath | None,
    changes: StrPath | None,
    partial_order: StrPath | None,
    model: str | None,
    critic: str | None,
    api_key_env: str | None,
) -> list[Script]:
    _check_output_paths(changes, partial_order)
    if model and results:
        raise SifError("--model and --results both specify the LM. Omit one of them.")
    overrides: dict[str, object] = {"lms": {DEFAULT_LM: {"model": model}}} if model else {}
    if critic or (model and split_revision(model)[0] != split_revision(DEFAULT_CRITIC)[0]):
        # With another `model`, the default critic would be an unrequested second download.
        overrides["refined"] = {"critic": critic}
    run = TrainedRun(results, overrides)
    result = generate_for_scenarios(scenarios, keep, seed, run, api_key_env)
    _write_optional_outputs(result, run, changes, partial_order)
    return result.scripts


def _check_output_paths(
    changes: StrPath | None, partial_order: StrPath | None, input_path: StrPath | None = None
) -> None:
    """Reject invalid output paths before any model is loaded."""
    paths = [
        Path(path).resolve()
        for path in (changes, partial_order, input_path)
        if path and not is_stream(path)
    ]
    if duplicates := [path for path in paths if paths.count(path) > 1]:
        raise SifError(
            f"{duplicates[0]} is passed twice and would be overwritten. "
            "Use distinct paths for the input, --changes and --partial-order."
        )
    if directories := [path for path in paths if path.is_dir()]:
        raise SifError(f"{directories[0]} is a directory. Pass a file path.")
    if partial_order and Path(partial_order).suffix.lower() in (".png", ".pdf", ".jpg", ".jpeg"):
        raise SifError(f"--partial-order is {partial_order}, but the only image format is .svg.")


def _write_optional_outputs(
    result: Repair, run: TrainedRun, changes: StrPath | None, partial_order: StrPath | None
) -> None:
    if changes:
        result.write_changes(changes, get_group_keys(result.scripts))
    if partial_order:
        repair.write_partial_orders(result.scripts, run, partial_order)
