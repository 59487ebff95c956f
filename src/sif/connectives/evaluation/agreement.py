"""Annotation sheets with the connective masked, and the paper's Tables 2 to 6 from the answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from sif.connectives.extraction.spans import find_first_connective
from sif.connectives.relations import NONE, RELATIONS, match_relations
from sif.io.sheets import make_item_id, shuffle_items
from sif.io.tables import Record, Row
from sif.stats import compute_accuracy, compute_krippendorff_alpha, compute_macro_f1

VALID_ANSWERS = (*RELATIONS, NONE)
BLANK = "_____"
KEY_COLUMNS = ("item", "id", "connective", "text")
AGREEMENT_COLUMNS = ("measure", "items", "value")
CONSISTENCY_COLUMNS = (
    *("agreement", "items"),
    *(f"{metric}_{phase}" for metric in ("accuracy", "macro_f1") for phase in ("before", "after")),
)
HUMAN_CONFUSION_COLUMNS = ("majority", "before", "after", "items")

AnswersByItem = Mapping[str, Sequence[str]]


def get_item_id(response: Mapping[str, str]) -> str:
    return make_item_id(response["prompt"], response["text"])


def list_resampled_responses(corrected_rows: Iterable[Row]) -> list[dict[str, str]]:
    """Return the resampled responses, each with its new text in `text`."""
    return [{**row, "text": row["redrawn"]} for row in corrected_rows if row.get("redrawn")]


def select_sheet_items(corrected_rows: Sequence[Row], limit: int) -> list[Record]:
    """Return at most `limit` original responses, shuffled with their resampled responses."""
    original_items = shuffle_items(_mask_connectives(corrected_rows))[:limit]
    selected_ids = {item["item"] for item in original_items}
    selected_rows = (row for row in corrected_rows if get_item_id(row) in selected_ids)
    resampled_items = _mask_connectives(list_resampled_responses(selected_rows))
    return shuffle_items([*original_items, *resampled_items])


def find_majority(answers: Sequence[str]) -> tuple[str, int] | None:
    """Return the relation that over half of the annotators chose, and its vote count."""
    relation, vote_count = Counter(answers).most_common(1)[0]
    return (relation, vote_count) if 2 * vote_count > len(answers) else None


def compute_annotator_agreement(
    responses: Sequence[Row], answers: AnswersByItem
) -> Iterator[Record]:
    """Tables 2 and 3: the sizes of the majorities, their relations, and Krippendorff's alpha."""
    items = [labels for _, labels in _pair_with_answers(responses, answers)]
    if not items:
        return
    majorities = [majority for majority in map(find_majority, items) if majority]
    vote_histogram = Counter(vote_count for _, vote_count in majorities)
    counts = {f"{size} agree": vote_histogram[size] for size in sorted(vote_histogram)[::-1]}
    for measure, count in {**counts, "no majority": len(items) - len(majorities)}.items():
        yield {"measure": measure, "items": count, "value": count / len(items)}
    for relation, count in sorted(Counter(relation for relation, _ in majorities).items()):
        yield {"measure": f"majority: {relation}", "items": count, "value": count / len(majorities)}
    yield {"measure": "alpha", "items": len(items), "value": compute_krippendorff_alpha(items)}


def compute_consistency(corrected_rows: Sequence[Row], answers: AnswersByItem) -> Iterator[Record]:
    """Tables 4 to 6: agreement with the annotators' relation, before and after relabeling."""
    items_by_level: dict[str, list[tuple[tuple[str, ...], Row]]] = {}
    for row, labels in _pair_coherent_with_answers(corrected_rows, answers):
        if majority := find_majority(labels):
            for level in (f"{majority[1]} agree", "majority"):
                items_by_level.setdefault(level, []).append(((majority[0],), row))
        # More than one relation can hold, so any that two annotators chose counts as correct.
        votes = Counter(sorted(labels)).most_common()
        if supported_relations := tuple(label for label, count in votes if count > 1):
            items_by_level.setdefault("at least 2", []).append((supported_relations, row))
    for level, level_items in sorted(items_by_level.items()):
        scores: dict[str, object] = {"agreement": level, "items": len(level_items)}
        for phase, column in (("before", "connective"), ("after", "after")):
            pairs = [match_relations(relations, row[column]) for relations, row in level_items]
            scores |= {
                f"accuracy_{phase}": compute_accuracy(pairs),
                f"macro_f1_{phase}": compute_macro_f1(pairs),
            }
        yield scores


def compute_human_confusion(
    corrected_rows: Sequence[Row], answers: AnswersByItem
) -> Iterator[Record]:
    """Figures 1 and 2: the majority relation against the original and the relabeled relation."""
    counts = Counter(
        (
            majority[0],
            *(match_relations((majority[0],), row[key])[1] for key in ("connective", "after")),
        )
        for row, labels in _pair_coherent_with_answers(corrected_rows, answers)
        if (majority := find_majority(labels))
    )
    for key, count in sorted(counts.items()):
        yield dict(zip(HUMAN_CONFUSION_COLUMNS, (*key, count), strict=True))


def _mask_connectives(responses: Iterable[Mapping[str, str]]) -> Iterator[Record]:
    for row in responses:
        if span := find_first_connective(row["text"]):
            masked_text = row["text"][: span.start] + BLANK + row["text"][span.end :]
            yield {
                **row,
                "item": get_item_id(row),
                "sentence": masked_text,
                "connective": span.connective,
            }


def _pair_with_answers(
    responses: Sequence[Row], answers: AnswersByItem
) -> list[tuple[Row, Sequence[str]]]:
    rows_by_item = {get_item_id(row): row for row in responses}
    return [(row, answers[item]) for item, row in rows_by_item.items() if item in answers]


def _pair_coherent_with_answers(
    corrected_rows: Sequence[Row], answers: AnswersByItem
) -> list[tuple[Row, Sequence[str]]]:
    """As in the paper, exclude the responses whose predicted label is `none`."""
    return [
        (row, labels)
        for row, labels in _pair_with_answers(corrected_rows, answers)
        if row["after"] != NONE
    ]
