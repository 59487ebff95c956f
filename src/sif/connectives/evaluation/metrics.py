"""The study's tables that need no human labels."""

from collections import Counter
from collections.abc import Iterator, Sequence

from sif.connectives.extraction.spans import find_first_connective
from sif.connectives.relations import CONNECTIVES, NONE, get_relations, match_relations
from sif.io.tables import Record, Row
from sif.stats import LabelPairs, compute_accuracy, compute_macro_f1

FREQUENCY_COLUMNS = ("connective", "texts", "share")
SCORE_COLUMNS = ("level", "none", "examples", "accuracy", "macro_f1")
CONFUSION_COLUMNS = ("level", "none", "actual", "predicted", "examples")
OUTCOME_COLUMNS = ("outcome", "responses", "share")


def compute_frequencies(texts: Sequence[str]) -> Iterator[Record]:
    """Table 1: the fraction of texts with `any` connective, then the connectives' distribution."""
    counts = Counter(span.connective for span in map(find_first_connective, texts) if span)
    yield {
        "connective": "any",
        "texts": counts.total(),
        "share": counts.total() / max(len(texts), 1),
    }
    for connective in CONNECTIVES:
        yield {
            "connective": connective,
            "texts": counts[connective],
            "share": counts[connective] / max(counts.total(), 1),
        }


def compute_predictor_scores(predictions: Sequence[Row]) -> Iterator[Record]:
    for condition, pairs in _list_label_pairs(predictions):
        yield {
            **condition,
            "examples": len(pairs),
            "accuracy": compute_accuracy(pairs),
            "macro_f1": compute_macro_f1(pairs),
        }


def compute_confusion(predictions: Sequence[Row]) -> Iterator[Record]:
    for condition, pairs in _list_label_pairs(predictions):
        for (gold, predicted), count in sorted(Counter(pairs).items()):
            yield {**condition, "actual": gold, "predicted": predicted, "examples": count}


def count_outcomes(corrected_rows: Sequence[Row]) -> Iterator[Record]:
    for outcome, count in sorted(Counter(row["outcome"] for row in corrected_rows).items()):
        yield {"outcome": outcome, "responses": count, "share": count / len(corrected_rows)}


def _list_label_pairs(predictions: Sequence[Row]) -> Iterator[tuple[Record, LabelPairs]]:
    """Yield the (gold, predicted) pairs of each evaluation condition.

    Without `none`, only real sentences and the 11 connectives count. With it, negative examples
    and all 12 labels do.
    """
    pairs_with_none = [(row["connective"], row["predicted"]) for row in predictions]
    pairs_without_none = [
        (row["connective"], row["best_connective"])
        for row in predictions
        if row["connective"] != NONE
    ]
    for none_setting, pairs in (("without", pairs_without_none), ("with", pairs_with_none)):
        if pairs:
            yield {"level": "connective", "none": none_setting}, pairs
            relations = [match_relations(get_relations(gold), label) for gold, label in pairs]
            yield {"level": "relation", "none": none_setting}, relations
