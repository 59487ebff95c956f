"""Incremental decoding with shared-prefix (Hydragen) attention and a preallocated KV cache.

All rows attend to the common prefix in one matmul, and each row attends to its suffix. The two
results are merged by their log-sum-exp. It supports `packing.DECODER_TYPES`.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sif.models.batching import pad_sequences
from sif.models.fast import attention
from sif.models.fast.prefix_cache import TokenIds, get_shared_prefix_length
from sif.models.inference import LanguageModel
from sif.models.storage import Model


class SharedPrefixDecoder:
    def __init__(
        self, lm: LanguageModel, prompts: Sequence[TokenIds], max_rows: int, max_new_tokens: int
    ) -> None:
        """The cache holds up to `max_rows` sequences with `max_new_tokens` new tokens each."""
        self._model = lm.model
        self._prefix = lm.prefix_cache.get_prefix(prompts[0][: get_shared_prefix_length(prompts)])
        suffixes = [prompt[len(self._prefix.tokens) :] for prompt in prompts]
        self._pending_ids, token_mask = pad_sequences(suffixes, lm.special_tokens.eos_id, left=True)
        self._padding_lengths = (1 - token_mask).sum(dim=1, keepdim=True)
        self._max_rows, self._max_cache_length = max_rows, token_mask.shape[1] + max_new_tokens
        self._cache_length = 0
        # Each layer's suffix keys and values: (2, rows, heads, cache length, head size).
        self._layers: list[Tensor] = []

    def compute_next_logits(self) -> Tensor:
        """Return the next-token logits, of shape (rows, vocabulary)."""
        columns = torch.arange(
            self._cache_length + self._pending_ids.shape[1], device=self._model.device
        )
        new_columns = columns[self._cache_length :]
        positions = len(self._prefix.tokens) + (new_columns - self._padding_lengths).clamp(min=0)
        token_mask = (columns >= self._padding_lengths)[:, None, None, :]
        is_earlier, is_self = columns < new_columns[:, None], columns == new_columns[:, None]
        attention_mask = (token_mask & is_earlier) | is_self
        self._mask = attention.make_additive_mask(attention_mask, self._model.dtype)
        logit_mask = (new_columns == new_columns[-1]).expand_as(self._pending_ids)
        logits = attention.forward_with_cache(
            self._model, self._pending_ids, positions, logit_mask, self._compute_attention
        )
        self._cache_length = len(columns)
        return logits

    def append_tokens(self, source_rows: Tensor, token_ids: Tensor) -> None:
        """Row i becomes row `source_rows[i]` followed by `token_ids[i]`."""
        rows = torch.arange(len(source_rows), device=source_rows.device)
        target_rows = (source_rows != rows).nonzero()[:, 0]  # only moved rows are copied
        if len(target_rows):
            self._copy_rows(source_rows[target_rows], target_rows)
        self._padding_lengths = self._padding_lengths[source_rows]
        self._pending_ids = token_ids[:, None]

    def _copy_rows(self, source_rows: Tensor, target_rows: Tensor) -> None:
        for layer in self._layers:
            active_cache = layer[..., : self._cache_length, :]
            active_cache[:, target_rows] = active_cache[:, source_rows]

    def _allocate_layer(self, key: Tensor) -> Tensor:
        _, head_count, _, head_size = key.shape
        return key.new_empty(2, self._max_rows, head_count, self._max_cache_length, head_size)

    def _append_to_cache(self, layer_index: int, key: Tensor, value: Tensor) -> Tensor:
        """Return the layer's keys and values, with `key` and `value` appended."""
        row_count, _, query_length, _ = key.shape
        if layer_index == len(self._layers):
            self._layers.append(self._allocate_layer(key))
        cache = self._layers[layer_index][:, :row_count, :, : self._cache_length + query_length]
        cache[0, :, :, self._cache_length :], cache[1, :, :, self._cache_length :] = key, value
        return cache

    def _compute_attention(
        self,
        layer_index: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float | None,
        update_cache: Callable[[int, Tensor, Tensor], Tensor] | None = None,
    ) -> Tensor:
        row_count, _, query_length, _ = key.shape
        keys, values = (update_cache or self._append_to_cache)(layer_index, key, value)
        suffix_state = attention.compute_partial_attention(query, keys, values, self._mask, scale)
        if not self._prefix.tokens:
            return suffix_state[0]
        keys, values = self._prefix.layers[layer_index]
        merged_query = query.transpose(0, 1).flatten(1, 2)[None]
        output, log_sum_exp = (
            tensor[0].unflatten(1, (row_count, query_length)).transpose(0, 1)
            for tensor in attention.compute_partial_attention(
                merged_query, keys, values, None, scale
            )
        )
        return attention.merge_attention_states(suffix_state, (output, log_sum_exp))


def estimate_cache_bytes_per_token(model: Model) -> int:
    config = model.config
    head_count = config.num_attention_heads
    head_size = getattr(config, "head_dim", None) or config.hidden_size // head_count
    key_size = head_size * (getattr(config, "num_key_value_heads", None) or head_count)
    return int(2 * config.num_hidden_layers * key_size * model.dtype.itemsize)
