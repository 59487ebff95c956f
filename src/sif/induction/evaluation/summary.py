"""The study's summary tables: Table 3, Table 4 and the paired comparisons."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, pairwise, product

import numpy as np

from sif.induction.evaluation.bootstrap import Bootstrap
from sif.induction.metrics.base import Metric, get_float_column
from sif.induction.metrics.definitions import BUILT_IN_METRICS, METRICS
from sif.induction.metrics.inputs import Requirement
from sif.induction.metrics.scores import HUMAN, REPETITION_KEYS, KeyValues, score_groups
from sif.io.files import StrPath
from sif.io.tables import Record, group_rows, read_table

SYSTEM_STAGE_KEYS = ("lm", "prompt", "method", "stage")
METRIC_NAMES = tuple(METRICS)
COMPARISON_COLUMNS = (
    *SYSTEM_STAGE_KEYS,
    *("against_method", "against_stage", "metric", "difference", "low", "high", "p_value"),
    *("scenarios", "interval_note"),
)
SELECTION_BIAS_NOTE = "no evidence: the same critic selected these scripts"


def list_metric_columns(metrics: Sequence[Metric]) -> list[str]:
    """Each metric's mean, confidence interval, and standard deviations over folds and seeds."""
    suffixes = ("", "_low", "_high", "_sd", "_seed_sd")
    return [metric.name + suffix for metric in metrics for suffix in suffixes]


def list_table4_columns(metrics: Sequence[Metric]) -> list[str]:
    return [
        *(*SYSTEM_STAGE_KEYS, "folds", "seeds", *list_metric_columns(metrics)),
        *("published_bleu", "published_bleu_sd", "sense_note", "scenarios", "interval_note"),
    ]


def list_table3_columns(metrics: Sequence[Metric]) -> list[str]:
    value_columns = list_table4_columns(metrics)[len(SYSTEM_STAGE_KEYS) :]
    return ["lm", "kind", "prompt", "postprocessing", *value_columns]


# The columns without user-defined metrics.
TABLE3_COLUMNS = list_table3_columns(BUILT_IN_METRICS)
TABLE4_COLUMNS = list_table4_columns(BUILT_IN_METRICS)


def build_table3(table4: Sequence[Record], lm_kinds: Mapping[str, str]) -> Iterator[Record]:
    """A row for each LM and prompt before post-processing, and after each method."""
    for (lm, _), rows in group_rows(table4, ("lm", "prompt")).items():
        lm_kind = lm_kinds.get(lm, HUMAN)
        generated_row = min(rows, key=lambda row: row["method"] != "paper")
        yield {**generated_row, "kind": lm_kind, "postprocessing": "none"}
        for (method,), stage_rows in group_rows(rows, ["method"]).items():
            if method != HUMAN:
                yield {**stage_rows[-1], "kind": lm_kind, "postprocessing": method}


class Summary:
    """Means over folds and seeds, from the rows of `score_scenarios`.

    A system is a tuple of values of `SYSTEM_STAGE_KEYS`. `critic_selected_tables` lists each
    (method, stage) whose scripts were selected by the model that also computes `sense`.
    """

    def __init__(
        self,
        rows: Sequence[Record],
        critic_selected_tables: Iterable[Sequence[str]] = (),
        metrics: Sequence[Metric] = BUILT_IN_METRICS,
    ) -> None:
        self._metrics = metrics
        self._biased_tables = set(map(tuple, critic_selected_tables))
        self._rows_by_system = group_rows(rows, SYSTEM_STAGE_KEYS)
        bootstrap = Bootstrap([str(row["scenario"]) for row in rows])
        self._estimates = {
            (system, metric.name): bootstrap.estimate_metric(metric, system_rows, REPETITION_KEYS)
            for system, system_rows in self._rows_by_system.items()
            for metric in metrics
        }

    def build_table4(
        self, lm_kinds: Mapping[str, str], published_path: StrPath
    ) -> Iterator[Record]:
        """Each row lists its folds and seeds, so that a partial run is identifiable."""
        published_fields: dict[KeyValues, dict[str, str]] = {
            (row["kind"], row["prompt"], "paper", row["stage"]): {
                "published_bleu": row["bleu"],
                "published_bleu_sd": row["sd"],
            }
            for row in read_table(published_path, ("kind", "prompt", "stage", "bleu", "sd"))
        }
        for system in self._rows_by_system:
            published_key = lm_kinds.get(system[0], HUMAN), *system[1:]
            yield self._summarize_system(system) | published_fields.get(published_key, {})

    def build_comparisons(self) -> Iterator[Record]:
        """Compare each stage with the previous one, and each method's result with the others'."""
        human_system = (HUMAN,) * len(SYSTEM_STAGE_KEYS)
        stages_by_generator: dict[KeyValues, dict[str, list[KeyValues]]] = {}
        for system in self._rows_by_system:  # a method's stages are in execution order
            stages_by_generator.setdefault(system[:2], {}).setdefault(system[2], []).append(system)
        human_systems = [human_system] if stages_by_generator.pop(human_system[:2], None) else []
        for stages_by_method in stages_by_generator.values():
            pairs: list[tuple[KeyValues, KeyValues]] = []
            for stages in stages_by_method.values():
                pairs += [*pairwise(stages), (stages[0], stages[-1])]
            last_stages = [stages[-1] for stages in stages_by_method.values()]
            pairs += [*combinations(last_stages, 2), *product(human_systems, last_stages)]
            for baseline, system in dict.fromkeys(pairs):
                if baseline != system:
                    yield from self._compare_systems(system, baseline)

    def _summarize_system(self, system: KeyValues) -> dict[str, object]:
        scenario_rows = self._rows_by_system[system]
        scores = list(score_groups(scenario_rows, REPETITION_KEYS, self._metrics))
        by_fold, by_seed = group_rows(scores, ["fold"]), group_rows(scores, ["seed"])
        row: dict[str, object] = dict(zip(SYSTEM_STAGE_KEYS, system, strict=True))
        for column, groups in (("folds", by_fold), ("seeds", by_seed)):
            row[column] = " ".join(sorted((value for (value,) in groups), key=int))
        row["scenarios"] = len(group_rows(scenario_rows, ["scenario"]))
        for metric in self._metrics:
            estimate = self._estimates[system, metric.name]
            deviations = (_compute_sd(groups.values(), metric) for groups in (by_fold, by_seed))
            fields = estimate.value, *estimate.interval, *deviations
            row.update(zip(list_metric_columns([metric]), fields, strict=True))
            row["interval_note"] = row.get("interval_note") or estimate.interval_note
        if system[2:] in self._biased_tables:
            row["sense_note"] = SELECTION_BIAS_NOTE
        return row

    def _compare_systems(self, system: KeyValues, baseline: KeyValues) -> Iterator[Record]:
        has_selection_bias = bool(self._biased_tables & {system[2:], baseline[2:]})
        for metric in self._metrics:
            if has_selection_bias and Requirement.CRITIC in metric.requirements:
                continue
            delta = self._estimates[system, metric.name] - self._estimates[baseline, metric.name]
            if not np.isnan(delta.value):
                statistics = delta.value, *delta.interval, delta.p_value, delta.scenario_count
                fields = *system, *baseline[2:], metric.name, *statistics, delta.interval_note
                yield dict(zip(COMPARISON_COLUMNS, fields, strict=True))


def _compute_sd(groups: Iterable[Sequence[Record]], metric: Metric) -> float | None:
    """The sample standard deviation of the groups' means."""
    means = [get_float_column(rows, metric.name).mean() for rows in groups]
    return float(np.std(means, ddof=1)) if len(means) > 1 else None
