"""A run's test scenarios, which determine whether published scores are comparable."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from sif.induction.corpus.folds import PAPER_FOLDS
from sif.induction.evaluation.bootstrap import MIN_SCENARIOS
from sif.io.tables import read_table
from sif.report.columns import TextRow


@dataclass(frozen=True)
class HeldOutSet:
    scenario_count: int
    fold_count: int
    is_from_descript: bool
    """Whether all its scenarios are DeScript's, in the published folds."""
    is_all_of_descript: bool
    min_scenario_count: int = MIN_SCENARIOS
    """The minimum `scenario_count` for confidence intervals."""

    @classmethod
    def from_scores(cls, scenario_scores: Iterable[TextRow]) -> Self:
        published_rows = (row for row in read_table(PAPER_FOLDS, ()) if row["role"] == "test")
        published_pairs, tested_pairs = map(
            _get_fold_scenario_pairs, (published_rows, scenario_scores)
        )
        fold_count = len({fold for fold, _ in tested_pairs})
        return cls(
            len(tested_pairs),
            fold_count,
            tested_pairs <= published_pairs,
            tested_pairs == published_pairs,
        )

    @property
    def has_intervals(self) -> bool:
        return self.scenario_count >= self.min_scenario_count

    def mask_published_scores(self, rows: Sequence[TextRow]) -> Sequence[TextRow]:
        """Clear the `published_` columns whose scores come from other scenarios.

        The published BLEU is a mean over all folds, and the published ratings are of a sample.
        """
        empty_fields = {
            column: ""
            for column in (rows[0] if rows else ())
            if column.startswith("published_")
            and not (self.is_all_of_descript if "bleu" in column else self.is_from_descript)
        }
        return [{**row, **empty_fields} for row in rows] if empty_fields else rows


def _get_fold_scenario_pairs(rows: Iterable[TextRow]) -> set[tuple[str, str]]:
    return {(row["fold"], row["scenario"]) for row in rows}
