"""Validating a model's input text by vocabulary, writing system and likelihood."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import compress
from typing import Any, Concatenate
from weakref import WeakKeyDictionary

from sif.induction.script import Repair, Script

log = logging.getLogger(__name__)

MIN_TOKENS = 1000
"""A writing system with fewer tokens in a vocabulary counts as unsupported."""
MAX_UNSUPPORTED_FRACTION = 0.2
CJK_NAME_PREFIXES = ("HIRAGANA", "KATAKANA", "IDEOGRAPHIC")
MAX_CHARACTERS = 400
MIN_ASCII_FRACTION = 0.9
MAX_NATS_PER_CHARACTER = 1.0  # SmolLM2-360M on correct English scripts: typically 0.5, at most 0.83

_supported_systems_cache: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()


def can_read_text(model: object, text: str) -> bool:
    """False if `text` has unknown tokens, or too many letters of unsupported writing systems.

    `model` is an object with a `tokenizer`, or a bound method of one. Otherwise the result is True.
    """
    tokenizer = getattr(getattr(model, "__self__", model), "tokenizer", None)
    if text.isascii() or tokenizer is None:
        return True
    if tokenizer.unk_token_id in tokenizer(text, add_special_tokens=False)["input_ids"]:
        return False
    writing_systems = _list_writing_systems(text)
    unsupported_count = sum(
        name != "LATIN" and name not in _get_supported_systems(tokenizer)
        for name in writing_systems
    )
    return unsupported_count <= MAX_UNSUPPORTED_FRACTION * len(writing_systems)


def is_mostly_readable(model: object, scripts: Sequence[Sequence[str]]) -> bool:
    """Whether `model` can read at least half of the events of `scripts`."""
    events = [event for script in scripts for event in script]
    return 2 * sum(can_read_text(model, event) for event in events) >= len(events)


def is_english(script: Script) -> bool:
    """Whether the scenario and each event meet `MAX_CHARACTERS` and `MIN_ASCII_FRACTION`."""
    return all(
        len(text) <= MAX_CHARACTERS
        and sum(map(str.isascii, letters)) >= MIN_ASCII_FRACTION * len(letters)
        for text in (script.scenario, *script.events)
        for letters in [list(filter(str.isalpha, text))]
    )


def is_in_distribution(text: str, log_probability: float) -> bool:
    """Whether an LM's surprisal for `text` is at most `MAX_NATS_PER_CHARACTER`."""
    return -log_probability <= MAX_NATS_PER_CHARACTER * len(text)


def skip_unreadable_scripts[Model, **Settings](
    stage: Callable[Concatenate[Sequence[Script], Model, Settings], Repair],
) -> Callable[Concatenate[Sequence[Script], Model, Settings], Repair]:
    """Decorate `stage(scripts, model, ...)` to pass unreadable scripts through, with a warning.

    `stage` must return one script for each input script, in the same order.
    """

    @wraps(stage)
    def process_readable_scripts(
        scripts: Sequence[Script], model: Model, /, *args: Settings.args, **kwargs: Settings.kwargs
    ) -> Repair:
        readable_mask = [
            all(can_read_text(model, text) for text in (script.scenario, *script.events))
            for script in scripts
        ]
        if not all(readable_mask):
            log.warning(
                "`%s` skips %d of %d scripts, such as one for %r: their characters are "
                "outside its model's vocabulary. Use a multilingual model.",
                stage.__name__,
                readable_mask.count(False),
                len(scripts),
                scripts[readable_mask.index(False)].scenario,
            )
        repair = stage(list(compress(scripts, readable_mask)), model, *args, **kwargs)
        repaired_scripts = iter(repair.scripts)
        merged_scripts = [
            next(repaired_scripts) if is_readable else script
            for script, is_readable in zip(scripts, readable_mask, strict=True)
        ]
        return replace(repair, scripts=merged_scripts)

    return process_readable_scripts


def _get_supported_systems(tokenizer: Any) -> set[str]:
    if tokenizer not in _supported_systems_cache:
        tokens = tokenizer.batch_decode([[token_id] for token_id in range(len(tokenizer))])
        counts = Counter(name for token in tokens for name in set(_list_writing_systems(token)))
        _supported_systems_cache[tokenizer] = {
            name for name, count in counts.items() if count >= MIN_TOKENS
        }
    return _supported_systems_cache[tokenizer]


def _list_writing_systems(text: str) -> list[str]:
    """For each letter, the first word of its Unicode name, such as CYRILLIC."""
    letters = filter(str.isalpha, unicodedata.normalize("NFKC", text))
    names = (unicodedata.name(letter, "").partition(" ")[0] for letter in letters)
    return ["CJK" if name.startswith(CJK_NAME_PREFIXES) else name for name in names]
