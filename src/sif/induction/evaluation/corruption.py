"""Single-event corruptions of a correct script, for which the expected repair is known."""

import random
from collections.abc import Callable, Sequence
from functools import cache

from sif.bundle import RESOURCES
from sif.induction.paraphrases import normalize_event
from sif.induction.script import Script
from sif.io.tables import read_table

MIN_MOVE_DISTANCE = 2
ARTICLES = {"a", "an", "the"}

type Corruption = Callable[[Script, Sequence[Script], random.Random], Script | None]
"""Takes a script and donors of irrelevant events. Returns None if it does not apply."""


def move_event(script: Script, _: Sequence[Script], rng: random.Random) -> Script | None:
    indices = range(len(script.events))
    moves = [(a, b) for a in indices for b in indices if abs(a - b) >= MIN_MOVE_DISTANCE]
    if not moves:
        return None
    source, target = rng.choice(moves)
    events = list(script.events)
    events.insert(target, events.pop(source))
    return script.with_events(events) if tuple(events) != script.events else None


def insert_irrelevant_event(
    script: Script, donors: Sequence[Script], rng: random.Random
) -> Script | None:
    other_scripts = [
        donor for donor in donors if donor.scenario != script.scenario and donor.events
    ]
    if not other_scripts or not script.events:
        return None
    return _insert_event(script, rng.choice(rng.choice(other_scripts).events), 0, rng)


def repeat_event(script: Script, _: Sequence[Script], rng: random.Random) -> Script | None:
    if not script.events:
        return None
    index = rng.randrange(len(script.events))
    return _insert_event(script, script.events[index], index + 1, rng)


def insert_paraphrase(script: Script, _: Sequence[Script], rng: random.Random) -> Script | None:
    """Repeat an event with a synonym for each word that has one, and without its articles."""
    synonyms = _load_synonyms()
    words = [normalize_event(event).split() for event in script.events]
    indices = [
        index
        for index, event_words in enumerate(words)
        if not synonyms.keys().isdisjoint(event_words)
    ]
    if not indices:
        return None
    index = rng.choice(indices)
    paraphrase = " ".join(synonyms.get(word, word) for word in words[index] if word not in ARTICLES)
    return _insert_event(script, paraphrase, index + 1, rng)


def _insert_event(script: Script, event: str, min_index: int, rng: random.Random) -> Script:
    insert_index = rng.randint(min_index, len(script.events))
    return script.with_events([*script.events[:insert_index], event, *script.events[insert_index:]])


@cache
def _load_synonyms() -> dict[str, str]:
    """The table is model-written. It is audit data, so no stage may read it."""
    rows = read_table(RESOURCES / "synonyms.tsv", ("word", "synonym"))
    return {row["word"]: row["synonym"] for row in rows}
