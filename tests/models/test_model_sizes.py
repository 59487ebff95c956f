import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sif.bundle import PRESETS, ROOT
from sif.models.hub.sizes import (
    DEFAULT_MILLION_PARAMETERS,
    estimate_million_parameters,
    get_known_size,
)


@pytest.mark.parametrize(
    ("model", "size"),
    [
        ("gpt2", 124),
        ("openai-community/gpt2-large@32b71b", 774),
        ("meta-llama/Llama-2-7b-hf", 7000),
        ("HuggingFaceTB/SmolLM2-360M", 360),
        ("Qwen/Qwen2.5-0.5B", 500),
        ("Qwen/Qwen2.5-7B-Instruct-1M", 7000),
        ("Qwen/Qwen3-30B-A3B", 30000),
        ("mistralai/Mixtral-8x7B-v0.1", 56000),
        ("lab-7b/lm-4bit@7b", None),
    ],
)
def test_size_is_parsed_from_name(model, size):
    assert get_known_size(model) == size


@given(st.integers(1, 9999), st.sampled_from(["lm-{}B", "lm2_{}b_v1.5", "{}b-8bit"]))
def test_fractional_billions_are_parsed(tenths, name):
    assert get_known_size(name.format(tenths / 10)) == 100 * tenths


@pytest.mark.parametrize("preset", PRESETS.values())
def test_shipped_models_have_known_sizes(preset):
    models = re.findall(r"model: (\S+/\S+)", (ROOT / "config" / preset).read_text())
    assert [model for model in models if not get_known_size(model)] == []


def test_local_size_is_measured_and_adapter_uses_base_size(tmp_path):
    base_directory, adapter_directory = tmp_path / "cut-from-7b", tmp_path / "adapter"
    base_directory.mkdir()
    (base_directory / "config.json").write_text('{"dtype": "bfloat16"}')
    (base_directory / "model.safetensors").write_bytes(bytes(6_000_000))
    assert estimate_million_parameters(str(base_directory)) == 3
    adapter_directory.mkdir()
    (adapter_directory / "adapter_config.json").write_text(
        json.dumps({"base_model_name_or_path": "a/b-2B"})
    )
    assert estimate_million_parameters(str(adapter_directory)) == 2000
    (base_directory / "config.json").write_text("{")
    assert get_known_size(str(base_directory)) == 7000


def test_unknown_size_warns_once(caplog):
    assert (
        estimate_million_parameters("lab/unheard-of")
        == estimate_million_parameters("lab/unheard-of")
        == DEFAULT_MILLION_PARAMETERS
    )
    assert caplog.text.count("assumes") == 1
