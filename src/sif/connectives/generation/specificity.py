"""A substitute for the specificity model of Ko et al. (2019), which is not available."""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from statistics import quantiles

LEVEL_COUNT = 5
WORD_PATTERN = re.compile(r"\w+")


class SpecificityScorer:
    """Scores a response by the sum of its words' inverse document frequencies (IDF)."""

    def __init__(self, responses: Sequence[str]) -> None:
        self._response_count = len(responses)
        self._document_frequencies = Counter(
            word for text in responses for word in _extract_words(text)
        )
        self._level_boundaries = quantiles([0, *map(self.compute_score, responses)], n=LEVEL_COUNT)

    def compute_score(self, text: str) -> float:
        return math.fsum(
            math.log(self._response_count / self._document_frequencies.get(word, 1))
            for word in _extract_words(text)
        )

    def get_level(self, text: str) -> int:
        """Return the quintile (1 to 5) of the score of `text` among the training responses."""
        return 1 + bisect_right(self._level_boundaries, self.compute_score(text))


def _extract_words(text: str) -> set[str]:
    return set(WORD_PATTERN.findall(text.lower()))
