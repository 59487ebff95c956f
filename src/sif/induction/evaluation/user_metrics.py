"""Resolving the user-defined metrics of the config key `metrics` and of `--metrics`."""

from collections.abc import Iterable

from sif.errors import SifError
from sif.induction.evaluation.summary import TABLE3_COLUMNS, TABLE4_COLUMNS, list_metric_columns
from sif.induction.metrics.base import Metric
from sif.induction.metrics.definitions import BUILT_IN_METRICS, METRICS
from sif.induction.metrics.scores import list_scenario_columns
from sif.induction.script import SCRIPT_COLUMNS, SYSTEM_KEYS
from sif.registry import Reference

RESERVED_COLUMNS = frozenset(
    (*SYSTEM_KEYS, *SCRIPT_COLUMNS, *TABLE3_COLUMNS, *TABLE4_COLUMNS)
).union(list_scenario_columns(BUILT_IN_METRICS))


def resolve_metrics(references: Iterable[Reference], keys: Iterable[str] = ()) -> list[Metric]:
    """The built-in metrics, followed by `references`. `keys` are the output's grouping columns."""
    metrics, used_columns = list(BUILT_IN_METRICS), {*RESERVED_COLUMNS, *keys}
    for reference in references:
        if isinstance(reference, str) and ":" not in reference:
            raise SifError(
                f"The metric `{reference}` must have the form `module:function`. Built-in metrics "
                "need not be listed."
            )
        metric = METRICS.resolve_entry(reference)
        columns = [*list_metric_columns([metric]), *metric.auxiliary_columns]
        if conflicts := [column for column in columns if column in used_columns]:
            raise SifError(
                f"The metric `{metric.name}` needs the column `{conflicts[0]}`, which already "
                "exists. Rename the function."
            )
        used_columns.update(columns)
        metrics.append(metric)
    return metrics
