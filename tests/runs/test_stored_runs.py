"""Runs that earlier releases stored open in every command, and retain their models and tables."""

import os
import tarfile
from pathlib import Path

import pytest
import yaml

from sif import frames
from sif.cli import main
from sif.io.files import hash_file, list_files
from sif.runs.migrations import migrate_run
from sif.runs.paths import RunDirectory
from workspace import count_jobs

TRAINING_RULES = {
    "finetune",
    "train_judge",
    "train_joint_judge",
    "finetune_generator",
    "train_predictor",
}
SAMPLING_RULES = {"sample", "respond"}
NOVEL_EXPERIMENT = "induction/lm_tiny/prompt_direct/fold_all/seed_1"


def extract_run(version, directory):
    with tarfile.open(Path(__file__).with_name("stored") / f"format{version}.tar.xz") as archive:
        archive.extractall(directory)
    return directory / "results/tiny"


def hash_files(directory, pattern="*"):
    return {path: hash_file(path) for path in list_files(directory) if path.match(pattern)}


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_stored_run_opens_in_every_command(version, tmp_path, monkeypatch, capsys):
    results = extract_run(version, tmp_path)
    monkeypatch.chdir(tmp_path)
    stored_hashes = hash_files(results)

    assert main(["status", str(results)]) == 0
    assert "1 of 1\tfinal" in capsys.readouterr().out
    assert set(frames.compare(results, results)["difference"]) == {0}
    assert len(frames.score(results / "induction/scripts.tsv", results / "induction/corpus.tsv"))
    scripts = results / NOVEL_EXPERIMENT / "paper/generated.tsv"
    assert len(frames.repair(scripts, steps="calibrated_relevance,probable_order", results=results))
    assert set(frames.generate("cooking at sea", results=results)["scenario"]) == {"cooking at sea"}
    text = "i take 5 pan because i find the brush ."
    assert list(frames.relabel(text, results=results)["relabeled"]) == [text]
    assert stored_hashes.items() <= hash_files(results).items()


def test_read_only_format_1_run_is_migrated_in_an_overlay(tmp_path, monkeypatch):
    results = extract_run(1, tmp_path)
    paths = set(results.rglob("*"))
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions do not apply to root
    overlay = migrate_run(RunDirectory(results))
    assert (overlay.root / NOVEL_EXPERIMENT / "model/card.json").exists()
    assert set(results.rglob("*")) == paths


def test_format_2_run_retrains_and_resamples_nothing(fresh):
    results = extract_run(2, fresh.directory)
    stored_hashes = hash_files(results)
    assert not (TRAINING_RULES | SAMPLING_RULES) & fresh.count_planned_jobs("all").keys()
    assert not (TRAINING_RULES | SAMPLING_RULES) & count_jobs(fresh.run()).keys()
    assert all(path.exists() for path in stored_hashes)
    assert hash_files(results, "model/*").items() <= stored_hashes.items()
    assert not fresh.count_planned_jobs("all")


def test_format_1_run_keeps_its_models_and_archives_its_tables(fresh):
    results = extract_run(1, fresh.directory)
    config = yaml.safe_load((fresh.directory / "tiny.yaml").read_text())
    refined = {"critic": None, "verifier": "models/scorer"}
    fresh.configure(sense_model=None, audit_scripts=None, refined=config["refined"] | refined)
    stored_hashes = hash_files(results / "induction")

    assert not TRAINING_RULES & count_jobs(fresh.run("novel")).keys()
    assert not fresh.count_planned_jobs(
        "results/tiny/induction/judges/joint/fold_all/seed_1/curve.tsv"
    )
    archived_hashes = set(hash_files(results / "earlier").values())
    assert all(
        digest in (hash_file(path), *archived_hashes) for path, digest in stored_hashes.items()
    )
    fresh.configure(lms={"tiny": {"epochs": 1}})
    assert fresh.count_planned_jobs("novel")["finetune"] == 1
