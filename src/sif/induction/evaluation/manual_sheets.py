"""The annotation sheets for scripts (section 5 of the paper), and the key that maps their items."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import GENERATED, GROUP_KEYS, SCRIPT_COLUMNS, Script, group_samples
from sif.io.files import StrPath
from sif.io.sheets import make_item_id, shuffle_items, write_sheet
from sif.io.tables import Record, write_table
from sif.seeds import derive_seed

SHEETS = {
    "relevance": (("event",), "relevant"),
    "order": (("first", "second"), "in_order"),
    "missing": (("script",), "missing"),
    "usability": (("script",), "usability"),
}
"""Each sheet's text columns, which follow `scenario`, and its answer column."""
KEY_COLUMNS = (*GROUP_KEYS, *SCRIPT_COLUMNS, *(f"{sheet}_item" for sheet in SHEETS))


def sample_strata(
    scripts: Iterable[Script], sample_count: int, last_tables: Mapping[str, str]
) -> list[Script]:
    """`sample_count` random scripts of each system and scenario, or all for a novel scenario.

    The method `paper` contributes the same samples before and after post-processing.
    """
    selected_scripts, annotated_tables = [], {("paper", GENERATED), *last_tables.items()}
    for samples in group_samples(scripts):
        group = dict(samples[0].group)
        if (group["method"], group["stage"]) in annotated_tables:
            seed = int(group["seed"])
            samples.sort(
                key=lambda script: derive_seed(seed, "sheets", script.scenario, script.sample)
            )
            if group["fold"] != FOLD_ALL:
                selected_scripts += samples[:sample_count]
            elif group["stage"] == last_tables[group["method"]]:
                selected_scripts += samples
    return selected_scripts


def build_items(script: Script) -> dict[str, list[Record]]:
    """The script's items, by sheet. Identical items of several systems get the same ID."""
    events = [event.lower() for event in script.events]
    texts_by_sheet: dict[str, Sequence[tuple[str, ...]]] = {
        "relevance": [(event,) for event in events],
        "order": list(pairwise(events)),
        **{sheet: [(join_numbered_steps(events),)] for sheet in ("missing", "usability")},
    }
    return {
        sheet: [
            {
                "item": make_item_id(sheet, script.scenario, *texts),
                "scenario": script.scenario,
                **dict(zip(text_columns, texts, strict=True)),
            }
            for texts in texts_by_sheet[sheet]
        ]
        for sheet, (text_columns, _) in SHEETS.items()
    }


def write_sheets(scripts: Sequence[Script], paths: Mapping[str, StrPath]) -> None:
    items_by_script = list(map(build_items, scripts))
    for sheet, (text_columns, answer_column) in SHEETS.items():
        rows = shuffle_items(item for items in items_by_script for item in items[sheet])
        write_sheet(paths[sheet], rows, ("scenario", *text_columns), answer_column)

    def build_key_rows() -> Iterator[Record]:
        for script, items_by_sheet in zip(scripts, items_by_script, strict=True):
            for index, row in enumerate(script.to_rows()):
                item_ids = {
                    f"{sheet}_item": items[index]["item"]
                    for sheet, items in items_by_sheet.items()
                    if index < len(items)
                }
                yield {**row, **item_ids}

    write_table(paths["key"], KEY_COLUMNS, build_key_rows())
