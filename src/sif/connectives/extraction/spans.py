"""Finding a connective by the paper's rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from sif.connectives.extraction.tagging import Token, tag_text
from sif.connectives.relations import CONNECTIVES

CONNECTIVE_PATTERN = re.compile(rf"\b(?:{'|'.join(CONNECTIVES)})\b", re.IGNORECASE)


@dataclass(frozen=True, order=True)
class ConnectiveSpan:
    """A connective and its character offsets in a text."""

    start: int
    end: int
    connective: str

    def split_arguments(self, text: str) -> tuple[str, str]:
        return text[: self.start].strip(), text[self.end :].strip()

    def match_case(self, text: str, connective: str) -> str:
        """Return `connective` with the capitalization of this span in `text`."""
        original = text[self.start : self.end]
        if original.isupper():
            return connective.upper()
        return connective.capitalize() if original[0].isupper() else connective


def replace_connectives(text: str, replacements: dict[ConnectiveSpan, str]) -> str:
    """Replace each span of `replacements`, and leave the rest of `text` unchanged."""
    segments, position = [], 0
    for span in sorted(replacements):
        segments += [text[position : span.start], span.match_case(text, replacements[span])]
        position = span.end
    return "".join([*segments, text[position:]])


def find_first_connective(text: str) -> ConnectiveSpan | None:
    """Return the first connective that satisfies the paper's rules.

    It has a verb on each side, no punctuation directly after it, and no period directly before it
    unless it is "and" or "but". "so" must not precede an adjective or adverb.
    """
    if not CONNECTIVE_PATTERN.search(text):  # fast path: most texts need no tagging
        return None
    return find_connective_in_tokens(tag_text(text))


def find_connective_in_tokens(tokens: Sequence[Token]) -> ConnectiveSpan | None:
    verb_indices = [index for index, token in enumerate(tokens) if token.is_verb]
    for index in range(verb_indices[0] + 1, verb_indices[-1]) if verb_indices else ():
        previous_token, token, next_token = tokens[index - 1 : index + 2]
        if (
            token.word in CONNECTIVES
            and not next_token.is_punctuation
            and (previous_token.word != "." or token.word in ("and", "but"))
            and not (token.word == "so" and next_token.tag.startswith(("JJ", "RB")))
        ):
            return ConnectiveSpan(token.start, token.end, token.word)
    return None
