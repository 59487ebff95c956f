"""Incremental decoding for any model, with the KV cache of `transformers`."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from sif.models.batching import compute_logits_at, pad_sequences
from sif.models.special_tokens import SpecialTokens
from sif.models.storage import Model

Prompts = Sequence[tuple[int, ...]]

PROBE_PADDING_LENGTH = 8
FP32_PADDING_TOLERANCE, HALF_PADDING_TOLERANCE = 1e-3, 0.1


class CausalDecoder:
    def __init__(self, model: Model, special_tokens: SpecialTokens, prompts: Prompts) -> None:
        self._model = model
        self._cache: Any = None
        self._forward_parameters = inspect.signature(model.forward).parameters
        self._ids, self._mask = pad_sequences(prompts, special_tokens.eos_id, left=True)
        self._pending_count = self._ids.shape[1]

    def compute_next_logits(self) -> Tensor:
        """Return (rows, vocabulary). A model without a cache recomputes the whole sequence."""
        new_columns = slice(None) if self._cache is None else slice(-self._pending_count, None)
        inputs = self._build_inputs(new_columns)
        if self._cache is not None:
            inputs["cache"] = self._cache
        logit_mask = torch.zeros_like(self._ids[:, new_columns], dtype=torch.bool)
        logit_mask[:, -1] = True
        logits, output = compute_logits_at(self._model, logit_mask, use_cache=True, **inputs)
        self._cache = output.get("cache")
        return logits

    def append_tokens(self, source_rows: Tensor, token_ids: Tensor) -> None:
        """Row i becomes row `source_rows[i]` followed by `token_ids[i]`."""
        if self._cache is not None:
            self._cache.reorder_cache(source_rows)
        self._ids = torch.cat([self._ids[source_rows], token_ids[:, None]], dim=1)
        self._mask = torch.nn.functional.pad(self._mask[source_rows], (0, 1), value=1)
        self._pending_count = 1

    def _build_inputs(self, new_columns: slice) -> dict[str, Any]:
        inputs = {"input_ids": self._ids[:, new_columns]}
        # A recurrent cache has no past positions to mask.
        if not all(getattr(self._cache, "is_linear", [False])):
            inputs["attention_mask"] = self._mask
        if "position_ids" in self._forward_parameters:
            inputs["position_ids"] = (self._mask.cumsum(dim=1) - 1).clamp(min=0)[:, new_columns]
        return inputs


class Seq2SeqDecoder(CausalDecoder):
    """Encodes each prompt once. All rows start from the same decoder prefix."""

    def __init__(self, model: Model, special_tokens: SpecialTokens, prompts: Prompts) -> None:
        super().__init__(model, special_tokens, [special_tokens.decoder_prefix_ids] * len(prompts))
        source_ids = [prompt[: -len(special_tokens.decoder_prefix_ids)] for prompt in prompts]
        ids, self._source_mask = pad_sequences(source_ids, special_tokens.eos_id)
        encoder = model.get_encoder()
        self._encoder_states = encoder(input_ids=ids, attention_mask=self._source_mask)[0]

    def append_tokens(self, source_rows: Tensor, token_ids: Tensor) -> None:
        super().append_tokens(source_rows, token_ids)
        self._encoder_states = self._encoder_states[source_rows]
        self._source_mask = self._source_mask[source_rows]

    def _build_inputs(self, new_columns: slice) -> dict[str, Any]:
        return {
            "decoder_input_ids": self._ids[:, new_columns],
            "encoder_outputs": (self._encoder_states,),
            "attention_mask": self._source_mask,
        }


@torch.inference_mode()
def supports_left_padding(
    model: Model, special_tokens: SpecialTokens, prompt: tuple[int, ...]
) -> bool:
    """Whether masked padding before `prompt` changes its logits by rounding error only.

    RWKV ignores `attention_mask`, and BART's decoder counts padding in its positions. The
    tolerance is a fraction of the change that the same tokens cause when they are not masked.
    """

    def compute_logits(prompts: Prompts) -> Tensor:
        """Concatenate the logits of the prefill and of one step: (rows, 2 * vocabulary)."""
        decoder = CausalDecoder(model, special_tokens, prompts)
        prefill_logits = decoder.compute_next_logits()
        rows = torch.arange(len(prompts), device=model.device)
        decoder.append_tokens(rows, torch.full_like(rows, prompt[-1]))
        return torch.cat([prefill_logits, decoder.compute_next_logits()], dim=1)

    expected = compute_logits([prompt])
    actual = compute_logits([prompt, (special_tokens.eos_id,) * PROBE_PADDING_LENGTH + prompt])
    masked_error, unmasked_error = (actual - expected).norm(dim=1).tolist()
    tolerance = FP32_PADDING_TOLERANCE if model.dtype == torch.float32 else HALF_PADDING_TOLERANCE
    return bool(masked_error < tolerance * unmasked_error)
