"""User-defined metrics and stages, on the command line and in `sif.frames`."""

import io
import math
import sys

import numpy as np
import pandas as pd
import pytest

from sif import frames
from sif.cli import main
from sif.errors import SifError

MODULE_SOURCE = """
def WordCount(script, references):
    return sum(len(event.split()) for event in script.events)


def DropLast(scripts):
    return [script.with_events(script.events[:-1]) for script in scripts]
"""


def make_frame(lengths_by_scenario):
    return pd.DataFrame(
        {"scenario": scenario, "sample": sample, "step": step, "event": f"do {step}"}
        for scenario, lengths in lengths_by_scenario.items()
        for sample, length in enumerate(lengths)
        for step in range(1, length + 1)
    )


SCRIPTS = make_frame({"tea": [1, 2, 6], "bus": [3, 4]})
REFERENCES = make_frame({"tea": [2, 4], "bus": [1, 3, 5]})


def count_events(script, references):
    return len(script.events)


def count_references(script, references):
    assert {reference.scenario for reference in references} <= {script.scenario}
    assert not any(reference is script for reference in references)
    return len(references)


def reverse_events(scripts):
    return [script.with_events(reversed(script.events)) for script in scripts]


@pytest.fixture
def run_command(tmp_path, monkeypatch, capsys):
    """Run `sif` in a directory with scripts.csv and the module MyLab. Return the output table."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "MyLab.py").write_text(MODULE_SOURCE)
    SCRIPTS.to_csv("scripts.csv", index=False)

    def run_main(*arguments):
        assert main(arguments) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out), sep="\t")

    yield run_main
    sys.modules.pop("MyLab", None)


def test_metrics_option_adds_column_without_references(run_command):
    table = run_command("score", "scripts.csv", "--metrics", "MyLab:WordCount")
    assert list(table) == ["diversity", "events", "wordcount", "scripts"]
    assert table["wordcount"].item() == 6.4


def test_compare_metrics_option_adds_row(run_command):
    table = run_command("compare", "scripts.csv", "scripts.csv", "--metrics", "MyLab:WordCount")
    assert table.set_index("metric").loc["wordcount", ["a", "difference"]].tolist() == [6.4, 0]


def test_steps_option_preserves_case_of_user_stage(run_command):
    table = run_command("repair", "scripts.csv", "--steps", "MyLab:DropLast,SELECT")
    assert table["event"].count() == len(SCRIPTS) - 5


@pytest.mark.parametrize("steps", [reverse_events, [reverse_events, "select", reverse_events]])
def test_repair_applies_callable_once(steps):
    table = frames.repair(make_frame({"tea": [3]}), steps=steps)
    assert table["event"].tolist() == ["do 3", "do 2", "do 1"]


def test_stage_that_removes_all_scripts_raises_error():
    with pytest.raises(SifError, match="returned no scripts"):
        frames.repair(SCRIPTS, steps=lambda scripts: [])


def test_metric_receives_scenario_references_except_the_scored_one():
    table = frames.score(SCRIPTS, REFERENCES, metrics=count_references, human=True)
    expected = [(3 * 2 + 2 * 3) / 5, (2 * 1 + 3 * 2) / 5]
    assert table["count_references"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("missing_value", [None, math.nan])
def test_mean_skips_scripts_without_score(missing_value):
    def count_long(script, references):
        return np.int64(len(script.events)) if len(script.events) > 2 else missing_value

    table = frames.score(SCRIPTS, metrics=[count_long, lambda *_: missing_value])
    assert table["count_long"].item() == pytest.approx((6 + 3 + 4) / 3)
    assert math.isnan(table["lambda"].item())


def test_user_metric_gets_same_statistics_as_equivalent_built_in():
    short_scripts, long_scripts = (
        make_frame({f"s{index}": [1, 1 + index * step] for index in range(6)}) for step in (1, 2)
    )
    (row,) = frames.score(short_scripts, metrics=[count_events], intervals=True).to_dict("records")
    for suffix in ("", "_low", "_high"):
        assert row[f"count_events{suffix}"] == row[f"events{suffix}"]
    table = frames.compare(short_scripts, long_scripts, metrics=[count_events]).set_index("metric")
    assert table.loc["count_events"].equals(table.loc["events"])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        (lambda *_: "3", r"finite number or None, but returned '3' \(str\) for sample 0 of 'tea'"),
        (lambda *_: math.inf, "finite number"),
        (lambda *_: 1 / 0, r"failed on sample 0 of 'tea' \(.*functions.py, line \d+\): ZeroDiv"),
        (lambda script: 1, r"`lambda\(script, references\)` failed.*TypeError"),
        ([lambda *_: 1, lambda *_: 2], "column `lambda`, which already exists"),
        ("bleu", "must have the form `module:function`"),
        ("math:pi", "not a function"),
        ("missing_module:f", "Cannot import `missing_module:f`"),
    ],
)
def test_invalid_metric_error_names_cause(metrics, message):
    with pytest.raises(SifError, match=message):
        frames.score(SCRIPTS, REFERENCES, metrics=metrics)


@pytest.mark.parametrize(
    "name", ["BLEU", "events_low", "bleu_counts", "scripts", "folds", "kind", "sample", "team"]
)
def test_metric_name_cannot_equal_existing_column(name):
    def get_constant(script, references):
        return 1

    get_constant.__name__ = name
    with pytest.raises(SifError, match=f"column `{name.lower()}`, which already exists"):
        frames.score(SCRIPTS.assign(team="a"), by="team", metrics=get_constant)
