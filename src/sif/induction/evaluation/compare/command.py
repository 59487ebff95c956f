"""Scoring two runs or script tables, and building the table of their differences."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from sif.errors import SifError
from sif.induction import loaders
from sif.induction.corpus.reading import read_corpus
from sif.induction.evaluation.compare.differences import build_difference_table
from sif.induction.evaluation.compare.pairing import System, SystemPair, select_pairs
from sif.induction.evaluation.compare.systems import (
    ComparisonInput,
    Conditions,
    SystemQuery,
    find_run,
    has_same_scoring_config,
    list_scripts,
)
from sif.induction.metrics.base import Metric
from sif.induction.metrics.definitions import METRICS
from sif.induction.metrics.scores import REPETITION_KEYS, score_scenarios
from sif.induction.paths import get_table_path
from sif.induction.script import Script
from sif.io.tables import Record, group_rows
from sif.models.hub.loading import fetch_model
from sif.runs.paths import RunDirectory

log = logging.getLogger(__name__)

ScoreFunction = Callable[[Sequence[Script]], Sequence[Record]]
SCORING_KEYS = ("system", *REPETITION_KEYS)


def compare_sources(
    queries: Sequence[SystemQuery],
    by: Sequence[str],
    where: Conditions,
    corpus: Sequence[Script] | None,
    encoder_name: str | None,
    critic_name: str | None,
    metrics: Sequence[Metric],
) -> tuple[list[str], list[Record]]:
    """Reuse the stored scores of two runs with the same scoring config. Otherwise score both.

    User-defined metrics are always recomputed, because their source may have changed.
    """
    runs = [run for query in queries if (run := find_run(query.source))]
    has_user_metrics = any(metric.name not in METRICS for metric in metrics)
    if len(runs) == 2 and not (corpus or encoder_name or critic_name or has_user_metrics):
        if has_same_scoring_config(*runs):
            inputs = list(map(ComparisonInput.from_scores, queries))
            return build_difference_table(select_pairs(inputs, by, where), metrics)
        log.info(
            "The runs do not record the same corpus and scoring models, so their scripts are "
            "scored again. --model and --sense add the metrics that need a model."
        )
    inputs = [ComparisonInput.from_scripts(query, [*by, *where]) for query in queries]
    pairs = select_pairs(inputs, by, where)
    scenarios = {
        name for system_a, system_b in pairs for name in system_a.scenarios & system_b.scenarios
    }
    corpus = corpus or _read_run_corpus(runs, scenarios)
    if not corpus and (encoder_name or not (critic_name or has_user_metrics)):
        raise SifError("Give --references: the corpus to score the scripts against.")
    if critic_name:
        log.warning("`sense` is biased in favor of any scripts that the same critic selected.")
    score_scripts = partial(
        score_scenarios,
        corpus=corpus,
        keys=SCORING_KEYS,
        embed=loaders.load_embedder(fetch_model(encoder_name)) if encoder_name else None,
        critic=loaders.load_critic(fetch_model(critic_name)) if critic_name else None,
        metrics=metrics,
    )
    return build_difference_table(_score_pairs(pairs, scenarios, score_scripts), metrics)


def _read_run_corpus(runs: Sequence[RunDirectory], scenarios: set[str]) -> list[Script] | None:
    """The references stored in `runs`, which must be identical for `scenarios`."""
    paths = dict.fromkeys(get_table_path(run, "corpus") for run in runs)
    corpora = [read_corpus(path) for path in paths if path.exists()]
    subsets = [
        sorted(
            (script.scenario, script.events) for script in corpus if script.scenario in scenarios
        )
        for corpus in corpora
    ]
    if corpora and subsets[0] != subsets[-1]:
        raise SifError(
            "The two runs have different reference scripts, so their scores cannot be compared. "
            "Give --references to score both against one corpus."
        )
    return corpora[0] if corpora else None


def _score_pairs(
    pairs: Sequence[SystemPair], scenarios: set[str], score_scripts: ScoreFunction
) -> list[SystemPair]:
    """Score all systems in one call, so that each scenario's references are preprocessed once."""
    systems = dict.fromkeys(system for pair in pairs for system in pair)
    system_ids = {system: str(index) for index, system in enumerate(systems)}
    scripts = [
        _assign_system_id(script, system_id)
        for system, system_id in system_ids.items()
        for script in list_scripts(system.rows)
        if script.scenario in scenarios
    ]
    rows_by_id = group_rows(score_scripts(scripts), ["system"])

    def attach_scores(system: System) -> System:
        return replace(system, rows=rows_by_id.get((system_ids[system],), []))

    return [(attach_scores(system_a), attach_scores(system_b)) for system_a, system_b in pairs]


def _assign_system_id(script: Script, system_id: str) -> Script:
    fields = dict(script.group) | {"system": system_id}
    return replace(script, group=tuple((key, fields.get(key, "")) for key in SCORING_KEYS))
