"""Encoder-decoders, and LMs that start from random weights."""

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

import tiny
from sif.config.models import SamplingConfig, TrainingConfig
from sif.models.generation import Sampler
from sif.models.hub.loading import fetch_model
from sif.models.interfaces import GenerationRequest
from sif.models.training import lm
from sif.models.training.checkpoints import CheckpointStore

TEXTS = [
    (f"{script.scenario}:", f" {script.events[0].split()[-1]} it") for script in tiny.make_corpus(4)
]
DECODER_PREFIXES = {"bart": [2, 1], "t5": [0]}

pytestmark = [
    pytest.mark.usefixtures("fp32_on_the_cpu"),
    pytest.mark.parametrize("model_type", ["bart", "t5"]),
]


def encode_source(tokenizer, model_type, text):
    ids = tokenizer.encode(text)
    return torch.tensor([ids if model_type == "bart" else [*ids, 2]])


def test_loss_matches_transformers(models, model_type):
    model, tokenizer = lm.load_for_training(getattr(models, model_type))
    texts = [("cooking at home:", " find the pan and use it"), ("a:", " x")]
    losses = lm.compute_example_losses(model, lm.encode_texts(model, tokenizer, texts, 150))
    for (context, text), loss in zip(texts, losses, strict=True):
        target, decoder_prefix = (
            tokenizer.encode(text, add_special_tokens=False),
            DECODER_PREFIXES[model_type],
        )
        expected = model(
            encode_source(tokenizer, model_type, context),
            decoder_input_ids=torch.tensor([[*decoder_prefix, *target]]),
            labels=torch.tensor([[*[-100] * (len(decoder_prefix) - 1), *target, 2]]),
        )
        torch.testing.assert_close(loss, expected.loss)


def test_finetuned_model_matches_generate(models, tmp_path, model_type):
    settings = TrainingConfig(model=model_type, rate=1e-2, epochs=40, dropout=False)
    pretrained, model_directory = fetch_model(getattr(models, model_type)), tmp_path / "tuned"
    lm.finetune_lm(
        pretrained, TEXTS, ["<A>"], settings, 1, CheckpointStore(tmp_path), model_directory
    )

    reference_model = AutoModelForSeq2SeqLM.from_pretrained(model_directory)
    sampler = Sampler(model_directory, SamplingConfig(top_k=1, max_tokens=60))
    prompts = ["cooking at home:", "painting at school:", "washing at work:", "cooking at home:"]
    texts = [
        completion.text
        for completion in sampler([GenerationRequest(prompt, 0) for prompt in prompts])
    ]
    assert texts == [" pan it", " brush it", " soap it", " pan it"]
    for prompt, text in zip(prompts, texts, strict=True):
        decoder_prefix = torch.tensor([DECODER_PREFIXES[model_type]])
        output = reference_model.generate(
            encode_source(sampler.tokenizer, model_type, prompt),
            decoder_input_ids=decoder_prefix,
            max_length=60,
        )
        assert text == sampler.tokenizer.decode(output[0], skip_special_tokens=True)


def test_batched_samples_equal_unbatched_samples(models, model_type):
    sampler = Sampler(getattr(models, model_type), SamplingConfig(top_k=2, max_tokens=25))
    requests = [
        GenerationRequest(prompt, seed)
        for seed in range(4)
        for prompt in ("a", "cooking at home:", "x y")
    ]
    assert sampler(requests) == [sampler([request])[0] for request in requests]


def test_random_weights_depend_only_on_seed(models, model_type):
    def load_embeddings(seed, **options):
        torch.manual_seed(seed)
        model, _ = lm.load_for_training(getattr(models, model_type), **options)
        return model.get_input_embeddings().weight

    assert load_embeddings(1, random_weights=True).equal(load_embeddings(1, random_weights=True))
    assert not load_embeddings(1, random_weights=True).equal(
        load_embeddings(2, random_weights=True)
    )
    assert not load_embeddings(1, random_weights=True).equal(load_embeddings(1))
