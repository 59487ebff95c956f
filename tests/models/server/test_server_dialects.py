"""Dialects, reasoning models and rate limits, against mock servers on loopback."""

import json
import threading
from types import SimpleNamespace

import httpx2
import openai
import pytest

from loopback import run_http_server
from mock_server import CHAT, REQUESTS, make_error_response, make_stream_response
from sif.config.models import LanguageModelConfig, SamplingConfig
from sif.errors import SifError
from sif.models.interfaces import Completion, GenerationRequest
from sif.models.server import completions
from sif.models.server.sampler import ServedSampler

CHAT_REQUESTS = [GenerationRequest("", seed, messages=CHAT) for seed in range(4)]
COMPLETION = Completion("1. boil water", cut_off=False)


@pytest.fixture
def server():
    """Tests set `make_response(path, body)`. `requests` records each (path, body)."""

    def handle_request(request):
        server.requests.append((request.path, body := json.loads(request.body)))
        return server.make_response(request.path, body)

    def create_sampler(sampling=None, **options):
        return ServedSampler(f"{url}/v1", "lm", sampling or SamplingConfig(), **options)

    server = SimpleNamespace(requests=[], create_sampler=create_sampler)
    with run_http_server(handle_request) as url:
        yield server


def encode_events(*choices, **fields):
    events = (f"data: {json.dumps({'choices': [choice], **fields})}\n\n" for choice in choices)
    return 200, {"Content-Type": "text/event-stream"}, "".join(events).encode()


def encode_lines(*chunks):
    return 200, {}, "".join(f"{json.dumps(chunk)}\n" for chunk in chunks).encode()


@pytest.mark.parametrize(
    "choices",
    [
        [{"delta": {"reasoning": "Hm"}}, {"delta": {}, "finish_reason": "length"}],
        [{"delta": {"reasoning_content": "Hm", "content": "1. b"}, "finish_reason": "length"}],
        [{"delta": {"content": "<think>\nHm"}, "finish_reason": "length"}],
        [{"delta": {"content": ""}, "finish_reason": "length"}],
    ],
)
def test_exhausted_reasoning_stops_early_and_caches_nothing(server, tmp_path, choices):
    server.make_response = lambda *_: encode_events(*choices)
    sampler = server.create_sampler(cache_file=tmp_path / "cache", concurrency=1)
    with pytest.raises(SifError, match=r"16 of 16 .* `reasoning_tokens`"):
        sampler([GenerationRequest("", seed, messages=CHAT) for seed in range(200)])
    assert not (tmp_path / "cache").exists()


def test_reasoning_has_separate_token_limit_and_is_removed(server):
    server.make_response = lambda *_: make_stream_response(
        "<think>", "1. hm\n</th", "ink>", COMPLETION.text, chat=True
    )
    sampler = server.create_sampler(SamplingConfig(max_new_tokens=50), reasoning_tokens=1000)
    assert sampler(CHAT_REQUESTS[:1]) == [COMPLETION]
    ((_, body),) = server.requests
    assert (body["max_tokens"], body["chat_template_kwargs"]) == (1050, {"enable_thinking": True})


def test_empty_samples_are_rejected_and_not_cached(server, tmp_path):
    server.make_response = lambda *_: make_stream_response(" ")
    with pytest.raises(SifError, match="All 8 samples are empty"):
        server.create_sampler(cache_file=tmp_path / "cache")(REQUESTS)
    assert not (tmp_path / "cache").exists()


def test_stored_empty_samples_are_requested_again(server, tmp_path):
    cache_file = tmp_path / "cache"
    server.make_response = lambda *_: make_stream_response(COMPLETION.text)
    server.create_sampler(cache_file=cache_file)(REQUESTS)
    cache_file.write_text(cache_file.read_text().replace(COMPLETION.text, ""))
    assert server.create_sampler(cache_file=cache_file)(REQUESTS) == [COMPLETION] * 8


