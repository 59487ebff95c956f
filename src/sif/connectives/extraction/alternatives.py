"""Listing the connectives that are grammatical substitutes for another."""

import re

from sif.connectives.extraction.spans import ConnectiveSpan
from sif.connectives.relations import ADVERBIAL, COORDINATOR, LEXICON, SUBORDINATOR

CONTEXT_LENGTH = 200  # characters
SENTENCE_START = re.compile(r"(?:^|[.!?\n])\W*$")
TRAILING_CONJUNCTION = re.compile(r"\b(?:and|but|so|or|because|that)\W*$", re.IGNORECASE)
COMMA_IN_SENTENCE = re.compile(r"[^.!?]*,")


def list_alternatives(text: str, span: ConnectiveSpan) -> list[str]:
    """Return the connectives in the syntactic class of `span`, including its own.

    Between two clauses, coordinators and subordinators are one class: "I stayed, so/because ...".
    """
    classes = {LEXICON[span.connective].syntactic_class}
    if ADVERBIAL not in classes and _is_between_clauses(text, span):
        classes = {COORDINATOR, SUBORDINATOR}
    return [name for name, entry in LEXICON.items() if entry.syntactic_class in classes]


def is_anaphoric(text: str, span: ConnectiveSpan) -> bool:
    """Whether the first argument of the connective at `span` is the previous sentence."""
    is_sentence_initial = bool(SENTENCE_START.search(_get_left_context(text, span)))
    return is_sentence_initial and LEXICON[span.connective].syntactic_class != SUBORDINATOR


def _is_between_clauses(text: str, span: ConnectiveSpan) -> bool:
    left_context = _get_left_context(text, span)
    if not SENTENCE_START.search(left_context):
        return not TRAILING_CONJUNCTION.search(left_context)  # "but if it rains, we stay"
    # In "I stayed. Because it rained.", no main clause follows.
    has_main_clause = COMMA_IN_SENTENCE.match(text, span.end, span.end + CONTEXT_LENGTH)
    return bool(left_context.strip()) and not is_anaphoric(text, span) and not has_main_clause


def _get_left_context(text: str, span: ConnectiveSpan) -> str:
    return text[max(0, span.start - CONTEXT_LENGTH) : span.start]
