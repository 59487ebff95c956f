"""`sif check`, the plain paths, and the error messages for an unusable GPU."""

import functools
import io
import os
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from sif import cli
from sif.errors import SifError
from sif.induction.selftest import get_check_cases
from sif.models import device
from sif.models.classifier import create_classifier
from sif.models.fast import attention, packing
from sif.models.inference import LanguageModel
from sif.models.selftest import comparison, throughput, tiny_models
from sif.models.selftest.cases import CHECK_CASES
from sif.runs import rates
from two_devices import DeviceMismatchDetector, SimulatedGpuConfig

ALL_CASES = (*CHECK_CASES, *get_check_cases())
CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "user_cache_path", lambda _: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def empty_detection_cache(monkeypatch):
    """Use an empty device detection cache in this test."""
    monkeypatch.setattr(
        device, "_detect_device", functools.cache(device._detect_device.__wrapped__)
    )


@pytest.fixture
def single_case(monkeypatch):
    cases = [case for case in CHECK_CASES if case.name == "sample few-shot"]
    monkeypatch.setattr(comparison, "CHECK_CASES", cases)
    monkeypatch.setattr(throughput, "CPU_MATRIX_SIZE", 64)


@pytest.fixture(scope="module")
def get_tiny_model(tmp_path_factory):
    return functools.cache(
        lambda model_type: tiny_models.build_tiny_model(
            model_type, tmp_path_factory.mktemp(model_type)
        )
    )


@pytest.mark.slow
def test_check_command_passes_and_stores_throughput(capsys):
    assert cli.main(["check"]) == 0
    header, *rows = (line.split("\t") for line in capsys.readouterr().out.splitlines())
    assert header == list(comparison.COLUMNS)
    assert {case.name for case in ALL_CASES} <= {row[2] for row in rows}
    assert all(all(row) and row[-1] == "ok" for row in rows)
    name, rate = rates.read_rate(needs_gpu=False)
    assert name == rows[0][0]
    assert rate > 0


@pytest.mark.slow
def test_check_command_suppresses_library_output(cache_directory):
    command = [sys.executable, "-c", "from sif.cli import main; main(['check'])"]
    environment = os.environ | {"XDG_CACHE_HOME": str(cache_directory)}
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert [line.split(" runs at ")[0] for line in process.stderr.splitlines()] == [
        "A large matrix product"
    ]


def test_unwritable_cache_does_not_fail_check(single_case, cache_directory, caplog):
    cache_directory.write_text("a file instead of the cache directory")
    assert comparison.check_device(io.StringIO())
    assert "cannot be stored" in caplog.text


def test_extra_cases_follow_built_in_cases(single_case):
    rows = comparison.check_device(io.StringIO(), get_check_cases())
    assert [row["check"] for row in rows] == ["sample few-shot", "judge jointly", "judge edges"]


@pytest.mark.parametrize(
    ("merge", "cause"),
    [
        (lambda state, _: state[0], "against the cpu path"),
        (lambda state, _: state[0] * torch.nan, "NaN"),
        (lambda *_: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_broken_fast_path_error_has_cause_and_workaround(single_case, monkeypatch, merge, cause):
    monkeypatch.setattr(attention, "merge_attention_states", merge)
    with pytest.raises(SifError, match=f"{cause}.*fast_paths: false.*SIF_FAST_PATHS=false"):
        comparison.check_device(output := io.StringIO())
    assert cause in output.getvalue()


def test_environment_variable_disables_fast_paths(
    single_case, empty_detection_cache, monkeypatch, models
):
    monkeypatch.setenv("SIF_FAST_PATHS", "false")
    assert not LanguageModel.get_shared_instance(models.lm).is_fast
    assert not packing.is_packed(create_classifier(models.encoder, "ab", "contrast", 20).model)
    monkeypatch.delattr(attention, "merge_attention_states")
    [row] = comparison.check_device(io.StringIO())
    assert (row["result"], row["fast_seconds"]) == ("ok", None)


def test_invalid_fast_paths_value_is_rejected(empty_detection_cache, monkeypatch):
    monkeypatch.setenv("SIF_FAST_PATHS", "of")
    with pytest.raises(SifError, match="true or false"):
        device.get_device_config()


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (RuntimeError("CUDA error: no kernel image is available for execution"), "capability 7.5"),
        (RuntimeError("The NVIDIA driver on your system is too old (found 12020)"), "driver 580"),
        (AssertionError("Torch not compiled with CUDA enabled"), "CUDA=cu132"),
        (RuntimeError("CUDA-capable device(s) is/are busy or unavailable"), "nvidia-smi"),
    ],
)
def test_unusable_gpu_is_always_reported(empty_detection_cache, monkeypatch, caplog, error, fix):
    def raise_error(*_, **__):
        raise error

    monkeypatch.setattr(torch, "ones", raise_error)
    for name in ("SLURM_JOB_ID", "SLURM_GPUS_ON_NODE", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    assert not device.get_device_config().is_gpu
    messages = [caplog.text]
    for gpu_function in (device.require_gpu, lambda: comparison.check_device(io.StringIO())):
        with pytest.raises(SifError) as error_info:
            gpu_function()
        messages.append(str(error_info.value))
    assert all(str(error) in message and fix in message for message in messages)


@pytest.mark.parametrize("case", ALL_CASES, ids=lambda case: f"{case.name}, {case.model_type}")
def test_gpu_paths_agree_without_device_mismatch(case, get_tiny_model):
    model, gpu_config = (
        get_tiny_model(case.model_type),
        SimulatedGpuConfig(CPU, torch.float32, "no GPU"),
    )
    with DeviceMismatchDetector() as detector:
        fast_result = comparison.run_case(case, model, gpu_config)
        plain_result = comparison.run_case(case, model, replace(gpu_config, fast_paths=False))
    assert not detector.mismatches
    assert (
        comparison.compute_error(fast_result, plain_result) < comparison.TOLERANCES[torch.float32]
    )


def test_detector_finds_tensor_created_without_device():
    with DeviceMismatchDetector(source_path=__file__) as detector:
        gpu_tensor = torch.ones(2, device=CPU)
        gpu_tensor[torch.arange(2)] + torch.ones(2).to(CPU) + torch.tensor(1)
        gpu_tensor.cpu().numpy()
        assert not detector.mismatches
        gpu_tensor + 2 * torch.ones(2)
        gpu_tensor.numpy()
    assert len(detector.mismatches) == 2
