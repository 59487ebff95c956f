"""The training, sampling and server config sections that both studies share."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from sif.config.base import NON_EMPTY_SELECTION, ConfigSection, Fraction, Names
from sif.errors import SifError
from sif.io.urls import check_base_url

Dialect = Literal["vllm", "llama.cpp", "ollama", "transformers", "openai"]
VARIABLE_NAME = re.compile(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{,23}")
"""A long name with lower-case letters is probably a pasted API key, which must not be stored."""


class SamplingConfig(ConfigSection):
    top_k: PositiveInt | None = None
    """Sample from the `top_k` most probable tokens. If unset, there is no limit."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The probability mass of nucleus sampling."""
    temperature: Annotated[float, Field(gt=0, allow_inf_nan=False)] = 1.0
    max_tokens: PositiveInt = 150
    """The number of tokens, prompt included, at which generation stops."""
    max_new_tokens: PositiveInt | None = None
    """The number of generated tokens at which generation stops. It overrides `max_tokens`."""


class LoraConfig(ConfigSection):
    rank: PositiveInt = 16
    alpha: PositiveInt = 32
    """The adapter's output is scaled by `alpha / rank`."""
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.05
    target_modules: Annotated[list[str], *NON_EMPTY_SELECTION] | None = None
    """The layers to adapt, such as `q_proj`. If unset, every linear layer but the output head."""


class TrainingConfig(ConfigSection):
    model: str
    """A name on the Hugging Face hub, `name@revision`, or a local directory."""
    rate: PositiveFloat = 5e-5
    """The peak learning rate of AdamW. After the warm-up it decays linearly to zero."""
    warmup: Fraction = 0.0
    """The fraction of training steps, from 0 to 1, over which the learning rate rises from zero."""
    epochs: PositiveInt = 1
    batch_size: PositiveInt = 16
    """The effective batch size. Gradients are accumulated if it does not fit on the device."""
    max_tokens: Annotated[int, Field(ge=16)] = 150
    """The maximum length in tokens. Longer examples are truncated, and the log counts them."""
    max_examples: PositiveInt | None = None
    """Train on a random subset of this many examples."""
    dropout: bool = True
    """Whether the model's dropout layers are active during training."""
    train_embeddings: bool = True
    """If false, the pretrained word embeddings are frozen."""
    train_layers: PositiveInt | None = None
    """Train only this many of the top layers, and the head."""
    lora: LoraConfig | None = None
    """Train a LoRA adapter on the frozen model. Only for language models."""


class ServerConfig(ConfigSection):
    """How requests are sent to the server at an LM's `base_url`."""

    api_key_env: str | None = None
    """The environment variable with the API key. If unset, a key is sent only to OpenAI."""
    concurrency: PositiveInt = 16
    """The maximum number of requests in flight."""
    dialect: Dialect | None = None
    """The server's API dialect. If unset, it is detected from the first response."""
    extra_body: dict[str, Any] = {}
    """Fields to merge into the JSON body of each request."""
    reasoning_tokens: NonNegativeInt = 0
    """The tokens added to the length limit for reasoning. At 0, reasoning is turned off."""

    def get_request_params(self) -> dict[str, Any]:
        """The non-default settings that can affect a response."""
        keys = {"dialect", "extra_body", "reasoning_tokens"}
        return self.model_dump(mode="json", exclude_defaults=True, include=keys)

    @field_validator("api_key_env")
    @classmethod
    def _check_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not VARIABLE_NAME.fullmatch(name):
            raise ValueError("expected the name of an environment variable, such as LAB_API_KEY")
        return name

    @field_validator("extra_body")
    @classmethod
    def _check_reserved_fields(cls, body: dict[str, Any]) -> dict[str, Any]:
        if reserved_fields := body.keys() & {"model", "prompt", "messages", "stream"}:
            raise ValueError(f"`{min(reserved_fields)}` is set for each request. Remove it")
        return body


class LanguageModelConfig(ServerConfig, TrainingConfig):
    kind: Literal["finetuned", "zero-shot", "few-shot", "scratch"] = "finetuned"
    """`zero-shot` and `few-shot` are not trained, and `scratch` is trained from random weights."""
    prompts: Names | None = None
    """The prompts for this LM, instead of the top-level `prompts`."""
    methods: Names | None = None
    """Apply only these of the top-level `methods` to this LM."""
    sampling: SamplingConfig | None = None
    """Sampling settings for this LM. They override those under the top-level `sampling`."""
    examples: PositiveInt = 6
    """The number of examples in a few-shot prompt."""
    instruction: str = "Each line lists the steps of an everyday activity, in order."
    """The first line of a few-shot prompt."""
    chat: bool | None = None
    """Whether to use the LM's chat template. If unset, only a zero-shot LM that has one does."""
    base_url: str | None = None
    """The address of an OpenAI-compatible server that runs `model`."""

    @property
    def is_trained(self) -> bool:
        return self.kind in ("finetuned", "scratch")

    def to_params(self) -> dict[str, Any]:
        """The non-default settings that affect the LM's training."""
        return self._dump_non_defaults({*TrainingConfig.model_fields, "kind"} - {"model"})

    def get_prompting_params(self) -> dict[str, Any]:
        """The settings that affect how a zero-shot or few-shot LM is prompted."""
        server_keys = {"model", "base_url"} if self.base_url else set()
        params = self._dump_non_defaults({"kind", "chat", *server_keys}) | self.get_request_params()
        return {} if self.is_trained else params

    def _dump_non_defaults(self, keys: set[str]) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, include=keys)

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str | None) -> str | None:
        try:
            return url and check_base_url(url)
        except SifError as error:
            raise ValueError(str(error)) from None

    @model_validator(mode="after")
    def _check_prompting_settings(self) -> Self:
        if self.is_trained and (self.base_url or self.chat):
            raise ValueError(
                "`base_url` and `chat` need `kind: few-shot` or `kind: zero-shot`, "
                f"but `kind` is `{self.kind}`"
            )
        return self

    @model_validator(mode="after")
    def _check_server_settings(self) -> Self:
        if not self.base_url and (params := self.get_request_params()):
            raise ValueError(f"`{min(params)}` needs `base_url`")
        return self

    @model_validator(mode="after")
    def _check_lora_base_model(self) -> Self:
        if self.lora and self.kind == "scratch":
            raise ValueError("`lora` adapts pretrained weights, and kind `scratch` has none")
        return self


class ValidatedTrainingConfig(TrainingConfig):
    checks_per_epoch: PositiveInt = 1
    """Validations in each epoch. The checkpoint with the best accuracy is kept."""
    patience: PositiveInt = 2
    """Stop early after this many validations without a better accuracy."""
    retries: NonNegativeInt = 2
    """Restarts for a classifier at chance accuracy, each at a third of the last learning rate."""

    @field_validator("lora")
    @classmethod
    def _reject_lora(cls, lora: LoraConfig | None) -> None:
        if lora:
            raise ValueError("only a language model takes `lora`. Use `train_layers` here")


class ClassifierTrainingConfig(ValidatedTrainingConfig):
    head: Literal["first_token", "contrast", "cloze"] = "first_token"
    """The classification head.

    `first_token` reads the first token's vector, as in the papers. `contrast` reads the difference
    between the mean vectors of the last two segments, which small encoders learn faster. `cloze`
    has a masked LM predict the label as a word.
    """


class JointTrainingConfig(ValidatedTrainingConfig):
    relevance_weight: PositiveFloat = 0.25
    """The weight of the relevance loss, relative to the loss of the harder order task."""
