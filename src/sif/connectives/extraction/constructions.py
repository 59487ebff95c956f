"""Detecting a connective that cannot be replaced alone: part of a construction, or a quoted word.

The masked LM's probabilities are normalized over the lexicon, so they do not show that a
replacement breaks the surrounding words, as in "for while" or "even because".
"""

import re
from typing import NamedTuple

from sif.connectives.extraction.spans import ConnectiveSpan
from sif.connectives.relations import ADVERBIAL, COORDINATOR, LEXICON, SUBORDINATOR

CONTEXT_LENGTH = 200  # characters on each side


def _build_class_pattern(syntactic_class: str) -> str:
    return "|".join(
        name for name, entry in LEXICON.items() if entry.syntactic_class == syntactic_class
    )


COORDINATORS, SUBORDINATORS, ADVERBIALS = map(
    _build_class_pattern, (COORDINATOR, SUBORDINATOR, ADVERBIAL)
)
TEMPORALS = "when|whenever|after|before|until|as long as|as soon as"
CLAUSE_TEXT = r"[^.!?;:]*"


class Construction(NamedTuple):
    """Regular expressions for a connective, the text that precedes it and the text that follows."""

    connective: str
    left: str = ""
    right: str = ""


CONSTRUCTIONS = (
    # The complement of a preposition: "for as long as", "from before", "up until".
    Construction(SUBORDINATORS, left=r"\b(?:for|of|from|than|except|as|until|till) "),
    Construction(TEMPORALS, left=r"\b(?:to|about|at|by|on|upon|with|like) "),
    Construction("until", left=r"\bup "),
    # After a focus particle: "even if", "only when", "not because", "ever since".
    Construction(
        SUBORDINATORS,
        left=r"\b(?:even|only|just|not|ever|(?:especial|particular|part|main|most|simp|mere)ly) ",
    ),
    # A fixed expression: "so that", "if only", "once again".
    Construction("so", right=r" (?:that|as|far|long as|much so|too)\b"),
    Construction("if", right=r" (?:only|not|so|any|anything|ever|at all|need be)\b"),
    Construction("once", right=r" (?:again|more|upon|in a|a (?:day|week|month|year))\b"),
    Construction("since|until|before", right=r" (?:then|now|long|recently)\b"),
    Construction("but", right=r" (?:rather|for)\b"),
    # Two connectives that signal one relation: "and therefore", "and yet", "if and when".
    Construction(COORDINATORS, right=rf" (?:{ADVERBIALS}|{COORDINATORS})\b"),
    Construction("so|yet", left=r"\b(?:and|but) "),
    Construction(SUBORDINATORS, right=rf" (?:and|or) (?:only )?(?:{SUBORDINATORS}|where|how)\b"),
    Construction(SUBORDINATORS, left=rf"\b(?:{SUBORDINATORS}|where|how) (?:and|or) "),
    # A correlative pair: "not only ... but", "both ... and", "if ... then".
    Construction("but", left=rf"\bnot (?:only|just|merely|because)\b{CLAUSE_TEXT}"),
    Construction("and", left=r"\b(?:both|between)\b(?:(?!\band\b)[^.!?;:,])*"),
    Construction("if", right=rf"{CLAUSE_TEXT}(?:, then|\bor not)\b"),
    Construction("then", left=rf"\b(?:if|when|once)\b{CLAUSE_TEXT}"),
)
QUOTATION_MARKS = "\"'\N{LEFT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}"
CLOSING_QUOTATION = re.compile(
    "[,.]?[\"'\N{RIGHT DOUBLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}]"
)


def get_protection_reason(text: str, span: ConnectiveSpan) -> str:
    """Return why the connective at `span` must not be replaced, or "" if it may be."""
    left = text[max(0, span.start - CONTEXT_LENGTH) : span.start]
    right = text[span.end : span.end + CONTEXT_LENGTH]
    if _is_mention(left, right):
        return "it is quoted, or part of code"
    left, right = (re.sub(r"[\s*_]+", " ", context.lower()) for context in (left, right))
    if any(
        re.fullmatch(construction.connective, span.connective)
        and re.search(f"(?:{construction.left})$", left)
        and re.match(construction.right, right)
        for construction in CONSTRUCTIONS
    ):
        return "it is part of a larger construction"
    return ""


def _is_mention(left: str, right: str) -> bool:
    """Whether the word between `left` and `right` is alone in quotes, or in a code span."""
    is_quoted = left.endswith(tuple(QUOTATION_MARKS)) and CLOSING_QUOTATION.match(right)
    is_code = len(re.findall("`+", left.rpartition("\n")[2])) % 2 and "`" in right
    return bool(is_quoted or is_code)
