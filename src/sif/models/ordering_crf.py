"""A conditional random field over the orders of a script's events.

An order's score is the sum of `earlier[a, b]` where a is anywhere before b, and of `link[a, b]`
where it is directly before b. The score of appending an event depends only on the set of preceding
events and the last one, so the forward algorithm sums over all n! orders in 2**n * n**2 steps.
"""

import torch
from torch import Tensor

MASKED_SCORE = -1e4  # -inf would give gradients of NaN


def compute_log_partition(earlier: Tensor, link: Tensor, precedes: Tensor | None = None) -> Tensor:
    """The log-sum-exp of the scores of all orders, or of those that `precedes` allows."""
    event_count = len(earlier)
    events, subsets = torch.arange(event_count), torch.arange(2**event_count)
    membership = (subsets[:, None] >> events & 1).to(earlier.dtype)  # (subsets, events)
    append_scores = membership @ earlier  # for appending an event to a subset
    if precedes is not None:
        append_scores = append_scores + MASKED_SCORE * (1 - membership) @ precedes.to(earlier.dtype)
    # (subsets, events): the log-sum-exp over a subset's orders that end in the event.
    forward_scores = earlier.new_full(membership.shape, MASKED_SCORE)
    forward_scores = forward_scores.index_put((1 << events, events), append_scores[0])
    for subset_size in range(2, event_count + 1):
        current_subsets = subsets[membership.sum(dim=1) == subset_size]
        previous_subsets = current_subsets[:, None] ^ 1 << events  # (subsets, last event)
        scores = (forward_scores[previous_subsets] + link.T).logsumexp(dim=2) + append_scores[
            previous_subsets, events
        ]
        forward_scores = forward_scores.index_put(
            (current_subsets,), scores.where(membership[current_subsets] > 0, MASKED_SCORE)
        )
    return forward_scores[-1].logsumexp(dim=0)


@torch.enable_grad()
def compute_marginals(earlier: Tensor, link: Tensor) -> tuple[Tensor, Tensor]:
    """The probabilities that a comes before b, and that it comes directly before b."""
    scores = [matrix.detach().requires_grad_() for matrix in (earlier, link)]
    precedence, adjacency = torch.autograd.grad(compute_log_partition(*scores), scores)
    return precedence, adjacency
