"""Applying metrics to scripts: a row for each scenario, and a row for each group of scripts."""

import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from sif.errors import SifError
from sif.induction.metrics.base import SCRIPT_COUNT_COLUMN, Metric, get_float_column
from sif.induction.metrics.critic import Critic
from sif.induction.metrics.definitions import BUILT_IN_METRICS
from sif.induction.metrics.inputs import MetricInput, References
from sif.induction.paraphrases import EmbedFunction
from sif.induction.script import Script, group_by_scenario
from sif.io.tables import Record, group_rows

log = logging.getLogger(__name__)

HUMAN = "human"
REPETITION_KEYS = ("fold", "seed")
"""The columns that distinguish the repetitions of one system's experiment."""

type KeyValues = tuple[str, ...]


def list_score_columns(metrics: Sequence[Metric]) -> list[str]:
    """The columns of `score_groups`, after its `keys`."""
    return [*(metric.name for metric in metrics), SCRIPT_COUNT_COLUMN]


def list_scenario_columns(metrics: Sequence[Metric]) -> list[str]:
    """The columns of `score_scenarios`, after its `keys`."""
    auxiliary_columns = (column for metric in metrics for column in metric.auxiliary_columns)
    return ["scenario", *list_score_columns(metrics), *auxiliary_columns]


def score_scenarios(
    scripts: Sequence[Script],
    corpus: Iterable[Script] | None,
    keys: Sequence[str],
    embed: EmbedFunction | None = None,
    human_keys: Sequence[str] | None = None,
    critic: Critic | None = None,
    metrics: Sequence[Metric] = BUILT_IN_METRICS,
) -> list[Record]:
    """A row for each scenario of each group of scripts with equal values of `keys`.

    With `human_keys`, leave-one-out rows for the references follow, once for each value of those
    keys. `critic` does not score them, because that would dominate the running time.
    """
    references_by_scenario = group_by_scenario(corpus or ())
    groups: dict[str, dict[KeyValues, list[Script]]] = {}
    rows: dict[tuple[KeyValues, str], Record] = {}
    for script in scripts:
        if corpus is not None and script.scenario not in references_by_scenario:
            raise SifError(
                f"The references have no scenario {script.scenario!r}. Use their spelling, or "
                "remove its scripts."
            )
        values = script.get_values(keys)
        groups.setdefault(script.scenario, {}).setdefault(values, []).append(script)
        rows[values, script.scenario] = {}  # fixes the row order

    if human_keys is not None:
        _warn_about_single_references([references_by_scenario[scenario] for scenario in groups])
    if critic:
        critic.score_sense(scripts)  # fills its cache in large batches
    for scenario, scenario_groups in groups.items():  # one at a time, to bound memory use
        reference_scripts = references_by_scenario.get(scenario, [])
        references = References(reference_scripts, embed if reference_scripts else None)
        for values, group in scenario_groups.items():
            rows[values, scenario] = _compute_row(metrics, MetricInput(group, references, critic))
        if human_keys is None or len(reference_scripts) < 2:
            continue
        inputs = MetricInput(reference_scripts, references, leave_one_out=True)
        human_row = _compute_row(metrics, inputs)
        for values in scenario_groups:
            fields = zip(keys, values, strict=True)
            human_values = tuple(value if key in human_keys else HUMAN for key, value in fields)
            if human_values in scenario_groups:
                raise SifError(
                    f"The system name `{HUMAN}` is reserved for the references. Rename the system."
                )
            rows[human_values, scenario] = human_row
    return [
        {**dict(zip(keys, values, strict=True)), "scenario": scenario, **row}
        for (values, scenario), row in rows.items()
    ]


def score_groups(
    scenario_rows: Iterable[Record],
    keys: Sequence[str],
    metrics: Sequence[Metric] = BUILT_IN_METRICS,
) -> Iterator[Record]:
    """Aggregate the rows of `score_scenarios` that have equal values of `keys`."""
    for values, rows in group_rows(scenario_rows, keys).items():
        weights = np.ones((1, len(rows)))
        yield {
            **dict(zip(keys, values, strict=True)),
            **{metric.name: float(metric.aggregate_rows(rows, weights)[0]) for metric in metrics},
            SCRIPT_COUNT_COLUMN: round(get_float_column(rows, SCRIPT_COUNT_COLUMN).sum()),
        }


def _compute_row(metrics: Sequence[Metric], inputs: MetricInput) -> Record:
    row: dict[str, object] = {SCRIPT_COUNT_COLUMN: len(inputs.scripts)}
    for metric in metrics:
        if metric.requirements in inputs.satisfied_requirements:
            row.update(metric.compute_fields(inputs))
    return row


def _warn_about_single_references(reference_sets: Sequence[Sequence[Script]]) -> None:
    if scenarios := [scripts[0].scenario for scripts in reference_sets if len(scripts) == 1]:
        log.warning(
            "%d of %d scenarios, such as %r, have one reference, so they get no `%s` score. "
            "Leave-one-out scoring needs at least two.",
            *(len(scenarios), len(reference_sets), scenarios[0], HUMAN),
        )
