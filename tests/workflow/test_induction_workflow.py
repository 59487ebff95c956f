"""The real rules of script induction, on tiny real models."""

import json
import shutil
from statistics import fmean, stdev

import pytest

from sif.induction.script import GROUP_KEYS, Script, read_scripts, write_scripts
from workspace import JOB, TABLES


def test_every_stage_of_every_job_is_scored(grid):
    *scores, first_human, second_human = grid.read_table("induction/scores.tsv")
    assert [(row["lm"], row["fold"]) for row in (first_human, second_human)] == [
        ("human", "1"),
        ("human", "2"),
    ]
    assert list(scores[0])[:8] == [*GROUP_KEYS, "bleu", "rouge_l"]
    assert [(row["prompt"], row["fold"], row["stage"]) for row in scores] == [
        (prompt, fold, stage)
        for prompt in ("direct", "alltokens")
        for fold in "12"
        for stage in ("generated", "relevant", "deduplicated", "reordered")
    ]
    assert {row["scripts"] for row in scores} == {"10"}
    assert all(row.get_number("rouge_l") > 25 for row in scores if row["stage"] == "generated")
    assert all(row.get_number("accuracy") > 70 for row in grid.read_table("induction/judges.tsv"))


def test_sif_score_matches_workflow(grid):
    run = "results/tiny/induction"
    grid.run_command(
        f"sif score {run}/scripts.tsv --references {run}/corpus.tsv --human >results/s.tsv"
    )
    for row, expected_row in zip(
        grid.read_table("../s.tsv"), grid.read_table("induction/scores.tsv"), strict=True
    ):
        assert list(row.values())[:6] == list(expected_row.values())[:6]
        for metric in list(row)[6:]:
            assert row.get_number(metric) == pytest.approx(
                expected_row.get_number(metric), abs=1e-3
            )


def test_table4_reports_mean_and_standard_deviation_over_folds(grid):
    summary = grid.read_table("induction/table4.tsv")[0]
    scores = grid.read_table("induction/scores.tsv")
    fold_scores = [
        row.get_number("bleu")
        for row in scores
        if (row["prompt"], row["stage"]) == ("direct", "generated")
    ]
    assert summary["folds"] == "1 2"
    assert summary.get_number("bleu") == pytest.approx(fmean(fold_scores), abs=1e-3)
    assert summary.get_number("bleu_sd") == pytest.approx(stdev(fold_scores), abs=1e-3)


def test_each_job_has_its_log_and_benchmark(grid):
    for rule in ("finetune", "sample", "parse", "relevance", "dedup", "reorder", "score"):
        path = f"{rule}/{JOB.removeprefix('induction/')}"
        path += "" if rule in ("finetune", "sample") else "/paper"
        assert (grid.results / f"logs/{path}.log").exists()
        assert grid.read_table(f"benchmarks/{path}.tsv")[0].get_number("s") > 0


def test_provenance_records_config_versions_and_inputs(grid):
    record = json.loads(max((grid.results / "provenance").iterdir()).read_text())
    assert record["config"]["folds"] == [1, 2]
    assert {"python", "torch", "transformers", "snakemake"} <= record["versions"].keys()
    assert [len(model["revision"]) for model in record["models"]] == [64, 64]
    assert len(record["data"]["ann's corpus.tsv"]) == 64
    assert "float" in record["outputs"][f"{JOB}/samples.tsv"]["hardware"]


def test_single_target_reproduces_samples(grid):
    target = f"results/tiny/{JOB}/samples.tsv"
    original_samples = (grid.directory / target).read_bytes()
    shutil.rmtree(grid.results)
    grid.run(target)
    assert (grid.directory / target).read_bytes() == original_samples


def test_special_characters_are_preserved_by_every_stage(grid):
    events = ("NA", "null", "007", 'say "hi"', "a\ttab", "two\nlines", "café", "</s>", "=1+1")
    scenario = grid.read_table(f"{JOB}/paper/generated.tsv")[0]["scenario"]
    write_scripts(grid.results / JOB / "paper/generated.tsv", [Script(scenario, "1", events)])
    grid.run(*TABLES)
    removed_events = [row["event"] for row in grid.read_table(f"{JOB}/paper/relevant.changes.tsv")]
    (final_script,) = read_scripts(grid.results / JOB / "paper/reordered.tsv")
    assert sorted([*removed_events, *final_script.events]) == sorted(events)
    assert read_scripts(grid.results / "induction/scripts.tsv")[0].events == events


def test_failed_job_is_reported_and_others_continue(grid):
    corrupted_table = grid.results / JOB / "paper/relevant.tsv"
    original = corrupted_table.read_text()
    corrupted_table.write_text(original.replace("\tevent", "\tevnet"))
    grid.configure(dedup={"max_distance": 1})

    output = grid.run(*TABLES, "--forcerun", "dedup", succeeds=False)
    log = grid.results / f"logs/dedup/{JOB.removeprefix('induction/')}/paper.log"
    assert "line 1: no column `event`" in log.read_text().splitlines()[-1]
    failure_summary = output[output.index("Failed jobs: 1") :]
    assert "dedup (lm=tiny, prompt=direct, fold=1, seed=1, method=paper)" in failure_summary
    assert "no column `event`" in failure_summary
    assert "results/tiny/induction/table4.tsv" in output.partition("from an earlier run")[2]
    progress, failures, edited_tables, scores = grid.run_command("sif status").split("\n\n")
    assert "dedup\t3\t0\t1\t0" in progress
    assert "reorder\t3\t0\t0\t1" in progress
    assert "no column `event`" in failures
    assert "paper/relevant.tsv" in edited_tables
    assert [line.split("\t")[-2:] for line in scores.splitlines()[1:]] == [
        *(["1 of 2", "partial"], ["2 of 2", "final"])
    ]
    assert grid.count_planned_jobs()["dedup"] == 1

    corrupted_table.write_text(original)
    rerun_output = grid.run_command(failure_summary.split("rerun: ")[1].splitlines()[0])
    assert "1 of 1 steps" in rerun_output


def test_single_study_target_writes_its_report(grid):
    page = (grid.results / "induction/report.html").read_text()
    assert "Stages (Table 4)" in page
    assert "Connective relabeling" not in page
    assert not (grid.results / "connectives").exists()
