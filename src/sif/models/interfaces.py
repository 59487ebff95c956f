"""The request and response types of a language model. This module does not import torch."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Message(NamedTuple):
    role: str
    """`system`, `user` or `assistant`."""
    content: str


@dataclass(frozen=True)
class GenerationRequest:
    prompt: str
    seed: int
    stop: re.Pattern[str] | None = None
    """Generation stops at the first match."""
    messages: tuple[Message, ...] = ()
    """A conversation to format with the chat template. `prompt` is then the prefix of the reply."""


class Failure(Enum):
    """Why a completion is empty or truncated. Each value states the cause and the fix."""

    REASONING_LIMIT = (
        "The model reached the token limit while reasoning. Increase the LM's `reasoning_tokens`, "
        "such as to 4000. It is added to `sampling.max_new_tokens` or `sampling.max_tokens`."
    )
    LOCAL_REASONING = (
        "The model starts with reasoning (`<|channel|>` or `<think>`) that its chat template does "
        "not turn off. Set the LM's `kind: few-shot` and `chat: false`, or run it on a server, "
        "with `base_url` and `reasoning_tokens`."
    )
    CONTENT_FILTER = (
        "The server's content filter ended the text (`finish_reason: content_filter`). "
        "Change the filter's settings, the prompt or `base_url`."
    )


@dataclass(frozen=True)
class Completion:
    text: str
    cut_off: bool
    """Whether generation stopped before the end-of-sequence token, as at the length limit."""
    failure: Failure | None = field(default=None, compare=False)

    @property
    def is_empty(self) -> bool:
        return not self.text.strip()


GenerateFunction = Callable[[Sequence[GenerationRequest]], list[Completion]]
Context = str | tuple[Message, ...]
"""A text to continue, or a conversation to reply to."""
LoglikelihoodFunction = Callable[[Sequence[tuple[Context, str]]], list[NDArray[np.float32]]]
"""For each (context, continuation), the log-probability of each token of the continuation.

The two are tokenized separately, so a space between them must start the continuation.
"""
