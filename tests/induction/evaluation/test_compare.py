"""`sif compare`, on runs and on script tables."""

import csv
import random
import subprocess
import sys
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from sif import frames
from sif.cli import main
from sif.errors import SifError
from sif.induction.evaluation import summary
from sif.induction.metrics.definitions import BUILT_IN_METRICS
from sif.induction.metrics.scores import REPETITION_KEYS, list_scenario_columns, score_scenarios
from sif.induction.paths import get_table_path
from sif.induction.script import GROUP_KEYS, Script, write_scripts
from sif.io.tables import write_table
from sif.runs.paths import RunDirectory
from sif.runs.receipts import JobSignature, store_config, write_receipt

EVENTS = [f"{verb} the {noun}" for verb in ("get", "use", "wash") for noun in ("pan", "cup", "rag")]
SCENARIOS = [f"task {letter}" for letter in "abcdefgh"]
STAGES = {"paper": ("generated", "reordered"), "refined": ("generated", "selected")}
STATISTIC_COLUMNS = ["difference", "low", "high", "p"]


def make_scripts(author, scenarios=SCENARIOS, length=4, sample_count=3, **group):
    return [
        Script(
            name,
            str(index),
            sample_events(f"{author} {name} {index}", length),
            tuple(group.items()),
        )
        for name, index in product(scenarios, range(sample_count))
    ]


def sample_events(seed, length):
    return tuple(random.Random(seed).sample(EVENTS, length))


def make_frame(*args, **options):
    return pd.DataFrame(
        row for script in make_scripts(*args, **options) for row in script.to_rows()
    )


CORPUS = make_scripts("references", length=6)
REFERENCES = make_frame("references", length=6)


def make_run(directory, lms=("a",), seeds=("1",), corpus=CORPUS, config=None):
    """Write the tables of a finished run. `sense` is a copy of `rouge_l`, so no model is needed."""
    run, scripts = RunDirectory(directory), []
    for lm, method, fold, seed in product(lms, STAGES, "12", seeds):
        for stage in STAGES[method]:
            group = dict(zip(GROUP_KEYS, (lm, "direct", method, stage, fold, seed), strict=True))
            scripts += make_scripts(lm + stage + seed, SCENARIOS[int(fold) - 1 :: 2], **group)
    rows = score_scenarios(scripts, corpus, GROUP_KEYS, human_keys=REPETITION_KEYS)
    rows = [{**row, "sense": row["rouge_l"]} for row in rows]
    study_summary, get_path = (
        summary.Summary(rows, [("refined", "selected")]),
        partial(get_table_path, run),
    )
    write_scripts(get_path("corpus"), corpus)
    write_scripts(get_path("scripts"), scripts, GROUP_KEYS)
    scenario_columns = (*GROUP_KEYS, *list_scenario_columns(BUILT_IN_METRICS))
    write_table(get_path("scenario_scores"), scenario_columns, rows)
    write_table(
        published_path := directory / "p.tsv", ("kind", "prompt", "stage", "bleu", "sd"), []
    )
    write_table(
        get_path("table4"), summary.TABLE4_COLUMNS, study_summary.build_table4({}, published_path)
    )
    write_table(
        get_path("comparisons"), summary.COMPARISON_COLUMNS, study_summary.build_comparisons()
    )
    config_name = store_config(run, config or {"sense_model": "critic"})
    write_receipt(run, get_path("scenario_scores"), JobSignature({}, []), config=config_name)
    return directory


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("run"), lms=("a", "b"), seeds=("1", "2"))


def filter_bleu_rows(table):
    return table[table["metric"] == "bleu"]


def test_difference_equals_score_of_b_minus_score_of_a():
    short_scripts, long_scripts = make_frame(1, length=2), make_frame(2, length=6)
    table = frames.compare(short_scripts, long_scripts, REFERENCES).set_index("metric")
    scores = [
        frames.score(scripts, REFERENCES).iloc[0] for scripts in (short_scripts, long_scripts)
    ]
    assert list(table.index) == ["bleu", "rouge_l", "diversity", "events"]
    assert table["difference"].tolist() == pytest.approx(list((scores[1] - scores[0])[table.index]))
    bleu_row = table.loc["bleu"]
    assert 0 < bleu_row["low"] < bleu_row["difference"] < bleu_row["high"] and bleu_row["p"] < 0.02
    reversed_row = filter_bleu_rows(frames.compare(long_scripts, short_scripts, REFERENCES)).iloc[0]
    assert (reversed_row["low"], reversed_row["p"]) == pytest.approx(
        (-bleu_row["high"], bleu_row["p"])
    )


