"""Centering logits at zero, where half precision has the finest resolution.

GPT-2's logits are near -100, where bf16's spacing is 0.5. Subtracting one vector from every row of
the output layer shifts a position's logits equally, so the probabilities do not change.
"""

from typing import Any

import torch
from torch import Tensor

from sif.models.device import get_device_config
from sif.models.storage import Model

# None of these applies a nonlinearity after the output layer.
UNCENTERED_MODEL_TYPES = ("gpt2", "gpt_neo", "gpt_neox")
ROW_STRIDE = 64  # the mean of a strided subset of rows is accurate enough


def needs_centering(config: Any) -> bool:
    return (
        config.model_type in UNCENTERED_MODEL_TYPES and get_device_config().dtype != torch.float32
    )


@torch.no_grad()
def center_weights(model: Model) -> None:
    """Center the output layer's weights for inference, before they are cast to half precision."""
    if needs_centering(model.config):
        layer = model.get_output_embeddings()
        weight = layer.weight.float()
        centered_weight = (weight - weight.mean(dim=0)).to(layer.weight.dtype)
        layer.weight = torch.nn.Parameter(centered_weight)  # unties it from the input embeddings


def center_logits(model: Model) -> None:
    """Center the logits in the forward pass for training. The saved weights are unaffected."""
    layer = model.get_output_embeddings()
    if needs_centering(model.config) and type(layer) is torch.nn.Linear and layer.bias is None:
        layer.__class__ = CenteredLinear


class CenteredLinear(torch.nn.Linear):
    def forward(self, hidden_states: Tensor) -> Tensor:
        """`addmm` subtracts in fp32, before it rounds."""
        rows = hidden_states.flatten(0, -2)
        means = rows.detach() @ self.weight.detach()[::ROW_STRIDE].mean(dim=0, keepdim=True).T
        return torch.addmm(-means, rows, self.weight.T).view(*hidden_states.shape[:-1], -1)
