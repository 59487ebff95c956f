"""Tables 3 and 4 of Sancheti and Rudinger (2022), in their layout and with a run's scores."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from sif.io.files import StrPath, open_output
from sif.io.tables import Row, group_rows, read_table
from sif.report.table_formatting import BoldText, FormattedTable

PAPER_PROMPTS = ("Tokens", "Expect", "Sequence", "AllTokens", "Describe", "Direct", "Ordered")
LM_KIND_LABELS = {
    "zero-shot": "zero-shot",
    "few-shot": "few-shot",
    "scratch": "from scratch",
    "encoder-decoder": "fine-tuned",
    "finetuned": "fine-tuned",
}
"""In the order of the paper's rows."""
STAGE_LABELS = {
    "relevant": "Relevance",
    "deduplicated": "De-duplicate",
    "reordered": "Reorder",
    "selected": "Select",
}
NOT_RUN_MARK = "\N{EN DASH}"

RowGroup = list[tuple[str, list[Row]]]
"""For each line, its label and a row of scores for each prompt that was run."""


@dataclass(frozen=True)
class RunMetadata:
    """The settings that a caption states, in addition to the rows' folds and seeds."""

    corpus: str
    fold_count: int
    samples: int
    """The number of scripts that are scored for each scenario."""
    pools: Mapping[str, int]
    """The number of scripts that each method samples for each scenario."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """Display names, by the LM's name in the config."""


def write_paper_tables(
    table3: StrPath, table4: StrPath, metadata: RunMetadata, outputs: Mapping[str, StrPath]
) -> None:
    """`outputs` has a path for each of `table3_tex`, `table3_md`, `table4_tex` and `table4_md`."""
    results, stages = (list(read_table(path, ("lm", "bleu"))) for path in (table3, table4))
    for name, table in build_paper_tables(results, stages, metadata).items():
        for suffix, text in (("tex", table.render_latex()), ("md", table.render_markdown())):
            with open_output(outputs[f"{name}_{suffix}"]) as file:
                file.write(text)


def build_paper_tables(
    table3: Sequence[Row], table4: Sequence[Row], metadata: RunMetadata
) -> dict[str, FormattedTable]:
    references = [row for row in table4 if row["method"] == "human"]
    stages = [row for row in table4 if row["method"] != "human"]
    results = [row for row in table3 if row["kind"] != "human"]
    results.sort(key=lambda row: list(LM_KIND_LABELS).index(_get_lm_kind(row)))
    kind_labels = {row["lm"]: LM_KIND_LABELS[_get_lm_kind(row)] for row in results}
    lm_labels = {lm: f"{metadata.titles.get(lm, lm)} ({kind})" for lm, kind in kind_labels.items()}
    notes = list(_list_method_notes(stages, metadata))
    notes += [
        f"Reference scripts, scored against each other, get {_format_score(row)}."
        for row in references
    ]
    ablation_title = "Ablation of post-processing. A row with + adds one step to the row above it."
    return {
        "table3": _build_table(
            "results", "Automatic evaluation.", _group_results(results, lm_labels), metadata, notes
        ),
        "table4": _build_table(
            "ablation", ablation_title, _group_ablations(stages, lm_labels), metadata, notes
        ),
    }


def _get_lm_kind(row: Row) -> str:
    return row["kind"].split()[0]  # as in "few-shot encoder-decoder"


def _get_method_label(method: str) -> str:
    return "SIF" if method == "paper" else method


def _group_results(rows: Sequence[Row], lm_labels: Mapping[str, str]) -> list[RowGroup]:
    """All LMs without post-processing, and then all LMs after each method."""
    rows = sorted(rows, key=lambda row: {"none": 0, "paper": 1}.get(row["postprocessing"], 2))
    return [
        [
            (
                lm_labels[lm] + ("" if method == "none" else f" + {_get_method_label(method)}"),
                scores,
            )
            for (lm,), scores in group_rows(grouped_rows, ["lm"]).items()
        ]
        for (method,), grouped_rows in group_rows(rows, ["postprocessing"]).items()
    ]


def _group_ablations(rows: Sequence[Row], lm_labels: Mapping[str, str]) -> list[RowGroup]:
    """A group for each LM and method, with a line for each step."""
    groups = []
    for (lm, method), grouped_rows in group_rows(rows, ("lm", "method")).items():
        stages = group_rows(grouped_rows, ["stage"])
        labels = [
            lm_labels[lm],
            *(f"+ {STAGE_LABELS.get(stage, stage)}" for (stage,) in list(stages)[1:]),
        ]
        labels[-1] += f" (= {_get_method_label(method)})"
        groups.append(list(zip(labels, stages.values(), strict=True)))
    return groups


