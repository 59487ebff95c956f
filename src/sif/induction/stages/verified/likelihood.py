"""Log-likelihoods of a script's events under a pretrained LM, for the verified stages."""

from collections.abc import Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

lazy from sif.models.interfaces import LoglikelihoodFunction

# Model-written. The margins were tuned with this prompt, and need retuning if it changes.
FEW_SHOT_PROMPT = """\
Everyday activities and their steps, in the order in which they are done.

Activity: mailing a letter
- write the letter
- put it in an envelope
- seal the envelope
- stick on a stamp
- walk to the mailbox
- drop the letter in
End

Activity: learn to play the guitar
- buy a guitar
- find a teacher
- take lessons
- practice every day
- play a song for friends
End

"""
END = "End"
BOUNDARY = -1
"""In `Bigrams`, the row index of the script's start and the column index of its end."""

type Events = tuple[str, ...]
type Bigrams = NDArray[np.float64]
type Passage = tuple[str, str]
"""(context, continuation)"""


class ScriptLikelihood:
    """Builds the passages of one scenario, and caches their log-probabilities."""

    def __init__(self, loglikelihood: LoglikelihoodFunction, scenario: str) -> None:
        self.loglikelihood, self.scenario = loglikelihood, scenario
        self._cache: dict[Passage, float] = {}

    def score_passages(self, passages: Sequence[Passage]) -> list[float]:
        """Return the log-probability of each continuation, in nats."""
        if uncached_passages := [
            passage for passage in dict.fromkeys(passages) if passage not in self._cache
        ]:
            sums = (
                float(token_scores.sum()) for token_scores in self.loglikelihood(uncached_passages)
            )
            self._cache.update(zip(uncached_passages, sums, strict=True))
        return [self._cache[passage] for passage in passages]

    def build_event_passage(self, event: str, preceding: Events = ()) -> Passage:
        return _format_context(self.scenario, preceding), _format_event(event)

    @staticmethod
    def build_baseline_passage(event: str) -> Passage:
        """`event` in a context that is independent of the scenario."""
        return _format_context("various unrelated things", ("do something",)), _format_event(event)

    def build_ending_passage(self, events: Events, preceding: Events = ()) -> Passage:
        """`events` and the end marker, as the continuation of `preceding`."""
        return _format_context(self.scenario, preceding), "".join(map(_format_event, events)) + END

    def compute_bigrams(self, events: Events) -> Bigrams:
        """(events + 1, events + 1): log P(the column's event | only the row's event before it)."""
        passages: dict[tuple[int, int], Passage] = {}
        for row, first_event in enumerate(events):
            passages[BOUNDARY, row] = self.build_event_passage(first_event)
            passages[row, BOUNDARY] = self.build_ending_passage((), preceding=(first_event,))
            for column, second_event in enumerate(events):
                if column != row:
                    passages[row, column] = self.build_event_passage(
                        second_event, preceding=(first_event,)
                    )
        bigrams = np.zeros((len(events) + 1, len(events) + 1))
        for indices, log_probability in zip(
            passages, self.score_passages(list(passages.values())), strict=True
        ):
            bigrams[indices] = log_probability
        return bigrams


def compute_order_log_odds(bigrams: Bigrams) -> NDArray[np.float64]:
    """(events, events): log P(a, b) - log P(b, a), as the first two events of a script."""
    joint_log_probabilities = bigrams[BOUNDARY, :BOUNDARY, None] + bigrams[:BOUNDARY, :BOUNDARY]
    log_odds: NDArray[np.float64] = joint_log_probabilities - joint_log_probabilities.T
    return log_odds


def _format_context(scenario: str, events: Events) -> str:
    return f"{FEW_SHOT_PROMPT}Activity: {scenario}\n{''.join(map(_format_event, events))}"


def _format_event(event: str) -> str:
    return f"- {' '.join(event.lower().split()).rstrip('. ')}\n"
