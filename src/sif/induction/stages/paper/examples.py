"""Training data for the relevance and order classifiers (the paper's 4.2.1 and 4.2.3)."""

import random
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

lazy import numpy as np
lazy from numpy.typing import NDArray

from sif.induction.script import Script, group_by_scenario
from sif.io.files import StrPath
from sif.io.tables import read_table, write_table
from sif.seeds import make_rng
lazy from sif.induction.corpus.folds import Fold

LABELS = ("0", "1")
EXAMPLE_COLUMNS = {
    "relevance": ("scenario", "event", "relevant"),
    "order": ("scenario", "first", "second", "in_order"),
}

type ClassifierInput = tuple[str, ...]
type PredictFunction = Callable[[Sequence[ClassifierInput]], NDArray[np.float32]]
"""Returns the probability of each of `LABELS` for each input."""


def build_classifier_input(scenario: str, *events: str) -> ClassifierInput:
    """A classifier's input, which is lower-cased both in training and at test time."""
    return tuple(text.lower() for text in (scenario, *events))


def predict_positive_probabilities(
    predict: PredictFunction, inputs: Sequence[ClassifierInput]
) -> Iterator[float]:
    return map(float, predict(inputs)[:, LABELS.index("1")])


def write_examples(task: str, fold: Fold, split: str, seed: int, path: StrPath) -> None:
    """`task` is a key of `EXAMPLE_COLUMNS`, and `split` is `train` or `valid`."""
    scripts, rng = fold.train if split == "train" else fold.validation, make_rng(seed, task, split)
    examples = (
        _generate_order_examples(scripts, rng)
        if task == "order"
        else _generate_relevance_examples(scripts, fold.train, rng)
    )
    rows = (dict(zip(EXAMPLE_COLUMNS[task], example, strict=True)) for example in examples)
    write_table(path, EXAMPLE_COLUMNS[task], rows)


def read_examples(task: str, path: StrPath) -> list[tuple[ClassifierInput, str]]:
    *text_columns, label_column = EXAMPLE_COLUMNS[task]
    return [
        (
            build_classifier_input(*(row[column] for column in text_columns)),
            row.get_choice(label_column, LABELS),
        )
        for row in read_table(path, EXAMPLE_COLUMNS[task])
    ]


def _generate_relevance_examples(
    scripts: Sequence[Script], donors: Sequence[Script], rng: random.Random
) -> Iterator[tuple[str, ...]]:
    """Yield each event as a positive, with a negative from another scenario of `donors`."""
    sample_negative = make_negative_sampler(donors, rng)
    for script in scripts:
        for event in script.events:
            yield script.scenario, event, "1"
            yield script.scenario, sample_negative(script.scenario), "0"


def make_negative_sampler(donors: Sequence[Script], rng: random.Random) -> Callable[[str], str]:
    events_by_scenario = {
        scenario: [event for script in group for event in script.events]
        for scenario, group in group_by_scenario(donors).items()
    }
    scenarios = list(events_by_scenario)

    def sample_negative(scenario: str) -> str:
        while (other_scenario := rng.choice(scenarios)) == scenario:
            pass
        return rng.choice(events_by_scenario[other_scenario])

    return sample_negative


def _generate_order_examples(
    scripts: Sequence[Script], rng: random.Random
) -> Iterator[tuple[str, ...]]:
    """Each pair of events of each script once, in a random direction."""
    for script in scripts:
        for earlier_event, later_event in combinations(script.events, 2):
            if rng.random() < 0.5:
                yield script.scenario, earlier_event, later_event, "1"
            else:
                yield script.scenario, later_event, earlier_event, "0"
