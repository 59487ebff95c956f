"""`--profile slurm` on a real Slurm, with tiny models."""

import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import combinations

import psutil
import pytest

from cluster import GPU, start_cluster, wait_until
from sif.bundle import ROOT
from workspace import JOB, TABLES, count_jobs

CURVE_PATH = f"results/tiny/{JOB}/curve.tsv"
# Outputs of trivial.smk.
OUTPUT_A, OUTPUT_B, OUTPUT_C, FLAKY_OUTPUT = (
    f"results/{name}.done" for name in ("a", "b", "c", "flaky")
)


@pytest.fixture(scope="module")
def slurm_with_accounting():
    with start_cluster(accounting=True) as cluster:
        yield cluster


@pytest.fixture
def slurm(slurm_with_accounting, fresh):
    slurm_with_accounting.configure_workspace(fresh)
    profile = fresh.directory / "slurm/config.yaml"
    profile_text = profile.read_text().replace("# slurm_partition: gpu", "slurm_partition: main")
    profile.write_text(profile_text.replace("# gpu_model: a100", f"gpu_model: {GPU}"))
    return slurm_with_accounting


@pytest.fixture
def trivial(slurm, fresh):
    """A workspace whose Snakefile is trivial.smk."""
    shutil.copy((ROOT / "tests/support/trivial.smk"), fresh.directory / "Snakefile")
    return fresh


def build_command(*arguments):
    polling_option = "--seconds-between-status-checks=1"
    return [
        "snakemake",
        *arguments,
        "--profile",
        "slurm",
        polling_option,
        "--configfile",
        "tiny.yaml",
    ]


def run_on_slurm(workspace, *arguments, **options):
    return workspace.run_command(build_command(*arguments), **options)


@contextmanager
def start_snakemake(workspace, *arguments):
    """Yield the Snakemake process, and a function that returns its output so far."""
    log = workspace.directory / "output.txt"
    with log.open("w") as file:
        options = {"cwd": workspace.directory, "env": workspace.env, "stdout": file, "stderr": file}
        # A test suite in the background ignores SIGINT, which its children would inherit.
        restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        process = subprocess.Popen(build_command(*arguments), preexec_fn=restore_sigint, **options)
    try:
        yield process, log.read_text
    finally:
        process.kill()
        process.wait()


def query_accounting(slurm, output, *fields):
    run_id = output.split("SLURM run ID: ")[1].split()[0]
    command = "sacct", "--allocations", "--noheader", "--parsable2", "--units=M", f"--name={run_id}"
    squeue = "squeue", "--noheader", "--states=all", "--format=%i", f"--name={run_id}"
    job_count = len(slurm.run_command(*squeue).split())

    def has_final_records():
        """slurmctld sends its records to the database asynchronously."""
        states = slurm.run_command(*command, "--format=State").splitlines()
        return len(states) >= job_count and {"PENDING", "RUNNING"}.isdisjoint(states)

    wait_until(has_final_records, "the accounting records")
    return [
        row.split("|")
        for row in slurm.run_command(*command, f"--format={','.join(fields)}").splitlines()
    ]


def test_grid_runs_in_parallel_and_matches_local_run(slurm, fresh, grid):
    jobs = query_accounting(
        slurm, run_on_slurm(fresh, *TABLES), "Start", "End", "AllocTRES", "State"
    )
    assert len(jobs) == 4 + 4 + 4  # LMs, classifiers and experiments; light rules run locally
    assert all(
        "gres/gpu=1" in allocated_resources and state == "COMPLETED"
        for _, _, allocated_resources, state in jobs
    )
    assert any(
        first[0] < second[1] and second[0] < first[1] for first, second in combinations(jobs, 2)
    )
    for table in ("scripts", "scores", "table4", "judges"):
        assert fresh.read_table(f"induction/{table}.tsv") == grid.read_table(
            f"induction/{table}.tsv"
        )


