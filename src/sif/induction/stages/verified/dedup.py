"""Removing redundant repeats: an embedder proposes candidate pairs, and an LM verifies them."""

from collections.abc import Iterator, Sequence

lazy import numpy as np

from sif.induction.paraphrases import EmbedFunction, compute_similarities, normalize_event
from sif.induction.script import Repair, Script
from sif.induction.stages.verified.edits import (
    WINDOW_SIZE,
    Edit,
    apply_verified_edits,
    get_context_events,
)
from sif.induction.stages.verified.likelihood import Events, ScriptLikelihood
from sif.induction.stages.verified.repeatability import is_repeat_plausible
lazy from sif.models.interfaces import LoglikelihoodFunction

MARGIN = 1.5
MIN_SIMILARITY = 0.9
LM_WEIGHT = 0.4
MAX_SURPRISAL = 12.0  # nats; a lower surprisal of the repeat reduces the gain of removing it
NATS_PER_COSINE = 20.0
SAME_WORDS_NATS = 1.5
REPETITION_MARKERS = {
    *("additional", "again", "another", "continue", "extra", "keep", "more"),
    *("other", "re", "remaining", "repeat", "second", "third"),
}


def drop_verified_repeats(
    scripts: Sequence[Script],
    loglikelihood: LoglikelihoodFunction,
    embed: EmbedFunction,
    margin: float = MARGIN,
    min_similarity: float = MIN_SIMILARITY,
) -> Repair:
    """Remove an event that is similar to an earlier one, if `gain` is at least `margin` nats.

    gain = lexical_bonus + LM_WEIGHT * (interruption + position - expectedness), where

        interruption  = log P(later events | no repeat) - log P(later events | repeat)
        position      = log P(script without the repeat) - log P(script without the original)
        expectedness  = max(0, MAX_SURPRISAL + log P(repeat | earlier events))
        lexical_bonus = SAME_WORDS_NATS for the same words, else NATS_PER_COSINE * (cosine - 1)

    A repeat that satisfies `is_repeat_plausible` is always kept. Any other exact copy of the
    directly preceding event is removed without the LM.
    """
    # Fill the embedding cache in large batches.
    embed([normalize_event(event) for script in scripts for event in script.events])

    def find_edit(lm: ScriptLikelihood, events: Events) -> Edit | None:
        candidates = find_duplicate_candidates(events, embed, min_similarity)
        for original_index, index, cosine in candidates:
            if is_repeat_plausible(events, original_index, index):
                continue
            original, repeat = events[original_index], events[index]
            evidence = {"repeats": original, "similarity": cosine}
            has_same_words = normalize_event(original) == normalize_event(repeat)
            if has_same_words and original_index == index - 1:
                return Edit(index, evidence)
            lexical_bonus = SAME_WORDS_NATS if has_same_words else NATS_PER_COSINE * (cosine - 1)
            gain = lexical_bonus + _compute_lm_gain(lm, events, original_index, index)
            if gain >= margin:
                return Edit(index, {**evidence, "gain": gain})
        return None

    return apply_verified_edits(
        scripts, loglikelihood, find_edit, "repeat", ("repeats", "similarity", "gain")
    )


def find_duplicate_candidates(
    events: Events, embed: EmbedFunction, min_similarity: float
) -> Iterator[tuple[int, int, float]]:
    """Yield (original index, index, cosine) for each event's best match in the preceding window."""
    similarities = np.triu(compute_similarities(events, embed, min_similarity), 1)
    similarities -= np.triu(similarities, WINDOW_SIZE + 1)
    for index in np.flatnonzero(similarities.any(axis=0)).tolist():
        # The search runs backward, so that a tie selects the nearest event.
        original_index = index - 1 - int(similarities[:index, index][::-1].argmax())
        if not _is_marked_as_different(events[original_index], events[index]):
            yield original_index, index, float(similarities[original_index, index])


def _is_marked_as_different(original: str, repeat: str) -> bool:
    """Whether a number differs, or `repeat` adds a word like "again" or the prefix "re"."""
    original_words, repeat_words = (
        set(normalize_event(event).split()) for event in (original, repeat)
    )
    has_digits = any(
        character.isdigit() for word in original_words ^ repeat_words for character in word
    )
    markers = REPETITION_MARKERS | {f"re{word}" for word in original_words}
    return has_digits or not markers.isdisjoint(repeat_words - original_words)


def _compute_lm_gain(
    lm: ScriptLikelihood, events: Events, original_index: int, index: int
) -> float:
    events_before_original, _ = get_context_events(events, original_index)
    _, events_after = get_context_events(events, index)
    events_between = events[original_index + 1 : index]
    events_before = (*events_before_original, events[original_index], *events_between)
    without_repeat, with_repeat, original_only, repeat_only, log_probability = lm.score_passages(
        [
            lm.build_ending_passage(events_after, events_before),
            lm.build_ending_passage(events_after, (*events_before, events[index])),
            lm.build_ending_passage(
                (events[original_index], *events_between, *events_after), events_before_original
            ),
            lm.build_ending_passage(
                (*events_between, events[index], *events_after), events_before_original
            ),
            lm.build_event_passage(events[index], events_before),
        ]
    )
    expectedness = max(0.0, MAX_SURPRISAL + log_probability)
    return LM_WEIGHT * (without_repeat - with_repeat + original_only - repeat_only - expectedness)
