"""Sequence packing: no computation for padding or for repeated prefixes.

A batch's distinct tokens pass through the model as one packed sequence. Only attention, a small
fraction of the FLOPs, unpacks them into padded rows, so the result equals that of the padded batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from sif.models.device import get_device_config

IMPLEMENTATION_NAME = "sif_packed"
DECODER_TYPES = (
    *("gpt2", "gpt_neox", "llama", "mistral", "olmo2"),
    *("phi3", "qwen2", "qwen3", "smollm3"),
)
ENCODER_TYPES = ("bert", "distilbert", "roberta", "xlm-roberta")
"""In these model types, tokens interact only in attention. Tests compare packed with padded."""
HALF_PRECISION_LENGTH_MULTIPLE = 32  # oneDNN builds a kernel for each new shape


@dataclass(frozen=True)
class PackedBatchIndex:
    unpack_indices: Tensor
    """(rows, padded_length): each padded position's index in the packed sequence."""
    pack_indices: Tensor
    """(tokens,): each packed token's first index in the flattened padded batch."""
    attention_mask: Tensor | None
    """(rows, 1, padded_length or 1, padded_length), boolean. None means causal attention."""

    def unpack_tokens(self, tokens: Tensor) -> Tensor:
        rows = _gather_tokens(tokens, self.unpack_indices.flatten())
        return rows.view(*self.unpack_indices.shape, *tokens.shape[1:])

    def pack_tokens(self, rows: Tensor) -> Tensor:
        return _gather_tokens(rows.flatten(0, 1), self.pack_indices)


def _gather_tokens(tokens: Tensor, indices: Tensor) -> Tensor:
    """Return `tokens[indices]`.

    In deterministic mode, CUDA accumulates the gradients of a repeated index serially, and all
    padding has the same index. The backward pass of `embedding` is optimized for repeated indices.
    """
    if not (get_device_config().is_gpu and tokens.requires_grad):
        return tokens.index_select(0, indices)
    return torch.nn.functional.embedding(indices, tokens.flatten(1)).view(-1, *tokens.shape[1:])


def supports_packing(config: Any) -> bool:
    """False with a sliding window shorter than the context, and with LongRoPE.

    LongRoPE switches frequencies with the sequence length, which would invalidate a cached prefix.
    """
    sliding_window = getattr(config, "sliding_window", None)
    rope_parameters = getattr(config, "rope_parameters", None) or {}
    return (
        get_device_config().fast_paths
        and config.model_type in DECODER_TYPES + ENCODER_TYPES
        and (not sliding_window or sliding_window >= config.max_position_embeddings)
        and rope_parameters.get("rope_type") != "longrope"
    )


def enable_packing(model: Any) -> None:
    """Use packed attention if `model` supports it. Then call `model` only through `run_model`."""
    if supports_packing(model.config):
        model.set_attn_implementation(IMPLEMENTATION_NAME)


def is_packed(model: Any) -> bool:
    return bool(model.config._attn_implementation == IMPLEMENTATION_NAME)


def run_model(model: Any, prefix_lengths: Sequence[int] = (), **padded_inputs: Any) -> Any:
    """Return `model(**padded_inputs)` for right-padded rows.

    The first `prefix_lengths[row]` tokens of a row do not attend to its other tokens, so rows with
    equal prefixes compute them once. That always holds in a decoder. An encoder must be trained
    with this mask.
    """
    if not is_packed(model):
        # Use the same mask as the packed path.
        if prefix_lengths and model.config.model_type in ENCODER_TYPES:
            padded_inputs["attention_mask"] = _build_encoder_mask(
                padded_inputs["attention_mask"].bool(), prefix_lengths
            )
        return model(**padded_inputs)
    token_mask = padded_inputs.pop("attention_mask").bool()
    length_multiple = 1 if model.dtype == torch.float32 else HALF_PRECISION_LENGTH_MULTIPLE
    is_decoder = model.config.model_type in DECODER_TYPES
    unpack_indices, pack_indices = _build_pack_indices(
        padded_inputs["input_ids"], token_mask, prefix_lengths, is_decoder, length_multiple
    )
    packed_index = PackedBatchIndex(
        unpack_indices,
        pack_indices,
        None if is_decoder else _build_encoder_mask(token_mask, prefix_lengths),
    )
    return run_packed(model, packed_index, pack_indices % token_mask.shape[1], **padded_inputs)


