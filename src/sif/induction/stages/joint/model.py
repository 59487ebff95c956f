"""An encoder that classifies both relevance and order, with one forward pass per event."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import softplus
from transformers import AutoModelForTokenClassification

from sif.config.models import JointTrainingConfig
from sif.io.files import StrPath
from sif.models.batching import Example, get_target_offsets
from sif.models.classifier import Classifier
from sif.models.encoder import Segments
from sif.models.fast import packing
from sif.models.hub.loading import get_model_directory
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import (
    LabeledInput,
    PredictionsAndLabels,
    TrainingTask,
    train_above_chance,
)
from sif.models.training.loop import sample_training_subset
from sif.runs.pretrained import ModelRevision

RANK = 16
FEATURES = (  # stored in a trained model's `id2label`
    "relevance",
    "time",
    *(f"{prefix}_{index}" for prefix in ("gives", "needs") for index in range(RANK)),
)

JointExample = tuple[str, Sequence[str], Sequence[str]]
"""A scenario, the ordered events of one script, and negative events from other scenarios."""


@dataclass(frozen=True)
class EncodedScript:
    events: list[Example]
    positive_count: int
    """The number of leading `events` that belong to the script. The rest are negatives."""

    def __repr__(self) -> str:
        """Checkpoint fingerprints hash this string, so it must not change."""
        return f"EncodedScript(events={self.events!r}, own={self.positive_count})"

    def __len__(self) -> int:
        return sum(map(len, self.events))


class JointClassifier(Classifier):
    """Encodes `scenario </s> event`, and averages `FEATURES` over the event's tokens.

    `relevance` is a logit. The logit that a precedes b is an antisymmetric bilinear score:

        time(b) - time(a) + source(a) . target(b) - source(b) . target(a)

    The scenario's tokens do not attend to the event, so a packed model computes them once per
    batch.
    """

    auto_class = AutoModelForTokenClassification

    def predict_probabilities(self, inputs: Sequence[Segments]) -> NDArray[np.float32]:
        """(inputs, 2): P(no), P(yes) for (scenario, a) relevant, or (scenario, a, b) in order."""
        row_by_input: dict[Segments, int] = {}
        first_rows, last_rows = (
            [
                row_by_input.setdefault((segments[0], segments[index]), len(row_by_input))
                for segments in inputs
            ]
            for index in (1, -1)
        )
        self.model.eval()
        features = self.batcher.map_batches(
            self.compute_logits, self.encode_inputs(list(row_by_input)), len(FEATURES)
        )
        is_pair = torch.tensor([len(segments) == 3 for segments in inputs], dtype=torch.bool)
        probabilities = (
            compute_order_logits(features[first_rows], features[last_rows])
            .where(is_pair, features[first_rows, 0])
            .sigmoid()
        )
        return torch.stack([1 - probabilities, probabilities], dim=1).numpy()

    def compute_logits(self, batch: Sequence[Example]) -> Tensor:
        inputs = self.collate_inputs(batch)
        event_mask = (get_target_offsets(batch, inputs["input_ids"]) >= 0) * inputs[
            "attention_mask"
        ]
        token_features = packing.run_model(
            self.model, [example.start for example in batch], **inputs
        ).logits
        weights = event_mask / event_mask.sum(dim=1, keepdim=True)  # (rows, tokens)
        features: Tensor = (weights[:, :, None] * token_features.float()).sum(dim=1)
        return features

    def encode_scripts(self, scripts: Sequence[JointExample]) -> list[EncodedScript]:
        inputs = [
            (scenario, event)
            for scenario, positives, negatives in scripts
            for event in (*positives, *negatives)
        ]
        events = iter(self.encode_inputs(inputs))
        return [
            EncodedScript(list(islice(events, len(positives) + len(negatives))), len(positives))
            for _, positives, negatives in scripts
        ]

    def compute_script_losses(
        self, batch: Sequence[EncodedScript], relevance_weight: float
    ) -> Tensor:
        """Pairwise order cross-entropy plus class-balanced relevance cross-entropy, per script."""
        features = self.compute_logits([event for script in batch for event in script.events])
        losses = []
        event_counts = [len(script.events) for script in batch]
        for script, rows in zip(batch, features.split(event_counts), strict=True):
            positives, negatives = rows[: script.positive_count], rows[script.positive_count :]
            order_logits = compute_order_logits(positives[:, None], positives[None, :])
            pair_losses = softplus(-order_logits).triu(diagonal=1)
            positive_loss = _compute_mean(softplus(-positives[:, 0]))
            relevance_loss = positive_loss + _compute_mean(softplus(negatives[:, 0]))
            # Normalized by events instead of pairs, so that longer scripts have more weight.
            order_loss = pair_losses.sum() / max(script.positive_count, 1) / 2
            losses.append(order_loss + relevance_weight * relevance_loss)
        return torch.stack(losses)


def compute_order_logits(features_a: Tensor, features_b: Tensor) -> Tensor:
    (time_a, source_a, target_a), (time_b, source_b, target_b) = (
        features[..., 1:].split([1, RANK, RANK], dim=-1) for features in (features_a, features_b)
    )
    time_difference: Tensor = (time_b - time_a).squeeze(-1)
    return time_difference + torch.sum(source_a * target_b - source_b * target_a, dim=-1)


def train_joint_classifier(
    pretrained: ModelRevision,
    scripts: Sequence[JointExample],
    validation_sets: Sequence[Sequence[LabeledInput]],
    settings: JointTrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    model_directory: StrPath,
) -> list[dict[str, Any]]:
    """Save the weights with the best mean accuracy on `validation_sets`, labeled "0" and "1"."""
    scripts = sample_training_subset(scripts, settings, seed)
    validation_examples = [item for validation_set in validation_sets for item in validation_set]
    labels = np.array([int(label) for _, label in validation_examples])
    split_indices = np.cumsum([len(validation_set) for validation_set in validation_sets])[:-1]

    def create_task() -> TrainingTask:
        classifier = JointClassifier.create_for_training(
            get_model_directory(pretrained), FEATURES, settings.max_tokens
        )

        def predict_validation() -> list[PredictionsAndLabels]:
            predictions = classifier.predict_probabilities(
                [segments for segments, _ in validation_examples]
            ).argmax(axis=1)
            results = zip(
                np.split(predictions, split_indices), np.split(labels, split_indices), strict=True
            )
            return [result for result in results if len(result[0])]

        compute_losses = partial(
            classifier.compute_script_losses, relevance_weight=settings.relevance_weight
        )
        return TrainingTask(
            classifier,
            classifier.encode_scripts(scripts),
            compute_losses,
            validation_examples,
            predict_validation,
        )

    return train_above_chance(create_task, pretrained, settings, seed, checkpoints, model_directory)


def _compute_mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)
