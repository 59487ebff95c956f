"""Sampling from a model behind an OpenAI-compatible server, such as vLLM. It needs no torch."""

import hashlib
import json
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from sif.config.models import SamplingConfig, ServerConfig
from sif.io.files import StrPath
from sif.io.urls import check_base_url
from sif.models.completion_checks import check_completions
from sif.models.interfaces import Completion, GenerationRequest
from sif.models.server.completions import Server

EARLY_CHECK_COMPLETION_COUNT = 16
"""The completion count at which `check_completions` first runs, to limit a failing job's cost."""


class ServedSampler:
    """Generates completions on a server. Those stored in `cache_file` are not requested again.

    `server_options` are the other fields of `ServerConfig`, such as `api_key_env` and `dialect`.
    """

    def __init__(
        self,
        base_url: str,
        model: str,
        sampling: SamplingConfig,
        cache_file: StrPath | None = None,
        concurrency: int = 16,
        retries: int = 6,
        **server_options: Any,
    ) -> None:
        base_url = check_base_url(base_url)
        config = ServerConfig(concurrency=concurrency, **server_options)
        self._server = Server(base_url, model, sampling, retries, config)
        request_params = sorted(config.get_request_params().items())
        self._cache_key_prefix = base_url, model, sampling.model_dump(), *request_params
        self._cache = CompletionCache(cache_file)
        self._concurrency = concurrency

    def __call__(self, requests: Sequence[GenerationRequest]) -> list[Completion]:
        cache_keys = [self._compute_cache_key(request) for request in requests]
        completions = {
            key: self._cache.completions[key]
            for key in cache_keys
            if key in self._cache.completions
        }
        uncached_requests = {
            key: request
            for key, request in zip(cache_keys, requests, strict=True)
            if key not in completions
        }
        if uncached_requests:
            self._request_completions(list(uncached_requests.items()), completions)
        check_completions(completions.values())
        return [completions[key] for key in cache_keys]

    def _request_completions(
        self,
        pending_requests: list[tuple[str, GenerationRequest]],
        completions: dict[str, Completion],
    ) -> None:
        """Add a completion for each (cache key, request) in `pending_requests` to `completions`."""
        cancelled = threading.Event()
        # The first request is sent alone, to detect connection errors and the server's dialect.
        completions[pending_requests[0][0]] = self._request_completion(
            *pending_requests[0], cancelled
        )
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            cache_key_by_future = {
                pool.submit(self._request_completion, key, request, cancelled): key
                for key, request in pending_requests[1:]
            }
            for future in tqdm(
                as_completed(cache_key_by_future),
                "sampling",
                len(pending_requests),
                initial=1,
                unit="text",
            ):
                completions[cache_key_by_future[future]] = future.result()
                if len(completions) == EARLY_CHECK_COMPLETION_COUNT and any(
                    completion.failure for completion in completions.values()
                ):
                    check_completions(completions.values())
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)  # requests in flight finish and are cached

    def _request_completion(
        self, key: str, request: GenerationRequest, cancelled: threading.Event
    ) -> Completion:
        completion = self._server.request_completion(request, cancelled)
        if not completion.is_empty and not completion.failure:
            self._cache.add_completion(key, completion)
        return completion

    def _compute_cache_key(self, request: GenerationRequest) -> str:
        stop = request.stop and (request.stop.pattern, request.stop.flags)
        key_fields = *self._cache_key_prefix, request.messages, request.prompt, request.seed, stop
        return hashlib.sha256(json.dumps(key_fields).encode()).hexdigest()


class CompletionCache:
    """Generated texts by key, stored in a JSON Lines file."""

    def __init__(self, path: StrPath | None) -> None:
        self._path = Path(path) if path else None
        self._lock = threading.Lock()
        self.completions: dict[str, Completion] = {}
        if self._path and self._path.exists():
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError):  # a killed job can leave a truncated line
                    key, text, cut_off = json.loads(line)
                    if text.strip():
                        self.completions[key] = Completion(text, cut_off)

    def add_completion(self, key: str, completion: Completion) -> None:
        self.completions[key] = completion
        if self._path:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, self._path.open("a") as file:
                file.write(f"\n{json.dumps([key, completion.text, completion.cut_off])}")