def test_cancelled_training_resumes_with_identical_result(slurm, fresh):
    fresh.configure(checkpoint_minutes=0.01, lms={"tiny": {"epochs": 40}})
    with ThreadPoolExecutor() as thread_pool:
        future = thread_pool.submit(run_on_slurm, fresh, CURVE_PATH, "--retries=0", succeeds=False)
        wait_until(lambda: list(fresh.results.glob("unfinished/**/*.pt")), "a checkpoint")
        slurm.run_command("scancel", "--user=root")
        output = future.result()
    assert query_accounting(slurm, output, "State")[0][0].startswith("CANCELLED by")
    assert "cause: Stopped by SIGTERM" in output

    run_on_slurm(fresh, CURVE_PATH)
    log = fresh.results / f"logs/finetune/{JOB.removeprefix('induction/')}.log"
    assert "Resuming after step" in log.read_text()
    assert not list(fresh.results.glob("unfinished/**/*.pt"))
    output_paths = [fresh.results / JOB / name for name in ("curve.tsv", "model/model.safetensors")]
    resumed_contents = [file.read_bytes() for file in output_paths]
    shutil.rmtree(fresh.results / JOB)
    fresh.run(CURVE_PATH)
    assert resumed_contents == [file.read_bytes() for file in output_paths]


def test_failure_is_isolated_and_rerun_command_completes_run(slurm, fresh, grid):
    fresh.copy_results_from(grid)
    fresh.configure(prompts=["direct"])
    for table in fresh.results.glob("induction/*/prompt_direct/*/*/paper/deduplicated.tsv"):
        table.unlink()
    model_config = fresh.results / "induction/judges/order/fold_1/seed_1/model/config.json"
    original_bytes = model_config.read_bytes()
    model_config.write_text("{}")  # fails on loading; a truncated model would be retrained

    output = run_on_slurm(fresh, *TABLES, "--retries=1", "--forcerun", "dedup", succeeds=False)
    jobs = query_accounting(slurm, output, "State", "ReqMem", "TimelimitRaw")
    first_request, retry_request = (
        [int(amount.rstrip("M")) for amount in request]
        for state, *request in jobs
        if state == "FAILED"
    )
    assert retry_request == [2 * amount for amount in first_request]
    assert (fresh.results / JOB.replace("fold_1", "fold_2") / "paper/reordered.tsv").exists()
    assert (fresh.results / JOB / "paper/deduplicated.tsv").exists()  # of the failed allocation
    assert "induction/scores.tsv" in output.partition("from an earlier run")[2]

    model_config.write_bytes(original_bytes)
    failure_summary = output[output.index("Failed jobs: 1") :]
    assert count_jobs(fresh.run_command(failure_summary.split("rerun: ")[1].splitlines()[0])) == {
        "reorder": 1
    }
    assert not query_accounting(
        slurm, run_on_slurm(fresh, *TABLES), "State"
    )  # the experiment's scores are up to date, so no job is submitted
    expected = [
        row for row in grid.read_table("induction/scores.tsv") if row["prompt"] != "alltokens"
    ]
    assert fresh.read_table("induction/scores.tsv") == expected


@pytest.mark.slurm
def test_job_purged_between_polls_succeeds(fresh):
    with start_cluster(accounting=False, min_job_age=2) as slurm:
        slurm.configure_workspace(fresh)
        fresh.configure(lms={"tiny": {"epochs": 1}})
        with start_snakemake(fresh, CURVE_PATH) as (snakemake, read_output):
            wait_until(lambda: "has been submitted" in read_output(), "the submission")
            snakemake.send_signal(signal.SIGSTOP)
            wait_until(
                lambda: not slurm.run_command("squeue", "--noheader", "--states=all"), "the purge"
            )
            snakemake.send_signal(signal.SIGCONT)
            assert snakemake.wait(120) == 0, read_output()
    assert "Slurm has purged job" in read_output()
    assert (fresh.directory / CURVE_PATH).exists()


def test_invalid_partition_preserves_trained_model(slurm, fresh, grid):
    fresh.copy_results_from(grid)
    fresh.configure(lms={"tiny": {"epochs": 1}})
    invalid_options = "--default-resources", "slurm_partition=mian", "--retries=0"
    run_on_slurm(fresh, CURVE_PATH, *invalid_options, succeeds=False)
    weights = f"{JOB}/model/model.safetensors"
    assert (fresh.results / weights).read_bytes() == (grid.results / weights).read_bytes()
    fresh.configure(lms={"tiny": {"epochs": 20}})
    assert not fresh.count_planned_jobs()


