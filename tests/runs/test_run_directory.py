"""A run directory's state does not depend on `.snakemake/`, mtimes or paths."""

import shutil

from sif.induction.methods import JOINT_CLASSIFIER
from sif.induction.script import Script
from sif.induction.trained_run import TrainedRun
from sif.io.files import hash_file
from sif.runs.model_cards import ModelCard
from workspace import JOB, count_jobs

CURVE = f"results/tiny/{JOB}/curve.tsv"
NOVEL = JOB.replace("fold_1", "fold_all")
JOINT = "induction/judges/joint/fold_all/seed_1"


def hash_weights(workspace, version="model"):
    return hash_file(workspace.results / JOB / version / "model.safetensors")


def test_renamed_copy_with_new_mtimes_stays_current(grid, fresh):
    fresh.copy_results_from(grid)
    fresh.results.rename(fresh.directory / "elsewhere")
    fresh.configure(results=str(fresh.directory / "elsewhere"))
    assert not fresh.count_planned_jobs("induction")
    fresh.configure(dedup={"max_distance": 1}, folds=[1, 2, 3])
    planned_jobs = fresh.count_planned_jobs()
    assert (planned_jobs["finetune"], planned_jobs["dedup"]) == (2, 6)


def test_reverted_setting_restores_previous_model(grid):
    first_hash = hash_weights(grid)
    grid.configure(lms={"tiny": {"max_tokens": 5000}})
    grid.run(CURVE, succeeds=False)
    assert hash_weights(grid) == first_hash

    grid.configure(lms={"tiny": {"max_tokens": 150, "epochs": 1}})
    grid.run(CURVE)
    second_hash = hash_weights(grid)
    assert hash_weights(grid, "model.previous") == first_hash != second_hash

    grid.configure(lms={"tiny": {"epochs": 20}})
    assert not count_jobs(grid.run("induction_tables"))
    assert (hash_weights(grid), hash_weights(grid, "model.previous")) == (first_hash, second_hash)

    grid.configure(lms={"tiny": {"epochs": 2}}, keep_lms=False)
    grid.run(CURVE)
    assert [directory.name for directory in (grid.results / JOB).glob("model*")] == ["model"]


def test_complete_model_of_failed_job_is_not_retrained(grid):
    """As after a TIMEOUT in the job's last second."""
    curve = grid.read_table(f"{JOB}/curve.tsv")
    for name in ("curve.tsv", "card.json"):
        (grid.results / JOB / name).unlink()
        (grid.results / f".receipts/{JOB}/{name}.json").unlink()
    assert not count_jobs(grid.run(CURVE))
    assert grid.read_table(f"{JOB}/curve.tsv") == curve


def test_forced_training_discards_checkpoints(grid):
    stale_checkpoint = (
        grid.results / f"unfinished/finetune/{JOB.removeprefix('induction/')}/old.failed"
    )
    stale_checkpoint.parent.mkdir(parents=True)
    stale_checkpoint.touch()
    grid.configure(lms={"tiny": {"max_tokens": 5000}})
    grid.run(CURVE, "--force", succeeds=False)
    assert not stale_checkpoint.exists()
    grid.configure(lms={"tiny": {"max_tokens": 150}})
    assert count_jobs(grid.run(CURVE)) == {"finetune": 1}


def test_moved_model_cache_retrains_nothing(grid, models, tmp_path, monkeypatch):
    revision = "a" * 40
    for home in ("old", "new"):
        repository = tmp_path / home / "hub/models--lab--tiny"
        shutil.copytree(models.lm, repository / "snapshots" / revision)
    grid.configure(lms={"tiny": {"model": f"lab/tiny@{revision}", "epochs": 1}})
    monkeypatch.setitem(grid.env, "HF_HOME", str(tmp_path / "old"))
    grid.run(CURVE)
    shutil.rmtree(tmp_path / "old")
    grid.env["HF_HOME"] = str(tmp_path / "new")
    assert count_jobs(grid.run(CURVE, "--forcerun", "fetch_model")) == {"fetch_model": 1}
    assert not any(str(tmp_path) in path.read_text() for path in grid.results.glob("pretrained/*"))


def test_generator_uses_its_training_prompt(both):
    both.configure(prompt_formats={"direct": {"opening": "how to go about {scenario}:"}})
    both.run("results/tiny/induction/texts/prompt_direct/fold_all/train.tsv")
    assert TrainedRun(both.results).select_generator().prompt.opening == "{scenario}:"


def test_generator_and_classifier_share_seed(both):
    shutil.rmtree(both.results / "induction/novel")
    for directory in (NOVEL, JOINT):
        shutil.copytree(both.results / directory, both.results / f"{directory}0")
        (both.results / directory).rename(both.results / directory.replace("seed_1", "seed_2"))
    run = TrainedRun(both.results)
    assert run.select_generator().card.parent.name == "seed_2"
    assert run.select_classifier("joint", "anything").parent.name == "seed_2"


def test_classifier_is_selected_by_model_card(both, caplog):
    classifier = both.results / "induction/judges/joint/fold_1/seed_1"
    training_scenarios = ModelCard.from_path(classifier / "model").scenarios
    both.configure(split_seed=2)
    both.run("folds")
    rows = [row for row in both.read_table("induction/folds.tsv") if row["fold"] == "1"]
    scenario = next(
        row["scenario"]
        for row in rows
        if row["role"] == "test" and row["scenario"] in training_scenarios
    )
    held_out_scenario = next(
        row["scenario"] for row in rows if row["scenario"] not in training_scenarios
    )
    run = TrainedRun(both.results)
    assert run.select_classifier("joint", held_out_scenario).parent == classifier
    assert not caplog.text
    list(run.assign_models([JOINT_CLASSIFIER], {}, [Script(scenario, "1", ("a",))]))
    assert f"were trained on the corpus's scripts for {scenario!r}" in caplog.text
