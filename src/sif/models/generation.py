"""Batched sampling from a local language model."""

import random
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from tqdm import tqdm

from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.io.files import StrPath
from sif.models import storage
from sif.models.batching import MicroBatcher
from sif.models.decoders import CausalDecoder, Seq2SeqDecoder
from sif.models.device import get_device_config
from sif.models.fast import shared_prefix_decoder
from sif.models.fast.prefix_cache import TokenIds, get_shared_prefix_length
from sif.models.fast.static_decoding import StaticDecoder
from sif.models.inference import LanguageModel
from sif.models.interfaces import Completion, GenerationRequest
from sif.models.prompt_codec import PromptCodec
from sif.models.token_sampling import sample_next_token

DEFAULT_BATCH_SIZE = 64
MAX_BATCH_SIZE = 512
CPU_CACHE_BYTES = 4 * 2**30  # sized for the maximum length; unused pages are never touched
# At least MIN_GROUP_SIZE prompts with a common prefix of this length get a separate batch.
FEW_SHOT_PREFIX_LENGTH, MIN_GROUP_SIZE = 200, 4


class Sampler:
    """Samples completions. Up to rounding, each depends only on its prompt and seed."""

    def __init__(self, model_directory: StrPath, settings: SamplingConfig) -> None:
        self.lm, self.settings = LanguageModel.get_shared_instance(model_directory), settings
        self.tokenizer = self.lm.tokenizer
        self._codec = PromptCodec(self.lm)
        if settings.max_new_tokens is None:
            storage.check_token_limit(self.lm.model, settings.max_tokens)

    def __call__(self, requests: Sequence[GenerationRequest]) -> list[Completion]:
        prompts = self._codec.encode_requests(requests)
        for request, prompt in zip(requests, prompts, strict=True):
            self._check_prompt_length(request, prompt)
        completions: dict[int, Completion] = {}
        with tqdm(desc="sampling", total=len(requests), unit="text") as progress:
            for group in self._group_prompts(prompts):
                self._sample_group(
                    {i: (prompts[i], requests[i]) for i in group}, completions, progress
                )
        return [completions[i] for i in range(len(requests))]

    def _group_prompts(self, prompts: Sequence[TokenIds]) -> list[list[int]]:
        """Indices of the prompts that may share a batch."""
        indices_by_length: dict[int, list[int]] = {}
        for index, prompt in enumerate(prompts):
            indices_by_length.setdefault(len(prompt), []).append(index)
        if len(indices_by_length) > 1 and not self.lm.supports_padding:
            return list(indices_by_length.values())
        return group_by_shared_prefix(prompts)

    def _get_max_length(self, prompt: TokenIds) -> int:
        """The maximum sequence length in tokens, including the prompt."""
        max_new_tokens = self.settings.max_new_tokens
        return self.settings.max_tokens if max_new_tokens is None else len(prompt) + max_new_tokens

    def _check_prompt_length(self, request: GenerationRequest, prompt: TokenIds) -> None:
        description = f"The prompt {request.prompt[:60]!r} has {len(prompt)} tokens"
        if len(prompt) >= self._get_max_length(prompt):
            raise SifError(
                f"{description}, but `sampling.max_tokens` is {self.settings.max_tokens}. "
                "Shorten the prompt, increase `max_tokens`, or set `max_new_tokens`."
            )
        if self._get_max_length(prompt) > self.lm.max_positions:
            raise SifError(
                f"{description} and the completion up to "
                f"{self._get_max_length(prompt) - len(prompt)}, which together exceed the model's "
                f"context length of {self.lm.max_positions}. "
                "Shorten the prompt, or lower `sampling.max_new_tokens`."
            )

    def _sample_group(
        self,
        group: dict[int, tuple[TokenIds, GenerationRequest]],
        completions: dict[int, Completion],
        progress: Any,
    ) -> None:
        prompts = [prompt for prompt, _ in group.values()]
        prefix_length = get_shared_prefix_length(prompts) if self.lm.is_fast else 0
        max_suffix_length = max(map(self._get_max_length, prompts)) - prefix_length
        batcher = MicroBatcher(self._get_batch_size(max_suffix_length) * max_suffix_length)

        def sample_pending_requests() -> None:
            pending_indices = sorted(
                set(group) - set(completions), key=lambda i: (len(group[i][0]), i)
            )
            for rows in batcher.split_batches([max_suffix_length] * len(pending_indices)):
                batch_indices = [pending_indices[i] for i in rows]
                for row, completion in self._sample_batch(
                    *zip(*(group[i] for i in batch_indices), strict=True)
                ):
                    completions[batch_indices[row]] = completion
                    progress.update()

        batcher.retry_on_oom(sample_pending_requests)

    def _get_batch_size(self, max_suffix_length: int) -> int:
        if get_device_config().is_gpu:
            return MAX_BATCH_SIZE  # reduced after an out-of-memory error
        if not self.lm.is_fast:
            return DEFAULT_BATCH_SIZE
        bytes_per_token = shared_prefix_decoder.estimate_cache_bytes_per_token(self.lm.model)
        row_bytes = max_suffix_length * bytes_per_token
        return max(1, min(MAX_BATCH_SIZE, CPU_CACHE_BYTES // row_bytes))

    @torch.inference_mode()
    def _sample_batch(
        self, prompts: Sequence[TokenIds], requests: Sequence[GenerationRequest]
    ) -> Iterator[tuple[int, Completion]]:
        """Samples share a batch row until they diverge, and release it when they finish."""
        rngs = [random.Random(request.seed) for request in requests]
        token_budgets = [self._get_max_length(prompt) - len(prompt) for prompt in prompts]
        generated_ids: list[list[int]] = [[] for _ in prompts]

        row_by_prompt = {prompt: row for row, prompt in enumerate(dict.fromkeys(prompts))}
        row_by_sample = {i: row_by_prompt[prompt] for i, prompt in enumerate(prompts)}
        decoder = create_decoder(self.lm, list(row_by_prompt), len(prompts), max(token_budgets))
        device = self.lm.model.device

        while True:
            uniform_draws = torch.tensor([rngs[i].random() for i in row_by_sample], device=device)
            rows = torch.tensor(list(row_by_sample.values()), device=device)
            tokens = sample_next_token(
                self.lm.check_logits(decoder.compute_next_logits()),
                rows,
                uniform_draws,
                self.settings,
            )
            samples_by_branch: dict[tuple[int, int], list[int]] = {}  # keyed by (row, token)
            for (i, row), token in zip(row_by_sample.items(), tokens.tolist(), strict=True):
                generated_ids[i].append(token)
                has_ended = self._codec.has_ended(generated_ids[i], requests[i].stop)
                if has_ended or len(generated_ids[i]) >= token_budgets[i]:
                    yield i, self._codec.decode_completion(generated_ids[i], cut_off=not has_ended)
                else:
                    samples_by_branch.setdefault((row, token), []).append(i)
            if not samples_by_branch:
                return

            branches = assign_cache_rows(list(samples_by_branch))
            row_by_sample = {
                i: row for row, branch in enumerate(branches) for i in samples_by_branch[branch]
            }
            decoder.append_tokens(*torch.tensor(branches, device=device).unbind(dim=1))


def create_decoder(
    lm: LanguageModel, prompts: list[TokenIds], max_rows: int, max_new_tokens: int
) -> shared_prefix_decoder.SharedPrefixDecoder | CausalDecoder:
    if lm.is_fast:
        decoder_class = (
            StaticDecoder
            if get_device_config().is_gpu
            else shared_prefix_decoder.SharedPrefixDecoder
        )
        return decoder_class(lm, prompts, max_rows, max_new_tokens)
    if lm.model.config.is_encoder_decoder:
        return Seq2SeqDecoder(lm.model, lm.special_tokens, prompts)
    return CausalDecoder(lm.model, lm.special_tokens, prompts)


def group_by_shared_prefix(prompts: Sequence[TokenIds]) -> list[list[int]]:
    """Group prompt indices by few-shot prefix. The last group holds all other prompts."""
    indices_by_prefix: dict[TokenIds, list[int]] = {}
    for index, prompt in enumerate(prompts):
        has_prefix = len(prompt) > FEW_SHOT_PREFIX_LENGTH
        prefix = prompt[:FEW_SHOT_PREFIX_LENGTH] if has_prefix else ()
        indices_by_prefix.setdefault(prefix, []).append(index)
    prefix_groups = indices_by_prefix.values()
    groups = [group for group in prefix_groups if len(group) >= MIN_GROUP_SIZE]
    ungrouped_indices = [
        index for group in prefix_groups if len(group) < MIN_GROUP_SIZE for index in group
    ]
    return [*groups, ungrouped_indices] if ungrouped_indices else groups


def assign_cache_rows(branches: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Order (row, token) pairs to minimize row moves, each of which copies a KV cache row."""
    branch_by_retained_row = {branch[0]: branch for branch in branches if branch[0] < len(branches)}
    relocated_branches = (
        branch for branch in branches if branch_by_retained_row.get(branch[0]) != branch
    )
    return [
        branch_by_retained_row.get(row) or next(relocated_branches) for row in range(len(branches))
    ]
