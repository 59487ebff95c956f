"""The connectives of resources/connectives.tsv, and the PDTB relations that each can signal."""

from typing import NamedTuple

from sif.bundle import RESOURCES
from sif.io.tables import read_table

NONE = "none"
RELATIONS = ("contingency", "contrast", "expansion", "temporal")
CONNECTIVES = (
    *("after", "and", "because", "before", "but", "if"),
    *("since", "so", "though", "when", "while"),
)
"""The paper's 11 connectives, in the order of a trained predictor's labels."""
LABELS = (*CONNECTIVES, NONE)
COORDINATOR, SUBORDINATOR, ADVERBIAL = SYNTACTIC_CLASSES = (
    "coordinator",
    "subordinator",
    "adverbial",
)


class LexiconEntry(NamedTuple):
    syntactic_class: str
    relations: tuple[str, ...]
    senses: tuple[str, ...]
    """Finer than relations: "before" and "after" are both temporal, but share no sense."""


LEXICON = {
    row["connective"]: LexiconEntry(
        row.get_choice("class", SYNTACTIC_CLASSES),
        *(tuple(row[column].split(", ")) for column in ("relations", "senses")),
    )
    for row in read_table(
        RESOURCES / "connectives.tsv", ("connective", "class", "relations", "senses")
    )
}


def get_relations(label: str) -> tuple[str, ...]:
    return LEXICON[label].relations if label in LEXICON else (NONE,)


def has_shared_sense(first_connective: str, second_connective: str) -> bool:
    return not set(LEXICON[first_connective].senses).isdisjoint(LEXICON[second_connective].senses)


def has_shared_relation(first_connective: str, second_connective: str) -> bool:
    return not set(get_relations(first_connective)).isdisjoint(get_relations(second_connective))


def match_relations(gold_relations: tuple[str, ...], label: str) -> tuple[str, str]:
    """Return (gold, predicted) relations. A label with two relations matches on either."""
    shared_relations = [relation for relation in gold_relations if relation in get_relations(label)]
    return (
        (shared_relations[0], shared_relations[0])
        if shared_relations
        else (gold_relations[0], get_relations(label)[0])
    )
