"""Removing irrelevant events: an embedder proposes outliers, and an LM verifies them."""

from collections.abc import Sequence
from functools import partial

lazy import numpy as np

from sif.induction.paraphrases import EmbedFunction, normalize_event
from sif.induction.script import Repair, Script
from sif.induction.stages.verified.edits import (
    Edit,
    apply_verified_edits,
    compute_confirmed_gain,
    get_context_events,
)
from sif.induction.stages.verified.likelihood import Events, ScriptLikelihood
lazy from sif.models.interfaces import LoglikelihoodFunction

MARGIN = 2.0
CANDIDATE_COUNT = 2
NEIGHBOR_COUNT = 3
MAX_SIMILARITY = 0.4
BASELINE_SIMILARITY = 0.2  # typical of an irrelevant event
NATS_PER_COSINE = 25.0
PMI_WEIGHT = 0.6
MAX_EDIT_FRACTION = 0.34  # of a script's events


def drop_verified_irrelevant_events(
    scripts: Sequence[Script],
    loglikelihood: LoglikelihoodFunction,
    embed: EmbedFunction,
    second_verifier: LoglikelihoodFunction | None = None,
    margin: float = MARGIN,
) -> Repair:
    """Remove an event with low similarity to the others, if `gain` is at least `margin` nats.

    A shorter text is always more likely, so the terms are independent of length.
    gain = interruption - PMI_WEIGHT * pmi + distance, where

        interruption = log P(later events | without it) - log P(later events | with it)
        pmi          = log P(event | earlier events) - log P(event | no scenario)
        distance     = NATS_PER_COSINE * (BASELINE_SIMILARITY - its similarity to its neighbors)
    """
    # Fill the embedding cache in large batches.
    embed(
        [normalize_event(text) for script in scripts for text in (script.scenario, *script.events)]
    )

    def find_edit(lm: ScriptLikelihood, events: Events) -> Edit | None:
        if len(events) < NEIGHBOR_COUNT:
            return None
        similarities = _compute_neighbor_similarities(lm.scenario, events, embed)
        candidates = np.argsort(similarities, kind="stable")[:CANDIDATE_COUNT].tolist()

        def compute_gain(verifier: ScriptLikelihood, index: int) -> float:
            distance = NATS_PER_COSINE * (BASELINE_SIMILARITY - similarities[index])
            return _compute_lm_gain(verifier, events, index) + distance

        outliers = (index for index in candidates if similarities[index] < MAX_SIMILARITY)
        if (best_index := max(outliers, key=partial(compute_gain, lm), default=None)) is None:
            return None
        evidence = {"similarity": similarities[best_index]}
        evidence["gain"] = compute_confirmed_gain(
            partial(compute_gain, index=best_index), lm, second_verifier
        )
        return Edit(best_index, evidence) if evidence["gain"] >= margin else None

    return apply_verified_edits(
        scripts, loglikelihood, find_edit, "irrelevant", ("similarity", "gain"), MAX_EDIT_FRACTION
    )


def _compute_neighbor_similarities(
    scenario: str, events: Events, embed: EmbedFunction
) -> list[float]:
    """Each event's mean cosine to its `NEIGHBOR_COUNT` nearest texts, the scenario included."""
    vectors = embed([normalize_event(text) for text in (*events, scenario)])
    cosines = vectors[:-1] @ vectors.T
    np.fill_diagonal(cosines, -1)
    return list(map(float, np.sort(cosines, axis=1)[:, -NEIGHBOR_COUNT:].mean(axis=1)))


def _compute_lm_gain(lm: ScriptLikelihood, events: Events, index: int) -> float:
    event, (events_before, events_after) = events[index], get_context_events(events, index)
    in_context, without_event, with_event = lm.score_passages(
        [
            lm.build_event_passage(event, events_before),
            lm.build_ending_passage(events_after, events_before),
            lm.build_ending_passage(events_after, (*events_before, event)),
        ]
    )
    [baseline] = lm.score_passages([lm.build_baseline_passage(event)])
    return without_event - with_event + PMI_WEIGHT * (baseline - in_context)
