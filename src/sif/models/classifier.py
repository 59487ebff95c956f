"""Classifiers over several text segments, such as a scenario and two events."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import (
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
)

from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import storage
from sif.models.batching import Example, compute_logits_at, get_target_offsets, pad_sequences
from sif.models.device import get_device_config
from sif.models.encoder import Encoder, Segments
from sif.models.fast import packing
from sif.models.fast.prepacking import prepack_weights
from sif.models.fast.static_batch import StaticBatch
from sif.models.hub.loading import read_model_config
from sif.models.storage import Model, Tokenizer


class Classifier(Encoder):
    """Classifies from the first token's hidden state, as in both papers."""

    auto_class = AutoModelForSequenceClassification

    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        super().__init__(model, tokenizer)
        self.labels: list[str] = [label for _, label in sorted(model.config.id2label.items())]

    @classmethod
    def create_for_training(
        cls, model_directory: StrPath, labels: Sequence[str], max_tokens: int
    ) -> Self:
        """Load a pretrained encoder with a new classification head for `labels`."""
        model, tokenizer = storage.load_model(
            cls.auto_class,
            model_directory,
            training=True,
            id2label=dict(enumerate(labels)),
            label2id={label: index for index, label in enumerate(labels)},
            ignore_mismatched_sizes=True,
        )
        tokenizer.model_max_length = storage.check_token_limit(model, max_tokens)
        return cls(model, tokenizer)

    def predict_probabilities(self, inputs: Sequence[Segments]) -> NDArray[np.float32]:
        """Return probabilities of shape (inputs, labels). Each distinct input is scored once."""
        row_by_input = {segments: row for row, segments in enumerate(dict.fromkeys(inputs))}
        probabilities = self.predict_encoded(self.encode_inputs(list(row_by_input)))
        return probabilities[[row_by_input[segments] for segments in inputs]]

    def compute_logits(self, batch: Sequence[Example]) -> Tensor:
        inputs = self.collate_inputs(batch)
        logits = packing.run_model(self.model, **inputs).logits
        return self.pool_logits(logits, inputs["input_ids"], inputs["attention_mask"].bool())

    def pool_logits(self, logits: Tensor, ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Reduce the `logits` of the padded token `ids` to shape (rows, labels), in fp32."""
        return logits.float()

    def compute_static_losses(self, batch: StaticBatch) -> Tensor:
        """Static-shape `compute_losses`. It ignores a subclass's `compute_logits`."""
        inputs = {"input_ids": batch.input_ids}
        if self.has_token_types:
            inputs["token_type_ids"] = (batch.offsets >= 0).long()
        packed_index = batch.build_index(self.model)
        positions = packed_index.pack_tokens(batch.compute_positions())
        logits = packing.run_packed(self.model, packed_index, positions, **inputs).logits
        logits = self.pool_logits(logits, batch.input_ids, batch.attention_mask)
        return torch.nn.functional.cross_entropy(logits, batch.labels, reduction="none")

    def compute_losses(self, batch: Sequence[Example]) -> Tensor:
        labels = torch.tensor(
            [example.label for example in batch], device=get_device_config().device
        )
        return torch.nn.functional.cross_entropy(
            self.compute_logits(batch), labels, reduction="none"
        )

    def predict_encoded(self, examples: Sequence[Example]) -> NDArray[np.float32]:
        """Return probabilities of shape (examples, labels)."""
        self.model.eval()
        logits = self.batcher.map_batches(self.compute_logits, examples, len(self.labels))
        return logits.softmax(dim=1).numpy()


class ContrastClassifier(Classifier):
    """Classifies from the mean token of the last segment minus that of the previous segment.

    The first token of a small encoder barely encodes the order of two events, so its accuracy can
    stay at chance for tens of thousands of examples. The contrast improves from the first step.
    """

    auto_class = AutoModelForTokenClassification

    def pool_logits(self, logits: Tensor, ids: Tensor, attention_mask: Tensor) -> Tensor:
        is_separator = (ids == self.suffix[-1]) & attention_mask  # (rows, tokens)
        remaining_segments = is_separator.flip(1).cumsum(dim=1).flip(1)  # 1 in the last segment
        last_weights, previous_weights = (
            segment_mask / segment_mask.sum(dim=1, keepdim=True)
            for segment_mask in (remaining_segments == 1, remaining_segments == 2)
        )
        weights: Tensor = last_weights - previous_weights
        return (weights[:, :, None] * logits.float()).sum(dim=1)


class ClozeClassifier(Classifier):
    """Predicts a masked token between two segments. Each label is a word, lowercase or capitalized.

    It adds no weights, so it works without training.
    """

    auto_class = AutoModelForMaskedLM
    LABEL_WORDS: ClassVar = {"none": "."}  # no connective between the segments
    MAX_TOKENS = 256

    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        super().__init__(model, tokenizer)
        self.label_token_ids = [
            self._get_variant_token_ids(self.LABEL_WORDS.get(label, label)) for label in self.labels
        ]

    @classmethod
    def create_for_training(
        cls, model_directory: StrPath, labels: Sequence[str], max_tokens: int
    ) -> Self:
        classifier = super().create_for_training(model_directory, labels, max_tokens)
        for word, token_ids in zip(labels, classifier.label_token_ids, strict=True):
            if not token_ids:
                raise SifError(f"{model_directory} has no single token for {word!r}.")
        return classifier

    @classmethod
    def from_pretrained(cls, model_directory: StrPath, words: Sequence[str]) -> Self:
        """Load for inference with `words` as labels. A multi-token word has probability 0."""
        labels = dict(enumerate(words))
        model, tokenizer = storage.load_model(
            cls.auto_class, model_directory, training=False, id2label=labels
        )
        tokenizer.model_max_length = min(tokenizer.model_max_length, cls.MAX_TOKENS)
        prepack_weights(model)
        return cls(model, tokenizer)

    def _get_variant_token_ids(self, word: str) -> list[int]:
        variants = [space + variant for space in ("", " ") for variant in (word, word.capitalize())]
        token_ids = {
            ids[0] for ids in storage.tokenize_texts(self.tokenizer, variants) if len(ids) == 1
        }
        return sorted(token_ids - {self.tokenizer.unk_token_id})

    def encode_inputs(self, inputs: Sequence[Segments]) -> list[Example]:
        """Prepend a space to the right segment, unless it starts with punctuation."""
        spaced_inputs = [
            (left, right if right.startswith(tuple(",.;:")) else f" {right}")
            for left, right in inputs
        ]
        return super().encode_inputs(spaced_inputs)

    def truncate_segments(self, segments: list[list[int]], max_length: int) -> list[list[int]]:
        left, right = segments
        right = right[: max(max_length // 2, max_length - len(left))]
        return [left[len(right) - max_length :], right]

    def join_segments(self, segments: list[list[int]]) -> Example:
        left_ids = self.prefix + segments[0]
        ids = [*left_ids, self.tokenizer.mask_token_id, *segments[1], *self.suffix]
        return Example(ids, start=len(left_ids))

    def compute_logits(self, batch: Sequence[Example]) -> Tensor:
        ids, mask = pad_sequences([example.ids for example in batch], self.tokenizer.pad_token_id)
        mask_logits, _ = compute_logits_at(
            self.model, get_target_offsets(batch, ids) == 0, input_ids=ids, attention_mask=mask
        )
        return torch.stack(
            [mask_logits[:, token_ids].logsumexp(dim=1) for token_ids in self.label_token_ids],
            dim=1,
        )


HEADS: dict[str, type[Classifier]]
HEADS = {"first_token": Classifier, "contrast": ContrastClassifier, "cloze": ClozeClassifier}


def create_classifier(
    model_directory: StrPath, labels: Sequence[str], head: str, max_tokens: int
) -> Classifier:
    classifier = HEADS[head].create_for_training(model_directory, labels, max_tokens)
    classifier.model.config.sif_head = head
    return classifier


def load_classifier(model_directory: StrPath) -> Classifier:
    return HEADS[read_model_config(model_directory)["sif_head"]].from_directory(model_directory)