def test_jobs_wait_at_submit_limit_despite_squeue_filter(slurm, trivial):
    trivial.env["SQUEUE_PARTITION"] = "short"
    with slurm.apply_qos_limits(MaxSubmitJobsPerUser=1):
        output = run_on_slurm(trivial, OUTPUT_A, OUTPUT_B, "--retries=0")
    assert output.count("Waiting until Slurm accepts more jobs: QOSMaxSubmitJobPerUserLimit") == 1
    assert "purged" not in output
    jobs = query_accounting(slurm, output, "State")
    assert jobs == [["COMPLETED"], ["COMPLETED"]]


def test_sigint_at_submit_limit_cancels_all_jobs(slurm, trivial):
    with slurm.apply_qos_limits(MaxSubmitJobsPerUser=1, MaxJobsPerUser=0):
        with start_snakemake(trivial, OUTPUT_A, OUTPUT_B, OUTPUT_C) as (snakemake, read_output):
            wait_until(lambda: "Waiting until" in read_output(), "the limit")
            snakemake.send_signal(signal.SIGINT)
            snakemake.wait(60)
        assert not slurm.run_command("squeue", "--noheader")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("slurm_partition=mian", "invalid partition specified: mian"),
        ("slurm_account=nobody", "Invalid account"),
        ("gpu_model=h100-94gb", "Requested node configuration is not available"),
    ],
)
def test_invalid_site_setting_aborts_run_with_slurm_message(slurm, trivial, setting, message):
    (trivial.directory / "results").mkdir()
    for name in "ab":
        (trivial.directory / f"results/{name}.log").write_text("Error: of an earlier run")
    output = run_on_slurm(
        trivial, OUTPUT_A, OUTPUT_B, "--default-resources", setting, succeeds=False
    )
    assert message in output.split("Failed jobs: 1")[1]
    assert "Trying to restart" not in output


def test_submit_limit_of_zero_fails_job(slurm, trivial):
    with slurm.apply_qos_limits(MaxSubmitJobsPerUser=0):
        output = run_on_slurm(trivial, OUTPUT_A, succeeds=False)
    assert "cause: Slurm refused the job: QOSMaxSubmitJobPerUserLimit" in output


def test_runtime_over_partition_limit_cancels_job(slurm, trivial):
    long_runtime_options = "--set-resources", "work:runtime=90", "work:slurm_partition=short"
    output = run_on_slurm(trivial, OUTPUT_A, *long_runtime_options, succeeds=False)
    cause = output.split("cause: ")[1]
    assert "PartitionTimeLimit. It requests 90 minutes, and `short` allows 10." in cause
    assert output.count("has been submitted") == 1
    assert not slurm.run_command("squeue", "--noheader")


def test_retry_respects_partition_and_qos_limits(slurm, trivial):
    with slurm.apply_qos_limits(MaxWall=9):
        output = run_on_slurm(trivial, FLAKY_OUTPUT, "--default-resources", "slurm_partition=short")
    assert "QOSMaxWallDurationPerJobLimit. Requesting the first attempt's" in output
    assert query_accounting(slurm, output, "TimelimitRaw") == [["8"], ["10"], ["8"]]


def test_hold_preemption_and_node_failure_use_no_retry(slurm, trivial):
    """Also with a typed `gres`, and with the cluster named by SBATCH_CLUSTERS."""
    trivial.env["SBATCH_CLUSTERS"] = "sif"
    (block_marker := trivial.directory / "blocked").touch()
    resources = "--default-resources", f"gres=gpu:{GPU}:1", "slurm_extra='--hold'"
    node = f"NodeName={slurm.run_command('sinfo', '--noheader', '--format=%N').strip()}"
    with start_snakemake(trivial, OUTPUT_A, "--retries=0", "--slurm-no-requeue", *resources) as (
        process,
        read_output,
    ):

        def release_submission(index):
            def find_held_jobs():
                assert process.poll() is None, read_output()
                return re.findall(r"is held \(JobHeldUser\).* release (\d+)", read_output())[index:]

            wait_until(find_held_jobs, "the warning")
            slurm.run_command("scontrol", "release", *find_held_jobs())
            wait_until(
                lambda: slurm.run_command("squeue", "--noheader", "--states=RUNNING"), "the start"
            )

        release_submission(0)
        slurm.run_command(
            "sbatch", "-p", "urgent", "--exclusive", "--output=/dev/null", "--wrap=true"
        )
        release_submission(1)
        slurm.run_command("scontrol", "update", node, "State=DOWN", "Reason=test")
        slurm.run_command("scontrol", "update", node, "State=RESUME")
        release_submission(2)
        block_marker.unlink()
        assert process.wait(120) == 0, read_output()
    assert query_accounting(slurm, read_output(), "State", "TimelimitRaw") == [
        [state, "8"] for state in ("PREEMPTED", "NODE_FAIL", "COMPLETED")
    ]
    assert not list(trivial.directory.glob("results/.slurm/*"))


