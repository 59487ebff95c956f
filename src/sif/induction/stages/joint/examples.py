"""Training examples and validation predictions of the joint classifier."""

import math
from collections.abc import Iterator, Mapping, Sequence

from sif.induction.corpus.folds import Fold
from sif.induction.script import SCRIPT_COLUMNS, Script
from sif.induction.stages.paper.examples import (
    LABELS,
    ClassifierInput,
    PredictFunction,
    build_classifier_input,
    make_negative_sampler,
    predict_positive_probabilities,
)
from sif.io.files import StrPath
from sif.io.tables import Record, read_table, write_table
from sif.seeds import make_rng

PREDICTION_COLUMNS = ("question", "label", "probability", "scenario", "event", "second_event")
JOINT_COLUMNS = (*SCRIPT_COLUMNS, "relevant")
EVENTS_PER_NEGATIVE = 3


def write_joint_examples(fold: Fold, seed: int, path: StrPath) -> None:
    """Write each training script, followed by negative events sampled from other scenarios."""
    sample_negative = make_negative_sampler(fold.train, make_rng(seed, "lessons"))

    def build_rows(script: Script) -> Iterator[Record]:
        positive_count = len(script.events)
        negative_count = math.ceil(positive_count / EVENTS_PER_NEGATIVE)
        negatives = (sample_negative(script.scenario) for _ in range(negative_count))
        extended_script = script.with_events([*script.events, *negatives])
        return (
            extended_script.row(index, relevant=int(index < positive_count))
            for index in range(positive_count + negative_count)
        )

    write_table(path, JOINT_COLUMNS, (row for script in fold.train for row in build_rows(script)))


def read_joint_examples(path: StrPath) -> list[tuple[str, list[str], list[str]]]:
    """For each script: its scenario, its events in order, and its negative events."""
    scripts: dict[ClassifierInput, tuple[str, list[str], list[str]]] = {}
    for row in sorted(read_table(path, JOINT_COLUMNS), key=lambda row: row.get_number("step")):
        scenario, event = build_classifier_input(row["scenario"], row["event"])
        _, positives, negatives = scripts.setdefault((scenario, row["sample"]), (scenario, [], []))
        (positives if row.get_choice("relevant", LABELS) == "1" else negatives).append(event)
    return list(scripts.values())


def write_validation_predictions(
    validation_sets: Mapping[str, Sequence[tuple[ClassifierInput, str]]],
    predict: PredictFunction,
    path: StrPath,
) -> None:
    """Write a classifier's probability for each validation example, beside the gold label."""
    examples = [(task, *example) for task in validation_sets for example in validation_sets[task]]
    probabilities = predict_positive_probabilities(
        predict, [classifier_input for _, classifier_input, _ in examples]
    )
    records = (
        dict(zip(PREDICTION_COLUMNS, (task, label, probability, *classifier_input), strict=False))
        for (task, classifier_input, label), probability in zip(
            examples, probabilities, strict=True
        )
    )
    write_table(path, PREDICTION_COLUMNS, records)
