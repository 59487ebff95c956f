"""Word-overlap metrics: BLEU and ROUGE-L."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import LCSseq
from rapidfuzz.process import cdist
from sacrebleu.metrics.bleu import BLEU

from sif.induction.parsing import join_numbered_steps
from sif.induction.words import separate_words, split_words

MAX_NGRAM_ORDER = 4

Events = Sequence[str]
FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]


class RougeL:
    """The F1 of the longest common subsequence (LCS) of words. `scripts` are encoded once."""

    def __init__(self, scripts: Iterable[Events]) -> None:
        self._word_ids: dict[str, int] = {}
        self._ids_by_event: dict[str, list[int]] = {}
        self._scripts = [self._encode_events(events) for events in scripts]
        self._lengths = np.array([len(ids) for ids in self._scripts])

    def __call__(self, candidates: Iterable[Events]) -> FloatArray:
        """Scores from 0 to 1, with shape (candidates, scripts)."""
        candidate_ids = [self._encode_events(events) for events in candidates]
        lcs_lengths = cdist(candidate_ids, self._scripts, scorer=LCSseq.similarity)
        lengths = np.add.outer([len(script) for script in candidate_ids], self._lengths)
        f1: FloatArray = 2.0 * lcs_lengths / np.maximum(lengths, 1)
        return f1

    def _encode_events(self, events: Events) -> list[int]:
        for event in events:
            if event not in self._ids_by_event:
                ids = self._word_ids
                self._ids_by_event[event] = [
                    ids.setdefault(word, len(ids)) for word in split_words(event)
                ]
        return list(chain.from_iterable(map(self._ids_by_event.__getitem__, events)))


class BleuReferences(BLEU):
    """sacrebleu's BLEU, with one scenario's references for any number of scripts.

    As in the paper, a script is lower-cased, numbered text, split at white space.
    """

    def __init__(self, scripts: Iterable[Events]) -> None:
        super().__init__(tokenize="none")
        self._texts = [_format_bleu_text(events) for events in scripts]
        self._references = self._extract_reference_info(self._texts)

    def compute_counts(self, scripts: Iterable[Events], leave_one_out: bool = False) -> IntArray:
        """Sum the matching 1- to 4-grams, all 1- to 4-grams, lengths and reference lengths.

        With `leave_one_out`, `scripts` are the references, each counted against the others.
        """
        references = self._iterate_leave_one_out() if leave_one_out else repeat(self._references)
        statistics = map(
            self._compute_segment_statistics,
            map(_format_bleu_text, scripts),
            references,
            strict=False,
        )
        counts: IntArray = np.sum(list(statistics), axis=0)
        return np.roll(counts, -2)  # sacrebleu has the lengths first

    def _iterate_leave_one_out(self) -> Iterator[dict[str, Any]]:
        """For each reference, the statistics of the other references, in linear time.

        Clipping by the others' maximum n-gram count equals clipping by the second highest of all.
        """
        max_counts: Counter[tuple[str, ...]] = Counter()
        second_max_counts: Counter[tuple[str, ...]] = Counter()
        for text in self._texts:
            for ngram, count in self._extract_reference_info([text])["ref_ngrams"].items():
                sorted_counts = sorted((count, second_max_counts[ngram], max_counts[ngram]))
                _, second_max_counts[ngram], max_counts[ngram] = sorted_counts
        lengths = self._references["ref_lens"]
        for index in range(len(lengths)):
            yield {
                "ref_ngrams": second_max_counts,
                "ref_lens": lengths[:index] + lengths[index + 1 :],
            }


def compute_bleu(counts: FloatArray) -> FloatArray:
    """Corpus BLEU from 0 to 100, for each row of summed counts."""

    @cache  # bootstrap resamples can be identical
    def score_counts(*row: int) -> float:
        match_counts, total_counts = list(row[:MAX_NGRAM_ORDER]), list(row[MAX_NGRAM_ORDER:-2])
        return BLEU.compute_bleu(
            match_counts, total_counts, row[-2], row[-1], smooth_method="exp"
        ).score

    return np.array([score_counts(*row) for row in counts.astype(int).tolist()])


def _format_bleu_text(events: Events) -> str:
    return separate_words(join_numbered_steps(events).lower())
