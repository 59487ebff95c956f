"""Credential scoping by host, and proxy selection. Only loopback is contacted."""

import httpx2
import pytest

from loopback import run_http_server
from mock_server import REQUESTS, make_error_response, make_stream_response
from sif.config.models import SamplingConfig
from sif.errors import SifError
from sif.io.urls import is_loopback_url, is_openai_url
from sif.models.server.client import create_client
from sif.models.server.sampler import ServedSampler


@pytest.fixture(autouse=True)
def account_variables(monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: secret\nauthorization: Bearer secret")
    monkeypatch.setenv("LAB_API_KEY", "lab-key")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(("api_key_env", "expected"), [(None, "none"), ("LAB_API_KEY", "lab-key")])
def test_other_hosts_get_only_the_named_key(api_key_env, expected):
    headers = []
    with run_http_server(
        lambda request: headers.append(request.headers) or make_stream_response("a")
    ) as url:
        ServedSampler(url, "lm", SamplingConfig(), api_key_env=api_key_env)(REQUESTS[:1])
    assert headers[0].get_all("Authorization") == [f"Bearer {expected}"]
    assert "secret" not in str(headers[0])


def test_openai_client_has_the_account_settings():
    client = ServedSampler("https://api.openai.com/v1", "lm", SamplingConfig())._server._client
    assert (client.api_key, client.organization) == ("secret-API_KEY", "secret-ORG_ID")
    assert not client._client.event_hooks["request"]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://API.openai.com:443/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://myapi.openai.com/v1", False),
        ("https://gateway.example/api.openai.com", False),
    ],
)
def test_is_openai_url(url, expected):
    assert is_openai_url(url) == expected


def test_is_loopback_url():
    hosts = ["localhost", "LOCALHOST.", "lm.localhost", "127.8.0.1", "[::1]", "0.0.0.0"]
    assert all(is_loopback_url(f"http://{host}:8000/v1") for host in hosts)
    assert not any(is_loopback_url(f"http://{host}") for host in ("localhost.example", "192.0.2.1"))


@pytest.mark.parametrize("variable", ["http_proxy", "all_proxy"])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_loopback_bypasses_the_proxy(monkeypatch, variable, host):
    with (
        run_http_server(lambda _: make_stream_response("proxy")) as proxy,
        run_http_server(lambda _: make_stream_response("server")) as url,
    ):
        monkeypatch.setenv(variable, proxy)
        sampler = ServedSampler(url.replace("127.0.0.1", host), "lm", SamplingConfig())
        assert sampler(REQUESTS[:1])[0].text == "server"


def test_remote_client_is_configured_with_the_proxy(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:3128")
    url = "http://lm.example/v1"
    transport = create_client(url, None, 0)._client._transport_for_url(httpx2.URL(url))
    assert transport._pool._proxy_url.port == 3128


def test_missing_key_error_names_the_setting():
    with run_http_server(lambda _: make_error_response(401)) as url:
        with pytest.raises(SifError, match=r"No API key was sent.*`api_key_env`"):
            ServedSampler(url, "lm", SamplingConfig())(REQUESTS)
        with pytest.raises(SifError, match="SIF_UNSET_KEY is not set"):
            ServedSampler(url, "lm", SamplingConfig(), api_key_env="SIF_UNSET_KEY")
