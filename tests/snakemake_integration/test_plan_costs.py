"""The cost model of `sif plan`."""

from dataclasses import replace

from sif.runs import rates
from sif.runs.plan import PlannedJob, Workload, build_cost_table

HOUR = 3600
RATES = rates.DeviceRates(
    "test", operations_per_second=10, bytes_per_second=100, step_seconds=1, startup_seconds=HOUR
)
# At `RATES`: 1 hour for `operations`, 2 hours for `steps`, and 1 hour to load `model_bytes`.
WORKLOAD = Workload(operations=10 * HOUR, steps=HOUR, step_bytes=100, model_bytes=1e9 * HOUR)
JOB = PlannedJob("train", submissions=1, workload=WORKLOAD)


def test_hours_include_compute_step_overhead_and_one_startup_per_allocation():
    row, total = build_cost_table([JOB, replace(JOB, submissions=0)], RATES)
    assert (row["gpu_hours"], row["startup_hours"], row["steps"]) == (9, 3, 2 * HOUR)
    assert total == row | {"rule": "total", "basis": "estimate"}


def test_finished_jobs_scale_job_time_but_not_allocation_startup():
    finished_job = replace(JOB, is_pending=False, previous_seconds=2 * HOUR)
    row, _ = build_cost_table([JOB, finished_job], RATES)
    assert (row["jobs"], row["gpu_hours"], row["basis"]) == (1, 3, "earlier jobs")


def test_measured_rates_replace_assumed_rates(tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "user_cache_path", lambda _: tmp_path)
    (tmp_path / "cpu_rate.json").write_text('["Xeon", 5.0]')
    assert rates.get_device_rates(needs_gpu=True) == rates.ASSUMED_GPU_RATES
    assert rates.get_device_rates(needs_gpu=False).operations_per_second == 5
    rates.write_rate(True, "H100", 7.0, step_seconds=0.5)
    assert rates.get_device_rates(needs_gpu=False) == replace(
        rates.ASSUMED_GPU_RATES,
        basis="sif check on H100",
        operations_per_second=7,
        step_seconds=0.5,
    )
