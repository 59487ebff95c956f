"""Pairs of senses that often fit the same clauses, so that both connectives are correct.

A masked LM prefers the more frequent connective of such a pair, which is not evidence of an error.
"""

from itertools import product

from sif.connectives.relations import LEXICON

# Each pair is (original sense, proposed sense).
ENTAILED_SENSES = {
    ("conjunction", "result"),  # "A, so B" entails "A and B"
    ("conjunction", "precedence"),
}
SYMMETRIC_OVERLAPS = {
    ("condition", "synchrony"),  # "it keeps longer if/when chilled"
    ("condition", "succession"),  # "it stops if/once the queue is empty"
    ("reason", "succession"),  # "she smiled because/when she saw him"
    ("result", "precedence"),  # "therefore/then"
    ("result", "detail"),  # "thus/specifically"
    ("negative condition", "precedence"),  # "wait unless/until it rings"
}
OVERLAPPING_SENSES = {
    *SYMMETRIC_OVERLAPS,
    *((second, first) for first, second in SYMMETRIC_OVERLAPS),
    ("conjunction", "synchrony"),  # "she cooked and/while he cleaned"
    ("conjunction", "condition"),  # "press it and it stops"
    ("condition", "conjunction"),  # "the alarm rings if/and the door opens"
    ("negative condition", "contrast"),  # "otherwise/however"
}
OVERLAP_THRESHOLD_FACTOR = 0.02


def get_threshold_factor(original: str, proposed: str) -> float:
    """Return the factor for the threshold below which `proposed` replaces `original`."""
    sense_pairs = set(product(LEXICON[original].senses, LEXICON[proposed].senses))
    if sense_pairs & ENTAILED_SENSES:
        return 0.0
    return OVERLAP_THRESHOLD_FACTOR if sense_pairs & OVERLAPPING_SENSES else 1.0
