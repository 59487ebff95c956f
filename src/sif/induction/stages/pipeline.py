"""Applying a list of stages. Rules, audits and commands all call `apply_stages`."""

import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sif.errors import SifError
from sif.induction.script import Repair, Script
from sif.registry import Stage


class StageCall(NamedTuple):
    """The arguments of one call of a stage's function."""

    scripts: Sequence[Script]
    models: Sequence[Any]
    settings: Mapping[str, Any]


type PrepareCalls = Callable[[Stage, Sequence[Script]], Iterable[StageCall]]
"""Partitions the scripts among the models, such as one classifier for each fold."""


def apply_stages(
    scripts: Sequence[Script], stages: Iterable[Stage], prepare_calls: PrepareCalls
) -> Repair:
    repair = Repair(list(scripts), [])
    for stage in stages:
        repairs = [_call_stage(stage, call) for call in prepare_calls(stage, repair.scripts)]
        result = repairs[0] if len(repairs) == 1 else _merge_repairs(repairs, repair.scripts)
        repair = repair.chain_repair(result)
    return repair


def _call_stage(stage: Stage, call: StageCall) -> Repair:
    """A stage that logs no changes may return just the scripts."""
    result = stage.function(call.scripts, *call.models, **call.settings)
    if isinstance(result, Repair):
        return result
    scripts = list(result) if isinstance(result, Iterable) else [result]
    if not all(isinstance(script, Script) for script in scripts):
        raise SifError(
            f"The stage `{stage.name}` must return a `Repair` or a list of `Script`, but returned "
            f"a `{type(result).__name__}` with the items {reprlib.repr(scripts)}."
        )
    return Repair(scripts, [])


def _merge_repairs(repairs: Sequence[Repair], inputs: Sequence[Script]) -> Repair:
    """Concatenate `repairs`, with the scripts in the order of `inputs`."""
    indices = {
        (script.group, script.scenario, script.sample): index for index, script in enumerate(inputs)
    }
    scripts = (script for repair in repairs for script in repair.scripts)
    return Repair(
        sorted(scripts, key=lambda script: indices[script.group, script.scenario, script.sample]),
        [change for repair in repairs for change in repair.changes],
        repairs[0].evidence if repairs else (),
    )
