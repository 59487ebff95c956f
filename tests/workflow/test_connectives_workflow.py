"""The connective study's rules, run on tiny models."""

import csv
import io

import pandas as pd
import pytest

from sif import frames
from sif.cli import main
from sif.io.tables import write_table
from workspace import count_jobs

EXPENSIVE_RULES = {"finetune_generator", "train_predictor", "respond"}


def test_both_methods_correct_both_generators(study):
    rows = study.read_table("connectives/responses.tsv")
    assert {(row["generator"], row["method"]) for row in rows} == {
        (generator, method)
        for generator in ("finetuned", "organic")
        for method in ("paper", "refined")
    }
    assert all(0 <= row.get_number("resamples") <= 5 for row in rows)
    for row in study.read_table("connectives/generators/organic/seed_1/responses.tsv"):
        assert row["opening"].split()[-1] in ("and", "but", "because")
        assert row["text"].startswith(row["opening"])


def test_predictors_learn_and_are_scored_with_and_without_none(study):
    rows = study.read_table("connectives/predictors.tsv")
    assert len(rows) == 3 * 2 * 2
    assert all(row.get_number("accuracy") > 0.8 for row in rows if row["none"] == "without")
    fraction_by_measure = {
        row["measure"]: row.get_number("share") for row in study.read_table("connectives/audit.tsv")
    }
    assert fraction_by_measure["restored"] > 0.8


def test_training_excludes_validation_dialogues(study):
    validation_responses = {
        row["response"] for row in study.read_table("connectives/pairs/valid.tsv")
    }
    training_rows = study.read_table("connectives/pairs/train_levels.tsv")
    assert validation_responses.isdisjoint(row["response"] for row in training_rows)
    for method in ("paper", "refined"):
        train_sources, validation_sources = (
            {
                row["source"]
                for row in study.read_table(f"connectives/examples/dialogues_{method}/{split}.tsv")
            }
            for split in ("train", "validation")
        )
        assert train_sources.isdisjoint(validation_sources)


def test_annotation_tables_require_annotated_sheets(study):
    assert not (study.results / "connectives/agreement.tsv").exists()
    sheet_rows = study.read_table("connectives/sheets/finetuned_seed_1.tsv")
    key_rows = study.read_table("connectives/generators/finetuned/seed_1/sheet_key.tsv")
    relations = {"and": "Expansion", "but": "contrast", "because": "contingency"}
    answers = {row["item"]: relations[row["connective"]] for row in key_rows}
    for name in "abc":
        annotated_rows = ({**row, "relation": answers[row["item"]]} for row in sheet_rows)
        write_table(study.directory / f"annotated/{name}.tsv", list(sheet_rows[0]), annotated_rows)
    study.configure(annotations="annotated")
    assert count_jobs(study.run()).keys() == {
        "human_agreement",
        "connective_tables",
        "report",
        "all",
    }
    measures = {
        row["measure"]: row["value"] for row in study.read_table("connectives/agreement.tsv")
    }
    assert measures["alpha"] == measures["3 agree"] == "1"
    assert {row["accuracy_before"] for row in study.read_table("connectives/consistency.tsv")} == {
        "1"
    }
    assert {row["before"] for row in study.read_table("connectives/gains.tsv")} == {"1"}
    assert "whereas" in (study.results / "connectives/sheets/instructions.md").read_text()


@pytest.mark.parametrize(
    ("overrides", "expected_rules"),
    [
        ({"max_resamples": 1}, {"relabel_paper", "relabel_refined", "sheet"}),
        ({"change_rate": 0.1}, {"calibrate", "predict", "audit"}),
        ({"replace_below": 0.2}, {"relabel_refined", "sheet"}),
        ({"sheet_items": 5}, {"sheet"}),
    ],
)
def test_config_change_reruns_only_dependent_rules(study, overrides, expected_rules):
    study.configure(connectives=overrides)
    assert study.count_planned_jobs("connectives").keys() == {
        *expected_rules,
        "connective_tables",
        "connective_report",
        "connectives",
    }


def test_comment_edit_retrains_nothing(study):
    study.configure(keep_lms=False)
    assert not study.count_planned_jobs("all")
    with (study.directory / "src/sif/connectives/extraction/spans.py").open("a") as module:
        module.write("# a comment\n")
    job_counts = study.count_planned_jobs("all")
    assert "audit" in job_counts
    assert not EXPENSIVE_RULES & job_counts.keys()


def test_relabel_command_uses_run_model(study, tmp_path, capsys):
    texts = ["i take 1 pan  AND i am the soap .", "cats and dogs", "NA"]
    (tmp_path / "in.csv").write_text("id;Text\n" + "".join(f"007;{text}\n" for text in texts))
    assert main(["relabel", str(tmp_path / "in.csv"), "--results", str(study.results)]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out), delimiter="\t"))
    assert [row["relabeled"] for row in rows] == [texts[0].replace("AND", "BUT"), *texts[1:]]
    assert [(row["id"], row["changes"]) for row in rows] == [
        ("007", "1"),
        ("007", "0"),
        ("007", "0"),
    ]


def test_missing_model_error_suggests_fix(tmp_path, capsys):
    (tmp_path / "in.txt").write_text("hello")
    assert main(["relabel", str(tmp_path / "in.txt"), "--results", str(tmp_path)]) == 1
    assert "sif run connectives" in capsys.readouterr().err


def test_frames_relabel_preserves_input_columns(study):
    texts = pd.DataFrame({"n": [7, 8], "Text": ["i take 1 pan and i am the soap .", None]}, [5, 3])
    relabeled = frames.relabel(texts, results=study.results)
    assert relabeled[["n", "Text"]].equals(texts)
    assert relabeled["changes"].to_dict() == {5: 1, 3: 0}
