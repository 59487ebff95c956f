"""A blind rating sheet of scripts from several sources, and each source's usable fraction.

python benchmarks/blind_reading.py draw DIRECTORY SOURCE=TABLE:COUNT ...
python benchmarks/blind_reading.py tally DIRECTORY RATINGS.tsv ...

`draw` writes sheet.tsv for the raters, and key.tsv, which maps IDs to sources. It samples each
source's scripts, stratified by scenario. Raters must not see key.tsv. A rating table has `id` and
`sense`, from 1 to 5, where 4 and 5 are usable. `tally` also writes rated.tsv, the input of
benchmarks/critic.py.
"""

import sys
from itertools import chain, zip_longest
from pathlib import Path
from statistics import fmean

from scipy.stats import binomtest

from sif.induction.parsing import join_numbered_steps
from sif.induction.script import Script, group_by_scenario, read_scripts
from sif.io.tables import group_rows, print_table, read_table, read_tables, write_table
from sif.seeds import make_rng

KEY_COLUMNS = ("id", "source", "scenario", "text")


def sample_stratified_scripts(
    scripts: list[Script], script_count: int, source: str
) -> list[Script]:
    rng = make_rng("blind reading", source)
    strata = [rng.sample(group, len(group)) for group in group_by_scenario(scripts).values()]
    rng.shuffle(strata)
    return list(filter(None, chain(*zip_longest(*strata))))[:script_count]


def write_sheet(output_directory: Path, *sources: str) -> None:
    items = []
    for specification in sources:
        source, _, remainder = specification.partition("=")
        table_path, _, script_count = remainder.rpartition(":")
        for script in sample_stratified_scripts(
            read_scripts(table_path), int(script_count), source
        ):
            text = join_numbered_steps(event.lower().rstrip(" .") for event in script.events)
            items.append({"source": source, "scenario": script.scenario, "text": text})
    make_rng("blind reading").shuffle(items)
    items = [{"id": number, **item} for number, item in enumerate(items, 1)]
    write_table(output_directory / "key.tsv", KEY_COLUMNS, items)
    write_table(output_directory / "sheet.tsv", ("id", "scenario", "text"), items)


def summarize_ratings(output_directory: Path, *rating_paths: str) -> None:
    rows_by_id = group_rows(read_tables(rating_paths, ("id", "sense")), ["id"])
    items = [
        {**item, "ratings": [row.get_number("sense") for row in rows_by_id[item["id"],]]}
        for item in read_table(output_directory / "key.tsv", KEY_COLUMNS)
    ]
    rated_items = ({**item, "rating": fmean(item["ratings"])} for item in items)
    write_table(output_directory / "rated.tsv", (*KEY_COLUMNS, "rating"), rated_items)
    rows = []
    for (source,), group in sorted(group_rows(items, ["source"]).items()):
        ratings = [rating for item in group for rating in item["ratings"]]
        usable_fraction = fmean(rating >= 4 for rating in ratings)
        low, high = binomtest(round(usable_fraction * len(group)), len(group)).proportion_ci(
            method="wilson"
        )
        agreement = fmean(len({rating >= 4 for rating in item["ratings"]}) == 1 for item in group)
        statistics = {"usable": usable_fraction, "low": low, "high": high, "mean": fmean(ratings)}
        rows.append(
            {"source": source, "scripts": len(group), **statistics, "readers_agree": agreement}
        )
    print_table(sys.stdout, list(rows[0]), rows)


if __name__ == "__main__":
    {"draw": write_sheet, "tally": summarize_ratings}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
