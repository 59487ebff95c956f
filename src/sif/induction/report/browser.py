"""The data of the script browser. Each scenario is compressed separately, for lazy loading."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from sif.induction.corpus.folds import FOLD_ALL
from sif.induction.partial_order.drawing import render_svg
from sif.induction.report.history import build_history
from sif.io.files import StrPath
from sif.io.tables import Record, Row, group_rows, read_table
from sif.report.compression import compress_json

SCRIPT_KEYS = ("scenario", "sample")
SYSTEM_LABEL = "{lm}, prompt {prompt}, method {method}, seed {seed}"

type RowsByScript = Mapping[tuple[str, ...], list[Row]]


def build_scenario_entries(
    script_tables: Iterable[StrPath],
    change_tables: Iterable[StrPath],
    partial_orders: Iterable[StrPath],
) -> list[Record]:
    """Each scenario with its systems' final scripts. Novel scenarios come last."""
    declared_paths = {*map(Path, change_tables), *map(Path, partial_orders)}
    systems_by_scenario: dict[tuple[bool, str], dict[str, list[Record]]] = {}
    for path in map(Path, script_tables):
        rows = list(read_table(path, (*SCRIPT_KEYS, "stage", "event")))
        for scenario, entry in _build_script_entries(rows, path.parent, declared_paths):
            systems = systems_by_scenario.setdefault((rows[0]["fold"] == FOLD_ALL, scenario), {})
            systems.setdefault(SYSTEM_LABEL.format(**rows[0]), []).append(entry)
    return [
        {"name": name, "isNovel": is_novel, "systems": compress_json(list(systems.items()))}
        for (is_novel, name), systems in sorted(systems_by_scenario.items())
    ]


def _build_script_entries(
    rows: list[Row], directory: Path, declared_paths: Collection[Path]
) -> Iterator[tuple[str, Record]]:
    """The scenario and the entry of each script in the last stage of `rows`."""

    def read_by_script(file_name: str) -> RowsByScript:
        """Ignore an undeclared file, since it is a stale output of an earlier config."""
        path = directory / file_name
        is_declared = path in declared_paths
        return group_rows(read_table(path, SCRIPT_KEYS), SCRIPT_KEYS) if is_declared else {}

    scripts_by_stage = {
        stage: group_rows(stage_rows, SCRIPT_KEYS)
        for (stage,), stage_rows in group_rows(rows, ["stage"]).items()
    }
    changes_by_stage = {stage: read_by_script(f"{stage}.changes.tsv") for stage in scripts_by_stage}
    edges = read_by_script("partial_order.tsv")
    selection_notes = _describe_selections(scripts_by_stage, changes_by_stage)
    for key in scripts_by_stage[rows[-1]["stage"]]:
        scenario, sample = key
        events = {
            stage: [row["event"] for row in scripts.get(key, []) if row["event"]]
            for stage, scripts in scripts_by_stage.items()
        }
        changes = {stage: by_script.get(key, []) for stage, by_script in changes_by_stage.items()}
        entry = {
            "sample": sample,
            "stages": list(build_history(events, changes)),
            "selectionNotes": selection_notes.get(scenario, {}),
            "partialOrderSvg": render_svg(edges[key]) if key in edges else None,
        }
        yield scenario, entry


def _describe_selections(
    scripts_by_stage: Mapping[str, RowsByScript], changes_by_stage: Mapping[str, RowsByScript]
) -> dict[str, dict[str, str]]:
    """By scenario and stage: which samples the stage dropped, with the logged reasons."""
    notes: dict[str, dict[str, str]] = {}
    for previous_stage, stage in pairwise(scripts_by_stage):
        pools = group_rows(
            (rows[0] for rows in scripts_by_stage[previous_stage].values()), ["scenario"]
        )
        for (scenario,), pool in pools.items():
            dropped_samples = [
                _describe_dropped_sample(row["sample"], changes_by_stage[stage].get(key, []))
                for row in pool
                if (key := (scenario, row["sample"])) not in scripts_by_stage[stage]
            ]
            if dropped_samples:
                notes.setdefault(scenario, {})[stage] = (
                    f"Kept {len(pool) - len(dropped_samples)} of {len(pool)} samples. "
                    f"Dropped: {', '.join(dropped_samples)}."
                )
    return notes


def _describe_dropped_sample(sample: str, changes: list[Row]) -> str:
    if not changes:
        return sample
    original_sample = changes[0].get("copy_of")
    reason = f"copy of {original_sample}" if original_sample else changes[0]["reason"]
    return f"{sample} ({reason})"
