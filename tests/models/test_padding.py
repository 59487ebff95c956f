"""Padding changes neither samples nor scores, even if a model ignores `attention_mask`."""

import numpy as np
import pytest

import tiny
from sif.config.models import SamplingConfig
from sif.models.generation import Sampler
from sif.models.interfaces import GenerationRequest
from sif.models.scoring import Scorer

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")

PROMPTS = ["use", "cooking at home: find the pan take the pan", "fixing at work:", "take"]
PADDING_SENSITIVE_CONFIGS = {
    "rwkv": {"attention_hidden_size": 32, "intermediate_size": 32},  # ignores the mask
    "bart": {"decoder_layers": 2, "decoder_attention_heads": 2, "init_std": 0.3},  # no position_ids
}


@pytest.fixture(scope="module", params=PADDING_SENSITIVE_CONFIGS)
def model_directory(request, tmp_path_factory):
    config = PADDING_SENSITIVE_CONFIGS[request.param]
    return tiny.save_lm(tmp_path_factory.mktemp("lm"), request.param, **config)


def test_batched_samples_equal_unbatched_samples(model_directory):
    sampler = Sampler(model_directory, SamplingConfig(max_new_tokens=8))
    requests = [GenerationRequest(prompt, seed) for prompt in PROMPTS for seed in range(3)]
    assert sampler(requests) == [sampler([request])[0] for request in requests]


def test_batched_scores_equal_unbatched_scores(model_directory):
    scorer = Scorer(model_directory)
    pairs = [(prompt, " store the pan") for prompt in PROMPTS]
    expected = [scorer([pair])[0] for pair in pairs]
    np.testing.assert_allclose(scorer(pairs), expected, atol=1e-4)


@pytest.mark.parametrize("model_type", ["opt", "bloom", "gemma2", "mamba"])
def test_models_that_mask_padding_keep_mixed_length_batches(tmp_path, model_type):
    model_directory = tiny.save_lm(tmp_path, model_type, **tiny.LM_CONFIGS[model_type])
    assert Sampler(model_directory, SamplingConfig()).lm.supports_padding
