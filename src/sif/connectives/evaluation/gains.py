"""A method's gain in the fraction of connectives that have the annotators' relation."""

from collections.abc import Iterator, Sequence
from statistics import fmean

lazy from scipy.stats import ttest_1samp

from sif.connectives.evaluation.agreement import AnswersByItem, find_majority, get_item_id
from sif.connectives.relations import NONE, get_relations
from sif.io.tables import Record, Row

GAIN_COLUMNS = ("correction", "items", "before", "after", "gain", "low", "high")

Outcome = tuple[bool, bool]
"""Whether a sentence agrees with the annotators, before and after correction."""


def compute_gains(corrected_rows: Sequence[Row], answers: AnswersByItem) -> Iterator[Record]:
    """A sentence with no majority, or a majority for `none`, agrees with no connective.

    `replacement` counts all labeled original responses. `resampling` counts the final responses
    instead, and excludes those that have no connective or no label.
    """
    replacement_outcomes: list[Outcome] = []
    final_outcomes: list[Outcome] = []
    resample_is_labeled = []
    for item, row in {get_item_id(row): row for row in corrected_rows}.items():
        if item not in answers:
            continue
        was_consistent = _is_consistent(row["connective"], answers[item])
        final_connective = row["connective" if row["after"] == NONE else "after"]
        replacement_outcomes.append(
            (was_consistent, _is_consistent(final_connective, answers[item]))
        )
        if row["outcome"] != "resampled":
            final_outcomes.append(replacement_outcomes[-1])
        elif row["redrawn_after"]:
            labels = answers.get(get_item_id({**row, "text": row["redrawn"]}))
            resample_is_labeled.append(bool(labels))
            if labels:
                final_outcomes.append(
                    (was_consistent, _is_consistent(row["redrawn_after"], labels))
                )
    if replacement_outcomes:
        yield {"correction": "replacement", **_summarize_gain(replacement_outcomes)}
    if any(resample_is_labeled):
        yield {"correction": "resampling", **_summarize_gain(final_outcomes)}


def _is_consistent(connective: str, labels: Sequence[str]) -> bool:
    majority = find_majority(labels)
    return majority is not None and majority[0] in get_relations(connective)


def _summarize_gain(outcomes: Sequence[Outcome]) -> Record:
    """Include a paired 95% t confidence interval, unless the differences are constant."""
    rate_before, rate_after = (fmean(values) for values in zip(*outcomes, strict=True))
    row = {
        "items": len(outcomes),
        "before": rate_before,
        "after": rate_after,
        "gain": rate_after - rate_before,
    }
    differences = [is_consistent - was_consistent for was_consistent, is_consistent in outcomes]
    if len(set(differences)) > 1:
        row["low"], row["high"] = map(float, ttest_1samp(differences, 0).confidence_interval())
    return row
