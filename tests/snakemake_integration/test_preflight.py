"""When rule `check` is submitted, and with which command line."""

import sys
from types import SimpleNamespace

import pytest
import snakemake.api  # noqa: F401 (importing `snakemake.workflow` first is circular)

from sif.snakemake_integration.command_line import build_target_arguments
from sif.snakemake_integration.preflight import is_check_required


@pytest.mark.parametrize(
    ("gpus_by_rule", "allow_cpu", "omitted_rules", "expected"),
    [
        ({"corpus": 0, "finetune": 1}, False, [], True),
        ({"corpus": 0, "finetune": 1}, True, [], False),
        ({"corpus": 0, "finetune": 1}, False, ["check"], False),
        ({"corpus": 0}, False, [], False),
        ({"check": 1}, False, [], False),
    ],
)
def test_check_precedes_pending_model_jobs(gpus_by_rule, allow_cpu, omitted_rules, expected):
    jobs = [
        SimpleNamespace(rule=SimpleNamespace(name=rule), resources={"gpu": gpu_count})
        for rule, gpu_count in gpus_by_rule.items()
    ]
    workflow = SimpleNamespace(dag_settings=SimpleNamespace(omit_from=omitted_rules))
    dag = SimpleNamespace(workflow=workflow, needrun_jobs=lambda **_: jobs)
    assert is_check_required(dag, SimpleNamespace(allow_cpu=allow_cpu)) == expected


@pytest.mark.parametrize(
    "selection",
    [
        "induction",
        "-F",
        "--forcerun a b",
        "--forcerun=a",
        "-Ra",
        "--until a",
        "-P a",
        "--batch a=1/2",
    ],
)
def test_target_arguments_select_no_other_job(monkeypatch, selection):
    options = ["--profile", "slurm", "--config", "folds=[1]"]
    monkeypatch.setattr(sys, "argv", ["snakemake", *selection.split(), *options, "--", "novel"])
    assert build_target_arguments("check", {"induction", "novel"}) == ["check", *options]


@pytest.mark.parametrize(
    ("options", "check_count"), [("check", 1), ("induction --omit-from check", 0)]
)
def test_plan_counts_requested_check_but_not_omitted_check(fresh, options, check_count):
    fresh.configure(allow_cpu=False)
    plan = fresh.run_command(f"sif plan {options} --configfile tiny.yaml")
    assert plan.count("\ncheck\t1\t1\t") == check_count
    assert ("\nfinetune\t4\t4\t" in plan) != check_count
