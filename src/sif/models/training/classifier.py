"""Training a classifier, with retries until its validation accuracy is above chance."""

import logging
import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sif.config.models import ClassifierTrainingConfig, ValidatedTrainingConfig
from sif.errors import SifError
from sif.io.files import StrPath, remove_path
from sif.models import storage
from sif.models.batching import Example
from sif.models.classifier import Classifier, create_classifier
from sif.models.encoder import Segments
from sif.models.hub.loading import get_model_directory
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.loop import (
    Validation,
    compute_fingerprint,
    sample_training_subset,
    train_model,
)
from sif.models.training.static_step import StaticLosses
from sif.runs.pretrained import ModelRevision

log = logging.getLogger(__name__)

RETRY_RATE_FACTOR = 1 / 3
STANDARD_ERRORS_ABOVE_CHANCE = 2

LabeledInput = tuple[Segments, str]
PredictionsAndLabels = tuple[NDArray[Any], NDArray[Any]]
"""The predicted and the true labels of one validation set."""


@dataclass(frozen=True)
class TrainingTask:
    """An untrained classifier with its training data, loss function and validation data."""

    classifier: Classifier
    examples: Sequence[Sized]
    compute_losses: Callable[[Sequence[Any]], Tensor]
    validation_examples: Sequence[object]
    predict_validation: Callable[[], list[PredictionsAndLabels]]
    static_losses: StaticLosses | None = None


def train_classifier(
    pretrained: ModelRevision,
    labels: Sequence[str],
    training_inputs: Sequence[LabeledInput],
    validation_inputs: Sequence[LabeledInput],
    settings: ClassifierTrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    model_directory: StrPath,
) -> list[dict[str, Any]]:
    """Train, save the weights with the best validation accuracy, and return the curve."""
    training_inputs = sample_training_subset(training_inputs, settings, seed)

    def create_task() -> TrainingTask:
        classifier = create_classifier(
            get_model_directory(pretrained), labels, settings.head, settings.max_tokens
        )
        examples, validation_examples = (
            encode_labeled_inputs(classifier, training_inputs),
            encode_labeled_inputs(classifier, validation_inputs),
        )
        true_labels = np.array([example.label for example in validation_examples])

        def predict_validation() -> list[PredictionsAndLabels]:
            return [(classifier.predict_encoded(validation_examples).argmax(axis=1), true_labels)]

        static_losses = None if settings.head == "cloze" else classifier.compute_static_losses
        return TrainingTask(
            classifier,
            examples,
            classifier.compute_losses,
            validation_examples,
            predict_validation,
            static_losses,
        )

    return train_above_chance(create_task, pretrained, settings, seed, checkpoints, model_directory)


def train_above_chance(
    create_task: Callable[[], TrainingTask],
    pretrained: ModelRevision,
    settings: ValidatedTrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    model_directory: StrPath,
) -> list[dict[str, Any]]:
    """Retry with a lower learning rate while the accuracy on any validation set is at chance."""
    rates = [settings.rate * RETRY_RATE_FACTOR**retry for retry in range(settings.retries + 1)]
    for rate in rates:
        torch.manual_seed(seed)
        task = create_task()
        if not task.validation_examples:
            raise SifError("There are no validation examples. Check this job's input table.")
        attempt_settings = settings.model_copy(update={"rate": rate})
        fingerprint = compute_fingerprint(
            [*task.examples, *task.validation_examples], attempt_settings, pretrained.revision, seed
        )
        # With this marker file, a resumed job skips the learning rates that already failed.
        failure_path = checkpoints.directory / f"{fingerprint}.failed"
        if not failure_path.exists():
            curve, failure_reason = _train_and_validate(
                task, attempt_settings, seed, checkpoints, fingerprint
            )
            if failure_reason is None:
                storage.save_model(
                    task.classifier.model, task.classifier.tokenizer, model_directory
                )
                return curve
            failure_path.parent.mkdir(parents=True, exist_ok=True)
            failure_path.write_text(failure_reason)
        log.warning("With `rate` %.1e, %s.", rate, failure_path.read_text())
        del task  # two large models may exceed the device memory
    failure_reason = failure_path.read_text()
    remove_path(checkpoints.directory)  # the next run tries each rate again
    raise SifError(
        f"The classifier is at chance level at each rate tried "
        f"({', '.join(f'{rate:.1e}' for rate in rates)}): {failure_reason}. "
        "Add training examples, increase `epochs`, or change `rate` or `model`."
    )


def compute_chance_threshold(predicted_labels: NDArray[Any], true_labels: NDArray[Any]) -> float:
    """Return the chance accuracy plus `STANDARD_ERRORS_ABOVE_CHANCE` standard errors.

    The chance accuracy is the expected accuracy of shuffled `predicted_labels`.
    """
    chance_accuracy = sum(
        np.mean(predicted_labels == label) * np.mean(true_labels == label)
        for label in set(true_labels)
    )
    standard_error = math.sqrt(chance_accuracy * (1 - chance_accuracy) / len(true_labels))
    return float(chance_accuracy + STANDARD_ERRORS_ABOVE_CHANCE * standard_error)


def encode_labeled_inputs(
    classifier: Classifier, labeled_inputs: Sequence[LabeledInput]
) -> list[Example]:
    examples = classifier.encode_inputs([segments for segments, _ in labeled_inputs])
    return [
        replace(example, label=classifier.labels.index(label))
        for example, (_, label) in zip(examples, labeled_inputs, strict=True)
    ]


def _train_and_validate(
    task: TrainingTask,
    settings: ValidatedTrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    fingerprint: str,
) -> tuple[list[dict[str, Any]], str | None]:
    """Return the learning curve, and the reason for a failure or None."""
    results_by_accuracy: dict[float, list[PredictionsAndLabels]] = {}  # keyed by mean accuracy

    def compute_accuracy() -> float:
        results = task.predict_validation()
        accuracy = fmean(
            np.mean(predicted_labels == true_labels) for predicted_labels, true_labels in results
        )
        results_by_accuracy.setdefault(accuracy, results)
        return accuracy

    validation = Validation(compute_accuracy, settings.checks_per_epoch, settings.patience)
    model = task.classifier.model
    curve = train_model(
        model,
        task.examples,
        task.compute_losses,
        settings,
        seed,
        checkpoints,
        fingerprint,
        validation,
        static_losses=task.static_losses,
    )
    best_accuracy = max(point["accuracy"] or 0.0 for point in curve)
    if best_accuracy not in results_by_accuracy:  # it was measured before the job resumed
        best_accuracy = compute_accuracy()
    for predicted_labels, true_labels in results_by_accuracy[best_accuracy]:
        accuracy, threshold = (
            np.mean(predicted_labels == true_labels),
            compute_chance_threshold(predicted_labels, true_labels),
        )
        if accuracy <= threshold:
            example_count = len(true_labels)
            return (
                curve,
                f"its accuracy on {example_count} examples is {accuracy:.1%}, "
                f"not above {threshold:.1%}",
            )
    return curve, None
