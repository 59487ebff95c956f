"""A blind sheet of the SIF authors' Sequence outputs: unrepaired, and after each repair method.

python benchmarks/repair_sheet.py OUTPUTS SHEET KEY [--cache FILE]

The methods are the authors' SIF and `verified`. SHEET has one row per distinct script, and KEY has
one row per system and script.
"""

import argparse
from pathlib import Path

from repair_models import load_repair

from sif.induction.methods import METHODS
from sif.induction.parsing import join_numbered_steps
from sif.induction.script import Script, read_scripts
from sif.io.tables import write_table
from sif.seeds import make_rng

SAMPLES = ("1",)


def read_published_outputs(path: Path, stage: str) -> list[Script]:
    return [
        script
        for script in read_scripts(path)
        if script.get_values(("prompt", "stage")) == ("sequence", stage)
        and script.sample in SAMPLES
    ]


def write_sheet(
    scripts_by_system: dict[str, list[Script]], sheet_path: Path, key_path: Path
) -> None:
    rows = [
        {
            "system": name,
            "sample": script.sample,
            "scenario": script.scenario,
            "script": _format_script(script),
        }
        for name, scripts in scripts_by_system.items()
        for script in scripts
    ]
    unique_items = sorted({(row["scenario"], row["script"]) for row in rows})
    make_rng("repair sheet").shuffle(unique_items)
    ids = {item: number for number, item in enumerate(unique_items, 1)}
    items = ({"id": ids[item], "scenario": item[0], "script": item[1]} for item in unique_items)
    write_table(sheet_path, ("id", "scenario", "script"), items)
    key_rows = ({"id": ids[row["scenario"], row.pop("script")], **row} for row in rows)
    write_table(key_path, ("id", "system", "scenario", "sample"), key_rows)


def _format_script(script: Script) -> str:
    return join_numbered_steps([event.lower() for event in script.events])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("outputs", "sheet", "key", "--cache"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    generated_scripts = read_published_outputs(options.outputs, "generated")
    repaired_by_system = {
        "theirs": read_published_outputs(options.outputs, "reordered"),
        "ours": load_repair(METHODS["verified"].stages, options.cache)(generated_scripts).scripts,
    }
    write_sheet({"none": generated_scripts, **repaired_by_system}, options.sheet, options.key)
