"""Tokens with their part-of-speech tag and character offsets."""

import re
from collections.abc import Sequence
from typing import NamedTuple

lazy from textblob.en import parser

TOKEN_PATTERN = re.compile(
    r"""
    \w+(?=n't\b) | n't\b              # do|n't
    | (?<=\w)'(?:s|m|d|re|ve|ll)\b    # i|'m
    | \w+(?:[-./@]\w+)*               # so-so, and/or and 3.5 are single tokens
    | [^\w\s]
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Token(NamedTuple):
    word: str
    """In lower case."""
    tag: str
    """A Penn Treebank tag."""
    start: int
    end: int

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith(("VB", "MD"))

    @property
    def is_punctuation(self) -> bool:
        return not any(map(str.isalnum, self.word))


def tokenize_text(text: str) -> list[re.Match[str]]:
    return list(TOKEN_PATTERN.finditer(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")))


def tag_text(text: str) -> list[Token]:
    return tag_matches(tokenize_text(text))


def tag_matches(matches: Sequence[re.Match[str]]) -> list[Token]:
    """TextBlob's bundled tagger needs no download. It assigns a word's most frequent tag."""
    tagged_words = parser.find_tags([match[0] for match in matches])
    return [
        Token(match[0].lower(), part_of_speech, *match.span())
        for match, (_, part_of_speech) in zip(matches, tagged_words, strict=True)
    ]
