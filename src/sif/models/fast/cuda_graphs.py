"""Capturing a function as CUDA graphs, and deciding whether to do so on this device."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import torch
from platformdirs import user_cache_path
from torch import Tensor

from sif.config.base import CUDA_GRAPHS_VARIABLE
from sif.errors import SifError
from sif.models.device import get_device_config

log = logging.getLogger(__name__)

InputShapes = tuple[torch.Size, ...]


class GraphedFunction:
    """Copies the inputs into device buffers, one set per shape, and calls `function` on them.

    If CUDA graphs are enabled, a shape's first call is the eager warm-up, its second is captured,
    and all later calls replay the graph. The graphs share a memory pool, so `function` must write
    its results into tensors that were allocated before.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._buffers: dict[InputShapes, list[Tensor]] = {}
        self._graphs: dict[InputShapes, torch.cuda.CUDAGraph] = {}
        self._stream = torch.cuda.Stream() if are_graphs_enabled() else None

    def __call__(self, *inputs: Tensor) -> None:
        shapes, device = tuple(tensor.shape for tensor in inputs), get_device_config().device
        if is_new_shape := shapes not in self._buffers:
            self._buffers[shapes] = [torch.empty_like(tensor, device=device) for tensor in inputs]
        buffers = self._buffers[shapes]
        for buffer, tensor in zip(buffers, inputs, strict=True):
            is_upload = buffer.is_cuda and tensor.is_cpu
            buffer.copy_(tensor.pin_memory() if is_upload else tensor, non_blocking=True)

        if self._stream and not is_new_shape and shapes not in self._graphs:
            self._capture_graph(shapes, self._stream)
        if graph := self._graphs.get(shapes):
            graph.replay()
        elif self._stream:
            with _use_stream(self._stream):
                self._function(*buffers)
        else:
            self._function(*buffers)

    def _capture_graph(self, shapes: InputShapes, stream: torch.cuda.Stream) -> None:
        """Capture a graph for `shapes`. If that fails, this and all later calls run eagerly."""
        graph = torch.cuda.CUDAGraph()
        pool = next((captured_graph.pool() for captured_graph in self._graphs.values()), None)
        try:
            with _use_stream(stream), torch.cuda.graph(graph, pool, stream), _forbid_host_sync():
                self._function(*self._buffers[shapes])
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            log.warning("CUDA graph capture failed, so steps run eagerly: %s", cause)
            self._graphs.clear()
            self._stream = None
            _reset_generator_capture_state()
        else:
            self._graphs[shapes] = graph


def are_graphs_enabled() -> bool:
    value = (os.environ.get(CUDA_GRAPHS_VARIABLE) or "auto").lower()
    if value not in ("auto", "true", "false"):
        raise SifError(f"{CUDA_GRAPHS_VARIABLE} is {value!r}. Set it to auto, true or false.")
    if get_device_config().device.type != "cuda":
        return False
    return value == "true" or (value == "auto" and get_marker_path().exists())


def get_marker_path() -> Path:
    """The file by which `sif check` enables graphs for this GPU, precision and torch version."""
    name = f"{get_device_config().name},{get_device_config().precision},torch {torch.__version__}"
    return user_cache_path("sif") / "cuda_graphs" / quote(name, safe=" ,+")


@contextmanager
def _use_stream(stream: torch.cuda.Stream) -> Iterator[None]:
    """Order the block's work after the current stream's earlier work and before its later work."""
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        torch.cuda.current_stream().wait_stream(stream)


@contextmanager
def _forbid_host_sync() -> Iterator[None]:
    """Raise in Python before a synchronizing call reaches CUDA and invalidates the capture."""
    previous_mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # torch warns that the mode is experimental
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(previous_mode)


def _reset_generator_capture_state() -> None:
    """An invalidated capture leaves the generator in capture mode, where eager dropout raises."""
    generator = torch.cuda.default_generators[torch.cuda.current_device()]
    generator.graphsafe_set_state(generator.clone_state())
