"""The Slurm executor's decisions, in process, on recorded output of Slurm's commands."""

import asyncio
import subprocess
import threading
from collections import Counter
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import snakemake.api  # noqa: F401 (importing `snakemake.workflow` first is circular)
from hypothesis import given
from hypothesis import strategies as st
from snakemake.exceptions import WorkflowError

from sif.runs.paths import RunDirectory
from sif.snakemake_integration.slurm import restart, site, status


@pytest.fixture
def mock_slurm(monkeypatch):
    """`outputs` maps each program to its stdout; others raise. `commands` records the calls."""
    mock_slurm = SimpleNamespace(outputs={}, commands=[])

    def check_output(command, **_):
        mock_slurm.commands.append(command)
        if command[0] not in mock_slurm.outputs:
            raise FileNotFoundError(command[0])
        return mock_slurm.outputs[command[0]]

    monkeypatch.setattr(subprocess, "check_output", check_output)
    for name in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS", "SBATCH_GRES"):
        monkeypatch.delenv(name, raising=False)
    site.is_account_enforced.cache_clear()
    site.get_time_limit.cache_clear()
    return mock_slurm


@pytest.fixture
def run(tmp_path):
    return RunDirectory.from_path(tmp_path / "results")


@pytest.fixture
def executor(mock_slurm, run, monkeypatch):
    """An executor without threads, whose calls to the scheduler are mocks."""
    monkeypatch.setattr(status, "find_failed_jobs", lambda _: [])
    executor = object.__new__(status.PollingExecutor)
    vars(executor).update(
        workflow=SimpleNamespace(persistence=SimpleNamespace(run=run)),
        run_uuid="run-1",
        clusters=set(),
        logged_warnings=set(),
        resubmission_counts=Counter(),
        stop_event=threading.Event(),
        status_rate_limiter=nullcontext(),
        logger=Mock(),
        handle_unschedulable_job=Mock(),
        resubmit_job=Mock(),
        report_job_error=Mock(),
    )
    return executor


def poll_job(executor, mock_slurm, squeue_output, poll_count=3):
    """Return whether job 7 is still active after `poll_count` status checks."""
    mock_slurm.outputs["squeue"] = squeue_output
    jobs = [SimpleNamespace(job="job", external_jobid="7", aux={"slurm_logfile": "7.log"})]

    async def check_jobs():
        return [job async for job in executor.check_active_jobs(jobs)]

    for _ in range(poll_count):
        jobs = asyncio.run(check_jobs())
    return bool(jobs)


def get_warnings(executor):
    return [call.args[0] for call in executor.logger.warning.call_args_list]


@pytest.mark.parametrize(
    ("enforcement", "is_active"), [("none", True), ("associations,limits,qos", False)]
)
def test_invalid_account_cancels_only_where_accounts_are_enforced(
    executor, mock_slurm, enforcement, is_active
):
    mock_slurm.outputs["scontrol"] = (
        f"AccountingStorageEnforce = {enforcement}\nAuthType = auth/munge\n"
    )
    assert poll_job(executor, mock_slurm, "7|PENDING|main|8:00|InvalidAccount\n") == is_active
    assert executor.handle_unschedulable_job.called != is_active
    assert not get_warnings(executor)


@pytest.mark.parametrize(
    "reason",
    [
        "Job's QOS not permitted to use this partition (main allows high not normal)",
        "Job's account not permitted to use this partition (main denies lab including lab)",
        "QOSNotAllowed",
    ],
)
def test_forbidden_qos_or_account_cancels_job(executor, mock_slurm, reason):
    assert not poll_job(executor, mock_slurm, f"7|PENDING|main|8:00|{reason}\n")
    assert reason in executor.handle_unschedulable_job.call_args.args[1]
    assert mock_slurm.commands[-1][:2] == ("scancel", "7")


@pytest.mark.parametrize(
    ("state", "reason", "expected"),
    [
        ("PENDING", "JobHeldUser", "scontrol release 7"),
        ("PENDING", "JobHeldAdmin", "scontrol release 7"),
        ("PENDING", "user env retrieval failed requeued held", "scontrol release 7"),
        ("REQUEUE_HOLD", "job requeued in held state", "scontrol release 7"),
        ("PENDING", "ReqNodeNotAvail, Reserved for maintenance", "Reserved for maintenance"),
        ("PENDING", "PartitionDown", "PartitionDown"),
    ],
)
def test_held_or_blocked_job_is_logged_once(executor, mock_slurm, state, reason, expected):
    assert poll_job(executor, mock_slurm, f"7|{state}|main|8:00|{reason}\n")
    [warning] = get_warnings(executor)
    assert expected in warning