@pytest.mark.parametrize("finish_reason", ["content_filter", "repetition"])
def test_interrupted_text_is_cut_off(server, finish_reason):
    server.make_response = lambda _, body: make_stream_response(
        "a", finish="stop" if body["seed"] else finish_reason
    )
    results = server.create_sampler()(REQUESTS[:3])
    assert [completion.cut_off for completion in results] == [True, False, False]


def test_content_filter_on_most_samples_stops_the_job(server, tmp_path):
    server.make_response = lambda *_: make_stream_response("1. bo", finish="content_filter")
    with pytest.raises(SifError, match="content filter"):
        server.create_sampler(cache_file=tmp_path / "cache")(REQUESTS)
    assert not (tmp_path / "cache").exists()


def test_chunks_without_delta_are_skipped(server):
    server.make_response = lambda *_: encode_events(
        {"content_filter_results": {}},
        {"delta": {"content": COMPLETION.text}},
        {"delta": None},
        {"finish_reason": "stop"},
    )
    assert server.create_sampler()(CHAT_REQUESTS) == [COMPLETION] * 4


def make_ollama_response(path, body):
    if path.startswith("/v1/"):
        choice = {"text": "Hello!", "finish_reason": "stop"}
        return encode_events(choice, system_fingerprint="fp_ollama")
    chunk = (
        {"message": {"content": COMPLETION.text}}
        if "messages" in body
        else {"response": COMPLETION.text}
    )
    return encode_lines({**chunk, "done": False}, {"done": True, "done_reason": "stop"})


@pytest.mark.parametrize("dialect", [None, "ollama"])
@pytest.mark.parametrize(
    ("requests", "expected_path"), [(REQUESTS, "/api/generate"), (CHAT_REQUESTS, "/api/chat")]
)
def test_ollama_gets_its_native_api(server, dialect, requests, expected_path):
    server.make_response = make_ollama_response
    extra_body = {"options": {"num_ctx": 8192}}
    sampler = server.create_sampler(SamplingConfig(top_k=5), dialect=dialect, extra_body=extra_body)
    assert sampler(requests) == [COMPLETION] * len(requests)
    assert len(server.requests) == len(requests) + (dialect is None)
    path, body = server.requests[-1]
    assert (path, body["think"]) == (expected_path, False)
    assert body.get("raw", False) == ("prompt" in body)
    assert body["options"].items() >= {"top_k": 5, "num_predict": 150, "num_ctx": 8192}.items()


@pytest.mark.parametrize(
    ("chunk", "message"),
    [
        ({"error": "out of memory"}, "out of memory"),
        ({"message": {"thinking": "Hm"}, "done": True, "done_reason": "length"}, "reasoning"),
    ],
)
def test_ollama_failure_is_explained(server, chunk, message):
    server.make_response = lambda *_: encode_lines(chunk)
    with pytest.raises(SifError, match=message):
        server.create_sampler(dialect="ollama", retries=0)(CHAT_REQUESTS)


def test_llama_cpp_gets_no_min_p_and_temperature_before_top_p(server):
    choice = {"text": COMPLETION.text, "finish_reason": "stop"}
    server.make_response = lambda *_: encode_events(choice, system_fingerprint="b9222-1a2b3c4")
    assert server.create_sampler()(REQUESTS[:1]) == [COMPLETION]
    _, body = server.requests[-1]
    assert body["min_p"] == 0
    assert body["samplers"].index("temperature") < body["samplers"].index("top_p")


