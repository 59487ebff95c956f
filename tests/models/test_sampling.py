import re
from collections import Counter

import pytest
import torch
from scipy.stats import chi2_contingency
from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    GenerationConfig,
    TopKLogitsWarper,
    TopPLogitsWarper,
)

import tiny
from sif.config.models import SamplingConfig, TrainingConfig
from sif.errors import SifError
from sif.models.fast import packing
from sif.models.generation import Sampler
from sif.models.hub.loading import fetch_model
from sif.models.interfaces import Completion, GenerationRequest, Message
from sif.models.token_sampling import sample_next_token
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore

PROMPTS = ["cooking at home:", "a", "painting at school and at work:", "a"]
FEW_SHOT_PREFIX = tiny.make_few_shot_prefix()
TEMPLATE = (
    "{{ strftime_now('%Y') }}{% for m in messages %}<s>{{ m.role }} {{ m.content }}</s>{% endfor %}"
    "{% if add_generation_prompt %}<s>assistant{% endif %}"
    "{% if enable_thinking is not false %} think{% endif %}"
)

pytestmark = pytest.mark.usefixtures("fp32_on_the_cpu")


@pytest.mark.parametrize("temperature", [1, 0.6])
@pytest.mark.parametrize(("top_k", "top_p"), [(50, 0.9), (10, 1.0), (None, 0.9), (None, 0.2)])
def test_token_distribution_matches_transformers(top_k, top_p, temperature):
    logits = 2 * torch.randn(1, 5000, generator=torch.Generator().manual_seed(0))
    expected = TopKLogitsWarper(top_k or 5000)(None, logits / temperature)
    expected = TopPLogitsWarper(top_p)(None, expected).softmax(dim=1)[0]
    uniform_draws = (torch.arange(2000) + 0.5) / 2000
    settings = SamplingConfig(top_k=top_k, top_p=top_p, temperature=temperature)
    tokens = sample_next_token(logits, torch.zeros(2000, dtype=int), uniform_draws, settings)
    frequencies = tokens.bincount(minlength=5000) / 2000
    assert (frequencies - expected).abs().max() < 1e-3
    assert expected[tokens].min() > 0


@pytest.mark.parametrize("model_type", tiny.LM_CONFIGS)
def test_finetuned_causal_lm_matches_generate(tmp_path, model_type):
    pretrained = fetch_model(
        tiny.save_lm(tmp_path / "lm", model_type, **tiny.LM_CONFIGS[model_type])
    )
    texts = [
        ("", f"{script.scenario}: {' '.join(script.events[:2])}") for script in tiny.make_corpus(4)
    ]
    settings = TrainingConfig(model=model_type, rate=2e-2, epochs=5)
    lm.finetune_lm(
        pretrained, texts, ["<A>"], settings, 1, CheckpointStore(tmp_path), tmp_path / "tuned"
    )

    reference_model = AutoModelForCausalLM.from_pretrained(tmp_path / "tuned")
    sampler = Sampler(tmp_path / "tuned", SamplingConfig(top_k=1, max_tokens=30))
    for prompt, completion in zip(
        PROMPTS, sampler([GenerationRequest(prompt, 0) for prompt in PROMPTS]), strict=True
    ):
        ids = torch.tensor([[1, *sampler.tokenizer.encode(prompt)]])
        output = reference_model.generate(ids, do_sample=False, max_length=30)[0, ids.shape[1] :]
        assert completion.text == sampler.tokenizer.decode(output, skip_special_tokens=True)
        assert completion.cut_off == (output[-1] != 2)


def test_text_distribution_matches_generate(tmp_path):
    """The samples share cache rows, diverge and finish."""
    directory, sample_count = tiny.save_lm(tmp_path, initializer_range=0.3), 3000
    sampler = Sampler(directory, SamplingConfig(top_k=3, top_p=0.8, max_tokens=5))
    actual = Counter(
        completion.text
        for completion in sampler([GenerationRequest("a", seed) for seed in range(sample_count)])
    )
    torch.manual_seed(0)
    outputs = AutoModelForCausalLM.from_pretrained(directory).generate(
        torch.tensor([[1, *sampler.tokenizer.encode("a")]] * sample_count),
        **{"do_sample": True, "top_k": 3, "top_p": 0.8, "max_length": 5},
    )
    expected = Counter(sampler.tokenizer.batch_decode(outputs[:, 2:], skip_special_tokens=True))
    assert len(actual) > 5
    assert (
        chi2_contingency([[actual[text], expected[text]] for text in actual | expected]).pvalue
        > 0.01
    )


@pytest.mark.parametrize("top_k", [2, 50])
def test_batched_samples_equal_unbatched_samples(models, top_k):
    sampler = Sampler(models.lm, SamplingConfig(top_k=top_k, top_p=0.9, max_tokens=25))
    requests = [GenerationRequest(prompt, seed) for seed in range(3) for prompt in PROMPTS[:3]]
    batched_completions = sampler(requests)
    assert batched_completions == [sampler([request])[0] for request in requests]
    assert len(set(batched_completions)) == len(requests)


def test_stop_pattern_ends_completion(models):
    sampler = Sampler(models.lm, SamplingConfig(max_tokens=100))
    full_completion, stopped_completion = sampler(
        [GenerationRequest("a", 1), GenerationRequest("a", 1, re.compile("e"))]
    )
    assert "e" in stopped_completion.text
    assert not stopped_completion.cut_off
    assert len(stopped_completion.text) < len(full_completion.text)


