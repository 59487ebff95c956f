"""Measures of agreement between labels, and between scores."""

from collections.abc import Iterable, Sequence
from statistics import fmean

lazy from nltk.metrics.agreement import AnnotationTask
lazy from scipy.stats import pearsonr, spearmanr
lazy from sklearn.metrics import cohen_kappa_score, f1_score

LabelPairs = Sequence[tuple[str, str]]
"""Pairs of an actual and a predicted label."""


def compute_accuracy(pairs: LabelPairs) -> float:
    return fmean(actual == predicted for actual, predicted in pairs)


def compute_macro_f1(pairs: LabelPairs) -> float:
    """Return the mean F1 of all labels that are actual or predicted."""
    return float(f1_score(*zip(*pairs, strict=True), average="macro"))


def compute_cohen_kappa(pairs: LabelPairs) -> float | None:
    """Return None if `pairs` has only one distinct label."""
    if len({label for pair in pairs for label in pair}) < 2:
        return None
    return float(cohen_kappa_score(*zip(*pairs, strict=True)))


def compute_correlation(
    pairs: Sequence[tuple[float, float]], use_ranks: bool
) -> tuple[float, float] | None:
    """Return Spearman's or Pearson's coefficient and its p-value, or None if undefined."""
    variables = list(zip(*pairs, strict=True))
    if len(pairs) < 3 or any(len(set(values)) < 2 for values in variables):
        return None
    result = (spearmanr if use_ranks else pearsonr)(*variables)
    return float(result.statistic), float(result.pvalue)


def compute_krippendorff_alpha(items: Iterable[Sequence[str]]) -> float | None:
    """Return nominal alpha, or None if undefined. Items may differ in their number of labels."""
    triples = [
        (coder, item, label)
        for item, labels in enumerate(items)
        if len(labels) > 1
        for coder, label in enumerate(labels)
    ]
    if len({label for _, _, label in triples}) < 2:
        return None
    return float(AnnotationTask(triples).alpha())
