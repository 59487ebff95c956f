"""The request bodies and response chunks of each server dialect."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from sif.config.models import Dialect, SamplingConfig
from sif.models.interfaces import GenerationRequest

Json = dict[str, Any]

SEED_MODULUS = 2**31  # some servers accept only 32-bit signed seeds
FALLBACK_DIALECTS: dict[Dialect, Dialect] = {"vllm": "transformers", "transformers": "openai"}
"""The dialect to try next if the server rejects an extension field."""
FINGERPRINTS: dict[Dialect, str] = {"ollama": "fp_ollama", "llama.cpp": r"b\d+-\w+"}
"""These servers ignore unknown fields, so they are recognized by their `system_fingerprint`."""
STANDARD_FIELDS = {
    *("model", "prompt", "messages", "stream", "seed", "temperature", "top_p"),
    *("max_tokens", "max_completion_tokens", "reasoning_effort"),
}


class Delta(NamedTuple):
    """One chunk of a streamed response."""

    text: str
    has_reasoning: bool
    finish_reason: str | None


def build_body(
    dialect: Dialect,
    request: GenerationRequest,
    sampling: SamplingConfig,
    reasoning_tokens: int = 0,
    rejected_fields: Collection[str] = (),
) -> Json:
    """Every sampling field is explicit, to override defaults such as greedy decoding or `min_p`."""
    messages = [message._asdict() for message in request.messages]
    body: Json = {"messages": messages} if messages else {"prompt": request.prompt}
    max_tokens = (sampling.max_new_tokens or sampling.max_tokens) + reasoning_tokens
    options: Json = {
        "temperature": sampling.temperature,
        "top_p": sampling.top_p,
        "seed": request.seed % SEED_MODULUS,
    }
    top_k = sampling.top_k or 0
    match dialect:
        case "ollama":
            options |= {"top_k": top_k, "min_p": 0.0, "repeat_penalty": 1.0}
            body["options"] = {**options, "num_predict": max_tokens}
            if not messages:
                body["raw"] = True  # no chat template
            return body if reasoning_tokens else {**body, "think": False}
        case "llama.cpp":
            options |= {"top_k": top_k, "min_p": 0.0, "repeat_penalty": 1.0}
            options["samplers"] = ["penalties", "temperature", "top_k", "top_p", "min_p"]
        case "vllm":
            options |= {"top_k": top_k or -1, "min_p": 0.0, "repetition_penalty": 1.0}
            if messages and request.prompt:
                messages.append({"role": "assistant", "content": request.prompt})
                options |= {"continue_final_message": True, "add_generation_prompt": False}
        case "transformers":
            config = {"top_k": top_k, "repetition_penalty": 1.0, "do_sample": True}
            options["generation_config"] = json.dumps(config)
    if messages and dialect != "openai":
        options["chat_template_kwargs"] = {"enable_thinking": reasoning_tokens > 0}
    options["max_tokens"] = max_tokens
    if "max_tokens" in rejected_fields:  # one of OpenAI's reasoning models
        options["max_completion_tokens"] = max_tokens
        if not reasoning_tokens:
            options["reasoning_effort"] = "none"
    return body | {name: value for name, value in options.items() if name not in rejected_fields}


def get_endpoint(dialect: Dialect, base_url: str, is_chat: bool) -> str:
    """Ollama's `/v1` has no `top_k` and always applies the chat template, unlike its own API."""
    if dialect == "ollama":
        return f"{base_url.removesuffix('/v1')}/api/{'chat' if is_chat else 'generate'}"
    return f"{base_url}/{'chat/completions' if is_chat else 'completions'}"


def detect_dialect(chunk: Json) -> Dialect | None:
    fingerprint = chunk.get("system_fingerprint") or ""
    matches = (name for name, pattern in FINGERPRINTS.items() if re.fullmatch(pattern, fingerprint))
    return next(matches, None)


def parse_chunk(dialect: Dialect, chunk: Json) -> Delta:
    """Any field may be missing: Azure's content filter sends chunks without `delta`."""
    if dialect == "ollama":
        if "error" in chunk:
            raise ValueError(chunk["error"])
        fields = chunk.get("message") or chunk
        finish_reason = chunk.get("done_reason", "stop") if chunk.get("done") else None
    else:
        choice = (chunk.get("choices") or [{}])[0]
        fields, finish_reason = choice.get("delta") or choice, choice.get("finish_reason")
    return Delta(
        fields.get("content") or fields.get("text") or fields.get("response") or "",
        any(map(fields.get, ("reasoning", "reasoning_content", "thinking"))),
        finish_reason,
    )
