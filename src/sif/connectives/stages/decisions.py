"""Deciding whether to replace a connective, given the probabilities of its alternatives."""

from collections.abc import Mapping
from dataclasses import dataclass

from sif.connectives.extraction.spans import ConnectiveSpan
from sif.connectives.relations import (
    RELATIONS,
    get_relations,
    has_shared_relation,
    has_shared_sense,
)
from sif.connectives.stages.ambiguity import get_threshold_factor

ProbabilityByLabel = Mapping[str, float]
"""The values sum to 1. A connective outside the model's vocabulary has probability 0."""

SYNONYM_WEIGHT = 0.2
MAX_ORIGINAL_SENSE_PROBABILITY = 0.05
MIN_PROPOSED_SENSE_PROBABILITY = 0.7


@dataclass(frozen=True)
class RelabelDecision:
    span: ConnectiveSpan
    probabilities: ProbabilityByLabel
    """Empty if the connective was skipped."""
    replacement: str | None = None
    coherence: float = 1.0
    """The probability of any label other than `none`."""
    skip_reason: str = ""

    @property
    def final_connective(self) -> str:
        return self.replacement or self.span.connective

    def __str__(self) -> str:
        original = self.span.connective
        if not self.probabilities:
            return f"Did not judge '{original}': {self.skip_reason}."
        if self.replacement is None:
            return f"Kept {self._describe_connective(original)}."
        source, target = map(self._describe_connective, (original, self.replacement))
        return f"Changed {source} to {target}."

    def _describe_connective(self, connective: str) -> str:
        relation_probability = sum_relation_probability(self.probabilities, connective)
        relation = f"{' or '.join(get_relations(connective))} {relation_probability:.0%}"
        probability = self.probabilities[connective]
        word_probability = f"{probability:.0%}; " if probability else ""
        return f"'{connective}' ({word_probability}{relation})"


def sum_relation_probability(probabilities: ProbabilityByLabel, connective: str) -> float:
    return sum(
        probability
        for candidate, probability in probabilities.items()
        if has_shared_relation(connective, candidate)
    )


def sum_sense_probability(probabilities: ProbabilityByLabel, connective: str) -> float:
    return sum(
        probability
        for candidate, probability in probabilities.items()
        if has_shared_sense(connective, candidate)
    )


def compute_plausibility(probabilities: ProbabilityByLabel, connective: str) -> float:
    """Return the probability of `connective`, or 1 if its relation's probability is at least 0.5.

    The relation's probability alone would accept a wrong "if" wherever "so" is probable.
    A rare word scores at least `SYNONYM_WEIGHT` times its sense's probability. A phrase outside
    the model's vocabulary scores its relation's probability.
    """
    if (relation_probability := sum_relation_probability(probabilities, connective)) >= 0.5:
        return 1.0
    if not probabilities[connective]:
        return relation_probability
    sense_probability = sum_sense_probability(probabilities, connective)
    return max(probabilities[connective], SYNONYM_WEIGHT * sense_probability)


def choose_conservative_replacement(
    probabilities: ProbabilityByLabel, original: str, threshold: float
) -> str | None:
    """Return a replacement or None, for human text, whose connectives are usually correct."""
    candidates = {
        connective: probability
        for connective, probability in probabilities.items()
        if not has_shared_relation(connective, original)
    }
    score = compute_plausibility(probabilities, original)
    if score < threshold and any(candidates.values()):
        proposed = _select_top_connective(candidates)
        return proposed if score < threshold * get_threshold_factor(original, proposed) else None
    # A change within a relation ("before" to "after") has stricter thresholds, because many
    # connectives of one relation are near-synonyms.
    proposed = max(probabilities, key=probabilities.__getitem__)
    factor = get_threshold_factor(original, proposed)
    sense_threshold = min(MAX_ORIGINAL_SENSE_PROBABILITY, threshold) * factor
    is_improbable = sum_sense_probability(probabilities, original) < sense_threshold
    is_confident = sum_sense_probability(probabilities, proposed) > MIN_PROPOSED_SENSE_PROBABILITY
    return proposed if probabilities[original] and is_improbable and is_confident else None


def choose_aggressive_replacement(
    probabilities: ProbabilityByLabel, original: str, threshold: float
) -> str | None:
    """Return a replacement or None, for generated text, whose error rate can reach a third."""
    top_connective = _select_top_connective(probabilities)
    is_improbable = sum_relation_probability(probabilities, original) < threshold
    return (
        top_connective
        if is_improbable and not has_shared_relation(top_connective, original)
        else None
    )


def _select_top_connective(probabilities: ProbabilityByLabel) -> str:
    """Return the most probable connective of the most probable relation."""
    relation_probabilities = dict.fromkeys(RELATIONS, 0.0)
    for connective, probability in probabilities.items():
        for relation in get_relations(connective):
            relation_probabilities[relation] += probability / len(get_relations(connective))
    relation = max(relation_probabilities, key=relation_probabilities.__getitem__)
    return max(
        (connective for connective in probabilities if relation in get_relations(connective)),
        key=probabilities.__getitem__,
    )
