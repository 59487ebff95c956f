"""Heuristics for required repeats, many of which the LM's likelihood does not detect."""

import re
from itertools import dropwhile

from sif.bundle import RESOURCES
from sif.induction.paraphrases import NEGATIONS, find_opposites, normalize_event
from sif.induction.stages.verified.likelihood import Events
from sif.io.tables import read_table

CUMULATIVE, STATE_DEPENDENT = "pass", "process"
CATEGORY_BY_VERB = {
    row["verb"]: row.get_choice("kind", (CUMULATIVE, STATE_DEPENDENT))
    for row in read_table(RESOURCES / "repeatable_verbs.tsv", ("verb", "kind"))
}
"""Model-written. A cumulative verb ("rinse") has an effect each time. A state-dependent verb
("stir") has one whenever another event has changed the state."""

LEADING_WORD = re.compile(r"and|then|next|now|first|i|you|we|(?!apply$)\w+ly")
PORTION = re.compile(r"\b(?:layer|coat|half|third|batch|portion)\b")
DURATION = re.compile(r"\b(?:seconds|minutes?|mins?|hours?|hrs?|days|overnight|until)\b")
FUNCTION_WORDS = {
    *("a", "an", "the", "my", "your", "and", "of", "for", "with", "at"),
    *("to", "from", "in", "into", "on", "onto", "out", "off", "up", "down"),
}


def is_repeat_plausible(events: Events, first_index: int, repeat_index: int) -> bool:
    """Whether the event at `repeat_index` can have an effect after the one at `first_index`."""
    text = normalize_event(events[repeat_index])
    verb_category = CATEGORY_BY_VERB.get(next(dropwhile(LEADING_WORD.fullmatch, text.split()), ""))
    if verb_category == CUMULATIVE or PORTION.search(text):
        return True
    if repeat_index == first_index + 1:
        return False
    return (
        verb_category == STATE_DEPENDENT
        or bool(DURATION.search(text))
        or not NEGATIONS.isdisjoint(text.split())  # a prohibition applies to the latest event
        or _is_reversed(events[first_index:repeat_index])
        or _is_in_repeated_block(events, first_index, repeat_index)
    )


def _is_reversed(events: Events) -> bool:
    """Whether a later event undoes `events[0]`: its opposite, with a content word in common."""
    content_words = set(normalize_event(events[0]).split()) - FUNCTION_WORDS
    return any(
        is_opposite and not content_words.isdisjoint(normalize_event(event).split())
        for event, is_opposite in zip(events, find_opposites(events)[0], strict=True)
    )


def _is_in_repeated_block(events: Events, first_index: int, repeat_index: int) -> bool:
    """Whether both occurrences have the same predecessor or the same successor."""
    return any(
        normalize_event(events[first_index + offset])
        == normalize_event(events[repeat_index + offset])
        for offset in (-1, 1)
        if first_index + offset >= 0 and repeat_index + offset < len(events)
    )
