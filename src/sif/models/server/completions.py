"""Requesting one completion from an OpenAI-compatible server."""

import json
import logging
import random
import re
import threading
from collections.abc import Iterator
from contextlib import closing

import httpx2
import openai
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    stop_after_attempt,
    stop_when_event_set,
    wait_exponential,
)

from sif.config.models import Dialect, SamplingConfig, ServerConfig
from sif.errors import SifError
from sif.io.urls import is_openai_url
from sif.models.interfaces import Completion, Failure, GenerationRequest
from sif.models.reasoning import remove_reasoning
from sif.models.server import dialects
from sif.models.server.client import create_client, get_key_variable, read_api_key
from sif.models.server.dialects import Delta, Json

log = logging.getLogger(__name__)

INCOMPLETE_FINISH_REASONS = ("length", "content_filter", "repetition")
RATE_LIMIT_WINDOW_SECONDS = 60
MAX_RETRY_AFTER_SECONDS = 600


class BrokenStreamError(Exception):
    """The response stream was interrupted. The client itself retries errors before it starts."""


class DialectChangedError(Exception):
    """The dialect or its supported fields changed, so the request must be sent again."""


class Server:
    def __init__(
        self,
        base_url: str,
        model: str,
        sampling: SamplingConfig,
        retries: int,
        config: ServerConfig,
    ) -> None:
        self._url, self._model, self._sampling, self._retries = base_url, model, sampling, retries
        self._config = config
        self._key_variable = get_key_variable(base_url, config.api_key_env)
        self._api_key = self._key_variable and read_api_key(self._key_variable)
        self._client = create_client(base_url, self._api_key, retries)
        self._dialect: Dialect = config.dialect or "vllm"
        if is_openai_url(base_url) and not config.dialect:
            self._dialect = "openai"
        self._rejected_fields: set[str] = set()
        self._ignored_settings: set[str] = set()

    def request_completion(
        self, request: GenerationRequest, cancelled: threading.Event
    ) -> Completion:
        """Request a completion, with retries until `cancelled` is set."""
        retry_policy = Retrying(
            retry=retry_if_exception(_is_transient),
            stop=stop_after_attempt(self._retries + 1) | stop_when_event_set(cancelled),
            wait=_get_retry_delay,
            sleep=cancelled.wait,  # type: ignore[arg-type]
            reraise=True,
        )
        while True:
            try:
                return retry_policy(self._stream_completion, request)
            except DialectChangedError:
                continue
            except (openai.APIError, BrokenStreamError) as error:
                sif_error = self._build_error(error, request)
            raise sif_error  # outside `except`, so that no chained exception exposes the API key

    def _stream_completion(self, request: GenerationRequest) -> Completion:
        """Stream the response, so that closing it at `request.stop` ends the generation."""
        response, dialect = self._open_stream(request)
        # Only vLLM supports a prefilled reply. On other servers the model repeats the prefix.
        reply_prefix = request.prompt.strip() if request.messages and dialect != "vllm" else ""
        content, has_reasoning = "", False
        with closing(response):
            for delta in self._read_deltas(response, dialect):
                content += delta.text
                reply = remove_reasoning(content)
                has_reasoning |= delta.has_reasoning or reply != content
                if (
                    reply_prefix
                    and reply_prefix.startswith(reply.lstrip())
                    and not delta.finish_reason
                ):
                    continue
                text = reply.lstrip().removeprefix(reply_prefix) if reply_prefix else reply
                if request.stop and request.stop.search(text):
                    return Completion(_truncate_at_stop(request.stop, text), cut_off=False)
                if delta.finish_reason in ("abort", "error"):
                    break
                if delta.finish_reason:
                    return _create_completion(text, delta.finish_reason, has_reasoning)
        raise BrokenStreamError("the response stream was interrupted")

    def _open_stream(self, request: GenerationRequest) -> tuple[httpx2.Response, Dialect]:
        dialect, extra_body = self._dialect, self._config.extra_body
        body = dialects.build_body(
            dialect, request, self._sampling, self._config.reasoning_tokens, self._rejected_fields
        )
        negotiable_fields = body.keys() - extra_body.keys()
        for name, value in extra_body.items():
            is_nested = isinstance(value, dict) and isinstance(body.get(name), dict)
            body[name] = body[name] | value if is_nested else value
        body |= {"model": self._model, "stream": True}
        endpoint = dialects.get_endpoint(dialect, self._url, bool(request.messages))
        try:
            response = self._client.post(endpoint, body=body, cast_to=httpx2.Response, stream=True)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            self._negotiate_fields(dialect, negotiable_fields, error.response.text)
            raise
        if dialect == "openai" and self._sampling.top_k and "top_k" not in extra_body:
            self._log_ignored_setting("top_k")
        return response, dialect

    def _negotiate_fields(self, dialect: Dialect, fields: set[str], error_text: str) -> None:
        """Drop the optional `fields` named in `error_text`, and raise `DialectChangedError`."""
        named_fields = fields & set(re.findall(r"\w+", error_text))
        optional_fields = {"reasoning_effort"}
        if re.search("unsupported|not support", error_text, re.IGNORECASE):  # not out of range
            optional_fields |= {"max_tokens", "temperature", "top_p"}
        if named_fields - dialects.STANDARD_FIELDS:
            if self._config.dialect or dialect not in dialects.FALLBACK_DIALECTS:
                return
            self._dialect = dialects.FALLBACK_DIALECTS[dialect]
        elif rejected_fields := named_fields & optional_fields:
            self._rejected_fields |= rejected_fields
            for name in rejected_fields & {"temperature", "top_p"}:
                if getattr(self._sampling, name) != 1:
                    self._log_ignored_setting(name)
        else:
            return
        raise DialectChangedError from None

    def _log_ignored_setting(self, name: str) -> None:
        if name not in self._ignored_settings:
            self._ignored_settings.add(name)
            log.warning("The server at %s does not support `%s`. It is ignored.", self._url, name)

    def _read_deltas(self, response: httpx2.Response, dialect: Dialect) -> Iterator[Delta]:
        chunks: Iterator[Json] = (
            map(json.loads, filter(None, response.iter_lines()))
            if dialect == "ollama"
            else openai.Stream(cast_to=object, response=response, client=self._client)  # type: ignore[arg-type]
        )
        try:
            for chunk in chunks:
                detected_dialect = dialects.detect_dialect(chunk)
                if detected_dialect and dialect == "vllm" and not self._config.dialect:
                    self._dialect = detected_dialect
                    raise DialectChangedError
                yield dialects.parse_chunk(dialect, chunk)
        except (httpx2.TransportError, openai.APIError, ValueError) as error:
            raise BrokenStreamError(f"the response stream was interrupted: {error}") from None

    def _build_error(self, error: Exception, request: GenerationRequest) -> SifError:
        server = f"The server at {self._url}"
        if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
            # The response body is omitted because servers quote part of the key.
            advice = (
                f"Check {self._key_variable}."
                if self._key_variable
                else "No API key was sent. Name the environment variable that holds it with "
                "`api_key_env` in the LM's config, or with --api-key-env."
            )
            return SifError(f"{server} refused access to `{self._model}`. {advice}")
        if isinstance(error, openai.APIConnectionError):
            return SifError(f"{server} is unreachable. Start it, or check `base_url`.")
        cause = str(error)
        advice = (
            f"Check that it serves `{self._model}`, "
            "and that `base_url` has the server's API path, usually /v1."
        )
        if isinstance(error, openai.APIStatusError):
            cause = f"status {error.status_code}: {' '.join(error.response.text.split())}"
            if error.status_code == 429:
                advice = "Lower the LM's `concurrency`, or check the account's quota."
            elif error.status_code in (400, 404, 405, 501) and not request.messages:
                advice = f"If it has only /chat/completions, set the LM's `chat: true`. {advice}"
        if self._api_key:
            cause = cause.replace(self._api_key, "***")
        return SifError(f"{server} returned no completion ({cause[:400]}). {advice}")


