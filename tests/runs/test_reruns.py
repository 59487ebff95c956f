"""Which jobs rerun after each type of change."""

import os
import time
from collections import Counter

import pytest

from sif.induction.script import Script, read_scripts, write_scripts
from workspace import JOB, TABLES, count_jobs

MODEL_RULES = {"finetune", "train_judge", "sample"}
SHEETS = Counter(["script_sheets"])
EXPERIMENT_JOBS = dict.fromkeys(
    ("finetune", "sample", "parse", "relevance", "dedup", "reorder", "score"), 1
)


def count_experiment_jobs(count):
    return dict.fromkeys(EXPERIMENT_JOBS, count)


def append_text(path, text):
    path.write_text(path.read_text() + text)


def test_second_run_does_nothing(grid):
    assert "Nothing to be done" in grid.run(*TABLES)


@pytest.mark.parametrize(
    ("change", "expected_jobs"),
    [
        (
            {"prompts": ["direct", "alltokens", "expect"]},
            {**count_experiment_jobs(2), "lm_texts": 2},
        ),
        (
            {"folds": [1, 2, 3]},
            {**count_experiment_jobs(2), "lm_texts": 2, "judge_examples": 2, "train_judge": 2},
        ),
        ({"seeds": [1, 2]}, {**count_experiment_jobs(4), "judge_examples": 4, "train_judge": 4}),
        ({"dedup": {"max_distance": 2}}, {"dedup": 4, "reorder": 4, "score": 4}),
        ({"samples": 6}, {rule: 4 for rule in EXPERIMENT_JOBS if rule != "finetune"}),
        ({"judges": {"order": {"rate": 0.004}}}, {"train_judge": 2, "reorder": 4, "score": 4}),
        ({"folds": [2]}, {}),
    ],
)
def test_changed_setting_reruns_only_dependent_jobs(grid, change, expected_jobs):
    grid.configure(**change)
    assert grid.count_planned_jobs() - SHEETS == {**expected_jobs, "induction_tables": 1}


def test_new_lm_runs_only_new_jobs(grid, models):
    grid.configure(use_lms=["tiny", "other"], lms={"other": {"model": models.lm}})
    assert grid.count_planned_jobs() == {**count_experiment_jobs(4), "induction_tables": 1}


def test_execution_settings_rerun_nothing(grid, models):
    grid.configure(threads=2, checkpoint_minutes=1, lms={"unused": {"model": models.lm}})
    assert not grid.count_planned_jobs()


def test_module_edit_reruns_dependent_light_jobs(grid):
    append_text(grid.directory / "src/sif/induction/metrics/scores.py", "# a comment\n")
    assert grid.count_planned_jobs() - SHEETS == {"score": 4, "induction_tables": 1}


@pytest.mark.parametrize(
    ("edited_study", "other_study"), [("induction", "connectives"), ("connectives", "induction")]
)
def test_study_config_edit_does_not_rerun_other_study(study, edited_study, other_study):
    study.run(edited_study, other_study)
    append_text(study.directory / f"src/sif/{edited_study}/config.py", "# a comment\n")
    assert study.count_planned_jobs(edited_study)
    assert not study.count_planned_jobs(other_study)


def test_module_edit_updates_summaries(grid):
    module = grid.directory / "src/sif/induction/stages/paper/dedup.py"
    append_text(
        module,
        "\ndef drop_repeats(scripts, **_):\n    return [s.with_events(['x']) for s in scripts]\n",
    )
    grid.run(*TABLES)
    assert grid.read_table("induction/scripts.tsv")[-1]["event"] == "x"


def test_comments_in_all_code_retrain_nothing(grid):
    grid.configure(folds=[1], prompts=["direct"])
    for file in (*grid.directory.glob("src/**/*.py"), *grid.directory.glob("workflow/**/*.*[yk]")):
        append_text(file, "\n# as after a git pull\n")
    planned_jobs = grid.count_planned_jobs()
    assert planned_jobs["dedup"] == 1
    assert not MODEL_RULES & planned_jobs.keys()
    executed_jobs = count_jobs(grid.run(*TABLES))
    assert executed_jobs["corpus"] == executed_jobs["dedup"] == 1
    assert not MODEL_RULES & executed_jobs.keys()
    assert not grid.count_planned_jobs()


