"""Building a predictor's inputs, and predicting the connectives of examples."""

import re
from collections.abc import Callable, Iterator, Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

from sif.connectives.data.examples import ConnectiveExample
from sif.connectives.relations import CONNECTIVES, LABELS
from sif.io.tables import Record

type FloatArray = NDArray[np.floating]
type PredictorInput = tuple[str, ...]
type InputBuilder = Callable[[str, str, str], PredictorInput]
"""Takes the prompt, the left argument and the right argument."""
type Predictor = Callable[[Sequence[PredictorInput]], FloatArray]
"""Returns a row for each input, with the probability of each label (usually `LABELS`)."""

PREDICTION_COLUMNS = (*ConnectiveExample._fields, "predicted", "probability", "best_connective")
SPACE_BEFORE_PUNCTUATION = re.compile(r" (?=[.,!?;:](?: |$))")
LETTER_TO_CAPITALIZE = re.compile(r"(?<=[.!?] )[a-z]|\bi\b")


def build_argument_input(prompt: str, left: str, right: str) -> PredictorInput:
    """Return the paper's input: the two arguments, without `prompt`."""
    return left, right


def build_prose_input(prompt: str, left: str, right: str) -> PredictorInput:
    """Prepend `prompt` to `left`, and normalize capitalization and spacing.

    "I do. It is" is much closer to a masked LM's pretraining data than "i do . it is".
    """
    left_context = " ".join(text[:1].upper() + text[1:] for text in (prompt.strip(), left) if text)
    return _normalize_prose(left_context), _normalize_prose(right)


def build_labeled_inputs(
    examples: Sequence[ConnectiveExample], build_input: InputBuilder
) -> list[tuple[PredictorInput, str]]:
    return [
        (build_input(example.prompt, example.left, example.right), example.connective)
        for example in examples
    ]


def predict_examples(
    examples: Sequence[ConnectiveExample], build_input: InputBuilder, predictor: Predictor
) -> FloatArray:
    return predictor([segments for segments, _ in build_labeled_inputs(examples, build_input)])


def build_ensemble(predictors: Sequence[Predictor]) -> Predictor:
    """Return a predictor that computes the normalized geometric mean of `predictors`."""

    def predict_mean(inputs: Sequence[PredictorInput]) -> FloatArray:
        product = np.prod([predict(inputs) for predict in predictors], axis=0, dtype=np.float64)
        mean = product ** (1 / len(predictors))
        return np.asarray(mean / mean.sum(axis=1, keepdims=True))

    return predict_mean


def build_prediction_rows(
    examples: Sequence[ConnectiveExample], probabilities: FloatArray
) -> Iterator[Record]:
    """`predicted` is the argmax over `LABELS`, and `best_connective` excludes `none`."""
    for example, distribution in zip(examples, probabilities, strict=True):
        yield {
            **example._asdict(),
            "predicted": LABELS[distribution.argmax()],
            "probability": float(distribution.max()),
            "best_connective": CONNECTIVES[distribution[: len(CONNECTIVES)].argmax()],
        }


def _normalize_prose(text: str) -> str:
    text = SPACE_BEFORE_PUNCTUATION.sub("", " ".join(text.split()))
    return LETTER_TO_CAPITALIZE.sub(lambda match: match[0].upper(), text)