@pytest.mark.parametrize("accepts_no_reasoning", [True, False])
def test_openai_reasoning_model_gets_only_supported_fields(server, caplog, accepts_no_reasoning):
    supported_fields = {"model", "messages", "stream", "seed", "max_completion_tokens"}
    supported_fields |= {"reasoning_effort"} if accepts_no_reasoning else set()

    def make_response(_, body):
        if unsupported_fields := body.keys() - supported_fields:
            return make_error_response(400, f"Unsupported parameter: '{min(unsupported_fields)}'")
        return make_stream_response(COMPLETION.text, chat=True)

    server.make_response = make_response
    assert server.create_sampler(SamplingConfig(temperature=0.7))(CHAT_REQUESTS) == [COMPLETION] * 4
    assert server.requests[-1][1].keys() == supported_fields
    assert caplog.text.count("does not support `temperature`") == 1
    assert "top_p" not in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "temperature must be at most 2"),
        ({"dialect": "vllm"}, "Unsupported parameter: top_k"),
        ({"extra_body": {"top_k": 3}}, "Unsupported parameter: top_k"),
    ],
)
def test_explicit_or_out_of_range_field_is_not_dropped(server, options, message):
    server.make_response = lambda *_: make_error_response(400, message)
    with pytest.raises(SifError, match=message):
        server.create_sampler(**options)(REQUESTS)
    assert len(server.requests) == 1


def test_chat_only_server_error_suggests_chat(server):
    server.make_response = lambda *_: make_error_response(404)
    with pytest.raises(SifError, match="`chat: true`"):
        server.create_sampler()(REQUESTS)


def test_rate_limit_is_retried_beyond_client_retries(server):
    server.make_response = lambda *_: (
        make_error_response(429)
        if len(server.requests) < 20
        else make_stream_response(COMPLETION.text)
    )
    assert server.create_sampler()(REQUESTS[:1]) == [COMPLETION]


def test_exhausted_quota_is_not_retried(server):
    error = {"error": {"code": "insufficient_quota"}}
    server.make_response = lambda *_: (429, {"Retry-After": "0.001"}, error)
    with pytest.raises(SifError, match="quota"):
        server.create_sampler(retries=1)(REQUESTS)
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("headers", "min_seconds", "max_seconds"), [({}, 30, 60), ({"Retry-After": "200"}, 200, 200)]
)
def test_rate_limit_delay_spans_the_window(headers, min_seconds, max_seconds):
    response = httpx2.Response(429, headers=headers, request=httpx2.Request("POST", "/"))
    error = openai.RateLimitError("", response=response, body=None)
    state = SimpleNamespace(outcome=SimpleNamespace(exception=lambda: error))
    assert min_seconds <= completions._get_retry_delay(state) <= max_seconds


def test_failure_cancels_requests_that_await_a_rate_limit(server):
    rate_limited = threading.Event()

    def make_response(_, body):
        if body["seed"] == 1:
            rate_limited.set()
            return 429, {"Retry-After": "500"}, {}
        return (
            (rate_limited.wait(30), make_error_response(404))[1]
            if body["seed"]
            else make_stream_response("a")
        )

    server.make_response = make_response
    with pytest.raises(SifError, match="status 404"):
        server.create_sampler()(REQUESTS[:3])


def test_only_settings_that_affect_a_sample_are_params():
    settings = {"model": "m", "kind": "few-shot", "base_url": "http://127.0.0.1/v1"}
    lm = LanguageModelConfig(**settings, concurrency=2, api_key_env="LAB_API_KEY")
    assert (lm.get_prompting_params(), lm.to_params()) == (settings, {"kind": "few-shot"})
    settings |= {"dialect": "ollama", "extra_body": {"min_p": 0.1}, "reasoning_tokens": 9}
    assert LanguageModelConfig(**settings).get_prompting_params() == settings


def test_cache_key_has_only_settings_that_affect_a_sample(server, tmp_path):
    server.make_response = lambda *_: make_stream_response("a")
    options = [{}, {"concurrency": 2}, {"dialect": "openai"}, {"reasoning_tokens": 9}]
    for option in [*options, {"extra_body": {"min_p": 0.1}}]:
        server.create_sampler(cache_file=tmp_path / "cache", **option)(REQUESTS[:1])
    assert len(server.requests) == 4
