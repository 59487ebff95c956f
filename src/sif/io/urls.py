"""Validating a server's URL before it is requested, logged or stored."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from sif.errors import SifError


def check_base_url(url: str) -> str:
    """Return `url` without a trailing slash. Errors omit it, as it may contain a secret."""
    if any(character in url for character in "@?#"):
        raise SifError(
            "`base_url` must not contain a user name, password or query, since it is written to "
            "logs and results. Set `api_key_env` to an environment variable with the API key."
        )
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SifError(
            "`base_url` is not an HTTP URL. Expected a value like http://localhost:8000/v1."
        )
    return url.rstrip("/")


def is_openai_url(url: str) -> bool:
    """Whether `url` is OpenAI's API over HTTPS, or a regional host such as eu.api.openai.com."""
    parts = urlsplit(url)
    return parts.scheme == "https" and f".{parts.hostname}".endswith(".api.openai.com")


def is_loopback_url(url: str) -> bool:
    """Whether `url` is local. This includes 0.0.0.0, which servers print as their address."""
    host = (urlsplit(url).hostname or "").removesuffix(".")
    try:
        address = ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
