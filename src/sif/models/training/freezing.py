"""Selecting the trainable parameters."""

from collections.abc import Sequence
from itertools import takewhile

import torch

from sif.config.models import TrainingConfig
from sif.models.storage import Model
from sif.models.training.mixed_precision import MasterWeights


def select_trainable_parameters(
    model: Model, settings: TrainingConfig, new_token_ids: Sequence[int]
) -> MasterWeights:
    """Freeze parameters as `settings` specifies. The embeddings of `new_token_ids` always train."""
    embeddings = model.get_input_embeddings()
    if not settings.lora:  # peft has frozen all but the adapter and its new tokens
        embeddings.requires_grad_(settings.train_embeddings)
    if settings.train_layers:
        _freeze_lower_layers(model, settings.train_layers)
    trainable_rows = {}
    if new_token_ids and not settings.lora and not embeddings.weight.requires_grad:
        trainable_rows[embeddings.weight.requires_grad_()] = list(new_token_ids)
    trainable_weights = [weight for weight in model.parameters() if weight.requires_grad]
    return MasterWeights(model, trainable_weights, trainable_rows)


def _freeze_lower_layers(model: Model, trainable_layer_count: int) -> None:
    """Freeze all below the top `trainable_layer_count` layers, to shorten the backward pass."""
    decoder = model.get_decoder() if model.config.is_encoder_decoder else model
    layer_stacks = (
        module for module in decoder.modules() if isinstance(module, torch.nn.ModuleList)
    )
    first_trainable_weight = next(max(layer_stacks, key=len)[-trainable_layer_count:].parameters())
    for name, weight in takewhile(
        lambda item: item[1] is not first_trainable_weight, model.named_parameters()
    ):
        if "trainable_tokens" not in name:  # an adapter's new tokens
            weight.requires_grad_(False)
