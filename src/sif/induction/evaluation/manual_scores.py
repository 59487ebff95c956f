"""The paper's Tables 5 and 6, inter-annotator agreement, and correlations with the metrics."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean

from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.evaluation.manual_sheets import SHEETS, build_items
from sif.induction.evaluation.summary import SYSTEM_STAGE_KEYS
from sif.induction.metrics.definitions import METRICS
from sif.induction.metrics.scores import KeyValues, score_groups, score_scenarios
from sif.induction.paraphrases import EmbedFunction
from sif.induction.script import Script, group_by_scenario
from sif.io.files import StrPath
from sif.io.sheets import read_answers
from sif.io.tables import Record, group_rows, read_table, write_table
from sif.stats import compute_cohen_kappa, compute_correlation

PERCENT_BY_ANSWER = {"yes": 100, "y": 100, "1": 100, "no": 0, "n": 0, "0": 0}
SCALES = {"missing": list("1234"), "usability": list("12345")}
CHOICES = {"relevant": list(PERCENT_BY_ANSWER), "in_order": list(PERCENT_BY_ANSWER), **SCALES}
MANUAL_COLUMNS = tuple(
    name for sheet in SHEETS for name in (sheet, f"{sheet}_items", f"published_{sheet}")
)
COLUMNS_BY_TABLE = {
    "table5": (*SYSTEM_STAGE_KEYS, *MANUAL_COLUMNS, *METRICS),
    "table6": ("method", "scenario", *MANUAL_COLUMNS),
    "agreement": ("sheet", "measure", "items", "value"),
    "correlations": ("over", "sheet", "metric", "count", "pearson", "pearson_p", "rho", "rho_p"),
}


def map_items_to_sheets(scripts: Iterable[Script]) -> dict[str, str]:
    return {
        str(item["item"]): sheet
        for script in scripts
        for sheet, items in build_items(script).items()
        for item in items
    }


class Annotations:
    """Ratings of relevance and order are 0 or 100. The others are on their `SCALES`."""

    def __init__(self, scripts: Iterable[Script], sheet_paths: Iterable[StrPath]) -> None:
        self._sheet_by_item = map_items_to_sheets(scripts)
        answer_columns = {item: SHEETS[sheet][1] for item, sheet in self._sheet_by_item.items()}
        self._ratings_by_item = {
            item: {
                annotator: _parse_rating(self._sheet_by_item[item], answer)
                for annotator, answer in answers.items()
            }
            for item, answers in read_answers(sheet_paths, CHOICES, answer_columns).items()
        }

    def compute_scores(self, scripts: Iterable[Script]) -> dict[str, object]:
        """Means over the rated items.

        An order item is included only if every annotator rated both of its events relevant.
        """
        item_means: dict[str, list[float]] = {sheet: [] for sheet in SHEETS}
        for script in scripts:
            ratings = {
                sheet: list(map(self._get_ratings, items))
                for sheet, items in build_items(script).items()
            }
            is_relevant = [bool(values) and all(values) for values in ratings["relevance"]]
            ratings["order"] = [
                values
                for index, values in enumerate(ratings["order"])
                if all(is_relevant[index : index + 2])
            ]
            for sheet in SHEETS:
                item_means[sheet] += map(fmean, filter(None, ratings[sheet]))
        counts = {f"{sheet}_items": len(means) for sheet, means in item_means.items()}
        return {**{sheet: fmean(means) for sheet, means in item_means.items() if means}, **counts}

    def compute_agreement(self) -> Iterator[Record]:
        """A row for each sheet, with the mean agreement over all pairs of annotators."""
        for sheet in SHEETS:
            item_ratings = [
                ratings
                for item, ratings in self._ratings_by_item.items()
                if self._sheet_by_item[item] == sheet
            ]
            pairs_by_annotators: dict[tuple[str, str], list[tuple[int, int]]] = {}
            for ratings in item_ratings:
                for annotator_a, annotator_b in combinations(sorted(ratings), 2):
                    pair = ratings[annotator_a], ratings[annotator_b]
                    pairs_by_annotators.setdefault((annotator_a, annotator_b), []).append(pair)
            values = [
                value
                for pairs in pairs_by_annotators.values()
                if (value := _compute_pair_agreement(sheet, pairs)) is not None
            ]
            yield {
                "sheet": sheet,
                "measure": "Spearman's rho" if sheet in SCALES else "Cohen's kappa",
                "items": sum(len(ratings) > 1 for ratings in item_ratings),
                "value": fmean(values) if values else None,
            }

    def _get_ratings(self, item: Record) -> list[int]:
        return list(self._ratings_by_item.get(str(item["item"]), {}).values())


def write_manual_tables(
    scripts: Sequence[Script],
    annotations: Annotations,
    corpus: Sequence[Script],
    embed: EmbedFunction | None,
    published_paths: Mapping[str, StrPath],
    output_paths: Mapping[str, StrPath],
    key_label: Mapping[str, str],
) -> None:
    novel_scripts = [script for script in scripts if ("fold", FOLD_ALL) in script.group]
    test_scripts = [script for script in scripts if ("fold", FOLD_ALL) not in script.group]

    def build_score_rows(keys: Sequence[str]) -> list[Record]:
        """Automatic and manual scores for each group."""
        metric_rows = score_groups(score_scenarios(test_scripts, corpus, keys, embed), keys)
        groups = _group_scripts(test_scripts, keys)
        return [
            {**row, **annotations.compute_scores(groups[tuple(str(row[key]) for key in keys)])}
            for row in metric_rows
        ]

    system_rows = build_score_rows(SYSTEM_STAGE_KEYS)
    script_rows = build_score_rows((*SYSTEM_STAGE_KEYS, "scenario", "sample"))
    novel_rows = _score_novel_scenarios(novel_scripts, annotations)
    tables: dict[str, Iterable[Record]] = {
        "table5": _join_published(system_rows, published_paths["table5"], ("prompt", "stage")),
        "table6": _join_published(novel_rows, published_paths["table6"], ["scenario"]),
        "agreement": annotations.compute_agreement(),
        "correlations": (
            *_compute_correlations("systems", system_rows),
            *_compute_correlations("scripts", script_rows),
        ),
    }
    for name, rows in tables.items():
        labeled_rows = ({**row, **key_label} for row in rows)
        write_table(output_paths[name], (*COLUMNS_BY_TABLE[name], *key_label), labeled_rows)


def _parse_rating(sheet: str, answer: str) -> int:
    return int(answer) if sheet in SCALES else PERCENT_BY_ANSWER[answer]


def _compute_pair_agreement(sheet: str, pairs: Sequence[tuple[int, int]]) -> float | None:
    if sheet not in SCALES:
        return compute_cohen_kappa([(str(rating_a), str(rating_b)) for rating_a, rating_b in pairs])
    correlation = compute_correlation(pairs, use_ranks=True)
    return correlation[0] if correlation else None


def _group_scripts(scripts: Iterable[Script], keys: Sequence[str]) -> dict[KeyValues, list[Script]]:
    groups: dict[KeyValues, list[Script]] = {}
    for script in scripts:
        groups.setdefault(script.get_values(keys), []).append(script)
    return groups


def _score_novel_scenarios(scripts: Sequence[Script], annotations: Annotations) -> Iterator[Record]:
    """A row for each method and scenario, and a row with each method's macro average."""
    for (method,), method_scripts in _group_scripts(scripts, ["method"]).items():
        rows = [
            {"method": method, "scenario": scenario, **annotations.compute_scores(group)}
            for scenario, group in group_by_scenario(method_scripts).items()
        ]
        means = {
            sheet: fmean(values)
            for sheet in SHEETS
            if (values := [_get_number(row, sheet) for row in rows if sheet in row])
        }
        totals = annotations.compute_scores(method_scripts)
        yield from (*rows, {"method": method, "scenario": "mean", **totals, **means})


def _join_published(rows: Iterable[Record], path: StrPath, keys: Sequence[str]) -> Iterator[Record]:
    """Add the published scores to the rows of the method `paper`, joined on `keys`."""
    published_rows = group_rows(read_table(path, keys), keys)
    for row in rows:
        values = tuple(str(row[key]) for key in keys)
        matches = published_rows.get(values, []) if row["method"] == "paper" else []
        fields = {f"published_{sheet}": match.get(sheet) for match in matches for sheet in SHEETS}
        yield {**row, **fields}


def _compute_correlations(level: str, rows: Sequence[Record]) -> Iterator[Record]:
    for sheet in SHEETS:
        for metric in METRICS:
            pairs = [(_get_number(row, sheet), _get_number(row, metric)) for row in rows]
            pairs = [pair for pair in pairs if not math.isnan(sum(pair))]
            pearson, spearman = (
                compute_correlation(pairs, use_ranks) for use_ranks in (False, True)
            )
            if pearson and spearman:
                fields = level, sheet, metric, len(pairs), *pearson, *spearman
                yield dict(zip(COLUMNS_BY_TABLE["correlations"], fields, strict=True))


def _get_number(row: Record, column: str) -> float:
    return float(str(row.get(column, math.nan)))