def run_packed(
    model: Any, packed_index: PackedBatchIndex, positions: Tensor, **padded_inputs: Any
) -> Any:
    """Pack the inputs, except the already packed `positions`, and unpack before the head."""
    inputs = {
        name: packed_index.pack_tokens(padded_inputs[name])[None]
        for name in padded_inputs
        if name.endswith("_ids")
    }
    inputs["position_ids"] = (positions + _get_position_offset(model))[None]

    def unpack_hidden_states(_module: object, _inputs: object, output: Any) -> None:
        output.last_hidden_state = packed_index.unpack_tokens(output.last_hidden_state[0])

    backbone = getattr(model.base_model, "encoder", model.base_model)
    with backbone.register_forward_hook(unpack_hidden_states):
        return model(**(padded_inputs | inputs), packed_index=packed_index)


def _build_pack_indices(
    ids: Tensor,
    token_mask: Tensor,
    prefix_lengths: Sequence[int],
    is_causal: bool,
    length_multiple: int,
) -> tuple[Tensor, Tensor]:
    """Return `unpack_indices` and `pack_indices`. The rows' prefixes are merged into a trie."""
    padded_length = ids.shape[1]
    unpack_indices: list[list[int]] = []
    pack_indices: list[int] = []
    children: dict[tuple[object, int], int] = {}
    lengths = token_mask.sum(1).tolist()
    for row, (tokens, length) in enumerate(zip(ids.tolist(), lengths, strict=True)):
        path: list[int] = []
        prefix = tuple(tokens[: min(prefix_lengths[row], length) if prefix_lengths else 0])
        root = () if is_causal else prefix  # an encoder also attends to later tokens
        for token in prefix:
            parent = path[-1] if path else root
            packed_position = children.setdefault((parent, token), len(pack_indices))
            if packed_position == len(pack_indices):
                pack_indices.append(row * padded_length + len(path))
            path.append(packed_position)
        suffix_columns = range(len(path), length)
        path += range(len(pack_indices), len(pack_indices) + len(suffix_columns))
        unpack_indices.append(path + [0] * (padded_length - length))
        pack_indices.extend(row * padded_length + column for column in suffix_columns)
    pack_indices += [0] * (-len(pack_indices) % length_multiple)
    device = ids.device
    return torch.tensor(unpack_indices, device=device), torch.tensor(pack_indices, device=device)


def _build_encoder_mask(token_mask: Tensor, prefix_lengths: Sequence[int]) -> Tensor:
    key_mask = token_mask[:, None, None, :]
    if not prefix_lengths:
        return key_mask
    prefix_ends = torch.tensor(prefix_lengths, device=token_mask.device)
    in_prefix = torch.arange(token_mask.shape[1], device=token_mask.device) < prefix_ends[:, None]
    return key_mask & (in_prefix[:, None, None, :] | ~in_prefix[:, None, :, None])


def _get_position_offset(model: Any) -> int:
    """RoBERTa's position ids start at `pad_token_id + 1`."""
    return model.config.pad_token_id + 1 if "roberta" in model.config.model_type else 0


def _compute_packed_attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *_: object,
    packed_index: PackedBatchIndex,
    **kwargs: Any,
) -> tuple[Tensor, None]:
    kwargs.pop("attention_mask", None)
    query, key, value = (  # from (1, heads, tokens, size) to (rows, heads, length, size)
        packed_index.unpack_tokens(tensor[0].transpose(0, 1)).transpose(1, 2)
        for tensor in (query, key, value)
    )
    if query.requires_grad and not get_device_config().is_gpu:
        output = _compute_eager_attention(query, key, value, packed_index.attention_mask, **kwargs)
    else:
        output, _weights = sdpa_attention_forward(
            module, query, key, value, packed_index.attention_mask, **kwargs
        )
    return packed_index.pack_tokens(output)[None], None


def _compute_eager_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    dropout: float = 0.0,
    **_: object,
) -> Tensor:
    """Unfused attention: for short rows, the fused CPU kernel's backward pass is 4 times slower."""
    _row_count, head_count, padded_length, head_size = query.shape
    if attention_mask is None:
        attention_mask = torch.ones(padded_length, padded_length, dtype=torch.bool).tril()
    if (group_size := head_count // key.shape[1]) > 1:
        key, value = (tensor.repeat_interleave(group_size, dim=1) for tensor in (key, value))
    scores = (query * (scaling or head_size**-0.5)) @ key.mT
    weights = (scores + torch.where(attention_mask, 0, -torch.inf).to(scores.dtype)).softmax(dim=-1)
    return (torch.nn.functional.dropout(weights, dropout) @ value).transpose(1, 2)


AttentionInterface.register(IMPLEMENTATION_NAME, _compute_packed_attention)