def test_method_comparison_matches_stored_comparisons(run):
    stored_rows = pd.read_csv(run / "induction/comparisons.tsv", sep="\t")
    stored_rows = filter_bleu_rows(
        stored_rows.query("against_method == 'paper' and method == 'refined'")
    )
    for references in (None, REFERENCES):  # from stored scores, and from the scripts
        where = {"where_a": "method=paper", "where_b": {"Method": "REFINED"}}
        table = filter_bleu_rows(frames.compare(run, run / "induction", references, **where))
        assert table[["lm", "stage_a", "stage_b"]].values.tolist() == [
            [lm, "reordered", "selected"] for lm in "ab"
        ]
        expected = stored_rows[["difference", "low", "high", "p_value"]].values
        assert table[STATISTIC_COLUMNS].values == pytest.approx(expected, rel=1e-4)
        assert "mean of 2 seeds" in table["note"].iloc[0]


@pytest.mark.slow
def test_run_equals_itself_and_its_scripts(run):
    scripts = pd.read_csv(run / "induction/scripts.tsv", sep="\t")
    final_scripts = scripts.query("stage != 'generated'").sample(frac=1, random_state=0)
    for input_b in (run, final_scripts, final_scripts.drop(columns=["fold", "stage"])):
        table = frames.compare(run, input_b).query("metric != 'sense'")
        assert len(filter_bleu_rows(table)) == 4
        assert table[STATISTIC_COLUMNS].drop_duplicates().values.tolist() == [[0, 0, 0, 1]]


def test_by_and_where_select_stages_seeds_and_folds(run):
    def list_pairs(*columns, **options):
        return filter_bleu_rows(frames.compare(run, run, **options))[list(columns)].values.tolist()

    conditions = {"lm": "a", "method": "paper"}
    assert list_pairs("stage", by="stage", where=conditions) == [["generated"], ["reordered"]]
    assert list_pairs("seed", by=["seed"], where=conditions) == [["1"], ["2"]]
    assert list_pairs("scenarios", where=conditions | {"fold": [1]}) == [[4]]
    assert list_pairs("stage_a", "stage_b", where=conditions, where_a="stage=generated") == [
        ["generated", "reordered"]
    ]
    assert list_pairs("lm_a", "lm_b", where="method=paper", where_a="lm=b") == [
        ["b", "a"],
        ["b", "b"],
    ]


def test_sense_is_not_tested_under_selection_bias(run, tmp_path):
    table = frames.compare(run, run, where="lm=a").query("metric == 'sense'")
    assert table["p"].isna().tolist() == [False, True]
    assert "also selected" in table["note"].iloc[1]
    other_critic_run = make_run(tmp_path, config={"sense_model": "another"})
    assert "sense" not in frames.compare(run, other_critic_run)["metric"].tolist()


def test_runs_with_different_corpora_require_references(run, tmp_path, caplog):
    other_corpus_run = make_run(tmp_path, corpus=make_scripts("others"))
    with pytest.raises(SifError, match="different reference scripts"):
        frames.compare(run, other_corpus_run)
    assert len(filter_bleu_rows(frames.compare(run, other_corpus_run, REFERENCES))) == 2
    assert "Skipped unmatched systems of A: lm=b" in caplog.text


def test_only_common_scenarios_are_compared(caplog):
    extra_scripts = make_frame(9, ["not in the references"], length=9)
    table = frames.compare(
        pd.concat([make_frame(1), extra_scripts]), make_frame(1, SCENARIOS[:3]), REFERENCES
    )
    assert set(table["difference"]) == {0} and set(table["scenarios"]) == {3}
    assert table[["low", "high", "p"]].isna().all(axis=None)
    assert "3 of A's 9 and B's 3" in caplog.text and "at least 5 scenarios" in caplog.text


