"""The real rules of method `refined`, and `sif repair`, on tiny real models."""

import csv
import json
import re

import pandas as pd
import pytest

from sif import frames
from sif.cli import main
from sif.induction.script import group_by_scenario, read_scripts
from sif.seeds import make_rng
from workspace import JOB

STAGES = ("generated", "relevant", "deduplicated", "reordered", "selected")
STEPS = (
    "calibrated_relevance",
    "verified_dedup",
    "probable_order",
    "select_by_sense",
    "partial_order",
)
SUMMARIES = {"script_sheets", "novel", "induction_tables", "induction_report", "induction"}
SUMMARIES |= {"paper_tables"}


def read_printed_rows(capsys):
    return list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))


def test_table4_lists_both_methods_and_references(both):
    rows = both.read_table("induction/table4.tsv")
    assert [(row["method"], row["stage"]) for row in rows] == [
        *(("paper", stage) for stage in STAGES[:4]),
        *(("refined", stage) for stage in STAGES),
        ("human", "human"),
    ]
    for row in rows:
        assert 0 <= row.get_number("coverage") <= 100
        assert (row["coverage_low"], row["scenarios"]) == ("", "2") and row["interval_note"]
    counts = [row["scripts"] for row in both.read_table("induction/scores.tsv")]
    assert counts == ["10"] * 4 + ["24"] * 4 + ["10", "24"]
    comparisons = {
        (row["stage"], row["against_method"])
        for row in both.read_table("induction/comparisons.tsv")
    }
    assert {("selected", "paper"), ("selected", "human"), ("relevant", "refined")} <= comparisons


def test_larger_pool_does_not_change_paper_method(both, finished_grid):
    for stage in ("generated", "reordered"):
        path = f"{JOB}/paper/{stage}.tsv"
        assert both.read_table(path) == finished_grid.read_table(path)


def test_joint_classifier_learns_both_tasks_without_test_scenarios(both):
    accuracies = {
        row["judge"]: row.get_number("accuracy") for row in both.read_table("induction/judges.tsv")
    }
    assert min(accuracies["joint relevance"], accuracies["joint order"]) > 70
    test_scenarios = {row["scenario"] for row in both.read_table(f"{JOB}/refined/selected.tsv")}
    for table in ("train", "answers"):
        rows = both.read_table(f"induction/judges/joint/fold_1/seed_1/{table}.tsv")
        assert test_scenarios.isdisjoint(row["scenario"] for row in rows)


def test_each_selected_event_is_in_the_partial_order(both):
    selected, edges = (
        both.read_table(f"{JOB}/refined/{name}.tsv") for name in ("selected", "partial_order")
    )
    assert {tuple(row.values()) for row in selected} == {tuple(row.values())[:4] for row in edges}
    assert selected[0]["event"] in (both.results / JOB / "refined/partial_order.svg").read_text()


@pytest.mark.parametrize(
    ("change", "expected_jobs"),
    [
        ({"confidence": 0.9}, ["partial_order"]),
        ({"paraphrase_similarity": 0.99}, [*STEPS[1:], "score", "audit_refined"]),
    ],
)
def test_refined_setting_reruns_only_dependent_jobs(both, change, expected_jobs):
    both.configure(refined=change)
    assert both.count_planned_jobs("induction").keys() - SUMMARIES == set(expected_jobs)


def test_repair_command_matches_workflow(both, capsys, monkeypatch):
    monkeypatch.chdir(both.directory)
    samples = str(both.results / JOB / "refined/generated.tsv")
    steps = "--steps=select,probable_order,dedup,calibrated_relevance"
    assert (
        main(
            [
                "repair",
                samples,
                steps,
                f"--results={both.results}",
                "--changes=changes.tsv",
                "--partial-order=order.tsv",
            ]
        )
        == 0
    )
    assert read_printed_rows(capsys) == both.read_table(f"{JOB}/refined/selected.tsv")
    assert "not selected" in (both.directory / "changes.tsv").read_text()
    edges = [row["later_step"] for row in both.read_table(both.directory / "order.tsv")]
    assert edges == [
        row["later_step"] for row in both.read_table(f"{JOB}/refined/partial_order.tsv")
    ]


def test_score_command_matches_workflow_event_metrics(both, models, capsys):
    scripts, corpus = (
        str(both.results / f"induction/{name}.tsv") for name in ("scripts", "corpus")
    )
    assert (
        main(["score", scripts, "--references", corpus, "--model", models.encoder, "--human"]) == 0
    )
    for row, expected_row in zip(
        read_printed_rows(capsys), both.read_table("induction/scores.tsv"), strict=True
    ):
        assert row.keys() == expected_row.keys() - {"sense"}
        for metric in ("bleu", "coverage", "precision"):
            assert float(row[metric]) == pytest.approx(expected_row.get_number(metric), abs=1e-3)


def test_each_method_is_audited_on_clean_and_corrupted_scripts(both):
    rows = {(row["method"], row["measure"]): row for row in both.read_table("induction/audit.tsv")}
    assert rows["paper", "changed"]["scripts"] == rows["refined", "changed"]["scripts"] == "12"
    assert rows["paper", "restored: repeat in the same words"].get_number("share") > 0


