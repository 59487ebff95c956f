"""Applying stages to a user's scripts, with the models of a run or the default models."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from sif.errors import SifError
from sif.induction.methods import EDGE_PREDICTOR, LM_EDGE_PREDICTOR, REPAIR_STEPS, STAGES
from sif.induction.script import Repair, Script
from sif.induction.stages.pipeline import StageCall, apply_stages
from sif.induction.trained_run import TrainedRun
from sif.io.files import StrPath
from sif.io.tables import write_table
from sif.registry import Reference, Stage
lazy from sif.induction.partial_order.decoding import EDGE_COLUMNS, predict_partial_orders
lazy from sif.induction.partial_order.drawing import write_svg


def resolve_stages(steps: Iterable[Reference]) -> list[Stage]:
    """Built-in stages run in the order of `STAGES`. A list with a user's stage keeps its order."""
    references = (REPAIR_STEPS.get(step, step) if isinstance(step, str) else step for step in steps)
    stages = list(map(STAGES.resolve_entry, references))
    built_in_stages = [stage for stage in STAGES.values() if stage in stages]
    return built_in_stages if all(stage in built_in_stages for stage in stages) else stages


def repair_with_run(
    scripts: Sequence[Script], stages: Sequence[Stage], keep: int, run: TrainedRun
) -> Repair:
    check_keep(keep)

    def prepare_calls(stage: Stage, inputs: Sequence[Script]) -> Iterator[StageCall]:
        config = run.get_table_config(stage.table) | {"samples": keep}
        for models, subset in run.assign_models(stage.models, config, inputs):
            yield StageCall(subset, models, stage.get_settings(config))

    return apply_stages(scripts, stages, prepare_calls)


def describe_changes(inputs: Sequence[Script], repair: Repair) -> str:
    original_events = {
        (script.group, script.scenario, script.sample): script.events for script in inputs
    }
    changed_count = sum(
        script.events != original_events[script.group, script.scenario, script.sample]
        for script in repair.scripts
    )
    counts = Counter(row["change"] for row in repair.changes)
    summary = f"Changed {changed_count} of {len(inputs)} scripts. "
    summary += f"Events removed: {counts['removed']}. Events moved: {counts['moved']}."
    if counts["not selected"]:
        summary += f" Scripts selected: {len(repair.scripts)}."
    return summary


def check_keep(keep: int) -> None:
    if keep < 1:
        raise SifError(f"Cannot keep {keep} scripts of a scenario. `keep` must be at least 1.")


def write_partial_orders(scripts: Sequence[Script], run: TrainedRun, path: StrPath) -> None:
    config = run.get_table_config("partial_order")
    role = EDGE_PREDICTOR if run.has_trained_model(EDGE_PREDICTOR) else LM_EDGE_PREDICTOR
    edges = [
        edge
        for (predictor,), subset in run.assign_models([role], config, scripts)
        for edge in predict_partial_orders(subset, predictor, config["refined"]["confidence"])
    ]
    keys = [key for key, _ in scripts[0].group]
    if Path(path).suffix.lower() == ".svg":
        write_svg(edges, path, keys)
    else:
        write_table(path, (*keys, *EDGE_COLUMNS), edges)


def regroup_scripts(scripts: Sequence[Script], keys: Collection[str]) -> list[Script]:
    """Partition the sample pools by `keys` and the scenario only.

    Any other group key stays in the group if it is constant within each pool, as `fold` is.
    Otherwise it becomes an extra column, and a prefix of `sample` if sample names would collide.
    """
    columns = [key for key, _ in scripts[0].group]
    values: dict[tuple[object, ...], set[str]] = {}  # by column and pool
    for script in scripts:
        for key, value in script.group:
            values.setdefault((key, script.scenario, _filter_group(script, keys)), set()).add(value)
    varying_keys = {
        str(key) for (key, *_), distinct_values in values.items() if len(distinct_values) > 1
    }
    constant_keys = set(columns) - varying_keys
    script_keys = {
        (_filter_group(script, constant_keys), script.scenario, script.sample) for script in scripts
    }
    has_collision = len(script_keys) < len(scripts)

    def regroup_script(script: Script) -> Script:
        extra_fields = dict(_filter_group(script, varying_keys))
        prefixes = list(extra_fields.values()) if has_collision else []
        return replace(
            script,
            group=_filter_group(script, constant_keys),
            extra_fields={**script.extra_fields, **extra_fields},
            sample="/".join([*prefixes, script.sample]),
        )

    return list(map(regroup_script, scripts))


def _filter_group(script: Script, keys: Collection[str]) -> tuple[tuple[str, str], ...]:
    return tuple((key, value) for key, value in script.group if key in keys)
