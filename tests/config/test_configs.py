"""The shipped configs, their schema, and the checks before a run."""

import json
import re
import subprocess
from itertools import product

import pytest
import torch

from config_files import merge_configs
from sif.bundle import ROOT
from sif.config.root import WorkflowConfig
from sif.connectives import methods as connective_methods
from sif.errors import SifError
from sif.induction import methods as induction_methods
from sif.runs.paths import RunDirectory
from sif.runs.pretrained import ModelRevision
from sif.runs.receipts import JobSignature
from workspace import count_jobs

requires_no_gpu = pytest.mark.skipif(
    torch.cuda.is_available(), reason="needs a machine without a GPU"
)


def test_each_preset_is_valid_and_has_distinct_run_directory():
    run_directories = [merge_configs(name).results for name in ("config", "cpu", "quickstart")]
    assert run_directories == ["results/full", "results/cpu", "results/quickstart"]


@pytest.mark.parametrize("name", ["config", "cpu", "quickstart", "table4"])
def test_shipped_models_are_pinned_and_urls_use_https(name):
    config = merge_configs(name)
    models = [*induction_methods.list_models(config), *connective_methods.list_models(config)]
    assert models
    assert [model for model in models if not re.search("@[0-9a-f]{40}$", model)] == []
    assert all(url.startswith("https://") for url in config.urls.model_dump().values())


def test_pinning_fetched_revision_preserves_fingerprint(tmp_path):
    run, pinned_lm = RunDirectory.from_path(tmp_path), merge_configs().lms["bart-large"]
    name, revision = pinned_lm.model.split("@")
    fingerprints = set()
    for lm in (pinned_lm, pinned_lm.model_copy(update={"model": name})):
        ModelRevision(lm.model, revision, 406).write_record(record := run.get_record_path(lm.model))
        fingerprints.add(JobSignature.from_job(run, lm.to_params(), [record]).fingerprint)
    assert len(fingerprints) == 1


@pytest.mark.parametrize(("build", "exists"), [("cu132", True), ("cu126", False)])
def test_make_accepts_only_existing_cuda_builds(build, exists):
    command = "make", "--dry-run", "setup", f"CUDA={build}"
    process = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (process.returncode == 0) == exists
    assert ("docs/gpu.md" in process.stderr) != exists


def test_schema_file_is_current():
    stored_schema = json.loads((ROOT / "workflow/schemas/config.schema.json").read_text())
    assert stored_schema == WorkflowConfig.model_json_schema(), "run `make schema`"


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"promts": ["direct"]}, "unknown key `promts`. Did you mean `prompts`"),
        ({"judges": {"order": {"epocs": 1}}}, "judges.order: unknown key `epocs`"),
        ({"prompts": ["custom"]}, "`prompts` lists `custom`"),
        ({"use_lms": ["gpt5"]}, "`use_lms` lists `gpt5`"),
        ({"folds": [9]}, "`folds` lists `9`"),
        ({"seeds": []}, "seeds"),
        ({"prompt_formats": {"custom": {"opening": "how to {task}:"}}}, "must hold {scenario}"),
    ],
)
def test_config_error_names_invalid_key(overrides, message):
    with pytest.raises(SifError, match=message):
        merge_configs(**overrides)


def test_command_line_strings_are_coerced():
    config = merge_configs("cpu", folds=["2", "2"], seeds=3, prompts="direct", corpus="null")
    assert (config.folds, config.seeds, config.prompts) == ([2], [3], ["direct"])
    assert config.corpus is None


