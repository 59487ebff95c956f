import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModelForCausalLM, AutoTokenizer

import tiny
from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.models import device, scoring
from sif.models.fast import attention, packing, prefix_cache
from sif.models.fast.prepacking import PrepackedLinear, recover_fp32_logits
from sif.models.generation import Sampler
from sif.models.interfaces import GenerationRequest
from sif.models.scoring import Scorer
from sif.models.training import lm

FEW_SHOT_PREFIX = tiny.make_few_shot_prefix()
PAIRS = [
    (f"{FEW_SHOT_PREFIX} cooking at home: use the pan", " No"),
    (f"{FEW_SHOT_PREFIX} fixing:", " find the wrench use the wrench"),
    (f"{FEW_SHOT_PREFIX} cooking at home: use the pan", " Has errors"),
    (f"{FEW_SHOT_PREFIX} fixing:", " find the soap"),
    (f"{FEW_SHOT_PREFIX} fixing: find the", " soap"),
    (f"{FEW_SHOT_PREFIX} fixing:", ""),
    (f"{FEW_SHOT_PREFIX} fixing:", " find the soap"),
]

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")


def make_reference_scorer(directory):
    model = AutoModelForCausalLM.from_pretrained(directory, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(directory)

    @torch.no_grad()
    def score_pair(context, continuation):
        prompt, target = [1, *tokenizer.encode(context)], tokenizer.encode(continuation)
        logits = model(torch.tensor([prompt + target])).logits[0, len(prompt) - 1 :]
        return logits.log_softmax(dim=1)[range(len(target)), target].numpy()

    return score_pair


def assert_scores_match(scorer, reference_scorer, pairs):
    for pair, scores in zip(pairs, scorer(pairs), strict=True):
        assert scores.dtype == np.float32
        np.testing.assert_allclose(scores, reference_scorer(*pair), atol=2e-4)


@pytest.mark.parametrize("model_type", tiny.LM_CONFIGS)
def test_causal_lm_scores_match_transformers(tmp_path, model_type):
    directory = tiny.save_lm(
        tmp_path, model_type, initializer_range=0.2, **tiny.LM_CONFIGS[model_type]
    )
    scorer, reference_scorer = Scorer(directory), make_reference_scorer(directory)
    for pairs in (PAIRS, PAIRS[:1], [*PAIRS, ("", "a pan")], PAIRS[5:6], []):
        assert_scores_match(scorer, reference_scorer, pairs)


@pytest.fixture(scope="module")
def llama_directory(tmp_path_factory):
    config_values = {**tiny.GROUPED_HEADS, "initializer_range": 0.2}
    return tiny.save_lm(tmp_path_factory.mktemp("llama"), "llama", **config_values)


WORDS = st.lists(st.sampled_from([" the", " pan", " use"]), max_size=5).map("".join)


def test_scores_match_for_any_trie_and_chunk_size(llama_directory, monkeypatch):
    scorer, reference_scorer = Scorer(llama_directory), make_reference_scorer(llama_directory)
    monkeypatch.setattr(prefix_cache, "MIN_PREFIX_LENGTH", 2)

    @settings(max_examples=50)
    @given(WORDS, st.lists(st.tuples(WORDS, WORDS), max_size=6), st.integers(1, 9))
    def check_scores(prefix, pairs, chunk_size):
        for module in (scoring, prefix_cache):
            monkeypatch.setattr(module, "MAX_FORWARD_TOKENS", chunk_size)
        assert_scores_match(
            scorer, reference_scorer, [(prefix + context, text) for context, text in pairs]
        )

    check_scores()


def test_unfused_attention_matches_transformers(llama_directory, monkeypatch):
    monkeypatch.setattr(attention, "_compute_fused_attention", attention._compute_unfused_attention)
    assert_scores_match(Scorer(llama_directory), make_reference_scorer(llama_directory), PAIRS)


def test_shared_tokens_are_computed_once_and_prefix_stays_cached(tmp_path):
    scorer = Scorer(tiny.save_lm(tmp_path))
    sampler = Sampler(tmp_path, SamplingConfig(max_new_tokens=1))
    token_counts = tiny.record_token_counts(scorer.lm)
    pairs = [
        (FEW_SHOT_PREFIX, " use the pan"),
        (FEW_SHOT_PREFIX, " use the soap"),
        (FEW_SHOT_PREFIX, " find the pan"),
    ]
    scorer(pairs)
    assert sum(token_counts) == 1 + len(sampler.tokenizer.encode(FEW_SHOT_PREFIX)) + 4
    for index in range(6):
        sampler([GenerationRequest(f"Other examples: {FEW_SHOT_PREFIX} {index}:", 0)])
    token_counts.clear()
    scorer(pairs)
    assert token_counts == [1 + 4]


def test_model_is_shared_until_its_files_change(tmp_path):
    scorer = Scorer(tiny.save_lm(tmp_path))
    assert Sampler(tmp_path, SamplingConfig()).lm is scorer.lm
    assert Scorer(tiny.save_lm(tmp_path, hidden_size=16)).lm.model.config.hidden_size == 16


def test_unsupported_input_is_rejected(models):
    with pytest.raises(SifError, match="context length is 1024"):
        Scorer(models.lm)([("x " * 1100, "y")])
    with pytest.raises(SifError, match="causal LM"):
        Scorer(models.bart)


@pytest.mark.parametrize("model_type", ["gpt2", "llama"])
@pytest.mark.parametrize("is_tied", [True, False])
def test_bf16_weights_are_prepacked_without_loss(tmp_path, model_type, is_tied):
    """Each layer spans several memory pages, which are released during prepacking."""
    config_values = {
        **tiny.LM_CONFIGS[model_type],
        "hidden_size": 128,
        "tie_word_embeddings": is_tied,
    }
    tiny.save_lm(tmp_path, model_type, **config_values)
    model = AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.bfloat16)
    model.save_pretrained(tmp_path)
    assert_scores_match(Scorer(tmp_path), make_reference_scorer(tmp_path), PAIRS)


