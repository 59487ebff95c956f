"""Faults of a run directory: concurrent runs, corrupt files, edits and annotations."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from cluster import wait_until
from sif.config.files import restore_strings
from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.io.tables import read_table, write_table
from sif.models.generation import Sampler
from sif.models.training.checkpoints import CheckpointStore
from sif.runs.lock import lock_run
from sif.runs.paths import RunDirectory
from sif.runs.status import get_status
from workspace import JOB, count_jobs

CURVE = f"results/tiny/{JOB}/curve.tsv"


def truncate_file(path, size=None):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2 if size is None else size].rstrip(b"\n"))


def fill_sheet(sheet, output_path, column, answer):
    rows = [{**row, column: answer} for row in read_table(sheet, ())]
    write_table(output_path, list(rows[0]), rows)


def test_failed_training_does_not_leave_old_scores_current(grid):
    grid.configure(folds=[1], prompts=["direct"], lms={"tiny": {"max_tokens": 5000}})
    for _ in range(2):
        assert "max_tokens" in grid.run("induction_tables", succeeds=False)


@pytest.mark.parametrize("options", [(), ("--nolock",), ("--delete-all-output",)])
def test_locked_run_directory_is_rejected(grid, options):
    with lock_run(RunDirectory(grid.results)):
        assert f"in use by process {os.getpid()}" in grid.run("corpus", *options, succeeds=False)
        assert "Nothing to be done" in grid.run("corpus", "--dry-run")


def test_lock_of_another_host_needs_unlock(grid):
    RunDirectory(grid.results).lock.write_text("1\nother-node\n")
    assert "host other-node" in grid.run("corpus", succeeds=False)
    grid.run("--unlock")
    grid.run("corpus")


def test_truncated_table_is_rejected_until_deleted(grid):
    table = grid.results / JOB / "paper/deduplicated.tsv"
    original = table.read_bytes()
    truncate_file(table)
    assert "deduplicated.tsv is truncated" in grid.run("induction_tables", succeeds=False)
    table.unlink()
    assert count_jobs(grid.run("induction_tables")) == {"dedup": 1}
    assert table.read_bytes() == original


def test_edited_table_is_reported_in_log_status_report_and_provenance(grid):
    name = f"{JOB}/paper/reordered.tsv"
    table = grid.results / name
    table.write_text(table.read_text().replace("the", "my"))
    assert f"{name} was edited" in grid.run("induction")
    assert (("edited",), [{"edited": table}]) in get_status(RunDirectory(grid.results))
    assert f"<code>{name}</code>" in (grid.results / "induction/report.html").read_text()
    assert json.loads(max(grid.results.glob("provenance/*")).read_text())["edited"] == [name]


def test_corrupt_records_are_reported_and_replaced(grid):
    receipt = grid.results / f".receipts/{JOB}/paper/deduplicated.tsv.json"
    journal = RunDirectory(grid.results).journal
    truncate_file(receipt, 0)
    journal.write_text(f'{{"rule": "de\n{journal.read_text()}')
    output = grid.run("induction_tables")
    assert "deduplicated.tsv.json is corrupt" in output
    assert "jobs.jsonl has an incomplete line" in output
    assert count_jobs(output) == {"dedup": 1}
    assert "is corrupt" not in grid.run("induction_tables")


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "card.json"])
def test_truncated_model_file_is_reported_and_retrained(grid, name):
    path = grid.results / JOB / "model" / name
    original = path.read_bytes()
    truncate_file(path)
    if name != "card.json":
        with pytest.raises(SifError, match=name):
            Sampler(path.parent, SamplingConfig())
    output = grid.run(CURVE)
    assert f"model/{name}" in output
    assert count_jobs(output) == {"finetune": 1}
    assert name == "card.json" or path.read_bytes() == original


@pytest.mark.parametrize("size", [0, 10, None])
def test_truncated_checkpoint_is_reported_and_ignored(tmp_path, caplog, size):
    CheckpointStore(tmp_path).save_checkpoint("abc", {"step": 1, "values": list(range(9000))})
    truncate_file(tmp_path / "abc.pt", size)
    assert CheckpointStore(tmp_path).load_checkpoint("abc") is None
    assert str(tmp_path / "abc.pt") in caplog.text


@pytest.mark.parametrize("deletes_outputs", [False, True])
def test_filled_sheets_are_scored_after_their_key_changes(grid, deletes_outputs):
    sheet = grid.results / "induction/sheets/usability.tsv"
    fill_sheet(sheet, sheet, "usability", "4")
    filled_sheet = sheet.read_bytes()
    (grid.directory / "filled.tsv").write_bytes(filled_sheet)
    grid.configure(script_annotations="filled.tsv", folds=[2], prompts=["direct"])
    if deletes_outputs:
        grid.run("script_sheets", "--delete-all-output")
    grid.run("manual_scores")
    rows = grid.read_table("induction/manual/table5.tsv")
    assert {(row["prompt"], row["usability"]) for row in rows} == {
        ("direct", "4"),
        ("alltokens", "4"),
    }
    assert all((grid.results / row["earlier_key"]).exists() for row in rows)
    assert sheet.read_bytes() == filled_sheet


def test_filled_connective_sheets_are_scored_after_resampling(study):
    sheet = study.results / "connectives/sheets/finetuned_seed_1.tsv"
    fill_sheet(sheet, study.directory / "filled.tsv", "relation", "contrast")
    responses = study.read_table("connectives/generators/finetuned/seed_1/paper.tsv")
    expected_item_count = len(
        {(row["prompt"], row["text"]) for row in responses if row["connective"]}
    )
    sampling = {"sampling": {"temperature": 3.0}}
    study.configure(annotations="filled.tsv", connectives={"finetuned": sampling})
    study.run("human_agreement")
    rows = study.read_table("connectives/agreement.tsv")
    (row,) = (row for row in rows if row["measure"] == "majority: contrast")
    assert int(row["items"]) == expected_item_count > 0
    assert row["earlier_key"].startswith("earlier/connectives/generators/finetuned")


def test_second_verifier_accepts_model_absent_from_other_keys(grid, models):
    grid.configure(methods=["verified"], refined={"second_verifier": models.bart})
    assert grid.count_planned_jobs()["verified_order"] == 4


def test_database_persistence_backend_uses_the_receipts(grid):
    grid.configure(dedup={"max_distance": 1})
    assert grid.count_planned_jobs("induction_tables", "--persistence-backend", "db")["dedup"] == 4


def test_paths_with_braces_and_numeric_results_name(fresh):
    (fresh.directory / "{data}").mkdir()
    (fresh.directory / "ann's corpus.tsv").rename(fresh.directory / "{data}/{v1}.tsv")
    (fresh.directory / "{data}/novel.csv").write_text("scenario\ncooking at sea\n")
    fresh.configure(corpus="{data}/{v1}.tsv", novel_scenarios="{data}/novel.csv")
    fresh.run("novel_scenarios", "--config", "results=2027_01_09")
    assert "at sea" in (fresh.directory / "2027_01_09/induction/novel/scenarios.tsv").read_text()


def test_restore_strings_reads_original_literals_from_config_files(tmp_path):
    (tmp_path / "config.yaml").write_text("results: 1.10\ncorpus: 007\nposts: null\n")
    config = {"results": 1.1, "corpus": 7, "posts": None}
    restore_strings(config, list(config), [tmp_path / "config.yaml"], ["corpus=0_7"])
    assert config == {"results": "1.10", "corpus": "0_7", "posts": None}


@pytest.mark.parametrize("target", ["snakemake", "worker", "job"])
def test_killing_any_process_leaves_no_orphans(grid, target):
    grid.configure(lms={"tiny": {"epochs": 10_000}})
    command = ["snakemake", CURVE, "--cores=1", "--configfile=tiny.yaml"]
    receipt = grid.results / f".receipts/{JOB}/curve.tsv.json"
    with subprocess.Popen(
        command, cwd=grid.directory, env=grid.env, stderr=subprocess.DEVNULL
    ) as run:
        wait_until(lambda: not receipt.exists(), "the job to start")
        processes = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        dict(zip(("snakemake", "worker", "job"), processes, strict=True))[target].send_signal(
            signal.SIGKILL
        )
    wait_until(lambda: not any(map(is_alive, processes)), "all processes to end")
    assert run.returncode
    assert grid.count_planned_jobs(CURVE) == {"finetune": 1}
    grid.run("corpus")  # the stale lock is removed


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
