"""Tests that need a real GPU."""

import io
from dataclasses import replace

import numpy as np
import pytest
import torch

from sif.induction.selftest import get_check_cases
from sif.models import device
from sif.models.batching import Example, MicroBatcher
from sif.models.fast import cuda_graphs
from sif.models.selftest import cases, comparison, graph_replay, tiny_models
from sif.runs import rates

ALL_CASES = (*cases.CHECK_CASES, *get_check_cases())

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_gpu_uses_deterministic_algorithms():
    device.require_gpu()
    assert torch.are_deterministic_algorithms_enabled()


@pytest.mark.parametrize("dtype", comparison.TOLERANCES, ids=str)
def test_check_passes_in_each_supported_precision(dtype, tmp_path, monkeypatch):
    if dtype not in (
        torch.float32,
        device.get_device_config().dtype,
    ) and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip(f"the GPU does not support {dtype}")
    monkeypatch.setattr(rates, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setattr(comparison, "record_graph_support", lambda: None)
    with device.use_device(replace(device.get_device_config(), dtype=dtype)):
        assert len(comparison.check_device(io.StringIO(), get_check_cases())) == len(ALL_CASES)
    assert rates.read_rate(needs_gpu=True)[0] == torch.cuda.get_device_name()


@pytest.mark.parametrize("case", ALL_CASES, ids=lambda case: f"{case.name}, {case.model_type}")
def test_repeated_case_is_bit_exact(case, tmp_path):
    model = tiny_models.build_tiny_model(case.model_type, tmp_path)
    first_result, second_result = (
        comparison.run_case(case, model, device.get_device_config()) for _ in range(2)
    )
    assert np.array_equal(first_result.values, second_result.values)


@pytest.mark.parametrize("use_graphs", ["false", "true"])
def test_resumed_training_has_identical_weights(tmp_path, monkeypatch, use_graphs):
    monkeypatch.setenv("SIF_CUDA_GRAPHS", use_graphs)
    model = tiny_models.build_tiny_model("gpt2", tmp_path / "base")
    cases.train_lm(model, tmp_path / "uninterrupted")
    cases.resume_training(model, tmp_path / "resumed")
    uninterrupted_path, resumed_path = (
        tmp_path / name / "model/model.safetensors" for name in ("uninterrupted", "resumed")
    )
    assert uninterrupted_path.read_bytes() == resumed_path.read_bytes()


def test_out_of_memory_reduces_max_batch_tokens():
    row_bytes = torch.cuda.get_device_properties().total_memory // 6

    def allocate_rows(batch):
        torch.empty(len(batch), row_bytes, dtype=torch.uint8, device="cuda")
        return torch.ones(len(batch), 1, device="cuda")

    batcher = MicroBatcher(8)
    assert batcher.map_batches(allocate_rows, [Example([0])] * 8, 1).sum() == 8
    assert batcher.max_batch_tokens < 8


@pytest.mark.parametrize("dtype", comparison.TOLERANCES, ids=str)
@pytest.mark.parametrize("case", ALL_CASES, ids=lambda case: f"{case.name}, {case.model_type}")
def test_graph_replay_is_bit_exact(case, dtype, tmp_path, monkeypatch):
    if dtype == torch.bfloat16 and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip(f"the GPU does not support {dtype}")
    model, results = tiny_models.build_tiny_model(case.model_type, tmp_path), []
    for use_graphs in ("false", "true"):
        monkeypatch.setenv("SIF_CUDA_GRAPHS", use_graphs)
        results.append(
            comparison.run_case(case, model, replace(device.get_device_config(), dtype=dtype))
        )
    assert np.array_equal(results[0].values, results[1].values)


def test_check_enables_auto_graphs(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(cuda_graphs, "user_cache_path", lambda _: tmp_path)
    monkeypatch.setenv("SIF_CUDA_GRAPHS", "auto")
    assert not cuda_graphs.are_graphs_enabled()
    graph_replay.record_graph_support()
    assert cuda_graphs.are_graphs_enabled(), caplog.text


@pytest.mark.parametrize(
    ("side_effect", "expected_call_count"),
    [
        pytest.param(lambda _: None, 2, id="captured"),
        pytest.param(lambda tensor: tensor.sum().item(), 5, id="host read"),
        pytest.param(lambda _: torch.cuda.synchronize(), 5, id="invalidated capture"),
    ],
)
def test_graphed_function_matches_eager_dropout(monkeypatch, side_effect, expected_call_count):
    monkeypatch.setenv("SIF_CUDA_GRAPHS", "true")
    output, calls = torch.zeros(64, device="cuda"), []

    def apply_dropout(values):
        calls.append(None)
        output.copy_(torch.nn.functional.dropout(values))
        side_effect(values)

    function = cuda_graphs.GraphedFunction(apply_dropout)
    for seed in range(4):
        values = torch.arange(64.0) + seed
        torch.manual_seed(seed)
        expected = torch.nn.functional.dropout(values.cuda())
        torch.manual_seed(seed)
        function(values)
        assert torch.equal(output, expected)
    assert len(calls) == expected_call_count
    torch.cuda.empty_cache()
