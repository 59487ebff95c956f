"""Prepacking weights into oneDNN's blocked layout, for inference on a CPU."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from transformers import AutoConfig
from transformers.pytorch_utils import Conv1D

from sif.io.files import StrPath
from sif.models.device import get_device_config
from sif.models.fast import logit_centering, packing
from sif.models.fast.huge_pages import discard_pages, reserve_huge_pages
from sif.models.hub.loading import find_base_directory
from sif.models.storage import Model

SAFETENSORS_DTYPES = {"F32": torch.float32, "BF16": torch.bfloat16}
TYPICAL_ROW_COUNT = 128  # oneDNN's hint for the layout; any number of rows works
# Only the LM head has more outputs. Above TYPICAL_ROW_COUNT rows, they would exceed the CPU cache.
MAX_UNCHUNKED_OUTPUT_SIZE = 16384


class PrepackedLinear(torch.nn.Module):
    """Reorders the weights once. In a small batch, reordering dominates a CPU matmul's cost."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        weight = weight.contiguous()
        reserve_huge_pages(weight.nbytes)
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROW_COUNT)
        self.bias = bias

    def forward(self, rows: Tensor) -> Any:
        if len(self._weight) > MAX_UNCHUNKED_OUTPUT_SIZE and rows.shape[1] > TYPICAL_ROW_COUNT:
            chunks = rows.tensor_split(math.ceil(rows.shape[1] / TYPICAL_ROW_COUNT), dim=1)
            return torch.cat([self.forward(chunk) for chunk in chunks], dim=1)
        return torch.ops.mkldnn._linear_pointwise(rows, self._weight, self.bias, "none", [], "")

    def forward_and_add(self, addend: Tensor, rows: Tensor) -> Any:
        """`addend + self(rows)`, rounded only once."""
        return torch.ops.mkldnn._linear_pointwise.binary(
            rows, addend, self._weight, self.bias, "add"
        )


def recover_fp32_logits(layer: Any, inputs: tuple[Tensor], logits: Tensor) -> Tensor:
    """A forward hook for fp32 logits: a second matmul computes the half-precision rounding error.

    Otherwise logits near 20 have a spacing of 1/8, which causes ties between scores.
    """
    if logits.dtype == torch.float32 or not logits.numel():
        return logits
    if isinstance(layer, PrepackedLinear):
        return logits.float().add_(layer.forward_and_add(-logits, inputs[0]))
    if layer.bias is not None:
        return logits
    return logits.float().add_(torch.addmm(-logits[0], inputs[0][0], layer.weight.T))


def select_loading_dtype(model_directory: StrPath) -> torch.dtype:
    """The stored dtype if prepacking or centering casts the weights, else the device's dtype."""
    if not find_base_directory(model_directory) and (
        stored_dtype := _read_stored_dtype(model_directory)
    ):
        config = AutoConfig.from_pretrained(model_directory)
        # Casting during loading would hold the model in memory in both dtypes at once.
        if (packing.supports_packing(config) and _can_prepack()) or logit_centering.needs_centering(
            config
        ):
            return stored_dtype
    return get_device_config().dtype


@torch.no_grad()
def prepack_weights(model: Model) -> None:
    """Convert one layer at a time, so that the weights are never in memory twice."""
    if not _can_prepack():
        return
    reference_counts = Counter(
        weight.data_ptr() for _, weight in model.named_parameters(remove_duplicate=False)
    )
    layer_names = [
        name
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear | Conv1D)
    ]
    for name in layer_names:
        layer = model.get_submodule(name)
        weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
        cast_weight = weight.to(get_device_config().dtype)
        model.set_submodule(name, PrepackedLinear(cast_weight, layer.bias))
        if cast_weight is not weight:  # malloc would keep its freed pages resident
            discard_pages(cast_weight)
        if reference_counts[weight.data_ptr()] == 1:
            discard_pages(weight)


def _can_prepack() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return not get_device_config().is_gpu and is_x86 and torch.backends.mkldnn.is_available()


def _read_stored_dtype(model_directory: StrPath) -> torch.dtype | None:
    dtype_names = set()
    for path in Path(model_directory).glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            dtype_names |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    return SAFETENSORS_DTYPES.get(dtype_names.pop()) if len(dtype_names) == 1 else None