def test_full_study_dry_run_works_offline(fresh):
    output = fresh.run_command("snakemake --profile slurm -n")
    job_counts = count_jobs(output)
    assert job_counts["finetune"] == 3 * 56 + 1
    assert (job_counts["train_judge"], job_counts["train_predictor"]) == (18, 3)
    assert job_counts["train_joint_judge"] == 0
    assert (job_counts["probe"], job_counts["audit_paper"]) == (1, 8)
    scored_experiments = set(
        re.findall(r"lm_([\w-]+)/prompt_(\w+)/fold_\d/seed_1/(\w+)/scores.tsv", output)
    )
    lms = "gpt2-large", "zero-shot", "scratch", "bart-large"
    experiments = [*product(lms, merge_configs().prompts), ("smollm3-3b", "sequence")]
    assert scored_experiments == {
        (*experiment, method) for experiment in experiments for method in ("paper", "refined")
    }
    assert job_counts["score"] == 2 * (4 * 56 + 8 + 1)
    assert "gpu=1" in output.split("rule finetune:")[1].split("\n\n")[0]
    ungrouped_gpu_jobs = re.findall(
        r"^rule \w+:\n(?: .*\n)*? +resources: .*gpu=1", output, re.MULTILINE
    )
    assert 400 < len(ungrouped_gpu_jobs) + output.count("Group job cell") <= 500
    assert set(re.findall(r"\bgpu=(\d+)", output)) == {"0", "1"}
    fresh.run_command("snakemake --unlock")


@pytest.mark.parametrize(("option", "limit"), [("", 3), ("--resources gpu=2", 2)])
def test_model_jobs_sets_gpu_resource_limit(fresh, option, limit):
    command = f"snakemake corpus --force --configfile config/quickstart.yaml -c 2 {option}"
    assert re.search(rf"Provided resources: gpu=\D*{limit}\b.*mem_mb=", fresh.run_command(command))


def test_unknown_key_fails_snakemake(fresh):
    assert "unknown key `corpsu`" in fresh.run_command(
        "snakemake -n --config corpsu=x", succeeds=False
    )


@requires_no_gpu
def test_full_config_fails_on_cpu_before_downloading(fresh):
    output = fresh.run_command("snakemake -c 2", succeeds=False)
    assert "config/quickstart.yaml" in output
    assert "allow_cpu=true" in output
    assert not list(fresh.directory.glob("results/*"))


def test_targets_without_models_run_on_cpu(fresh):
    fresh.run_command("snakemake results/full/induction/folds.tsv -c 1 --config corpus=starter")
    assert (fresh.directory / "results/full/induction/folds.tsv").exists()


@requires_no_gpu
def test_model_job_without_gpu_fails_immediately(fresh):
    fresh.configure(allow_cpu=False)
    job = "order/fold_1/seed_1"
    fresh.run(f"results/tiny/induction/judges/{job}/curve.tsv", "--no-hooks", succeeds=False)
    assert "needs a GPU" in (fresh.results / f"logs/train_judge/{job}.log").read_text()


def test_unknown_model_error_suggests_fix(fresh):
    fresh.configure(lms={"tiny": {"model": "nobody/nothing"}})
    output = fresh.run("induction", "--until", "fetch_model", succeeds=False)
    assert "`nobody/nothing` is not a local directory" in output


def test_sif_run_merges_user_config_in_empty_directory(fresh):
    (fresh.directory / "empty").mkdir()
    (fresh.directory / "empty/custom.yaml").write_text("prompts: [direct, expect]")
    command = "cd empty && sif run -n --preset quickstart --configfile custom.yaml --profile slurm"
    output = fresh.run_command(command)
    assert count_jobs(output)["finetune"] == count_jobs(output)["select_by_sense"] - 1 == 2
    assert "results/quickstart" in output
    assert (fresh.directory / "empty/slurm/config.yaml").exists()


def test_table4_preset_plans_only_table4_jobs(fresh):
    fresh.run_command("sif plan --preset table4 > plan.tsv")
    *rules, total = fresh.read_table(fresh.directory / "plan.tsv")
    submissions = {row["rule"]: row.get_number("submissions") for row in rules}
    assert {rule: count for rule, count in submissions.items() if count} == {
        "check": 1,
        "finetune": 56,
        "train_judge": 16,
        "sample": 56,
    }
    assert not {"mine", "probe", "select_by_sense"} & submissions.keys()
    assert (total["rule"], total["submissions"]) == ("total", "129")
    assert 80 < total.get_number("disk_gb") < 120
    assert not (fresh.directory / "results").exists()
