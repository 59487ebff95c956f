"""Attention over an external KV cache, for the model types in `packing.DECODER_TYPES`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from sif.models.batching import compute_logits_at
from sif.models.device import get_device_config
from sif.models.storage import Model

IMPLEMENTATION_NAME = "sif_cached"

AttentionFunction = Callable[[int, Tensor, Tensor, Tensor, float | None], Tensor]
"""Maps (layer index, new queries, keys, values, scale) to the attention output.

The tensors are (rows, heads, tokens, head size).
"""


def forward_with_cache(
    model: Model,
    ids: Tensor,
    positions: Tensor,
    logit_mask: Tensor,
    attention_function: AttentionFunction,
) -> Tensor:
    """Logits (positions, vocabulary) where `logit_mask` is true. Inputs are (rows, tokens)."""
    inputs = {"input_ids": ids, "position_ids": positions, "use_cache": False}
    return compute_logits_at(model, logit_mask, attention_function=attention_function, **inputs)[0]


def make_additive_mask(attention_mask: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert a boolean mask to 0 and -inf."""
    return torch.where(attention_mask, 0, -torch.inf).to(dtype)


def compute_partial_attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float | None
) -> tuple[Tensor, Tensor]:
    """Return an attention state: the output for a subset of the keys, and its log-sum-exp."""
    row_count, head_count, query_length, head_size = query.shape
    # Grouped-query attention: heads that share keys are folded into the query dimension.
    group_size = head_count // keys.shape[1]
    query = query.reshape(row_count, -1, group_size * query_length, head_size)
    if mask is not None and query_length > 1:
        mask = mask.repeat(1, 1, group_size, 1)
    kernel = _compute_unfused_attention if get_device_config().is_gpu else _compute_fused_attention
    output, log_sum_exp = kernel(query, keys, values, mask, scale or head_size**-0.5)
    shape = row_count, head_count, query_length
    return output.reshape(*shape, head_size), log_sum_exp.reshape(*shape, 1)


def merge_attention_states(
    first_state: tuple[Tensor, Tensor], second_state: tuple[Tensor, Tensor]
) -> Tensor:
    first_output, first_log_sum_exp = first_state
    second_output, second_log_sum_exp = second_state
    second_weight = (second_log_sum_exp - first_log_sum_exp).sigmoid()
    return first_output.float().lerp(second_output.float(), second_weight).to(first_output.dtype)


def _compute_fused_attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> Any:
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    return kernel(query, keys, values, attn_mask=mask, scale=scale)


def _compute_unfused_attention(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> Any:
    scores = ((query * scale) @ keys.mT).float() + (0 if mask is None else mask)
    return scores.softmax(dim=-1).to(values.dtype) @ values, scores.logsumexp(dim=-1)


def _dispatch_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *_: object,
    attention_function: AttentionFunction,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    output = attention_function(module.layer_idx, query, key, value, kwargs.get("scaling"))
    return output.transpose(1, 2), None


AttentionInterface.register(IMPLEMENTATION_NAME, _dispatch_attention)