def _build_table(
    name: str, title: str, groups: Sequence[RowGroup], metadata: RunMetadata, notes: Sequence[str]
) -> FormattedTable:
    rows = [row for group in groups for _, scores in group for row in scores]
    prompts = _get_prompt_titles(rows)
    # A score whose folds or seeds differ from the majority's is incomparable, and gets a footnote.
    majority_key, *other_keys = (
        key for key, _ in Counter(map(_get_folds_and_seeds, rows)).most_common()
    )
    footnote_marks = {key: f"[{number}]" for number, key in enumerate(other_keys, 1)}
    comparable_rows = group_rows(
        (row for row in rows if _get_folds_and_seeds(row) == majority_key), ["prompt"]
    )
    best_bleu = {
        prompt: max(map(_get_bleu, grouped_rows))
        for (prompt,), grouped_rows in comparable_rows.items()
        if len(grouped_rows) > 1
    }

    def format_cell(scores: Sequence[Row], prompt: str) -> str:
        if not (row := next((row for row in scores if row["prompt"] == prompt), None)):
            return NOT_RUN_MARK
        if mark := footnote_marks.get(_get_folds_and_seeds(row)):
            return f"{_format_score(row)} {mark}"
        text = _format_score(row)
        return BoldText(text) if _get_bleu(row) == best_bleu.get(prompt) else text

    line_numbers = count(1)
    body = [
        [
            [
                f"({next(line_numbers)}) {label}",
                *(format_cell(scores, prompt) for prompt in prompts),
            ]
            for label, scores in group
        ]
        for group in groups
    ]
    caption = [
        title,
        f"Cells give BLEU for each prompt on held-out scenarios of {metadata.corpus}, "
        f"{_describe_aggregation(*majority_key, metadata)}.",
        *(
            f"{mark} is {_describe_aggregation(*key, metadata)}."
            for key, mark in footnote_marks.items()
        ),
        *(["The highest score of each column is in bold."] if best_bleu else []),
        *(
            ["A dash marks a combination that was not run."]
            if any(NOT_RUN_MARK in line for group in body for line in group)
            else []
        ),
        *notes,
    ]
    return FormattedTable(f"sif-{name}", " ".join(caption), ["Model", *prompts.values()], body)


def _get_prompt_titles(rows: Iterable[Row]) -> dict[str, str]:
    """The paper's prompts in its order, and then the custom prompts."""
    used_prompts = dict.fromkeys(row["prompt"] for row in rows)
    paper_titles = {
        title.lower(): title for title in PAPER_PROMPTS if title.lower() in used_prompts
    }
    return paper_titles | {name: name for name in used_prompts if name not in paper_titles}


def _get_bleu(row: Row) -> float:
    return round(row.get_number("bleu"), 1)


def _format_score(row: Row) -> str:
    deviation = f" ({row.get_number('bleu_sd'):.1f})" if row["bleu_sd"] else ""
    return f"{_get_bleu(row):.1f}{deviation}"


def _get_folds_and_seeds(row: Row) -> tuple[str, str]:
    return row["folds"], row["seeds"]


def _describe_aggregation(folds: str, seeds: str, metadata: RunMetadata) -> str:
    fold_numbers, seed_count = folds.split(), len(seeds.split())
    if len(fold_numbers) == 1:
        text = f"in fold {folds} of {metadata.fold_count}"
    elif len(fold_numbers) == metadata.fold_count:
        text = f"as the mean (and standard deviation) over all {metadata.fold_count} folds"
    else:
        fold_list = f"{', '.join(fold_numbers[:-1])} and {fold_numbers[-1]}"
        text = (
            f"as the mean (and standard deviation) over folds {fold_list} of {metadata.fold_count}"
        )
    return text + (f", with each fold averaged over {seed_count} seeds" if seed_count > 1 else "")


def _list_method_notes(stages: Sequence[Row], metadata: RunMetadata) -> Iterator[str]:
    methods = dict.fromkeys(row["method"] for row in stages)
    if "paper" in methods:
        yield "SIF is the post-processing of Sancheti and Rudinger (2022)."
    yield f"Each scenario has {metadata.samples} generated script{'s' * (metadata.samples > 1)}."
    for method in methods:
        if metadata.pools[method] > metadata.samples:
            yield (
                f"Method {method} selects from {metadata.pools[method]} samples, all of which are "
                "scored before the selection."
            )
