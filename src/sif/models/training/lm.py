"""Fine-tuning a language model: a causal one, or an encoder-decoder such as BART or T5."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from sif.config.models import TrainingConfig
from sif.io.files import StrPath
from sif.models import storage
from sif.models.batching import Example, compute_logits_at, get_target_offsets, pad_sequences
from sif.models.fast import packing
from sif.models.fast.logit_centering import center_logits
from sif.models.fast.static_batch import compute_lm_losses
from sif.models.hub.loading import get_model_directory, is_encoder_decoder
from sif.models.special_tokens import SpecialTokens
from sif.models.storage import Model, Tokenizer
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.loop import compute_fingerprint, sample_training_subset, train_model
from sif.runs.pretrained import ModelRevision
lazy from sif.models import adapters

log = logging.getLogger(__name__)


def finetune_lm(
    pretrained: ModelRevision,
    texts: Sequence[tuple[str, str]],
    new_tokens: Sequence[str],
    settings: TrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    model_directory: StrPath,
    random_weights: bool = False,
) -> list[dict[str, Any]]:
    """Train on (context, text) pairs, with loss on the text alone. Return the learning curve."""
    torch.manual_seed(seed)
    model, tokenizer = load_for_training(
        get_model_directory(pretrained), new_tokens, random_weights, is_frozen=bool(settings.lora)
    )
    new_token_ids = tokenizer.convert_tokens_to_ids(list(new_tokens))
    if settings.lora:
        peft_model = adapters.attach_adapter(model, settings.lora, new_token_ids)
    max_tokens = storage.check_token_limit(model, settings.max_tokens)
    examples = encode_texts(
        model, tokenizer, sample_training_subset(texts, settings, seed), max_tokens
    )
    fingerprint = compute_fingerprint(examples, settings, pretrained.revision, seed, *new_token_ids)
    curve = train_model(
        model,
        examples,
        partial(compute_example_losses, model),
        settings,
        seed,
        checkpoints,
        fingerprint,
        new_token_ids=new_token_ids,
        static_losses=partial(compute_lm_losses, model),
    )
    if settings.lora:
        adapters.save_adapter(peft_model, tokenizer, pretrained, model_directory)
    else:
        storage.save_model(model, tokenizer, model_directory)
    return curve


def load_for_training(
    model_directory: StrPath,
    new_tokens: Sequence[str] = (),
    random_weights: bool = False,
    is_frozen: bool = False,
) -> tuple[Model, Tokenizer]:
    """If `is_frozen`, as for an adapter's base, load in the device's dtype instead of fp32."""
    auto_class = select_auto_class(model_directory)
    model, tokenizer = storage.load_model(
        auto_class, model_directory, training=not is_frozen, random_weights=random_weights
    )
    _add_tokens(model, tokenizer, new_tokens)
    packing.enable_packing(model)
    center_logits(model)
    return model, tokenizer


def select_auto_class(model_directory: StrPath) -> Any:
    return AutoModelForSeq2SeqLM if is_encoder_decoder(model_directory) else AutoModelForCausalLM


def encode_texts(
    model: Model, tokenizer: Tokenizer, texts: Sequence[tuple[str, str]], max_tokens: int
) -> list[Example]:
    special_tokens = SpecialTokens.from_model(model, tokenizer)
    contexts = storage.tokenize_texts(tokenizer, [context for context, _ in texts])
    targets = storage.tokenize_texts(tokenizer, [text for _, text in texts])
    examples, truncated_count = [], 0
    for context_ids, target_ids in zip(contexts, targets, strict=True):
        prompt_ids = special_tokens.wrap_prompt(context_ids)
        if len(prompt_ids) + len(target_ids) >= max_tokens:
            truncated_count += 1
            # Reserve half of `max_tokens` for the target.
            prompt_ids = special_tokens.wrap_prompt(context_ids[-(max_tokens // 2) :])
        examples.append(
            Example([*prompt_ids, *target_ids, special_tokens.eos_id][:max_tokens], len(prompt_ids))
        )
    log.info(
        "%d of %d texts exceed `max_tokens` (%d) and are truncated.",
        truncated_count,
        len(texts),
        max_tokens,
    )
    return examples


def compute_example_losses(model: Model, batch: Sequence[Example]) -> Tensor:
    """Return each example's mean token loss, so that its weight is independent of its length."""
    if model.config.is_encoder_decoder:
        sources, batch = zip(
            *(split_source_target(model, example) for example in batch), strict=True
        )
    ids, mask = pad_sequences([example.ids for example in batch], 0)  # (rows, tokens)
    target_mask = mask.bool() & (get_target_offsets(batch, ids) >= 0)
    target_mask, targets = target_mask[:, 1:], ids[:, 1:]  # position t predicts token t + 1
    inputs = {"input_ids": ids[:, :-1], "attention_mask": mask[:, 1:]}
    if model.config.is_encoder_decoder:
        inputs = {f"decoder_{name}": value for name, value in inputs.items()}
        inputs["input_ids"], inputs["attention_mask"] = pad_sequences(sources, 0)
    # Each example has an independent dropout mask, so prefixes are not shared in training mode.
    prefix_lengths = [] if model.training else [len(example) for example in batch]
    logits, _ = compute_logits_at(
        model, target_mask, prefix_lengths=prefix_lengths, use_cache=False, **inputs
    )
    token_losses = torch.nn.functional.cross_entropy(logits, targets[target_mask], reduction="none")
    padded_losses = torch.zeros(target_mask.shape, device=ids.device).masked_scatter(
        target_mask, token_losses
    )
    return padded_losses.sum(dim=1) / target_mask.sum(dim=1)


def split_source_target(model: Model, example: Example) -> tuple[list[int], Example]:
    """Return the encoder's token ids and the decoder's example."""
    decoder_prefix_length = 1 + example.ids[example.start - 1 :: -1].index(
        model.config.decoder_start_token_id
    )
    return example.ids[: example.start - decoder_prefix_length], Example(
        example.ids[example.start - decoder_prefix_length :], decoder_prefix_length
    )


@torch.no_grad()
def _add_tokens(model: Model, tokenizer: Tokenizer, tokens: Sequence[str]) -> None:
    """Initialize each new token as the mean embedding of its subwords, so that they differ."""
    subword_ids = storage.tokenize_texts(tokenizer, list(tokens))
    tokenizer.add_tokens(list(tokens))
    if len(tokenizer) > model.get_input_embeddings().num_embeddings:
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    for token, ids in zip(tokens, subword_ids, strict=True):
        for weight in (model.get_input_embeddings().weight, model.get_output_embeddings().weight):
            weight[tokenizer.convert_tokens_to_ids(token)] = weight[ids].mean(dim=0)
