"""The HTTP client for a model server: which credentials it sends, and whether it uses a proxy."""

import os
import re

import httpx2
import openai

from sif.errors import SifError
from sif.io.urls import is_loopback_url, is_openai_url

OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
ALLOWED_HEADERS = {
    "accept",
    "accept-encoding",
    "authorization",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
}


def get_key_variable(base_url: str, api_key_env: str | None) -> str | None:
    """Return the environment variable whose value may be sent to `base_url`, if any."""
    return api_key_env or (OPENAI_KEY_VARIABLE if is_openai_url(base_url) else None)


def read_api_key(variable: str) -> str:
    if not (key := os.environ.get(variable, "").strip()):
        raise SifError(
            f"The environment variable {variable} is not set. Set it to the server's API key, "
            "or name another variable with `api_key_env`."
        )
    if not re.fullmatch("[!-~]+", key):
        raise SifError(f"{variable} contains a character that is not valid in an API key.")
    return key


def create_client(base_url: str, api_key: str | None, retries: int) -> openai.OpenAI:
    api_key = api_key or "none"  # the SDK would otherwise read OPENAI_API_KEY
    http_client = openai.DefaultHttpxClient(
        # An explicit transport disables the proxy variables, but not SSL_CERT_FILE.
        transport=httpx2.HTTPTransport() if is_loopback_url(base_url) else None,
        event_hooks={"request": [] if is_openai_url(base_url) else [_remove_account_headers]},
    )
    return openai.OpenAI(
        base_url=base_url,
        api_key=api_key,
        default_headers={"Authorization": f"Bearer {api_key}"},  # overrides OPENAI_CUSTOM_HEADERS
        max_retries=retries,
        http_client=http_client,
    )


def _remove_account_headers(request: httpx2.Request) -> None:
    """The SDK adds headers from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS."""
    for name in set(request.headers) - ALLOWED_HEADERS:
        del request.headers[name]
