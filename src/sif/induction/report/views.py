"""Rows that the section derives from table4.tsv and comparisons.tsv."""

from collections.abc import Iterator, Sequence

from sif.induction.evaluation.summary import SYSTEM_STAGE_KEYS
from sif.io.tables import Record, group_rows
from sif.report.columns import TextRow, is_inconclusive

COMPARISON_KEYS = (*SYSTEM_STAGE_KEYS, "against_method", "against_stage")


def find_best_systems(
    table4: Sequence[TextRow], comparisons: Sequence[TextRow]
) -> Iterator[Record]:
    """For each method, the first and last stage of the LM and prompt with the highest BLEU."""
    tests_by_key = group_rows(comparisons, (*COMPARISON_KEYS, "metric"))
    system_rows = (row for row in table4 if row["method"] != "human")
    for method_rows in group_rows(system_rows, ["method"]).values():
        systems = group_rows(method_rows, ("lm", "prompt")).values()
        best_stages = max(systems, key=lambda stages: float(stages[-1]["bleu"]))
        first_row, last_row = best_stages[0], best_stages[-1]
        key = (
            *(last_row[name] for name in SYSTEM_STAGE_KEYS),
            first_row["method"],
            first_row["stage"],
            "bleu",
        )
        yield {
            "first": first_row,
            "last": last_row,
            "system_count": len(systems),
            "is_inconclusive": any(map(is_inconclusive, tests_by_key.get(key, ()))),
        }


def pivot_comparisons(comparisons: Sequence[TextRow]) -> Iterator[TextRow]:
    """A row for each compared pair, with a lowercase column for each metric."""
    for key, tests in group_rows(comparisons, COMPARISON_KEYS).items():
        row = dict(zip(COMPARISON_KEYS, key, strict=True))
        for test in tests:
            metric, p_value = test["metric"].lower(), test["p_value"]
            row[metric] = test["difference"]
            row |= {f"{metric}_{bound}": test[bound] for bound in ("low", "high")}
            row[f"{metric}_note"] = p_value and f"p = {float(p_value):.2g}"
        yield row
