"""An encoder that takes all events of a script, in any order, and scores each pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import AutoModelForTokenClassification

from sif.config.models import ValidatedTrainingConfig
from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import pair_head, storage
from sif.models.batching import Example
from sif.models.classifier import Classifier
from sif.models.fast import packing
from sif.models.hub.loading import get_model_directory
from sif.models.pair_head import FEATURES, PairScores
from sif.models.training.checkpoints import CheckpointStore
from sif.models.training.classifier import PredictionsAndLabels, TrainingTask, train_above_chance
from sif.models.training.loop import sample_training_subset
from sif.runs.pretrained import ModelRevision

MAX_EVENTS = 16  # the cost of the CRF doubles with each event

Events = tuple[str, Sequence[str]]
"""A scenario, and the events of one of its scripts."""
EdgeExample = tuple[str, Sequence[str], NDArray[np.bool_]]
"""A scenario, its events, and a matrix whose [a, b] is whether event a must precede event b."""


@dataclass(frozen=True)
class EncodedEvents:
    """Its `repr` is hashed into checkpoint fingerprints, so the names must not change."""

    scenario: list[int]
    events: list[list[int]]
    precedes: tuple[tuple[bool, ...], ...] = ()

    def __len__(self) -> int:
        return len(self.scenario) + sum(map(len, self.events))


class EdgePredictor(Classifier):
    """Encodes `scenario </s> event. event. ...`, and outputs `pair_head.FEATURES` per token."""

    auto_class = AutoModelForTokenClassification

    @classmethod
    def create_for_training(
        cls, model_directory: StrPath, labels: Sequence[str], max_tokens: int
    ) -> Self:
        predictor = super().create_for_training(model_directory, labels, max_tokens)
        pair_head.initialize_head(predictor.model.classifier.weight)
        return predictor

    @torch.no_grad()
    def __call__(self, scripts: Sequence[Events]) -> list[NDArray[np.float32]]:
        """For each script, (events, events, 3): the logits `order`, `free` and `link`.

        `order` and `link` are the logits of the CRF's marginals.
        """
        self.model.eval()
        encodings = self.encode_events(scripts)
        # Use alphabetical and reverse order, so that the result is independent of the input order.
        orders = [np.argsort(events, kind="stable").tolist() for _, events in scripts]
        logits = [np.zeros((2, len(order), len(order), 3), np.float32) for order in orders]
        multi_event_indices = [index for index, order in enumerate(orders) if len(order) > 1]

        def compute_all_logits() -> None:
            for batch in self.batcher.split_batches(
                [len(encodings[index]) for index in multi_event_indices]
            ):
                script_indices = [multi_event_indices[position] for position in batch]
                for direction, step in enumerate((1, -1)):
                    input_orders = [orders[index][::step] for index in script_indices]
                    scores = self.compute_pair_scores(
                        [encodings[index] for index in script_indices], input_orders
                    )
                    for index, script_scores in zip(script_indices, scores, strict=True):
                        logits[index][direction] = pair_head.compute_marginal_logits(script_scores)

        self.batcher.retry_on_oom(compute_all_logits)
        return [script_logits.mean(axis=0) for script_logits in logits]

    def encode_events(self, scripts: Sequence[Events]) -> list[EncodedEvents]:
        texts = [text for scenario, events in scripts for text in (scenario, *events)]
        segment_ids = iter(storage.tokenize_texts(self.tokenizer, [f" {text}." for text in texts]))
        max_length = self.tokenizer.model_max_length - len(self.prefix + 2 * self.suffix)
        encodings = []
        for scenario, events in scripts:
            if len(events) > MAX_EVENTS:
                raise SifError(
                    f"The script for {scenario!r} has {len(events)} events, but the edge "
                    f"predictor supports at most {MAX_EVENTS}. Split or remove that script."
                )
            segments = list(islice(segment_ids, 1 + len(events)))
            if sum(map(len, segments)) > max_length:
                segments = self.truncate_segments(segments, max_length)
            encodings.append(EncodedEvents(segments[0], segments[1:]))
        return encodings

    def encode_examples(self, scripts: Sequence[EdgeExample]) -> list[EncodedEvents]:
        encodings = self.encode_events([script[:2] for script in scripts])
        return [
            EncodedEvents(encoding.scenario, encoding.events, tuple(map(tuple, precedes.tolist())))
            for encoding, (*_, precedes) in zip(encodings, scripts, strict=True)
        ]

    def compute_pair_scores(
        self, batch: Sequence[EncodedEvents], orders: Sequence[list[int]]
    ) -> list[PairScores]:
        """`orders` holds the permutation in which each script's events are input to the model."""
        permuted_events = [
            [script.events[index] for index in order]
            for script, order in zip(batch, orders, strict=True)
        ]
        examples: list[Example] = [
            self.join_segments([script.scenario, [token for event in events for token in event]])
            for script, events in zip(batch, permuted_events, strict=True)
        ]
        # The CRF runs on the CPU: on a GPU, kernel launch overhead would dominate its steps.
        token_features = (
            packing.run_model(self.model, **self.collate_inputs(examples)).logits.float().cpu()
        )
        scores = []
        for row, example, events, order in zip(
            token_features, examples, permuted_events, orders, strict=True
        ):
            boundaries = list(accumulate(map(len, events), initial=example.start))
            spans = [row[boundaries[index] : boundaries[index + 1]] for index in np.argsort(order)]
            scores.append(pair_head.compute_pair_scores(spans))
        return scores

    def compute_script_losses(self, batch: Sequence[EncodedEvents]) -> Tensor:
        """Return each script's loss, with its events in a new random order."""
        orders = [torch.randperm(len(script.events)).tolist() for script in batch]
        losses = [
            pair_head.compute_order_loss(scores, torch.tensor(script.precedes))
            for script, scores in zip(batch, self.compute_pair_scores(batch, orders), strict=True)
        ]
        return torch.stack(losses).to(self.model.device)


def train_edge_predictor(
    pretrained: ModelRevision,
    scripts: Sequence[EdgeExample],
    validation: Sequence[EdgeExample],
    settings: ValidatedTrainingConfig,
    seed: int,
    checkpoints: CheckpointStore,
    model_directory: StrPath,
) -> list[dict[str, Any]]:
    """Save the weights with the best pair accuracy on `validation`. Return the learning curve."""
    scripts = sample_training_subset(scripts, settings, seed)

    def create_task() -> TrainingTask:
        predictor = EdgePredictor.create_for_training(
            get_model_directory(pretrained), FEATURES, settings.max_tokens
        )
        examples = predictor.encode_examples(scripts)

        def predict_validation() -> list[PredictionsAndLabels]:
            predictions, labels = [], []
            all_logits = predictor([script[:2] for script in validation])
            for logits, (*_, precedes) in zip(all_logits, validation, strict=True):
                is_ordered = np.triu(precedes | precedes.T)
                predictions.append(logits[is_ordered][:, 0] > 0)
                labels.append(precedes[is_ordered])
            return [(np.concatenate(predictions), np.concatenate(labels))]

        return TrainingTask(
            predictor, examples, predictor.compute_script_losses, validation, predict_validation
        )

    return train_above_chance(create_task, pretrained, settings, seed, checkpoints, model_directory)