def test_overlong_prompt_is_rejected(models):
    with pytest.raises(SifError, match="max_tokens` is 5"):
        Sampler(models.lm, SamplingConfig(max_tokens=5))([GenerationRequest("x y z " * 9, 1)])
    with pytest.raises(SifError, match="context length of 1024"):
        Sampler(models.lm, SamplingConfig(max_new_tokens=1024))([GenerationRequest("a", 1)])


@pytest.mark.parametrize("model_type", [*packing.DECODER_TYPES, "opt"])
def test_shared_prefix_decoding_matches_generate(tmp_path, model_type):
    directory = tiny.save_lm(
        tmp_path, model_type, initializer_range=0.2, **tiny.LM_CONFIGS[model_type]
    )
    reference_model = AutoModelForCausalLM.from_pretrained(directory)
    sampler = Sampler(directory, SamplingConfig(top_k=1, max_tokens=5, max_new_tokens=8))
    prompts = [f"{FEW_SHOT_PREFIX} {prompt}" for prompt in PROMPTS] + [FEW_SHOT_PREFIX]
    for prompt, completion in zip(
        prompts, sampler([GenerationRequest(prompt, 0) for prompt in prompts]), strict=True
    ):
        ids = torch.tensor([[1, *sampler.tokenizer.encode(prompt)]])
        output = reference_model.generate(ids, do_sample=False, max_new_tokens=8)[0, ids.shape[1] :]
        assert completion.text == sampler.tokenizer.decode(output, skip_special_tokens=True)


def test_each_few_shot_prefix_is_computed_once(tmp_path):
    directory = tiny.save_lm(tmp_path, initializer_range=0.2)
    sampler = Sampler(directory, SamplingConfig(top_k=3, max_new_tokens=4))
    prefixes = [f"{name} {FEW_SHOT_PREFIX * 6}" for name in "xy"]
    requests = [
        GenerationRequest(f"{prefix} {prompt}", seed)
        for seed in range(2)
        for prefix in prefixes
        for prompt in PROMPTS
    ]
    token_counts = tiny.record_token_counts(sampler.lm)
    batched_completions = sampler(requests)
    assert sum(token_counts) < 2 * len(sampler.tokenizer.encode(prefixes[0])) + 8 * len(requests)
    assert batched_completions == [sampler([request])[0] for request in requests]


def save_chat_lm(directory, template=TEMPLATE):
    tokenizer = AutoTokenizer.from_pretrained(tiny.save_lm(directory))
    tokenizer.chat_template = template
    tokenizer.save_pretrained(directory)
    return directory


def force_completion(directory, parts):
    """Return the completion of a model that is forced to output the strings and ids `parts`."""
    sampler = Sampler(directory, SamplingConfig(top_k=1, max_new_tokens=30))
    tokens = [
        token_id
        for part in parts
        for token_id in ([part] if isinstance(part, int) else sampler.tokenizer.encode(part))
    ]
    forced_logits = (torch.eye(len(sampler.tokenizer))[token][None, None] for token in tokens)
    sampler.lm.model.get_output_embeddings().register_forward_hook(lambda *_: next(forced_logits))
    return sampler([GenerationRequest("a", 0)])[0]


def test_chat_template_has_no_reasoning_and_fixed_date(tmp_path):
    sampler, input_ids = Sampler(save_chat_lm(tmp_path), SamplingConfig(max_new_tokens=1)), []
    embeddings = sampler.lm.model.get_input_embeddings()
    embeddings.register_forward_hook(lambda _, ids, __: input_ids.extend(ids[0][0].tolist()))
    sampler([GenerationRequest(" 1.", 0, messages=(Message("user", "cook"),))])
    assert sampler.tokenizer.decode(input_ids) == "2026<s>user cook</s><s>assistant 1."
    assert (
        sampler.tokenizer.decode(input_ids, skip_special_tokens=True) == "2026user cookassistant 1."
    )


@pytest.mark.parametrize(
    ("template", "content", "cause"),
    [
        (None, "cook", "no chat template"),
        (TEMPLATE, "cook</s>", "special token"),
        ("{{ raise_exception('Only users') }}", "cook", "Only users"),
    ],
)
def test_unsupported_messages_are_rejected(tmp_path, template, content, cause):
    sampler = Sampler(save_chat_lm(tmp_path, template), SamplingConfig())
    with pytest.raises(SifError, match=cause):
        sampler([GenerationRequest("", 0, messages=(Message("system", content),))])


@pytest.mark.parametrize("eos_id", [2, 7, 8])
def test_every_eos_token_ends_completion(tmp_path, eos_id):
    GenerationConfig(eos_token_id=[7, 8]).save_pretrained(tiny.save_lm(tmp_path))
    assert force_completion(tmp_path, [" use it", eos_id, " more", 2]) == Completion(
        " use it", cut_off=False
    )


@pytest.mark.parametrize("turn", [1, "<s>"])
def test_new_turn_ends_completion_as_token_or_text(tmp_path, turn):
    completion = force_completion(save_chat_lm(tmp_path), [" use it", turn, "user", 2])
    assert completion == Completion(" use it", cut_off=False)


def test_nan_logits_raise_error(tmp_path):
    model = AutoModelForCausalLM.from_pretrained(tiny.save_lm(tmp_path))
    model.transformer.ln_f.weight.data[0] = torch.nan
    model.save_pretrained(tmp_path)
    with pytest.raises(SifError, match="NaN"):
        Sampler(tmp_path, SamplingConfig())([GenerationRequest("a", 0)])
