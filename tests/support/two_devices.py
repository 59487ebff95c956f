"""Simulating a GPU on the CPU: its code paths, and its errors for tensors on different devices."""

import sys

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from sif.bundle import PACKAGE
from sif.models.device import DeviceConfig

TENSOR_FACTORIES = {
    "arange",
    "as_tensor",
    "empty",
    "eye",
    "full",
    "linspace",
    "ones",
    "rand",
    "randint",
}
TENSOR_FACTORIES |= {"randn", "randperm", "tensor", "zeros"}


class SimulatedGpuConfig(DeviceConfig):
    """Selects the GPU code paths while the tensors stay on the CPU."""

    is_gpu = True


class DeviceMismatchDetector(TorchFunctionMode):
    """Records the source lines at which a GPU would raise a device mismatch error.

    A tensor is a host tensor if code under `source_path` creates it without a device or moves it to
    the CPU, or if it is computed only from host tensors. All others count as GPU tensors.
    """

    def __init__(self, source_path=PACKAGE):
        super().__init__()
        self.mismatches, self._source_path, self._on_host = (
            set(),
            str(source_path),
            WeakIdKeyDictionary(),
        )

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        result = function(*args, **kwargs)
        caller = sys._getframe(1)
        is_project_call = caller.f_code.co_filename.startswith(self._source_path)
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
        on_host = [tensor in self._on_host for tensor in tensors]

        if name in ("to", "cpu") and (is_project_call or on_host[0]):
            if name == "cpu" or any(isinstance(leaf, str) and leaf == "cpu" for leaf in leaves):
                return self._mark_as_host(result.clone())
            if any(isinstance(leaf, torch.device) for leaf in leaves):
                return result.clone()
        if name in TENSOR_FACTORIES and is_project_call and "device" not in kwargs:
            return self._mark_as_host(result)
        if name == "numpy" and is_project_call and not on_host[0]:
            self._record_mismatch(name, caller)
        if on_host and all(on_host):
            return self._mark_as_host(result)
        if name == "__getitem__":  # an index may be a host tensor
            on_host = on_host[:1]
        if name != "copy_" and any(
            is_host and tensor.ndim for is_host, tensor in zip(on_host, tensors, strict=False)
        ):
            self._record_mismatch(name, caller)
        return result

    def _mark_as_host(self, result):
        self._on_host.update(
            {leaf: True for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor)}
        )
        return result

    def _record_mismatch(self, name, frame):
        while frame.f_back and not frame.f_code.co_filename.startswith(self._source_path):
            frame = frame.f_back
        self.mismatches.add(f"{frame.f_code.co_filename}:{frame.f_lineno}: {name}")
