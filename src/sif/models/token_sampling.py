"""Sampling the next token from logits."""

import torch
from torch import Tensor

from sif.config.models import SamplingConfig

CHUNK_SIZE = 64
NUCLEUS_CANDIDATE_COUNT = 1024  # sorting the whole vocabulary can be slower than the model


def sample_next_token(
    logits: Tensor, rows: Tensor, uniform_draws: Tensor, settings: SamplingConfig
) -> Tensor:
    """Apply temperature, top-k and top-p as `transformers` does, then inverse transform sampling.

    Sample i uses `logits[rows[i]]` and `uniform_draws[i]`, which is in [0, 1).
    """
    if settings.top_k:
        top_logits, tokens = select_top_k(logits, settings.top_k)  # (rows, k), descending
        probabilities = (top_logits / settings.temperature).softmax(dim=1)
    else:
        all_probabilities = (logits / settings.temperature).softmax(dim=1)
        probabilities, tokens = select_top_k(all_probabilities, NUCLEUS_CANDIDATE_COUNT)
        if (probabilities.sum(dim=1) < settings.top_p).any():
            probabilities, tokens = all_probabilities.sort(dim=1, descending=True)
    in_nucleus = probabilities.cumsum(dim=1) - probabilities < settings.top_p
    cumulative_probabilities = (probabilities * in_nucleus).cumsum(dim=1)[rows]
    ranks = (
        cumulative_probabilities < uniform_draws[:, None] * cumulative_probabilities[:, -1:]
    ).sum(dim=1)
    return tokens[rows, ranks]


def select_top_k(values: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Row-wise `topk`, restricted to the `k` chunks with the largest maxima."""
    row_count, column_count = values.shape
    chunked_size = column_count - column_count % CHUNK_SIZE
    if chunked_size <= k * CHUNK_SIZE:
        return values.topk(min(k, column_count))
    top_chunks = values[:, :chunked_size].unflatten(1, (-1, CHUNK_SIZE)).amax(dim=2).topk(k).indices
    columns = torch.arange(column_count, device=values.device)
    chunk_columns = (top_chunks[:, :, None] * CHUNK_SIZE + columns[:CHUNK_SIZE]).flatten(1)
    candidate_columns = torch.cat(
        [chunk_columns, columns[chunked_size:].expand(row_count, -1)], dim=1
    )
    top_values, top_indices = values.gather(1, candidate_columns).topk(k)
    return top_values, candidate_columns.gather(1, top_indices)
