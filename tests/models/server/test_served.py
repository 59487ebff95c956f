"""Sampling from OpenAI-compatible servers on loopback: a real one, and a mock for failures."""

import json
import logging
import os
import re
import socket
import subprocess
import sys
import threading
import traceback
from dataclasses import replace
from functools import partial
from urllib.request import urlopen

import pytest
from tenacity import retry, stop_after_delay, wait_fixed
from transformers import AutoTokenizer

import tiny
from loopback import run_http_server
from mock_server import CHAT, REQUESTS, TEMPLATE, make_error_response, make_stream_response
from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.models.generation import Sampler
from sif.models.interfaces import Completion, GenerationRequest
from sif.models.server.sampler import ServedSampler

API_KEY = "sk-made-up-for-this-test"

# The client deprecates /completions, but that is the only endpoint for a base model.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")


@pytest.fixture(autouse=True)
def unset_api_key(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(scope="module")
def real_server(tmp_path_factory):
    """Yield the URL of `transformers serve` and its model."""
    config_values = {"initializer_range": 0.3, **tiny.LM_CONFIGS["llama"]}
    model = tiny.save_lm(tmp_path_factory.mktemp("served"), "llama", **config_values)
    AutoTokenizer.from_pretrained(model, chat_template=TEMPLATE).save_pretrained(model)
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu"]
    with subprocess.Popen(command, env={**os.environ, "HF_HUB_OFFLINE": "1"}) as process:
        try:
            with_retries = retry(wait=wait_fixed(0.2), stop=stop_after_delay(120))
            with_retries(urlopen)(f"http://127.0.0.1:{port}/health").close()
            yield f"http://127.0.0.1:{port}/v1", model
        finally:
            process.terminate()


@pytest.mark.slow
@pytest.mark.xdist_group("real server")
@pytest.mark.usefixtures("fp32_on_the_cpu")
def test_real_server_matches_local_sampler(real_server):
    greedy_config = SamplingConfig(top_k=1, max_new_tokens=6)
    served_sampler, local_sampler = (
        ServedSampler(*real_server, greedy_config),
        Sampler(real_server[1], greedy_config),
    )
    chat_request = GenerationRequest("", 1, messages=CHAT)
    # The local sampler prepends <s>, while the server leaves that to the tokenizer.
    served_completions = served_sampler([chat_request, GenerationRequest("<s>cooking at", 1)])
    local_completions = local_sampler([chat_request, GenerationRequest("cooking at", 1)])
    # The stream omits an incomplete final UTF-8 sequence.
    assert [completion.text for completion in served_completions] == [
        completion.text.rstrip("\ufffd") for completion in local_completions
    ]
    assert all(completion.text and completion.cut_off for completion in served_completions)


@pytest.mark.slow
@pytest.mark.xdist_group("real server")
def test_real_server_honors_seed_and_stop(real_server):
    sampler = partial(ServedSampler, *real_server, SamplingConfig(max_new_tokens=12))
    requests = [GenerationRequest("cooking at", seed) for seed in range(6)]
    completions = sampler()(requests)
    assert len(set(completions)) == 6
    assert sampler()(requests[::-1]) == completions[::-1]
    stop = re.compile("[a-z]{2}")
    assert completions[0].cut_off
    assert sampler()([replace(requests[0], stop=stop)]) == [
        Completion(completions[0].text[: stop.search(completions[0].text).end()], cut_off=False)
    ]


def echo_request(body):
    return make_stream_response(body["prompt"], f" of seed {body['seed']}")


class MockServer:
    def __init__(self):
        self.make_response, self.bodies, self.authorization_headers = echo_request, [], set()

    def __call__(self, request):
        self.authorization_headers.add(request.headers["Authorization"])
        self.bodies.append(body := json.loads(request.body))
        return self.make_response(body)

    def create_sampler(self, model="lm", sampling=None, **options):
        return ServedSampler(self.url, model, sampling or SamplingConfig(), **options)


@pytest.fixture
def mock():
    mock = MockServer()
    with run_http_server(mock) as mock.url:
        yield mock


def test_requests_are_concurrent_and_results_are_ordered(mock):
    barrier = threading.Barrier(7, timeout=30)
    mock.make_response = lambda body: (body["seed"] and barrier.wait(), echo_request(body))[1]
    completions = mock.create_sampler()(REQUESTS * 2)
    assert [completion.text for completion in completions] == [
        f"prompt {seed} of seed {seed}" for seed in range(8)
    ] * 2
    assert len(mock.bodies) == 8


@pytest.mark.parametrize(
    "failure",
    [
        make_error_response(429),
        make_error_response(503),
        make_stream_response("half", finish=None),
        make_stream_response("half", finish="abort"),
        (200, {"Content-Length": 999}, make_stream_response("half", finish=None)[2]),
        (200, {}, b'data: {"error": {"message": "out of memory"}}\n\n'),
    ],
)
def test_transient_failure_is_retried_and_persistent_failure_is_reported(mock, failure):
    mock.make_response = lambda body: failure if len(mock.bodies) < 3 else echo_request(body)
    with pytest.raises(SifError, match="returned no completion"):
        mock.create_sampler(retries=0)(REQUESTS[:1])
    assert mock.create_sampler()(REQUESTS[:1]) == [Completion("prompt 0 of seed 0", cut_off=False)]


def test_cached_completions_survive_failure(mock, tmp_path):
    cache_file = tmp_path / "state/samples.jsonl"
    mock.make_response = lambda body: (
        make_error_response(500) if body["seed"] >= 5 else echo_request(body)
    )
    with pytest.raises(SifError):
        mock.create_sampler(cache_file=cache_file, retries=0)(REQUESTS)
    cache_file.write_text(cache_file.read_text() + '\n["half a li')
    mock.make_response, mock.bodies = echo_request, []
    completions = mock.create_sampler(cache_file=cache_file)(REQUESTS)
    assert mock.create_sampler(cache_file=cache_file)(REQUESTS) == completions
    assert sorted(body["seed"] for body in mock.bodies) == [5, 6, 7]
    assert completions == mock.create_sampler()(REQUESTS)


def test_cache_key_includes_every_request_parameter(mock, tmp_path):
    mock.make_response = lambda body: make_stream_response("text", chat="messages" in body)
    sampler, request = partial(mock.create_sampler, cache_file=tmp_path / "cache"), REQUESTS[0]
    overrides = {"prompt": "other", "seed": 9, "stop": re.compile("x"), "messages": CHAT}
    sampler()([request, *(replace(request, **{name: value}) for name, value in overrides.items())])
    sampler(model="other")([request])
    sampler(sampling=SamplingConfig(temperature=0.5))([request])
    mock.url += "/other"
    sampler()([request])
    assert len(mock.bodies) == 8


@pytest.mark.parametrize(
    "chunks", [["one.\ntwo"], ["one", ".", "\n", "two"], ["on", "e.\nt", "wo"]]
)
def test_stop_pattern_is_independent_of_chunking(mock, chunks):
    mock.make_response = lambda _: make_stream_response(*chunks, finish="length")
    completions = mock.create_sampler()(
        [GenerationRequest("a", 1, re.compile(r"\.(?=\s)")), GenerationRequest("a", 1)]
    )
    assert completions == [
        Completion("one.\n", cut_off=False),
        Completion("one.\ntwo", cut_off=True),
    ]


def test_vllm_request_prefills_reply(mock):
    mock.make_response = lambda _: make_stream_response(" find", " the pan", chat=True)
    sampler = mock.create_sampler(sampling=SamplingConfig(top_k=5, top_p=0.9, max_new_tokens=7))
    assert sampler([GenerationRequest("1.", 3, messages=CHAT)]) == [
        Completion(" find the pan", cut_off=False)
    ]
    (body,) = mock.bodies
    assert body["messages"][-1] == {"role": "assistant", "content": "1."}
    assert body["continue_final_message"]
    assert body["chat_template_kwargs"] == {"enable_thinking": False}
    assert [body[name] for name in ("top_k", "top_p", "max_tokens", "seed")] == [5, 0.9, 7, 3]


def test_strict_server_gets_standard_fields_and_repeats_prefix(mock, caplog):
    def reject_unknown_fields(body):
        supported_fields = {
            "model",
            "messages",
            "max_tokens",
            "temperature",
            "top_p",
            "seed",
            "stream",
        }
        if unknown_fields := sorted(set(body) - supported_fields):
            return make_error_response(
                400, f"Unrecognized request argument supplied: {unknown_fields[0]}"
            )
        return make_stream_response("\n", "1", ". find", " the pan", chat=True)

    mock.make_response = reject_unknown_fields
    requests = [GenerationRequest("1.", seed, re.compile("\n"), CHAT) for seed in range(3)]
    completions = mock.create_sampler(sampling=SamplingConfig(top_k=5))(requests)
    assert completions == [Completion(" find the pan", cut_off=False)] * 3
    assert mock.bodies[-1]["messages"][-1]["role"] == "user"
    assert caplog.text.count("does not support `top_k`") == 1


@pytest.mark.parametrize("status", [400, 401, 404, 500])
def test_api_key_is_sent_but_never_logged_or_cached(
    mock, tmp_path, monkeypatch, caplog, capfd, status
):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("OPENAI_API_KEY", f"{API_KEY}\n")
    mock.make_response = lambda body: (
        make_error_response(status, f"key {API_KEY}") if body["seed"] else echo_request(body)
    )
    with pytest.raises(SifError) as error_info:
        mock.create_sampler(cache_file=tmp_path / "cache", retries=1, api_key_env="OPENAI_API_KEY")(
            REQUESTS[:2]
        )
    assert mock.authorization_headers == {f"Bearer {API_KEY}"}
    outputs = [caplog.text, *capfd.readouterr(), (tmp_path / "cache").read_text()]
    assert API_KEY not in "".join([*outputs, *traceback.format_exception(error_info.value)])


@pytest.mark.parametrize(
    "url",
    [
        "http://ann:secret@{}",
        "http://secret@{}",
        "http://{}/v1?key=secret",
        "{}/secret",
        "ftp://{}",
    ],
)
def test_url_with_credentials_or_invalid_scheme_is_rejected(mock, url):
    with pytest.raises(SifError, match="`base_url`") as error_info:
        ServedSampler(url.format(mock.url.removeprefix("http://")), "lm", SamplingConfig())
    assert "secret" not in str(error_info.value)


def test_connection_error_names_url():
    with socket.socket() as unlistened_socket:
        unlistened_socket.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistened_socket.getsockname()[1]}/v1"
        with pytest.raises(SifError, match=f"{url} is unreachable"):
            ServedSampler(url, "lm", SamplingConfig(), retries=0)(REQUESTS)


@pytest.mark.slow
def test_served_sampler_does_not_import_torch():
    code = "import sys, sif.io.served; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
