"""Small models with random weights, and synthetic texts. Nothing is downloaded."""

import random
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from sif.models.hub.loading import fetch_model
from sif.runs.pretrained import ModelRevision

SPECIAL_TOKENS = {"pad": "<pad>", "bos": "<s>", "eos": "</s>", "mask": "<mask>", "unk": "<unk>"}
WORDS = [f"w{index}" for index in range(251)]
HIDDEN_SIZE, LAYER_COUNT, HEAD_COUNT = 128, 2, 2  # a realistic head size selects the same kernels
WEIGHT_STD = 0.08  # large enough for an attention bug to change the output
DROPOUT = 1e-6  # runs the dropout kernels, but drops almost nothing

BASE_CONFIG = {
    "hidden_size": HIDDEN_SIZE,
    "num_hidden_layers": LAYER_COUNT,
    "num_attention_heads": HEAD_COUNT,
}
DENSE_CONFIG = {**BASE_CONFIG, "intermediate_size": HIDDEN_SIZE, "initializer_range": WEIGHT_STD}
BART_STACK_CONFIG = {"layers": 1, "attention_heads": HEAD_COUNT, "ffn_dim": HIDDEN_SIZE}
CONFIGS: dict[str, tuple[Any, dict[str, Any]]] = {
    "gpt2": (
        transformers.AutoModelForCausalLM,
        {**BASE_CONFIG, "n_inner": HIDDEN_SIZE, "initializer_range": WEIGHT_STD}
        | dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), DROPOUT),
    ),
    "llama": (transformers.AutoModelForCausalLM, {**DENSE_CONFIG, "num_key_value_heads": 1}),
    "bart": (
        transformers.AutoModelForSeq2SeqLM,
        {"d_model": HIDDEN_SIZE, "init_std": WEIGHT_STD}
        | {
            f"{stack}_{key}": size
            for stack in ("encoder", "decoder")
            for key, size in BART_STACK_CONFIG.items()
        },
    ),
    "t5": (
        transformers.AutoModelForSeq2SeqLM,
        {"d_model": HIDDEN_SIZE, "d_ff": HIDDEN_SIZE, "num_layers": 1, "num_heads": HEAD_COUNT}
        | {"decoder_start_token_id": 0},
    ),
    "roberta": (
        transformers.AutoModelForMaskedLM,
        DENSE_CONFIG
        | dict.fromkeys(("attention_probs_dropout_prob", "hidden_dropout_prob"), DROPOUT),
    ),
}


def build_tiny_model(model_type: str, model_directory: Path) -> ModelRevision:
    auto_class, config_values = CONFIGS[model_type]
    tokenizer = _build_tokenizer()
    special_ids = {
        f"{role}_token_id": list(SPECIAL_TOKENS).index(role) for role in ("pad", "bos", "eos")
    }
    config = transformers.AutoConfig.for_model(
        model_type, vocab_size=len(tokenizer), **special_ids, **config_values
    )
    torch.manual_seed(0)
    auto_class.from_config(config).save_pretrained(model_directory)
    tokenizer.save_pretrained(model_directory)
    return fetch_model(str(model_directory))


def make_texts(count: int, max_words: int, seed: int = 0) -> list[str]:
    """Texts of varying length up to `max_words`, so that a batch has padding."""
    rng = random.Random(seed)
    return [
        " ".join(rng.choices(WORDS, k=rng.randint(max_words // 2, max_words))) for _ in range(count)
    ]


def make_text_pairs(count: int = 16) -> list[tuple[str, str]]:
    """(context, text) pairs with repeated contexts, to exercise prefix sharing."""
    contexts = make_texts(3, max_words=8, seed=1)
    return [(contexts[n % 3], text) for n, text in enumerate(make_texts(count, max_words=20))]


def _build_tokenizer() -> Any:
    vocabulary = {token: index for index, token in enumerate([*SPECIAL_TOKENS.values(), *WORDS])}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token=SPECIAL_TOKENS["unk"]))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    special_tokens = [(token, vocabulary[token]) for token in ("<s>", "</s>")]
    backend.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", special_tokens=special_tokens
    )
    token_arguments = {f"{role}_token": token for role, token in SPECIAL_TOKENS.items()}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **token_arguments)
