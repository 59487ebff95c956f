"""The special tokens around a language model's text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sif.errors import SifError
from sif.models.storage import Model, Tokenizer


@dataclass(frozen=True)
class SpecialTokens:
    """The special token ids of a sequence: `prefix_ids context separator_ids text eos_id`.

    In an encoder-decoder, the encoder input ends with the first of `separator_ids`. The rest is the
    decoder input.
    """

    prefix_ids: tuple[int, ...]
    separator_ids: tuple[int, ...]
    eos_id: int

    @classmethod
    def from_model(cls, model: Model, tokenizer: Tokenizer) -> Self:
        eos_id = tokenizer.eos_token_id
        if eos_id is None:
            raise SifError(f"{tokenizer.name_or_path} has no EOS token. Specify an LM.")
        prefix_ids = () if tokenizer.bos_token_id is None else (tokenizer.bos_token_id,)
        if not model.config.is_encoder_decoder:
            return cls(prefix_ids or (eos_id,), (), eos_id)
        return cls(prefix_ids, (eos_id, model.config.decoder_start_token_id, *prefix_ids), eos_id)

    def wrap_prompt(self, context_ids: Sequence[int]) -> tuple[int, ...]:
        return (*self.prefix_ids, *context_ids, *self.separator_ids)

    @property
    def decoder_prefix_ids(self) -> tuple[int, ...]:
        return self.separator_ids[1:]
