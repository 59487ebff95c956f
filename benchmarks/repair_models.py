"""Models for the repair benchmarks, with an optional on-disk cache of the LMs' scores."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sif.induction.defaults import DEFAULT_CRITIC, DEFAULT_EMBEDDER, DEFAULT_VERIFIER
from sif.induction.loaders import load_embedder, load_scorer
from sif.induction.methods import EMBEDDER, SECOND_VERIFIER, VERIFIER
from sif.induction.script import Repair, Script
from sif.induction.stages.pipeline import StageCall, apply_stages
from sif.models.hub.loading import fetch_model
from sif.models.interfaces import LoglikelihoodFunction
from sif.registry import Stage


def load_verifier(cache_path: Path | None, model: str = DEFAULT_VERIFIER) -> LoglikelihoodFunction:
    loglikelihood = load_scorer(fetch_model(model))
    if cache_path is None:
        return loglikelihood
    scores_by_pair = {}
    with cache_path.open("a+b") as file:
        file.seek(0)
        while file.peek():
            scores_by_pair.update(pickle.load(file))

    def score_with_cache(pairs: Sequence[tuple[str, str]]) -> list[Any]:
        if uncached := [pair for pair in pairs if pair not in scores_by_pair]:
            scores = dict(zip(uncached, loglikelihood(uncached), strict=True))
            scores_by_pair.update(scores)
            with cache_path.open("ab") as file:
                file.write(pickle.dumps(scores))
        return [scores_by_pair[pair] for pair in pairs]

    return score_with_cache


def load_repair(
    stages: Sequence[Stage], cache_path: Path | None
) -> Callable[[Sequence[Script]], Repair]:
    """Bind the verified `stages` to the default models and margins."""
    loaders = {
        VERIFIER: lambda: load_verifier(cache_path),
        SECOND_VERIFIER: lambda: load_verifier(
            cache_path and cache_path.with_suffix(".second"), DEFAULT_CRITIC
        ),
        EMBEDDER: lambda: load_embedder(fetch_model(DEFAULT_EMBEDDER)),
    }
    roles = {role for stage in stages for role in stage.models}
    models = {role: loaders[role]() for role in roles}

    def prepare_calls(stage: Stage, scripts: Sequence[Script]) -> list[StageCall]:
        return [StageCall(scripts, [models[role] for role in stage.models], {})]

    return partial(apply_stages, stages=stages, prepare_calls=prepare_calls)
