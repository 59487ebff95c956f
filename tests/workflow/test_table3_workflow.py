"""Each type of LM, and probing, through the real rules."""

import pytest

from workspace import count_jobs

KINDS = {
    "tiny": "finetuned",
    "zero-shot": "zero-shot",
    "scratch": "scratch",
    "bart": "encoder-decoder",
    "t5": "encoder-decoder",
}


@pytest.fixture(scope="module")
def table3(build_once, models, finished_grid):
    return build_once(
        "table3", lambda directory: run_each_lm(finished_grid.copy_to(directory), models)
    )


def run_each_lm(workspace, models):
    training = {"rate": 1e-2, "epochs": 20}
    lms = {
        "zero-shot": {"model": models.lm},
        "scratch": {"model": models.lm, **training},
        **{kind: {"model": getattr(models, kind), **training} for kind in ("bart", "t5")},
    }
    workspace.configure(folds=[1], prompts=["direct"], use_lms=list(KINDS), lms=lms)
    (workspace.directory / "events.csv").write_text(
        "Scenario;First_Event;Second_Event\nMaking tea;A;B"
    )
    workspace.configure(probe_models=models.lm, probe_samples=2, probe_events="events.csv")
    workspace.jobs = count_jobs(workspace.run("induction"))
    return workspace


def test_table3_has_each_lm_with_and_without_postprocessing(table3):
    *rows, human = table3.read_table("induction/table3.tsv")
    assert [(row["lm"], row["kind"], row["postprocessing"]) for row in rows] == [
        (*lm, method) for lm in KINDS.items() for method in ("none", "paper")
    ]
    assert human["kind"] == "human"
    assert [row["published_bleu"] for row in rows[:8]] == [
        *("31.4", "33.6", "3.9", "", "14.4", "", "18.0", "19.6")
    ]
    for row in rows[::2]:
        assert (row.get_number("rouge_l") > 25) == (row["lm"] != "zero-shot")


def test_typeset_table3_matches_tsv(table3):
    text = (table3.results / "induction/paper/table3.md").read_text()
    *rows, _ = table3.read_table("induction/table3.tsv")
    assert all(f"{row.get_number('bleu'):.1f}" in text for row in rows)
    assert "tiny (fine-tuned) + SIF" in text and "in fold 1 of" in text


def test_zero_shot_is_not_trained_and_scratch_ignores_the_weights(table3):
    assert (table3.jobs["finetune"], table3.jobs["sample"]) == (3, 4)
    finetuned_curve, scratch_curve = (
        table3.read_table(f"induction/lm_{lm}/prompt_direct/fold_1/seed_1/curve.tsv")
        for lm in ("tiny", "scratch")
    )
    assert finetuned_curve[0]["loss"] != scratch_curve[0]["loss"]


def test_probing_uses_sixteen_prompts(table3):
    (output_path,) = table3.results.glob("induction/probing/model_*/seed_1.tsv")
    rows = table3.read_table(output_path)
    assert len(rows) == 2 * len({row["opening"] for row in rows}) == 32
    assert [row["opening"] for row in rows[:8:2]] == [
        f"these are the things that happen when you make tea:{suffix}"
        for suffix in ("", " 1.", " 1. a", " 1. a 2. b")
    ]
    assert len({row["output"] for row in rows}) > 16
