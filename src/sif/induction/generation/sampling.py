"""Sampling scripts from an LM. Completions are stored verbatim, and parsed by a later rule."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sif.config.models import LanguageModelConfig, SamplingConfig, ServerConfig
from sif.models.completion_checks import check_completions, warn_if_incomplete
from sif.models.hub.loading import ModelSource, get_model_directory, has_chat_template
from sif.models.interfaces import GenerateFunction, GenerationRequest, Message
from sif.seeds import derive_seed
lazy from sif.models.generation import Sampler
lazy from sif.models.server.sampler import ServedSampler

SAMPLE_COLUMNS = ("scenario", "sample", "output", "cut_off")
LINE_END = re.compile(r"\S[^\n]*\n")


@dataclass(frozen=True)
class ScriptSampler:
    """A generation function, with the request format and the stop pattern for its LM."""

    generate: GenerateFunction
    chat: bool = False
    stop: re.Pattern[str] | None = None

    @classmethod
    def from_config(
        cls,
        lm: LanguageModelConfig,
        model: ModelSource | None,
        sampling: SamplingConfig,
        scratch_directory: Path | None = None,
    ) -> Self:
        """If `model` is None, use the LM's server, and cache completions in `scratch_directory`."""
        model_directory, chat = model and get_model_directory(model), lm.chat
        if chat is None:
            chat = lm.kind == "zero-shot" and (
                not model_directory or has_chat_template(model_directory)
            )
        if (chat or lm.kind == "few-shot") and not sampling.max_new_tokens:
            # A chat or few-shot prompt alone may exceed `max_tokens`.
            sampling = sampling.model_copy(update={"max_new_tokens": sampling.max_tokens})
        stop = LINE_END if lm.kind == "few-shot" and not chat else None
        if model_directory:
            return cls(Sampler(model_directory, sampling), chat, stop)
        cache_path = scratch_directory and scratch_directory / "samples.jsonl"
        options = lm.model_dump(include=set(ServerConfig.model_fields))
        sampler = ServedSampler(str(lm.base_url), lm.model, sampling, cache_path, **options)
        return cls(sampler, chat, stop)

    def generate_samples(
        self, prompt_rows: Iterable[Mapping[str, str]], count: int, seed: int
    ) -> Iterator[dict[str, str]]:
        """Each sample has its own seed, so a larger `count` does not change earlier samples."""
        sample_keys = [
            (row, sample_number) for row in prompt_rows for sample_number in range(1, count + 1)
        ]
        requests = [
            self._build_request(row["opening"], derive_seed(seed, row["scenario"], sample_number))
            for row, sample_number in sample_keys
        ]
        completions = self.generate(requests)
        check_completions(completions)
        warn_if_incomplete(completions)
        for (row, sample_number), completion in zip(sample_keys, completions, strict=True):
            output = {"output": completion.text.strip(), "cut_off": str(int(completion.cut_off))}
            yield {**row, "sample": str(sample_number), **output}

    def _build_request(self, prompt: str, seed: int) -> GenerationRequest:
        if self.chat:
            return GenerationRequest("", seed, messages=(Message("user", prompt),))
        return GenerationRequest(prompt, seed, self.stop)
