"""Splitting examples into micro-batches with little padding that fit in device memory."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor
from tqdm import tqdm

from sif.errors import SifError
from sif.models.device import get_device_config
from sif.models.fast.packing import is_packed, run_model
from sif.models.storage import Model

log = logging.getLogger(__name__)

CPU_BATCH_TOKENS = 1024
CPU_PACKED_BATCH_TOKENS = 2560  # includes padding, which a packed batch does not compute
GPU_BATCH_TOKENS = 8192
# About the overhead of one more forward pass. On a GPU, the cost of padding is negligible.
CPU_MAX_PADDING_TOKENS = 64


@dataclass(frozen=True, slots=True)
class Example:
    """A tokenized example. Checkpoint fingerprints hash its `repr`, so its names are fixed."""

    ids: list[int]
    start: int = 0
    """The index of the first target token: of an LM's loss, the last segment, or the mask."""
    label: int = 0

    def __len__(self) -> int:
        return len(self.ids)


class MicroBatcher:
    """Limits a forward pass to `max_batch_tokens`, which halves after an out-of-memory error."""

    def __init__(self, max_batch_tokens: int, is_padding_cheap: bool = False) -> None:
        self.max_batch_tokens, self._is_padding_cheap = max_batch_tokens, is_padding_cheap
        self._last_batch_shape = (0, 0)

    @classmethod
    def from_model(cls, model: Model) -> Self:
        if get_device_config().is_gpu:
            return cls(GPU_BATCH_TOKENS, is_padding_cheap=True)
        uses_packing = is_packed(model)
        return cls(
            CPU_PACKED_BATCH_TOKENS if uses_packing else CPU_BATCH_TOKENS,
            is_padding_cheap=uses_packing,
        )

    def split_batches(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """Yield indices of similar length, longest first, so that out-of-memory occurs early."""
        max_padding = self.max_batch_tokens if self._is_padding_cheap else CPU_MAX_PADDING_TOKENS
        batches: list[list[int]] = []
        padded_length = padding_count = 0
        for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
            padding_count += padded_length - lengths[index]
            if (
                not batches
                or (len(batches[-1]) + 1) * padded_length > self.max_batch_tokens
                or padding_count > max_padding
            ):
                batches.append([])
                padded_length, padding_count = lengths[index], 0
            batches[-1].append(index)
        for batch in batches:
            self._last_batch_shape = len(batch), lengths[batch[0]]
            yield batch

    @torch.no_grad()
    def map_batches(
        self,
        function: Callable[[Sequence[Example]], Tensor],
        examples: Sequence[Example],
        output_size: int,
    ) -> Tensor:
        """Apply `function` to micro-batches. Returns (examples, output_size) on the CPU."""
        results = torch.empty(len(examples), output_size)

        def compute_results() -> None:
            with tqdm(desc="scoring", total=len(examples), delay=10, leave=False) as progress:
                for indices in self.split_batches([len(example) for example in examples]):
                    with get_device_config().autocast():
                        results[indices] = function([examples[i] for i in indices]).float().cpu()
                    progress.update(len(indices))

        self.retry_on_oom(compute_results)
        return results

    def retry_on_oom[T](self, function: Callable[[], T]) -> T:
        """Halve the batch size of `split_batches` and retry `function` after each OOM error."""
        while True:
            try:
                return function()
            except torch.OutOfMemoryError:
                row_count, padded_length = self._last_batch_shape
                if row_count <= 1:
                    raise SifError(
                        f"Out of GPU memory with one example at a time ({padded_length} tokens). "
                        "Use a larger GPU, a smaller model or a lower `max_tokens`."
                    ) from None
            self.max_batch_tokens = row_count // 2 * padded_length
            log.warning(
                "Out of memory: reducing the micro-batch size to %d tokens.", self.max_batch_tokens
            )
            torch.cuda.empty_cache()


def pad_sequences(
    sequences: Sequence[Sequence[int]], pad_id: int, left: bool = False
) -> tuple[Tensor, Tensor]:
    """Return the padded token ids and the attention mask, both (rows, tokens), on the device."""
    padded_length = max(map(len, sequences))

    def pad_row(row: Sequence[int], pad_value: int) -> list[int]:
        padding = [pad_value] * (padded_length - len(row))
        return [*padding, *row] if left else [*row, *padding]

    ids = torch.tensor([pad_row(row, pad_id) for row in sequences])
    mask = torch.tensor([pad_row([1] * len(row), 0) for row in sequences])
    return ids.to(get_device_config().device), mask.to(get_device_config().device)


def compute_logits_at(model: Model, logit_mask: Tensor, **inputs: Any) -> tuple[Tensor, Any]:
    """Return the logits (positions, vocabulary) where `logit_mask` is true, and the model output.

    The output layer dominates the cost of a small model, so it receives only those positions. A
    hook selects them, because calling the layer directly would skip model-specific logit scaling
    and capping.
    """
    output_layer = model.get_output_embeddings()
    with output_layer.register_forward_pre_hook(lambda _, args: (args[0][logit_mask][None],)):
        output = run_model(model, **inputs)
    # A model that uses `output_layer.weight` directly bypasses the hook.
    has_all_positions = output.logits.shape[:2] == logit_mask.shape
    return (output.logits[logit_mask] if has_all_positions else output.logits[0]).float(), output


def get_target_offsets(batch: Sequence[Example], ids: Tensor) -> Tensor:
    """Return each position minus its example's `start`, in the shape of `ids`."""
    target_starts = torch.tensor([example.start for example in batch], device=ids.device)
    return torch.arange(ids.shape[1], device=ids.device) - target_starts[:, None]
