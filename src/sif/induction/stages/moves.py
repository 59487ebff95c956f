"""Local search over insertion moves, for the linear ordering problem.

An order's score is the sum of `precedence[a, b]` where a is anywhere before b, and of
`adjacency[a, b]` where a is directly before b. The last row of `adjacency` is the start of the
script, and its last column is the end.
"""

from collections.abc import Sequence
from typing import Any

lazy import numpy as np
lazy from numpy.typing import NDArray

type Move = tuple[int, int]
"""An event's index before and after the move."""
type PairScores = NDArray[np.floating[Any]]

MIN_GAIN = 1e-6
GAIN_DECIMALS = 9  # gains that differ only by floating-point error are ties


def apply_move[T](items: Sequence[T], move: Move) -> tuple[T, ...]:
    source, target = move
    result = list(items)
    result.insert(target, result.pop(source))
    return tuple(result)


def compute_move_gains(
    order: Sequence[int] | NDArray[np.int_],
    source: int,
    precedence: PairScores,
    adjacency: PairScores | None = None,
) -> PairScores:
    """For each target index, the change in score if `order[source]` moves there."""
    event, other_events = order[source], np.delete(order, source)
    scores = np.append(
        0.0, (precedence[other_events, event] - precedence[event, other_events]).cumsum()
    )
    if adjacency is not None:
        predecessors, successors = np.append(-1, other_events), np.append(other_events, -1)
        scores += (
            adjacency[predecessors, event]
            + adjacency[event, successors]
            - adjacency[predecessors, successors]
        )
    gains: PairScores = scores - scores[source]
    return gains


def rank_improving_moves(
    order: Sequence[int], precedence: PairScores, adjacency: PairScores
) -> list[Move]:
    """The moves that increase the score of `order`, by descending gain."""
    gains = {
        (source, target): round(float(gain), GAIN_DECIMALS)
        for source in range(len(order))
        for target, gain in enumerate(compute_move_gains(order, source, precedence, adjacency))
        # The move (i, i - 1) gives the same order as (i - 1, i).
        if gain > MIN_GAIN and target != source - 1
    }
    return sorted(gains, key=lambda move: -gains[move])


def improve_order(order: Sequence[int], precedence: PairScores) -> list[int]:
    """Move each event in turn to its best index, until no move increases the score."""
    indices, has_improved = np.array(order), True
    while has_improved:
        has_improved = False
        for event in range(len(indices)):
            source = int((indices == event).argmax())
            gains = compute_move_gains(indices, source, precedence)
            if gains.max() > 10**-GAIN_DECIMALS:
                indices = np.insert(np.delete(indices, source), gains.argmax(), event)
                has_improved = True
    return list(map(int, indices))
