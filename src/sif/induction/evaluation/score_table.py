"""The output table of `sif score`."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

from sif.induction.evaluation.bootstrap import MIN_SCENARIOS, Bootstrap
from sif.induction.metrics.base import Metric
from sif.induction.metrics.critic import Critic
from sif.induction.metrics.definitions import BUILT_IN_METRICS
from sif.induction.metrics.inputs import Requirement
from sif.induction.metrics.scores import list_score_columns, score_groups, score_scenarios
from sif.induction.paraphrases import EmbedFunction
from sif.induction.script import Script
from sif.io.tables import Record, group_rows

log = logging.getLogger(__name__)

NON_SYSTEM_KEYS = ("fold", "seed", "scenario")


def build_score_table(
    scripts: Sequence[Script],
    corpus: Iterable[Script] | None,
    keys: Sequence[str],
    embed: EmbedFunction | None = None,
    human: bool = False,
    intervals: bool = False,
    critic: Critic | None = None,
    metrics: Sequence[Metric] = BUILT_IN_METRICS,
) -> tuple[list[str], list[Record]]:
    """The columns, and a row for each group of scripts with equal values of `keys`.

    A metric whose requirements are not satisfied gets no column.
    """
    if human and set(keys) <= set(NON_SYSTEM_KEYS):  # a column must identify the human baseline
        keys = ["method", *keys]
        scripts = [
            replace(script, group=(*script.group, ("method", "given"))) for script in scripts
        ]
    satisfied_requirements = Requirement.from_availability(
        references=corpus, encoder=embed, critic=critic, multiple_samples="sample" not in keys
    )
    metrics = [metric for metric in metrics if metric.requirements in satisfied_requirements]
    human_keys = NON_SYSTEM_KEYS if human else None
    scenario_rows = score_scenarios(scripts, corpus, keys, embed, human_keys, critic, metrics)
    columns = [*keys, *list_score_columns(metrics)]
    rows = list(score_groups(scenario_rows, keys, metrics))
    if intervals:
        bounds = _compute_intervals(group_rows(scenario_rows, keys).values(), metrics)
        columns += bounds[0]
        rows = [{**row, **row_bounds} for row, row_bounds in zip(rows, bounds, strict=True)]
    if "scenario" in keys:  # restore the input's spelling, so that the two tables can be joined
        spellings = {script.scenario: script.row(0)["scenario"] for script in reversed(scripts)}
        rows = [{**row, "scenario": spellings[str(row["scenario"])]} for row in rows]
    return columns, rows


def _compute_intervals(
    groups: Iterable[Sequence[Record]], metrics: Sequence[Metric]
) -> list[dict[str, float]]:
    """The fields `METRIC_low` and `METRIC_high` for each group of scenario rows."""
    bounds, has_small_group = [], False
    for rows in groups:
        bootstrap = Bootstrap([str(row["scenario"]) for row in rows])
        fields: dict[str, float] = {}
        for metric in metrics:
            estimate = bootstrap.estimate_metric(metric, rows)
            fields[f"{metric.name}_low"], fields[f"{metric.name}_high"] = estimate.interval
            has_small_group |= bool(estimate.interval_note)
        bounds.append(fields)
    if has_small_group:
        log.warning("Scores from fewer than %d scenarios get no interval.", MIN_SCENARIOS)
    return bounds
