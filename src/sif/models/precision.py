"""Casting a model to the device's dtype, except for modules that would overflow in it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from sif.models.device import get_device_config


def lower_precision(model: Any) -> None:
    """Cast the parameters only: buffers such as rotary frequencies need full precision."""
    for name, weight in model.named_parameters():
        weight.data = weight.data.to(
            torch.float32 if _needs_fp32(model, name) else get_device_config().dtype
        )
    exempt_from_autocast(model)


def exempt_from_autocast(model: Any) -> None:
    """Disable autocast in layers that need fp32, which it would otherwise run in half precision."""
    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Linear) and _needs_fp32(model, name):
            layer.forward = partial(_forward_in_fp32, layer.forward)  # type: ignore[method-assign]


def _needs_fp32(model: Any, name: str) -> bool:
    """Whether `from_pretrained` keeps `name` in fp32, as for T5's feed-forward output layer."""
    fp32_modules = list(getattr(model, "_keep_in_fp32_modules_strict", None) or ())
    if get_device_config().dtype == torch.float16:
        fp32_modules += getattr(model, "_keep_in_fp32_modules", None) or ()
    return any(f".{module_name}." in f".{name}." for module_name in fp32_modules)


def _forward_in_fp32(forward: Callable[[Tensor], Tensor], hidden_states: Tensor) -> Tensor:
    with torch.autocast(hidden_states.device.type, enabled=False):
        return forward(hidden_states.float())
