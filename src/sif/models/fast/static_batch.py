"""Packed batches in bucketed shapes. All data-dependent indices are computed on the host."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from sif.models.batching import Example
from sif.models.fast import packing
from sif.models.storage import Model

MIN_LENGTH_STEP, LENGTHS_PER_OCTAVE = 8, 2
MIN_TOKEN_STEP, TOKEN_COUNTS_PER_OCTAVE = 64, 8
"""The padded length affects attention only, so its buckets are coarser than the token count's."""


class StaticBatch(NamedTuple):
    input_ids: Tensor
    """(rows, padded_length), padded on the right."""
    attention_mask: Tensor
    """(rows, padded_length), boolean."""
    offsets: Tensor
    """(rows, padded_length): each position minus its example's `start`."""
    labels: Tensor
    """(rows,)"""
    unpack_indices: Tensor
    """(rows, padded_length): each position's index in the packed sequence."""
    pack_indices: Tensor
    """(tokens,): each packed token's index in the flattened padded batch."""

    def build_index(self, model: Model) -> StaticPackedIndex:
        is_decoder = model.config.model_type in packing.DECODER_TYPES
        key_mask = None if is_decoder else self.attention_mask[:, None, None, :]
        return StaticPackedIndex(self.unpack_indices, self.pack_indices, key_mask)

    def compute_positions(self) -> Tensor:
        """Return position ids. Padding has 0, since the padded length may exceed the context."""
        columns = torch.arange(self.input_ids.shape[1], device=self.input_ids.device)
        return columns * self.attention_mask


@dataclass(frozen=True)
class StaticPackedIndex(packing.PackedBatchIndex):
    """A one-to-one index, so that the backward pass of each gather is the inverse gather.

    Padding positions map to a padding token of the packed sequence and vice versa. No loss depends
    on either, so their gradients are zero without masking.
    """

    def unpack_tokens(self, tokens: Tensor) -> Tensor:
        rows: Tensor = InvertibleGather.apply(
            tokens, self.unpack_indices.flatten(), self.pack_indices
        )
        return rows.view(*self.unpack_indices.shape, *tokens.shape[1:])

    def pack_tokens(self, rows: Tensor) -> Tensor:
        tokens: Tensor = InvertibleGather.apply(
            rows.flatten(0, 1), self.pack_indices, self.unpack_indices.flatten()
        )
        return tokens


class InvertibleGather(torch.autograd.Function):
    """`values[indices]`, without the sort that a deterministic scatter-add needs on CUDA."""

    @staticmethod
    def forward(context: Any, values: Tensor, indices: Tensor, inverse_indices: Tensor) -> Tensor:
        context.save_for_backward(inverse_indices)
        return values.index_select(0, indices)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return gradients[0].index_select(0, *context.saved_tensors), None, None


def collate_examples(examples: Sequence[Example]) -> StaticBatch:
    """Build a batch on the host, with its padded length and token count rounded up to buckets."""
    lengths = np.array([len(example) for example in examples])
    padded_length = round_up_to_bucket(int(lengths.max()), MIN_LENGTH_STEP, LENGTHS_PER_OCTAVE)
    columns = np.arange(padded_length)
    attention_mask = columns < lengths[:, None]
    input_ids = np.zeros(attention_mask.shape, np.int64)
    input_ids[attention_mask] = np.concatenate([example.ids for example in examples])

    # Reserve one extra token: all padding positions map to the last packed token.
    token_count = round_up_to_bucket(
        int(lengths.sum()) + 1, MIN_TOKEN_STEP, TOKEN_COUNTS_PER_OCTAVE
    )
    token_first_indices = np.argsort(~attention_mask, axis=None, kind="stable")
    batch = (
        input_ids,
        attention_mask,
        columns - np.array([[example.start] for example in examples]),
        np.array([example.label for example in examples]),
        token_first_indices.argsort().clip(max=token_count - 1).reshape(attention_mask.shape),
        token_first_indices[:token_count],
    )
    return StaticBatch(*map(torch.from_numpy, batch))


def compute_lm_losses(model: Model, batch: StaticBatch) -> Tensor:
    """Each example's mean next-token loss from its `start` on, for a causal LM."""
    packed_index = batch.build_index(model)
    input_ids, position_ids, targets = map(
        packed_index.pack_tokens,
        (batch.input_ids, batch.compute_positions(), batch.input_ids.roll(-1, dims=1)),
    )
    output = model(
        input_ids=input_ids[None],
        attention_mask=torch.ones_like(input_ids)[None],  # GPT-2 reads the ids on the host if unset
        position_ids=position_ids[None],
        use_cache=False,
        packed_index=packed_index,
    )
    token_losses = cross_entropy(output.logits[0].float(), targets, reduction="none")
    loss_mask = (batch.attention_mask & (batch.offsets >= 0))[:, 1:]
    padded_losses = packed_index.unpack_tokens(token_losses)[:, :-1]
    return (padded_losses * loss_mask).sum(dim=1) / loss_mask.sum(dim=1)


def round_up_to_bucket(size: int, min_step: int, buckets_per_octave: int) -> int:
    """Round `size` up to a multiple of a step that doubles at each power of two."""
    step = max(min_step, (1 << (size.bit_length() - 1)) // buckets_per_octave)
    return size + -size % step
