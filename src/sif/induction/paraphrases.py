"""Paraphrase detection for events, by embedding similarity with an antonym filter."""

from collections.abc import Callable, Sequence

import regex
lazy import numpy as np
lazy from numpy.typing import NDArray

type EmbedFunction = Callable[[Sequence[str]], NDArray[np.float32]]
"""Returns a unit vector for each text."""

WORD_PATTERN = regex.compile(r"[\w']+")  # unlike in `re`, \w matches Hindi vowel signs
COSINE_TOLERANCE = 1e-5

# Antonyms have similar embeddings. The word groups on each line are mutually exclusive.
ANTONYM_GROUPS = [
    [set(group.split()) for group in line.split("|")]
    for line in """
    on onto in into inside board enter | off out outside exit leave
    up raise | down lower
    open | close shut
    start begin | stop end finish
    to | from
    put place insert add | remove
    fill | empty drain
    push | pull
    pick | drop
    buy | sell
    borrow | return
    wash wet | rinse | dry
    inflate | deflate
    hot warm heat | cold cool
    left | right
    front | back rear
    top upper | bottom lower
    old | new
    before | after
    first | second | third | last
    """.strip().splitlines()
]
NEGATIONS = {"not", "no", "never", "don't"}
REVERSING_PREFIXES = ("un", "dis", "de")


def normalize_event(event: str) -> str:
    """Lowercase `event` and remove its punctuation."""
    return " ".join(WORD_PATTERN.findall(event.lower())) or event


def find_opposites(events: Sequence[str]) -> NDArray[np.bool_]:
    """(events, events): pairs like "get on" and "get off", or "lock it" and "unlock it"."""
    words = [set(normalize_event(event).split()) for event in events]
    vocabulary = set().union(*words)
    reversals = [
        [{word}, {prefix + word}]
        for word in vocabulary
        for prefix in REVERSING_PREFIXES
        if prefix + word in vocabulary
    ]
    is_negated = np.array([bool(NEGATIONS & event) for event in words], dtype=bool)
    is_opposite: NDArray[np.bool_] = is_negated[:, None] != is_negated
    for groups in ANTONYM_GROUPS + reversals:
        if sum(not group.isdisjoint(vocabulary) for group in groups) > 1:
            membership = np.array(
                [[not group.isdisjoint(event) for group in groups] for event in words]
            )
            indices = np.flatnonzero(membership.any(axis=1))
            has_extra_group = membership[indices] @ ~membership[indices].T
            is_opposite[np.ix_(indices, indices)] |= has_extra_group & has_extra_group.T
    return is_opposite


def compute_similarities(
    events: Sequence[str], embed: EmbedFunction, min_similarity: float
) -> NDArray[np.float32]:
    """(events, events): cosine similarities, with 0 for opposites and below `min_similarity`."""
    vectors = embed([normalize_event(event) for event in events])
    cosines: NDArray[np.float32] = vectors @ vectors.T
    cosines[(cosines < min_similarity - COSINE_TOLERANCE) | find_opposites(events)] = 0
    return cosines
