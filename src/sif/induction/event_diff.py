"""Diffing two sequences of events by their longest common subsequence (LCS)."""

from collections.abc import Collection, Sequence
from itertools import product


def find_common_subsequence[T](
    before: Sequence[T], after: Sequence[T], avoided_indices: Collection[int] = ()
) -> dict[int, int]:
    """An LCS, as a mapping from indices in `after` to indices in `before`.

    Ties go to the LCS with the fewest `avoided_indices` of `before`, and then to the one whose
    last items come earliest in `after`.
    """
    if list(before) == list(after):
        return {index: index for index in range(len(before))}
    scores = [[0] * (len(after) + 1) for _ in range(len(before) + 1)]
    for before_index, after_index in product(range(len(before)), range(len(after))):
        match_score = (before[before_index] == after[after_index]) * (
            len(before) + (before_index not in avoided_indices)
        )
        scores[before_index + 1][after_index + 1] = max(
            scores[before_index][after_index] + match_score,
            scores[before_index][after_index + 1],
            scores[before_index + 1][after_index],
        )
    matches, before_index, after_index = {}, len(before), len(after)
    while before_index and after_index:
        if scores[before_index][after_index] == scores[before_index][after_index - 1]:
            after_index -= 1
        elif scores[before_index][after_index] == scores[before_index - 1][after_index]:
            before_index -= 1
        else:
            before_index, after_index = before_index - 1, after_index - 1
            matches[after_index] = before_index
    return matches


def find_moved_events(order: Sequence[int]) -> list[int]:
    """The original indices of the fewest events whose moves give the permutation `order`."""
    return sorted(set(order) - set(find_common_subsequence(range(len(order)), order).values()))