def test_centering_keeps_large_logits_precise_in_bf16(tmp_path, monkeypatch):
    """The logits are near -100, like GPT-2's."""
    model = AutoModelForCausalLM.from_pretrained(tiny.save_lm(tmp_path, tie_word_embeddings=False))
    model.lm_head.weight.data[:, 0] = -1
    model.transformer.ln_f.bias.data[0] = 100
    model.save_pretrained(tmp_path)
    pair = "cooking at home:", " find the pan use the soap"
    expected = make_reference_scorer(tmp_path)(*pair)

    monkeypatch.setitem(device.get_device_config().__dict__, "dtype", torch.bfloat16)
    if not torch.cpu._is_avx512_bf16_supported():  # oneDNN does not emulate it
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    np.testing.assert_allclose(Scorer(tmp_path)([pair])[0], expected, atol=0.01)
    model, tokenizer = lm.load_for_training(tmp_path)
    ids = torch.tensor([[1, *tokenizer.encode("".join(pair))]])
    with device.get_device_config().autocast():
        logits = (
            packing.run_model(model.eval(), input_ids=ids, attention_mask=ids > 0).logits[0].float()
        )
    scores = logits[:-1].log_softmax(dim=1).gather(1, ids[0, 1:, None])[-len(expected) :, 0]
    np.testing.assert_allclose(scores.detach(), expected, atol=0.01)


@pytest.mark.parametrize("is_prepacked", [False, True])
@torch.no_grad()
def test_fp32_logits_are_recovered_from_bf16(is_prepacked):
    if is_prepacked and not torch.cpu._is_avx512_bf16_supported():
        pytest.skip("this CPU never runs in bf16")
    torch.manual_seed(0)
    layer = torch.nn.Linear(2048, 300, bias=False).bfloat16()
    hidden_states = 20 * torch.randn(1, 9, 2048).bfloat16()
    expected = hidden_states.float() @ layer.weight.float().T
    layer = PrepackedLinear(layer.weight, None) if is_prepacked else layer
    assert (layer(hidden_states) - expected).abs().max() > 0.05
    layer.register_forward_hook(recover_fp32_logits)
    assert (layer(hidden_states) - expected).abs().max() < 0.001
