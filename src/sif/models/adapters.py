"""Attaching, saving and merging LoRA adapters (Hu et al. 2022) with peft."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import peft
import torch

from sif.config.models import LoraConfig
from sif.errors import SifError
from sif.io.files import StrPath, atomic_write
from sif.models.storage import Model, Tokenizer
from sif.runs.pretrained import ModelRevision


def attach_adapter(model: Model, settings: LoraConfig, new_token_ids: Sequence[int]) -> Any:
    """Modify `model` in place: only the adapter and the embeddings of `new_token_ids` train."""
    embedding_layers = [model.get_input_embeddings()]
    if model.get_output_embeddings().weight is not embedding_layers[0].weight:
        embedding_layers.append(model.get_output_embeddings())
    token_ids_by_layer = {
        _get_module_name(model, embeddings): list(new_token_ids) for embeddings in embedding_layers
    }
    config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
        r=settings.rank,
        lora_alpha=settings.alpha,
        lora_dropout=settings.dropout,
        target_modules=settings.target_modules or "all-linear",
        trainable_token_indices=token_ids_by_layer if new_token_ids else None,
    )
    try:
        # peft warns that GPT-2's weights are transposed.
        with warnings.catch_warnings(action="ignore"):
            return peft.get_peft_model(model, config)
    except ValueError as error:
        raise SifError(
            f"LoRA cannot be applied to this model: {str(error).splitlines()[0]} "
            "Change `lora.target_modules`, or omit it to adapt every linear layer."
        ) from None


def save_adapter(
    peft_model: Any, tokenizer: Tokenizer, base: ModelRevision, adapter_directory: StrPath
) -> None:
    """Save the adapter weights and the tokenizer. `base` is recorded by name and revision only."""
    config = peft_model.active_peft_config
    config.base_model_name_or_path, config.revision = base.name, base.revision
    # The iteration order of a set differs between processes.
    config.target_modules = sorted(config.target_modules)
    with atomic_write(adapter_directory) as temporary_directory:
        peft_model.save_pretrained(temporary_directory, save_embedding_layers=False)
        # peft's model card template contains the local cache path.
        (temporary_directory / "README.md").unlink()
        tokenizer.save_pretrained(temporary_directory)


def merge_adapter(base: Model, tokenizer: Tokenizer, adapter_directory: StrPath) -> Model:
    """Return `base` with the adapter in `adapter_directory` merged into its weights."""
    absolute_path = str(Path(adapter_directory).absolute())
    try:
        config = peft.PeftConfig.from_pretrained(absolute_path)
        if config.is_prompt_learning:
            raise ValueError("it is a learned prompt, which cannot be merged into the weights")
        base.resize_token_embeddings(
            _get_vocabulary_size(base, tokenizer, absolute_path), mean_resizing=False
        )
        peft_model = peft.PeftModel.from_pretrained(
            base, absolute_path, config=config, torch_device="cpu"
        )
        _untie_adapted_embeddings(base)
        return peft_model.merge_and_unload().requires_grad_()
    except (ValueError, RuntimeError) as error:
        cause = " ".join(str(error).splitlines()[:2])
        raise SifError(
            f"The adapter in {adapter_directory} is incompatible with its base model: {cause}. "
            "Specify a LoRA adapter with the correct `base_model_name_or_path` in its config."
        ) from None


def _untie_adapted_embeddings(model: Model) -> None:
    """Untie the LM head from the input embeddings, so that merging changes only the adapted one."""
    embeddings, lm_head = model.get_input_embeddings(), model.get_output_embeddings()
    if lm_head and any(
        isinstance(module, peft.tuners.lora.LoraLayer | peft.utils.ModulesToSaveWrapper)
        for module in (embeddings, lm_head)
    ):
        layer = getattr(lm_head, "base_layer", lm_head)
        if isinstance(layer, torch.nn.Linear):
            layer.weight = torch.nn.Parameter(layer.weight.clone())
        model.config.tie_word_embeddings = False


def _get_vocabulary_size(base: Model, tokenizer: Tokenizer, adapter_directory: str) -> int:
    """The row count of the adapter's saved embeddings, or else the minimum for `tokenizer`."""
    embeddings = base.get_input_embeddings()
    weight_name_suffixes = tuple(
        f".{_get_module_name(base, embeddings)}{suffix}.weight" for suffix in ("", ".base_layer")
    )
    weights = peft.load_peft_weights(adapter_directory, device="cpu")
    row_counts = (len(weights[name]) for name in weights if name.endswith(weight_name_suffixes))
    return int(next(row_counts, max(embeddings.num_embeddings, len(tokenizer))))


def _get_module_name(model: Model, submodule: object) -> str:
    return str(next(name for name, module in model.named_modules() if module is submodule))