@pytest.mark.parametrize("reason", ["None", "Priority", "Resources", "QOSMaxJobsPerUserLimit"])
def test_queued_job_is_not_logged(executor, mock_slurm, reason):
    assert poll_job(executor, mock_slurm, f"7|PENDING|main|8:00|{reason}\n")
    assert not get_warnings(executor)


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("PREEMPTED", "None"),
        ("NODE_FAIL", "NodeDown"),
        ("BOOT_FAIL", "None"),
        ("PENDING", "launch failed requeued held"),
    ],
)
def test_interruptions_use_no_retry_up_to_a_limit(executor, mock_slurm, state, reason):
    squeue_output = f"7|{state}|main|8:00|{reason}\n"
    for _ in range(status.MAX_RESUBMISSIONS):
        assert not poll_job(executor, mock_slurm, squeue_output)
    assert not executor.report_job_error.called
    assert any(command[0] == "scancel" for command in mock_slurm.commands) == (state == "PENDING")
    poll_job(executor, mock_slurm, squeue_output)
    assert executor.resubmit_job.call_count == status.MAX_RESUBMISSIONS
    assert executor.report_job_error.call_count == 1


@pytest.mark.parametrize("state", ["FAILED", "OUT_OF_MEMORY", "TIMEOUT"])
def test_job_failure_uses_a_retry(executor, mock_slurm, state):
    poll_job(executor, mock_slurm, f"7|{state}|main|8:00|None\n")
    assert (executor.report_job_error.call_count, executor.resubmit_job.call_count) == (1, 0)


def test_queries_select_the_user_and_sbatch_clusters(executor, mock_slurm, run, monkeypatch):
    monkeypatch.setenv("SBATCH_CLUSTERS", "gpu")
    executor._record_submission(SimpleNamespace(resources={}))
    mock_slurm.outputs["sinfo"] = "CLUSTER: gpu\n10:00\n"
    assert not poll_job(
        executor, mock_slurm, "CLUSTER: gpu\n7|PENDING|short|90:00|PartitionTimeLimit\n"
    )
    assert "`short` allows 10" in executor.handle_unschedulable_job.call_args.args[1]
    assert "--me" in mock_slurm.commands[0]
    mock_slurm.outputs["squeue"] = "CLUSTER: gpu\n"
    restart.require_no_active_jobs(run)
    assert [command[0] for command in mock_slurm.commands] == [
        "squeue",
        "sinfo",
        "scancel",
        "squeue",
    ]
    assert all("--clusters=gpu" in command for command in mock_slurm.commands)


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ({}, "--gpus=1"),
        ({"gpu_model": "a100-80gb"}, "--gpus=a100-80gb:1"),
        ({"gres": "gpu:a100-80gb:1"}, "--gres=gpu:a100-80gb:1"),
        ({"gres": "scratch:10G,gpu:1"}, "--gres=scratch:10G,gpu:1"),
        ({"gres": "gpumem:20G"}, "--gres=gpumem:20G --gpus=1"),
    ],
)
def test_gpu_is_requested_once(mock_slurm, resources, expected):
    job = SimpleNamespace(resources={"gpu": 1, **resources})
    assert site.format_gpu_options(job).strip() == expected


def test_restart_without_a_record_runs_no_slurm_command(mock_slurm, run):
    restart.require_no_active_jobs(run)
    assert not mock_slurm.commands


def test_restart_is_refused_until_squeue_lists_no_job(mock_slurm, run):
    restart.record_submission(run, "run-1", [])
    with pytest.raises(WorkflowError, match=r"`squeue` fails.*delete .*run-1\.json"):
        restart.require_no_active_jobs(run)
    mock_slurm.outputs["squeue"] = "7 RUNNING rule_finetune\n"
    with pytest.raises(WorkflowError, match=r"7 RUNNING rule_finetune\n.*scancel .*--name=run-1"):
        restart.require_no_active_jobs(run)
    mock_slurm.outputs["squeue"] = ""
    restart.require_no_active_jobs(run)
    assert not list(run.root.rglob("*.json"))


@pytest.mark.parametrize("method", ["copy", "move"])
def test_run_copied_or_moved_from_cluster_starts(mock_slurm, run, tmp_path, method):
    restart.record_submission(run, "run-1", [])
    destination = getattr(run.root, method)(tmp_path / "destination")
    restart.require_no_active_jobs(RunDirectory.from_path(destination))
    assert not list(destination.rglob("*.json"))
    assert len(list(run.root.rglob("*.json"))) == (method == "copy")


def test_corrupt_record_error_names_the_file(mock_slurm, run):
    restart.record_submission(run, "run-1", [])
    next(run.root.rglob("*.json")).write_text("")
    with pytest.raises(WorkflowError, match=r"run-1\.json is corrupt"):
        restart.require_no_active_jobs(run)


@given(st.integers(0, 99), st.integers(0, 23), st.integers(0, 59))
def test_parse_minutes_reads_slurm_durations(days, hours, minutes):
    clock = f"{hours}:{minutes:02}:00" if hours or days else f"{minutes}:00"
    duration = f"{days}-{clock}" if days else clock
    assert site.parse_minutes(duration) == days * 1440 + hours * 60 + minutes