def _create_completion(text: str, finish_reason: str, has_reasoning: bool) -> Completion:
    failure = None
    if finish_reason == "content_filter":
        failure = Failure.CONTENT_FILTER
    # OpenAI does not stream reasoning, so there the limit is reached without any text.
    elif finish_reason == "length" and (has_reasoning or not text):
        failure = Failure.REASONING_LIMIT
    return Completion(text, finish_reason in INCOMPLETE_FINISH_REASONS, failure)


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, openai.RateLimitError):
        return error.code != "insufficient_quota"
    return isinstance(error, BrokenStreamError)


def _get_retry_delay(state: RetryCallState) -> float:
    """Return the delay in seconds. Rate limits are per minute; the SDK retries for about 20 s."""
    error = state.outcome and state.outcome.exception()
    if not isinstance(error, openai.RateLimitError):
        return wait_exponential(0.5, max=8)(state)
    try:
        return min(float(error.response.headers["Retry-After"]), MAX_RETRY_AFTER_SECONDS)
    except KeyError, ValueError:
        return RATE_LIMIT_WINDOW_SECONDS * random.uniform(0.5, 1)


def _truncate_at_stop(stop: re.Pattern[str], text: str) -> str:
    """Return the shortest prefix that contains a match, independent of chunk boundaries."""
    return next(text[:end] for end in range(len(text) + 1) if stop.search(text[:end]))
