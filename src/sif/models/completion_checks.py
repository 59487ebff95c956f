"""Checking the fraction of failed, empty and truncated completions in a sampling job."""

import logging
from collections import Counter
from collections.abc import Collection

from sif.errors import SifError
from sif.models.interfaces import Completion

log = logging.getLogger(__name__)

MAX_FAILED_FRACTION = 1 / 2
MAX_INCOMPLETE_FRACTION = 1 / 5
EMPTY_ADVICE = (
    "The LM stops at its first token. Change its `model` or its prompt. An entry of `lms` "
    "that is not trained can also change `kind` or `chat`."
)


def check_completions(completions: Collection[Completion]) -> None:
    """Raise `SifError` if the failed fraction exceeds `MAX_FAILED_FRACTION`, or all are empty."""
    failure_counts = _count_failures(completions)
    if failure_counts.total() > MAX_FAILED_FRACTION * len(completions):
        raise SifError(
            f"{failure_counts.total()} of {len(completions)} samples are empty or cut off. "
            + " ".join(failure_counts)
        )
    if completions and all(completion.is_empty for completion in completions):
        advice = " ".join(failure_counts) or EMPTY_ADVICE
        raise SifError(f"All {len(completions)} samples are empty. {advice}")


def warn_if_incomplete(completions: Collection[Completion]) -> None:
    empty_count = sum(completion.is_empty for completion in completions)
    cut_off_count = sum(
        completion.cut_off and not completion.is_empty for completion in completions
    )
    if empty_count + cut_off_count <= MAX_INCOMPLETE_FRACTION * len(completions):
        return
    advice = "Increase `sampling.max_tokens`, or `sampling.max_new_tokens` if it is set."
    log.warning(
        "Of %d samples, %d are empty and %d are cut off. %s",
        len(completions),
        empty_count,
        cut_off_count,
        " ".join(_count_failures(completions))
        or (advice if cut_off_count >= empty_count else EMPTY_ADVICE),
    )


def _count_failures(completions: Collection[Completion]) -> Counter[str]:
    return Counter(completion.failure.value for completion in completions if completion.failure)
