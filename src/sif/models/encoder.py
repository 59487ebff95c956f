"""Input encoding for BERT-like models over several text segments."""

import logging
from collections.abc import Sequence
from itertools import islice
from typing import Any, ClassVar, Self

from transformers import AutoModel

from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import storage
from sif.models.batching import Example, MicroBatcher, get_target_offsets, pad_sequences
from sif.models.fast import packing
from sif.models.storage import Model, Tokenizer

log = logging.getLogger(__name__)

Segments = tuple[str, ...]


class Encoder:
    """Encodes `first </s> second </s> third` with the model's special tokens."""

    auto_class: ClassVar[Any] = AutoModel

    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.has_token_types = getattr(model.config, "type_vocab_size", 0) > 1
        packing.enable_packing(model)
        self.batcher = MicroBatcher.from_model(model)
        # Find the special tokens that the tokenizer adds before and after a text.
        text_ids, wrapped_ids = (
            storage.tokenize_texts(tokenizer, ["a"])[0],
            tokenizer("a")["input_ids"],
        )
        if wrapped_ids[-1] == text_ids[-1] or tokenizer.pad_token_id is None:
            raise SifError(
                f"{tokenizer.name_or_path} is not an encoder. Specify one such as BERT or RoBERTa."
            )
        text_start = wrapped_ids.index(text_ids[0])
        self.prefix = wrapped_ids[:text_start]
        self.suffix = wrapped_ids[text_start + len(text_ids) :]

    @classmethod
    def from_directory(cls, model_directory: StrPath) -> Self:
        return cls(*storage.load_model(cls.auto_class, model_directory, training=False))

    def encode_inputs(self, inputs: Sequence[Segments]) -> list[Example]:
        segment_ids = iter(
            storage.tokenize_texts(self.tokenizer, [text for texts in inputs for text in texts])
        )
        examples, truncated_count = [], 0
        for texts in inputs:
            segments = list(islice(segment_ids, len(texts)))
            max_length = (
                self.tokenizer.model_max_length - len(self.prefix + self.suffix) - len(texts)
            )
            if sum(map(len, segments)) > max_length:
                truncated_count += 1
                segments = self.truncate_segments(segments, max_length)
            examples.append(self.join_segments(segments))
        if truncated_count:
            max_tokens = self.tokenizer.model_max_length
            log.warning(
                "%d of %d inputs exceed %d tokens and are truncated.",
                truncated_count,
                len(inputs),
                max_tokens,
            )
        return examples

    def truncate_segments(self, segments: list[list[int]], max_length: int) -> list[list[int]]:
        return [segment[: max_length // len(segments)] for segment in segments]

    def join_segments(self, segments: list[list[int]]) -> Example:
        ids = list(self.prefix)
        for segment in segments[:-1]:
            ids += segment + self.suffix
        return Example(ids + segments[-1] + self.suffix, start=len(ids))

    def collate_inputs(self, batch: Sequence[Example]) -> dict[str, Any]:
        ids, mask = pad_sequences([example.ids for example in batch], self.tokenizer.pad_token_id)
        inputs = {"input_ids": ids, "attention_mask": mask}
        if self.has_token_types:
            inputs["token_type_ids"] = (get_target_offsets(batch, ids) >= 0).long()
        return inputs
