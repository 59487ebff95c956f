"""A KV cache for prompt prefixes, and forward passes that continue from a prefix."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sif.models.fast import attention
from sif.models.storage import Model

TokenIds = tuple[int, ...]

MAX_FORWARD_TOKENS = 512
# For a shorter prefix, separate attention costs more than the cache saves.
MIN_PREFIX_LENGTH = 32
MAX_CACHED_PREFIXES = 4


@dataclass(frozen=True)
class Prefix:
    tokens: TokenIds = ()
    layers: tuple[Tensor, ...] = ()
    """Each layer's keys and values: (2, 1, heads, tokens, size)."""

    def truncate_tokens(self, length: int) -> Prefix:
        return Prefix(self.tokens[:length], tuple(layer[..., :length, :] for layer in self.layers))


@dataclass(frozen=True)
class Node:
    """A trie node. In depth-first order, the positions determine the trie's structure."""

    token: int
    position: int
    needs_logits: bool = False
    """Whether the next-token logits at this node are returned."""


def get_common_prefix_length(sequences: Sequence[TokenIds]) -> int:
    # The lexicographic minimum and maximum have the shortest common prefix of all pairs.
    minimum, maximum = min(sequences), max(sequences)
    mismatch_indices = (index for index, token in enumerate(minimum) if token != maximum[index])
    return next(mismatch_indices, len(minimum))


def get_shared_prefix_length(prompts: Sequence[TokenIds]) -> int:
    """The prefix length to cache. It excludes each prompt's last token, whose logits are needed."""
    length = min(get_common_prefix_length(prompts), min(map(len, prompts)) - 1)
    return length if length >= MIN_PREFIX_LENGTH else 0


def forward_trie_nodes(
    model: Model, prefix: Prefix, nodes: Sequence[Node]
) -> tuple[Tensor, Prefix]:
    """Run one forward pass over consecutive trie nodes. `prefix` is the path to the previous node.

    Returns the logits of the nodes with `needs_logits`, and the path to the last node.
    """
    prefix, device = prefix.truncate_tokens(nodes[0].position), model.device
    tokens = [*prefix.tokens, *(node.token for node in nodes)]
    positions = torch.tensor(
        [*range(len(prefix.tokens)), *(node.position for node in nodes)], device=device
    )
    ancestor_mask = _build_ancestor_mask(positions, len(nodes))
    mask = attention.make_additive_mask(ancestor_mask, model.dtype)
    last_path = ancestor_mask[-1].nonzero()[:, 0]
    layers = []

    def compute_attention(
        layer_index: int, query: Tensor, key: Tensor, value: Tensor, scale: float | None
    ) -> Tensor:
        key_values = torch.stack([key, value])
        if prefix.tokens:
            key_values = torch.cat([prefix.layers[layer_index], key_values], dim=3)
        layers.append(key_values.index_select(3, last_path))
        return attention.compute_partial_attention(
            query, key_values[0], key_values[1], mask[None, None], scale
        )[0]

    ids = torch.tensor([[node.token for node in nodes]], device=device)
    logit_mask = torch.tensor([[node.needs_logits for node in nodes]], device=device)
    logits = attention.forward_with_cache(
        model, ids, positions[None, -len(nodes) :], logit_mask, compute_attention
    )
    return logits, Prefix(tuple(tokens[index] for index in last_path.tolist()), tuple(layers))


def _build_ancestor_mask(positions: Tensor, query_count: int) -> Tensor:
    """(query_count, nodes): a node attends to itself and to its ancestors in the trie."""
    indices = torch.arange(len(positions), device=positions.device)
    is_later = indices > indices[:, None]
    ends_subtree = is_later & (positions <= positions[:, None])
    subtree_ends = torch.where(ends_subtree, indices, len(indices)).amin(dim=1)
    return (indices <= indices[-query_count:, None]) & (indices[-query_count:, None] < subtree_ends)


class PrefixCache:
    """An LRU cache, so that alternating few-shot prefixes are each computed once."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._entries: list[Prefix] = []  # most recently used first

    def get_prefix(self, tokens: TokenIds) -> Prefix:
        """Return the KV cache of `tokens`, or of a cached prefix of `tokens`.

        A cached prefix is not extended by fewer than `MIN_PREFIX_LENGTH` tokens, which saves a
        forward pass.
        """
        if not tokens:
            return Prefix()
        nearest_entry = max(
            self._entries,
            key=lambda entry: get_common_prefix_length([entry.tokens, tokens]),
            default=Prefix(),
        )
        cached_length = get_common_prefix_length([nearest_entry.tokens, tokens])
        prefix = nearest_entry
        if cached_length > max(len(tokens) - MIN_PREFIX_LENGTH, MIN_PREFIX_LENGTH):
            tokens = tokens[:cached_length]
        nodes = [Node(token, position) for position, token in enumerate(tokens)]
        for start in range(cached_length, len(tokens), MAX_FORWARD_TOKENS):
            _, prefix = forward_trie_nodes(
                self._model, prefix, nodes[start : start + MAX_FORWARD_TOKENS]
            )
        # A prefix that shares more than half of `nearest_entry` replaces it.
        replaces_nearest = prefix is nearest_entry or 2 * cached_length > len(nearest_entry.tokens)
        retained_entries = [
            entry for entry in self._entries if not (replaces_nearest and entry is nearest_entry)
        ]
        self._entries = [prefix, *retained_entries][:MAX_CACHED_PREFIXES]
        return prefix.truncate_tokens(len(tokens))
