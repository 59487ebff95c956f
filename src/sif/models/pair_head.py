"""A bilinear head from token features to the scores of event pairs, and its loss.

An event's features are the mean of its tokens' features. For the pair (a, b):

    earlier = time(b) - time(a) + source(a) . target(b) - source(b) . target(a)
    link    = log mean exp(left(x) . right(y)) - end_bias(a) - start_bias(b)
    free    = unordered_bias(a) + unordered_bias(b)

The mean in `link` is over the tokens x of a and y of b, so one shared word can link two events.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from sif.models import ordering_crf

RANK, LINK_HEADS = 128, 2
# One entry per field of `Features`. The keys are stored in a trained model's `id2label`.
FEATURE_SIZES = dict.fromkeys(("loose", "time", "opens", "closes"), 1)
FEATURE_SIZES |= dict.fromkeys(("gives", "needs", "left", "right"), RANK)
FEATURES = [f"{name}_{n}" for name, size in FEATURE_SIZES.items() for n in range(size)]
# Under Adam, weights that are scaled down by this factor have a higher relative learning rate.
OUTPUT_SCALE = 20
EARLIER_WEIGHT = 0.3  # in an order's score, since its pairs are strongly correlated
PAIR_WEIGHT = 0.1
BEFORE, FREE, AFTER = range(3)


class Features(NamedTuple):
    """The head's outputs, split along the last dimension."""

    unordered_bias: Tensor
    time: Tensor
    start_bias: Tensor
    end_bias: Tensor
    source: Tensor
    target: Tensor
    left: Tensor
    right: Tensor


class PairScores(NamedTuple):
    """(events, events) each, for the pair (a, b)."""

    earlier: Tensor
    """a is anywhere before b."""
    link: Tensor
    """a is directly before b."""
    free: Tensor
    """Either may come first."""


@torch.no_grad()
def initialize_head(weight: Tensor) -> None:
    """Scale a new head's `weight`, and initialize `link` as the similarity of tokens."""
    weights = _split_features(weight.div_(OUTPUT_SCALE).T)
    weights.right.copy_(weights.left)


@torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
def compute_pair_scores(event_features: Sequence[Tensor]) -> PairScores:
    """`event_features` holds a (tokens, features) tensor for each event."""
    token_features = OUTPUT_SCALE * torch.cat(list(event_features))
    mean_pooling = torch.block_diag(
        *(torch.full((len(span),), 1 / len(span)) for span in event_features)
    )
    unordered_bias = _split_features(mean_pooling @ token_features).unordered_bias
    # The mean over all tokens carries no information about order.
    token_features = token_features - token_features.mean(dim=0)
    token_outputs = _split_features(token_features)
    event_outputs = _split_features(mean_pooling @ token_features)

    bilinear = event_outputs.source @ event_outputs.target.T / RANK**0.5
    earlier = event_outputs.time.T - event_outputs.time + bilinear - bilinear.T

    left, right = (
        projection.unflatten(1, (LINK_HEADS, -1))
        for projection in (token_outputs.left, token_outputs.right)
    )
    similarity = torch.einsum("xhd,yhd->hxy", left, right) / left.shape[2] ** 0.5
    link = (mean_pooling @ similarity.clamp(-30, 30).exp() @ mean_pooling.T).log().sum(dim=0)
    return PairScores(
        earlier,
        link - event_outputs.end_bias - event_outputs.start_bias.T,
        unordered_bias + unordered_bias.T,
    )


@torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
def compute_order_loss(scores: PairScores, precedes: Tensor) -> Tensor:
    """-log P(any order that `precedes` allows), plus `PAIR_WEIGHT` times the pair cross-entropy."""
    earlier, link, free = scores
    log_partition, constrained_log_partition = (
        ordering_crf.compute_log_partition(EARLIER_WEIGHT * earlier, link, constraint)
        for constraint in (None, precedes)
    )
    off_diagonal = ~torch.eye(len(precedes), dtype=torch.bool)
    labels = torch.where(precedes, BEFORE, torch.where(precedes.T, AFTER, FREE))
    pair_logits = torch.stack([earlier, free, -earlier], dim=2)
    pair_loss = cross_entropy(
        pair_logits[off_diagonal], labels[off_diagonal], reduction="sum"
    ) / len(precedes)
    return log_partition - constrained_log_partition + PAIR_WEIGHT * pair_loss


def compute_marginal_logits(scores: PairScores) -> NDArray[np.float32]:
    """Stack `order` (half the log-odds of a before b), `free` and `link`: (events, events, 3)."""
    potentials = EARLIER_WEIGHT * scores.earlier.double(), scores.link.double()
    order, link = (
        marginal.logit(eps=1e-9) for marginal in ordering_crf.compute_marginals(*potentials)
    )
    return torch.stack([(order - order.T) / 4, scores.free, link], dim=2).float().numpy()


def _split_features(features: Tensor) -> Features:
    return Features(*features.split(list(FEATURE_SIZES.values()), dim=1))