def test_forbidden_qos_cancels_job_with_slurms_message(slurm, trivial):
    output = run_on_slurm(
        trivial, OUTPUT_A, "--default-resources", "slurm_partition=restricted", succeeds=False
    )
    assert "QOS not permitted to use this partition" in output.split("cause: ")[1]
    assert not slurm.run_command("squeue", "--noheader")


def test_local_restart_from_another_directory_names_jobs_of_killed_process(slurm, trivial):
    with start_snakemake(trivial, OUTPUT_A, "--default-resources", "slurm_extra='--hold'") as (
        _,
        read_output,
    ):
        wait_until(lambda: "has been submitted" in read_output(), "the submission")
    job_id = slurm.run_command("squeue", "--noheader", "--format=%i").strip()
    (directory := trivial.directory / "other").mkdir()
    for name in ("results", "config"):
        (directory / name).symlink_to(trivial.directory / name)
    restart_command = (
        f"cd other && snakemake {OUTPUT_A} -s ../Snakefile --cores 1 --config allow_cpu=true"
    )
    error = trivial.run_command(restart_command, succeeds=False)
    assert f"{job_id} PENDING rule_work_wildcards_a" in error
    assert not (trivial.directory / OUTPUT_A).exists()
    trivial.run_command(re.search("scancel .*", error)[0])
    trivial.run_command(restart_command)
    assert (trivial.directory / OUTPUT_A).exists()


def test_failed_check_blocks_model_jobs_and_passed_check_runs_again(slurm, trivial):
    trivial.configure(allow_cpu=False)
    attempt_log, failure_marker = trivial.directory / "attempts", trivial.directory / "broken"
    failure_marker.touch()
    output = run_on_slurm(trivial, OUTPUT_A, "--retries=0", succeeds=False)
    assert "Failed jobs: 1" in output.partition("submitted")[2]
    assert "--omit-from check" in output
    assert attempt_log.read_text() == "check\n"
    failure_marker.unlink()
    run_on_slurm(trivial, OUTPUT_A)
    assert attempt_log.read_text() == "check\ncheck\n\n"
    run_on_slurm(trivial, OUTPUT_B)
    assert attempt_log.read_text().count("check") == 3


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_signal_during_preflight_cancels_check(slurm, trivial, signal_number):
    trivial.configure(allow_cpu=False)
    with start_snakemake(trivial, OUTPUT_A, "--default-resources", "slurm_extra='--hold'") as (
        snakemake,
        read_output,
    ):
        wait_until(lambda: "has been submitted" in read_output(), "the submission")
        snakemake.send_signal(signal_number)
        assert snakemake.wait(60) != 0
        wait_until(lambda: not slurm.run_command("squeue", "--noheader"), "the cancellation", 60)
    assert not (trivial.directory / "attempts").exists()


def test_allocation_runs_one_snakemake_process_that_gets_the_warning_signal(slurm, trivial):
    (block_marker := trivial.directory / "blocked").touch()
    with start_snakemake(trivial, OUTPUT_A) as (snakemake, read_output):
        wait_until((trivial.directory / "attempts").exists, "the job")
        job_id = slurm.run_command("squeue", "--noheader", "--format=%i").strip()
        commands = [
            process.info["cmdline"]
            for process in psutil.process_iter(["cmdline", "cwd"])
            if process.info["cwd"] == str(trivial.directory)
        ]
        assert sum(arguments[1:3] == ["-m", "snakemake"] for arguments in commands) == 1
        slurm.run_command("scancel", "--signal=URG", job_id)
        wait_until((trivial.directory / "signaled").exists, "the signal")
        block_marker.unlink()
        assert snakemake.wait(120) == 0, read_output()
