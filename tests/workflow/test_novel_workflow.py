"""Novel scenarios, `sif generate`, and manual evaluation, through the real rules."""

import os
import pty
import subprocess

import pandas as pd
import pytest

from sif import frames
from sif.bundle import RESOURCES
from sif.cli import main
from sif.errors import SifError
from sif.induction.corpus.novel import (
    read_novel_scenarios,
    remove_corpus_scenarios,
    select_references,
)
from sif.induction.corpus.reading import read_corpus
from sif.induction.evaluation.manual_scores import SCALES
from sif.induction.evaluation.manual_sheets import SHEETS
from sif.io.tables import write_table
from workspace import count_jobs

JOB = "induction/lm_tiny/prompt_direct/fold_all/seed_1"


def read_scenarios(workspace, table):
    return {row["scenario"] for row in workspace.read_table(f"induction/{table}.tsv")}


def test_novel_scenarios_use_whole_corpus_and_skip_table_4(both):
    assert read_scenarios(both, "texts/prompt_direct/fold_all/train") == read_scenarios(
        both, "corpus"
    )
    assert read_scenarios(both, "novel/scripts") == {"cooking at sea", "fixing at sea"}
    assert read_scenarios(both, "novel/scenario_scores") == {"cooking at sea"}
    assert {row["method"] for row in both.read_table("induction/novel/scores.tsv")} == {
        "paper",
        "refined",
    }
    assert {row["fold"] for row in both.read_table("induction/scripts.tsv")} == {"1"}


def test_other_novel_scenarios_retrain_nothing_and_need_no_references(both):
    both.configure(novel_scenarios=["washing at sea"], novel_references=None, keep_lms=False)
    both.configure(methods=["paper"], metrics_model=None)
    executed_jobs = count_jobs(both.run("novel"))
    assert executed_jobs["sample"] == 1
    assert not {"finetune", "train_judge"} & executed_jobs.keys()
    assert read_scenarios(both, "novel/scripts") == {"washing at sea"}
    assert both.read_table("induction/novel/scores.tsv") == []
    assert (both.results / JOB / "model").exists()


def test_four_of_the_papers_novel_scenarios_are_in_omics(real_data):
    novel = read_novel_scenarios(RESOURCES / "novel_scenarios.tsv")
    references = select_references(novel, read_corpus(real_data / "omics"))
    assert (len(novel), len({script.scenario for script in references})) == (14, 4)
    with pytest.raises(SifError, match="no novel scenario"):
        select_references({"tea": "tea"}, references)


def test_list_without_novel_scenario_is_rejected():
    with pytest.raises(SifError, match="are all in the corpus"):
        remove_corpus_scenarios({"brewing tea": "tea"}, {"tea"})


def test_generate_command_matches_workflow(both):
    command = 'sif generate "Cooking at sea" "fixing at sea" --partial-order order.svg > out.tsv'
    assert "Using the LM tiny" in both.run_command(f"{command} --results results/tiny")
    assert both.read_table(both.directory / "out.tsv") == both.read_table(
        f"{JOB}/refined/selected.tsv"
    )
    assert "cooking at sea" in (both.directory / "order.svg").read_text()


def test_sif_generate_prints_lists_on_a_terminal(both):
    controller, terminal = pty.openpty()
    command = ["sif", "generate", "cooking at home", "--keep", "2", "--results", "results/tiny"]
    process = subprocess.run(command, cwd=both.directory, env=both.env, stdout=terminal, stderr=-1)
    assert process.stderr.count(b"were trained on the corpus's scripts for 'cooking at home'") == 1
    output = os.read(controller, 10_000).decode()
    assert output.count("cooking at home (sample ") == output.count("   1. ") == 2


def test_missing_generator_error_suggests_target(grid, capsys, monkeypatch):
    monkeypatch.chdir(grid.directory)
    assert main(["generate", "making tea", "--results", "results/tiny"]) == 1
    assert "Train one with the target `novel`" in capsys.readouterr().err


def test_frames_api_matches_workflow(both):
    scripts = frames.generate(["cooking at sea", "fixing at sea"], results=both.results)
    expected = pd.DataFrame(both.read_table(f"{JOB}/refined/selected.tsv"))
    assert scripts.astype(str).equals(expected)
    samples = pd.read_csv(both.results / JOB / "refined/generated.tsv", sep="\t")
    steps = ["calibrated_relevance", "dedup", "probable_order", "select"]
    assert frames.repair(samples, steps=steps, results=both.results).equals(scripts)


def test_filled_sheets_are_preserved_on_rerun_and_produce_tables_5_and_6(study):
    filled_contents = {}
    for sheet, (_, column) in SHEETS.items():
        path = study.results / f"induction/sheets/{sheet}.tsv"
        rows = [
            {**row, "annotator": name, column: 1 + index % 4 if sheet in SCALES else "yes"}
            for index, row in enumerate(study.read_table(path))
            for name in ("ann", "bob")
        ]
        write_table(path, list(rows[0]), rows)
        filled_contents[path] = path.read_bytes()
    study.run("--forcerun", "script_sheets", "--until", "script_sheets")
    assert (study.results / "induction/sheets/order.new.tsv").exists()

    study.configure(script_annotations="results/tiny/induction/sheets")
    study.run()
    assert {path: path.read_bytes() for path in filled_contents} == filled_contents
    table5 = study.read_table("induction/manual/table5.tsv")
    assert [(row["stage"], row["relevance"]) for row in table5] == [
        (stage, "100") for stage in ("generated", "reordered", "selected")
    ]
    assert len(study.read_table("induction/manual/table6.tsv")) == 2 * 3
    assert study.read_table("induction/manual/agreement.tsv")[2]["value"] == "1"
    assert "Tables 5 and 6" in (study.results / "report.html").read_text()
    assert not study.count_planned_jobs("all")


@pytest.mark.parametrize("column", ["Reference Scenario", "reference-scenario"])
def test_header_accepts_spaces_and_hyphens(tmp_path, column):
    (tmp_path / "novel.csv").write_text(f"Scenario,{column}\nanswering a call,answer the phone\n")
    assert read_novel_scenarios(tmp_path / "novel.csv") == {"answering a call": "answer the phone"}


def test_row_without_words_is_rejected(tmp_path):
    (tmp_path / "novel.tsv").write_text("scenario\nmaking tea\n???\n")
    with pytest.raises(SifError, match=r"line 3: '\?\?\?' is not a scenario"):
        read_novel_scenarios(tmp_path / "novel.tsv")