@pytest.mark.parametrize("options", [[], ["--quick"]])
def test_default_repair_returns_every_script_and_counts_its_changes(both, capsys, caplog, options):
    samples = both.results / JOB / "refined/generated.tsv"
    assert main(["repair", str(samples), f"--results={both.results}", *options]) == 0
    assert len({(row["scenario"], row["sample"]) for row in read_printed_rows(capsys)}) == 24
    assert re.match(r"Changed \d+ of 24 scripts", caplog.messages[-1])


def test_edge_predictor_is_trained_scored_and_used_by_repair(fresh, models):
    def build_graph(name, number):
        events = make_rng(number).sample(["first", "then", "last"], 3)
        edges = [
            f"{events.index(source)}->{events.index(target)}"
            for source, target in (("first", "then"), ("then", "last"))
        ]
        edges.append(f"{events.index('last')}->3")
        return {
            "scenario": name,
            "events": dict(enumerate([*events, name])),
            "gold_edges_for_prediction": edges,
        }

    for file, numbers in (("train", range(300)), ("dev", range(300, 310))):
        graphs = [
            build_graph(f"task {number % 100 if file == 'train' else number}", number)
            for number in numbers
        ]
        (fresh.directory / f"{file}.json").write_text(json.dumps(graphs))
    # A tiny encoder gives all scenario pairs a high cosine similarity.
    module = fresh.directory / "src/sif/induction/partial_order/examples.py"
    module.write_text(f"{module.read_text()}\nMAX_SCENARIO_SIMILARITY = 1\n")
    classifier = {"model": models.encoder, "rate": 5e-3, "epochs": 2, "train_embeddings": True}
    fresh.configure(
        proscript_train="train.json", proscript_dev="dev.json", judges={"edges": classifier}
    )
    scores = "induction/judges/edges/fold_all/seed_1/scores.tsv"
    fresh.run(f"results/tiny/{scores}")
    assert [row.get_number("f1") for row in fresh.read_table(scores)] == [100, 100]
    table = pd.DataFrame({"scenario": ["a day"], "text": ["1. first 2. then 3. last"]})
    frames.repair(
        table, steps=[], results=fresh.results, partial_order=fresh.directory / "edges.tsv"
    )
    assert [row["later_step"] for row in fresh.read_table(fresh.directory / "edges.tsv")] == [
        "2",
        "3",
        "",
    ]


@pytest.fixture
def table(tmp_path, monkeypatch):
    """Two systems' samples, in a directory without any run."""
    monkeypatch.chdir(tmp_path)
    rows = [f"{lm},1,Tea,{n},1. boil {lm} 2. pour {n}" for lm in "ab" for n in (1, 2, 3)]
    (tmp_path / "in.csv").write_text("\n".join(["lm,fold,scenario,sample,text", *rows]))
    return "in.csv"


def test_selection_needs_no_model_and_pools_within_groups(table, capsys):
    assert main(["repair", table, "--steps", "select", "--keep", "2"]) == 0
    assert [row["lm"] for row in read_printed_rows(capsys)] == ["a"] * 4 + ["b"] * 4


def test_samples_pooled_across_groups_keep_distinct_names(table, tmp_path, capsys):
    assert main(["repair", table, "--steps", "select", "--keep", "6", "--by"]) == 0
    (tmp_path / "out.tsv").write_text(capsys.readouterr().out)
    scripts = group_by_scenario(read_scripts(tmp_path / "out.tsv"))["tea"]
    assert sorted(script.sample for script in scripts) == [
        f"{lm}/{n}" for lm in "ab" for n in (1, 2, 3)
    ]
    assert {script.group for script in scripts} == {(("lm", lm), ("fold", "1")) for lm in "ab"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps=probable_order"], "needs the trained classifier `joint`"),
        (["--steps=selcet"], "no stage `selcet`"),
        (["--steps=select", "--keep=0"], "at least 1"),
        (["--results=nowhere"], "no directory nowhere"),
        (["--steps=select", "--changes=./in.csv"], "would be overwritten"),
    ],
)
def test_repair_errors_name_their_cause(table, capsys, arguments, message):
    assert main(["repair", table, *arguments]) == 1
    output = capsys.readouterr()
    assert message in output.err
    assert not output.out


def test_selection_improves_scores_of_released_outputs(real_data, tmp_path, capsys):
    """On the development folds alone, so that no change is ever tuned on the others."""
    lines = (real_data / "sif_release/outputs.tsv").read_text().splitlines(keepends=True)
    selected_lines = [
        line for line in lines if line.split("\t")[1:3] in [["reordered", f] for f in "12"]
    ]
    (tmp_path / "all.tsv").write_text("".join([lines[0], *selected_lines]))
    assert main(["repair", str(tmp_path / "all.tsv"), "--steps=select", "--by"]) == 0
    (tmp_path / "best.tsv").write_text(capsys.readouterr().out)
    rows = []
    for name in ("all.tsv", "best.tsv"):
        main(["score", str(tmp_path / name), "--references", str(real_data / "descript"), "--by"])
        rows += read_printed_rows(capsys)
    assert float(rows[1]["bleu"]) > float(rows[0]["bleu"]) + 5
    assert float(rows[1]["rouge_l"]) > float(rows[0]["rouge_l"]) + 2
