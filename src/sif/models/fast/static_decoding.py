"""Shared-prefix decoding in bucketed shapes, so that each step can replay a CUDA graph."""

import weakref
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from sif.models.fast import attention
from sif.models.fast.cuda_graphs import GraphedFunction
from sif.models.fast.prefix_cache import TokenIds
from sif.models.fast.shared_prefix_decoder import SharedPrefixDecoder
from sif.models.fast.static_batch import round_up_to_bucket
from sif.models.inference import LanguageModel

MIN_ROW_COUNT, MIN_CACHE_LENGTH = 32, 64


class StaticDecoder(SharedPrefixDecoder):
    """The prefill is dynamic. Later steps round the row count and the cache length up to a power
    of two, mask the unused cache columns, and discard the logits of the unused rows."""

    def __init__(
        self, lm: LanguageModel, prompts: Sequence[TokenIds], max_rows: int, max_new_tokens: int
    ) -> None:
        super().__init__(lm, prompts, max_rows, max_new_tokens)
        # A strong reference would form a cycle, which delays freeing the KV cache.
        self._run_step = GraphedFunction(partial(StaticDecoder._decode_step, weakref.proxy(self)))

    def compute_next_logits(self) -> Tensor:
        if not self._cache_length:
            logits = super().compute_next_logits()
            self._logits = logits.new_empty(self._max_rows, logits.shape[1])
            return logits
        row_count, device = len(self._pending_ids), self._model.device
        padded_count = min(round_up_to_bucket(row_count, MIN_ROW_COUNT, 1), self._max_rows)
        cache_length = min(
            round_up_to_bucket(self._cache_length + 1, MIN_CACHE_LENGTH, 1), self._max_cache_length
        )
        row_padding = (0, 0, 0, padded_count - row_count)
        self._run_step(
            torch.nn.functional.pad(self._pending_ids, row_padding),
            # The unused rows are all padding, so their positions stay within the model's limit.
            torch.nn.functional.pad(self._padding_lengths, row_padding, value=self._cache_length),
            torch.arange(cache_length, device=device),
            torch.full((1,), self._cache_length, device=device),
        )
        self._cache_length += 1
        return self._logits[:row_count].clone()

    def _decode_step(
        self, input_ids: Tensor, padding_lengths: Tensor, columns: Tensor, write_index: Tensor
    ) -> None:
        def update_cache(layer_index: int, key: Tensor, value: Tensor) -> Tensor:
            cache = self._cache[layer_index, :, : len(input_ids), :, : len(columns)]
            _copy_to_unique_indices(cache, 3, write_index, torch.stack([key, value]))
            return cache

        key_mask = (columns >= padding_lengths) & (columns <= write_index)
        self._mask = attention.make_additive_mask(key_mask[:, None, None, :], self._model.dtype)
        output = self._model(
            input_ids=input_ids,
            attention_mask=torch.ones_like(input_ids),  # GPT-2 reads the ids on the host if unset
            position_ids=len(self._prefix.tokens) + write_index - padding_lengths,
            use_cache=False,
            attention_function=partial(self._compute_attention, update_cache=update_cache),
        )
        self._logits[: len(input_ids)] = output.logits[:, 0]

    def _allocate_layer(self, key: Tensor) -> Tensor:
        """Zeros, because a NaN in a masked column would still reach the attention's output."""
        if not self._layers:
            _, head_count, _, head_size = key.shape
            layer_shape = (2, self._max_rows, head_count, self._max_cache_length, head_size)
            self._cache = key.new_zeros(self._model.config.num_hidden_layers, *layer_shape)
        return self._cache[len(self._layers)]

    def _copy_rows(self, source_rows: Tensor, target_rows: Tensor) -> None:
        active_cache = self._cache[..., : self._cache_length, :]
        _copy_to_unique_indices(active_cache, 2, target_rows, active_cache[:, :, source_rows])


def _copy_to_unique_indices(target: Tensor, dim: int, indices: Tensor, source: Tensor) -> None:
    """`index_copy_`, which is deterministic for unique `indices`.

    In deterministic mode, CUDA would sort the indices and copy all of `target`.
    """
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    was_warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    torch.use_deterministic_algorithms(False)
    try:
        target.index_copy_(dim, indices, source)
    finally:
        torch.use_deterministic_algorithms(was_deterministic, warn_only=was_warn_only)