def test_metric_uses_scenarios_scored_in_both_inputs():
    mixed_sample_counts = pd.concat(
        [make_frame(1, SCENARIOS[:6]), make_frame(1, SCENARIOS[6:], sample_count=1)]
    )
    diversity = (
        frames.compare(make_frame(1), mixed_sample_counts, REFERENCES)
        .set_index("metric")
        .loc["diversity"]
    )
    assert (diversity["difference"], diversity["scenarios"]) == (0, 6)


def test_values_match_despite_case_and_float_suffix():
    a, b = make_frame(1, lm="GPT2", fold=1.0).astype(str), make_frame(1, lm="gpt2", fold=1)
    (row,) = filter_bleu_rows(frames.compare(a, b, REFERENCES, where="fold=1")).to_dict("records")
    assert (row["lm"], row["p"]) == ("gpt2", 1) and "only 8 scenarios" in row["note"]


def test_pooled_custom_column_logs_warning(caplog):
    high_temperature = make_frame(2).assign(temperature=1, sample=lambda rows: rows["sample"] + "b")
    pooled_scripts = pd.concat([make_frame(1).assign(temperature=0), high_temperature])
    frames.compare(make_frame(1), pooled_scripts, REFERENCES)
    assert "differ in `temperature` are pooled" in caplog.text
    table = filter_bleu_rows(
        frames.compare(make_frame(1), pooled_scripts, REFERENCES, by="temperature")
    )
    assert table["temperature_b"].tolist() == ["0", "1"] and table["p"].iloc[0] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"references": None}, "Give --references"),
        ({"a": make_frame(1, ["flying"])}, "there are none.*'flying'"),
        ({"a": make_frame(1)[:0]}, "contains no scripts"),
        ({"a": "missing.tsv"}, "Cannot read missing.tsv"),
        ({"a": Path(__file__).parent}, "not a finished run"),
        ({"a": pd.concat([make_frame(1, lm="u"), make_frame(1, lm="v")])}, "ambiguous.*lm=u; lm=v"),
        ({"where_b": "lm=z"}, "no lm=z.*x, y"),
        ({"where_a": "lm=x"}, "Cannot filter .* by `lm`"),
        ({"where": "paper"}, "Use COLUMN=VALUE pairs"),
        ({"by": "team"}, "Neither input has a column `team`"),
        ({"by": "scenario"}, "cannot name `scenario`"),
    ],
)
def test_invalid_input_error_names_cause(options, message):
    b = pd.concat([make_frame(1, lm="x"), make_frame(2, lm="y")])
    with pytest.raises(SifError, match=message):
        frames.compare(**{"a": make_frame(1), "b": b, "references": REFERENCES} | options)


def test_command_accepts_relative_paths_and_column_mapping(run, monkeypatch, capsys):
    monkeypatch.chdir(run / "induction")
    make_frame(1).rename(columns={"scenario": "task"}).to_csv("../renamed.csv", index=False)
    assert main(["compare", "../renamed.csv", ".", "--columns-a", "scenario=task"]) == 0
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))
    assert [row["lm_b"] for row in rows if row["metric"] == "bleu"] == ["a", "a", "b", "b"]


@pytest.mark.slow
def test_command_does_not_import_torch(run):
    code = "import sys, sif.cli; assert not sif.cli.main(); assert 'torch' not in sys.modules"
    for options in ([], ["--references", run / "induction/corpus.tsv"]):
        command = [sys.executable, "-c", code, "compare", run, run, "--where=lm=a", *options]
        subprocess.run(command, check=True, capture_output=True)


@pytest.mark.slow
def test_models_add_metrics_and_sense_needs_no_references(models):
    a, b = make_frame(1, SCENARIOS[:2]), make_frame(2, SCENARIOS[:2])
    assert "coverage" in frames.compare(a, b, REFERENCES, model=models.encoder)["metric"].tolist()
    table = frames.compare(a, b, sense=models.scorer)
    assert table["metric"].tolist() == ["diversity", "events", "sense"]
