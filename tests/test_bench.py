"""Smoke tests of `make bench`. They assert nothing about speed."""

import importlib

import pytest

from sif.bundle import RESOURCES, ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fp32_on_the_cpu")]


def test_every_system_runs_every_task_on_random_models(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks/speed")
    systems, projection = map(importlib.import_module, ("systems", "projection"))
    workload = systems.Workload(tmp_path, scale=1)
    excluded_systems = {"llama.cpp", *systems.GPU_SYSTEMS}  # llama.cpp is not a dependency
    keys = [key for key in systems.SYSTEMS if excluded_systems.isdisjoint(key)]
    monkeypatch.setattr(systems, "measure_matmul_flops", lambda *_: 1e9)
    monkeypatch.setattr(systems.few_shot, "NEW_TOKEN_COUNT", 3)
    for module_name in ("timing", "baselines", "sif_tasks"):
        monkeypatch.setattr(f"{module_name}.REPEAT_COUNT", 1)
    corpus_path = str(RESOURCES / "starter/scripts.tsv")
    systems.prepare_workload(workload, keys, corpus_path, "", "tiny", True)
    rates = {key: systems.measure_system(workload, *key, peak_flops=1e9)["rate"] for key in keys}
    assert min(rates.values()) > 0
    # On a CPU, `generate` uses the static cache without compiling.
    assert systems.measure_system(workload, "sample", "stock-compiled", 1e9)["rate"] > 0

    pairs = systems.few_shot.sample_reorderings(workload, 1)
    pairs += [(pairs[0][0], answer) for answer in (" the", " a")]  # they share one row in `stock`
    expected = systems.ENGINES["sif"](workload).score_pairs(pairs)
    for peer, tolerance in (("stock", 1e-4), ("ctranslate2", 1e-2)):
        scores = systems.ENGINES[peer](workload).score_pairs(pairs)
        assert scores == pytest.approx(expected, rel=tolerance)

    rows = list(projection.project_costs(workload, dict.fromkeys(rates, 1.0)))
    assert rows[0]["hours"] == 56 * len(workload.training_texts) / 3600
    assert rows[4]["hours"] == pytest.approx(sum(row["hours"] for row in rows[:4]))