def test_changed_training_data_retrains(grid):
    module = grid.directory / "src/sif/induction/generation/prompts.py"
    module.write_text(module.read_text().replace("event.lower()", "event.upper()"))
    assert count_jobs(grid.run(f"results/tiny/{JOB}/curve.tsv")) == {"lm_texts": 1, "finetune": 1}


@pytest.mark.parametrize(("recipe", "rule"), [("LM", "finetune"), ("CLASSIFIER", "train_judge")])
def test_recipe_version_retrains_only_its_model_type(grid, recipe, rule):
    append_text(grid.directory / "src/sif/runs/recipes.py", f"{recipe}_RECIPE += 1\n")
    planned_jobs = grid.count_planned_jobs()
    assert {
        name: planned_jobs[name] for name in ("finetune", "train_judge") if planned_jobs[name]
    } == {rule: 4}


def test_edited_test_script_does_not_retrain_its_fold(grid):
    grid.configure(folds=[1], prompts=["direct"])
    scenario = grid.read_table("induction/texts/prompt_direct/fold_1/test.tsv")[0]["scenario"]
    path = grid.results / "induction/corpus.tsv"
    write_scripts(path, [*read_scripts(path), Script(scenario, "new", ("a new event",))])
    executed_jobs = count_jobs(grid.run(*TABLES))
    assert executed_jobs["score"] == 1
    assert not MODEL_RULES & executed_jobs.keys()


def test_changed_corpus_with_older_mtime_reruns(grid):
    path = grid.directory / "ann's corpus.tsv"
    write_scripts(path, read_scripts(path)[1:])
    os.utime(path, (0, 0))
    assert grid.count_planned_jobs()["corpus"] == 1


def test_edited_table_is_used_and_archived(grid):
    grid.configure(folds=[1], prompts=["direct"])
    table = grid.results / JOB / "paper/deduplicated.tsv"
    write_scripts(table, [script.with_events(["my event"]) for script in read_scripts(table)])
    edited_content = table.read_bytes()
    assert count_jobs(grid.run(*TABLES)) - SHEETS == {
        "reorder": 1,
        "score": 1,
        "induction_tables": 1,
    }
    assert grid.read_table("induction/scripts.tsv")[-1]["event"] == "my event"

    grid.configure(dedup={"max_distance": 1})
    output = grid.run(str(table.relative_to(grid.directory)))
    (archive_path,) = (grid.results / "edited").rglob("*.tsv")
    assert archive_path.read_bytes() == edited_content != table.read_bytes()
    assert f"kept as {archive_path.relative_to(grid.directory)}" in output


def test_touch_and_comments_retrain_nothing_with_large_inputs_and_deleted_lms(fresh):
    corpus = fresh.directory / "ann's corpus.tsv"
    scripts = read_scripts(corpus)
    write_scripts(
        corpus,
        [
            Script(script.scenario, f"{script.sample}-{index}", script.events)
            for script in scripts
            for index in range(110)
        ],
    )
    fresh.configure(keep_lms=False, lms={"tiny": {"max_examples": 32, "epochs": 1}})
    target = f"results/tiny/{JOB}/paper/generated.tsv"
    fresh.run(target)
    training_texts = fresh.results / "induction/texts/prompt_direct/fold_1/train.tsv"
    assert min(corpus.stat().st_size, training_texts.stat().st_size) > 1_000_000
    assert not (fresh.results / JOB / "model").exists()

    sources = [
        file
        for file in fresh.directory.rglob("*")
        if file.is_file() and "results" not in file.parts
    ]
    for file in (*sources, fresh.results / "induction/corpus.tsv", training_texts):
        os.utime(file, (time.time(), time.time()))
    assert not fresh.count_planned_jobs(target)

    append_text(fresh.directory / "src/sif/io/tables.py", "# a comment\n")
    assert not MODEL_RULES & fresh.count_planned_jobs(target).keys()
    assert count_jobs(fresh.run(target)) == {"corpus": 1, "folds": 1, "lm_texts": 1, "parse": 1}

    fresh.configure(samples=6)  # the LM was deleted, so sampling must retrain it
    assert fresh.count_planned_jobs(target) == {"finetune": 1, "sample": 1, "parse": 1}
