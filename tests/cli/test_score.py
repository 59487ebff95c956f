"""`sif score` on the command line."""

import csv
import os
import subprocess
import sys
from statistics import fmean

import pytest

from sif.bundle import RESOURCES
from sif.cli import main
from sif.io.tables import group_rows, read_table


def read_stdout_table(capsys):
    return list(csv.DictReader(capsys.readouterr().out.splitlines(), delimiter="\t"))


@pytest.mark.slow
def test_released_outputs_reproduce_published_table4(real_data, capsys):
    outputs, corpus = real_data / "sif_release/outputs.tsv", real_data / "descript"
    assert main(["score", str(outputs), "--references", str(corpus)]) == 0
    bleu_by_system = {}
    for row in read_stdout_table(capsys):
        bleu_by_system.setdefault((row["prompt"], row["stage"]), []).append(float(row["bleu"]))
    published_rows = group_rows(read_table(RESOURCES / "published_bleu.tsv", ()), ["kind"])[
        "finetuned",
    ]
    published_bleu = {
        (row["prompt"], row["stage"]): row.get_number("bleu") for row in published_rows
    }
    assert [len(fold_scores) for fold_scores in bleu_by_system.values()] == [8] * 16
    for system, fold_scores in bleu_by_system.items():
        assert fmean(fold_scores) == pytest.approx(published_bleu[system], abs=0.15), system


def test_score_groups_by_any_column(tmp_path, capsys):
    path = tmp_path / "scripts.csv"
    path.write_text("Team,scenario,sample,text\na,Making tea,1,1. boil water\nb,making tea,1,\n")
    arguments = ["score", str(path), "--references", str(RESOURCES / "starter/scripts.tsv")]
    assert main([*arguments, "--by", "team"]) == 0
    assert [(row["team"], row["events"]) for row in read_stdout_table(capsys)] == [
        ("a", "1"),
        ("b", "0"),
    ]
    assert main(arguments) == 1
    assert "line 3: sample 1 of 'making tea' already has this step" in capsys.readouterr().err


def test_output_is_utf8_in_any_locale(tmp_path):
    (tmp_path / "f.csv").write_bytes("lm,scenario,text\nZoé,tea,1. go\n".encode())
    command = [sys.executable, "-c", "from sif.cli import main; main()", "score", "f.csv"]
    ascii_environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    stdout = subprocess.check_output(
        [*command, "--references=f.csv"], cwd=tmp_path, env=ascii_environment
    )
    assert "Zoé" in stdout.decode()


def test_missing_reference_error_names_scenario(tmp_path, capsys):
    (tmp_path / "f.csv").write_text("scenario,text\nflying,1. go\n")
    references = str(RESOURCES / "starter/scripts.tsv")
    assert main(["score", str(tmp_path / "f.csv"), "--references", references]) == 1
    assert "no scenario 'flying'" in capsys.readouterr().err
