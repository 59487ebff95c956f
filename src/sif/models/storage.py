"""Loading and saving models. Nothing here uses the network."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoTokenizer

from sif.errors import SifError
from sif.io.files import StrPath, atomic_write
from sif.io.model_files import check_files_intact
from sif.models.device import get_device_config
from sif.models.hub.loading import find_base_directory, find_tokenizer_directory, read_model_config
from sif.models.precision import exempt_from_autocast, lower_precision
lazy from sif.models import adapters

Model = Any  # a transformers.PreTrainedModel
Tokenizer = Any  # a transformers.PreTrainedTokenizerBase

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


def load_model(
    auto_class: Any,
    model_directory: StrPath,
    *,
    training: bool,
    random_weights: bool = False,
    dtype: torch.dtype | None = None,
    **config: Any,
) -> tuple[Model, Tokenizer]:
    """Load in fp32 if `training`, else in the device's dtype. An adapter is loaded merged."""
    dtype = dtype or (torch.float32 if training else get_device_config().dtype)
    model = _load_weights(auto_class, model_directory, dtype, random_weights, config)
    exempt_from_autocast(model)
    return model.to(get_device_config().device), load_tokenizer(model_directory)


def load_tokenizer(model_directory: StrPath) -> Tokenizer:
    # A special token's string in the input is tokenized as plain text.
    return AutoTokenizer.from_pretrained(
        find_tokenizer_directory(model_directory), local_files_only=True, split_special_tokens=True
    )


def _load_weights(
    auto_class: Any,
    model_directory: StrPath,
    dtype: torch.dtype,
    random_weights: bool,
    config: dict[str, Any],
) -> Model:
    if base_directory := find_base_directory(model_directory):
        model = _load_weights(auto_class, base_directory, dtype, random_weights, config)
        return (
            model
            if random_weights
            else adapters.merge_adapter(model, load_tokenizer(model_directory), model_directory)
        )
    if read_model_config(model_directory).get("activation_function") == "gelu_new":
        config["activation_function"] = "gelu_pytorch_tanh"  # GPT-2's formula, in one kernel
    check_files_intact(Path(model_directory))
    try:
        if random_weights:
            return auto_class.from_config(
                AutoConfig.from_pretrained(model_directory, **config), dtype=dtype
            )
        return auto_class.from_pretrained(
            model_directory, dtype=dtype, local_files_only=True, **config
        )
    except ValueError as error:
        cause = str(error).splitlines()[0]
        raise SifError(
            f"{model_directory} has the wrong model type for this step: {cause}"
        ) from None


def save_model(model: Model, tokenizer: Tokenizer, model_directory: StrPath) -> None:
    """Save the weights in the device's dtype, which is the precision of inference."""
    lower_precision(model)
    with atomic_write(model_directory) as temporary_directory:
        model.save_pretrained(temporary_directory)
        tokenizer.save_pretrained(temporary_directory)


def check_token_limit(model: Model, max_tokens: int) -> int:
    max_positions = getattr(model.config, "max_position_embeddings", None) or max_tokens
    if 0 < max_positions < max_tokens:
        raise SifError(
            f"`max_tokens` is {max_tokens}, but the model's context length is {max_positions}. "
            "Lower `max_tokens`."
        )
    return max_tokens


def tokenize_texts(tokenizer: Tokenizer, texts: list[str]) -> list[list[int]]:
    """Return token ids without special tokens. Each distinct text is tokenized once."""
    unique_texts = list(dict.fromkeys(texts))
    if not unique_texts:
        return []
    encoded = tokenizer(unique_texts, add_special_tokens=False, return_attention_mask=False)
    ids_by_text = dict(zip(unique_texts, encoded["input_ids"], strict=True))
    return [ids_by_text[text] for text in texts]
