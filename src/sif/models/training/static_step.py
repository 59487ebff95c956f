"""A training step's forward and backward pass, with fixed buffers and no host synchronization."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from sif.models.device import get_device_config
from sif.models.fast.cuda_graphs import GraphedFunction
from sif.models.fast.static_batch import StaticBatch, collate_examples
from sif.models.training.mixed_precision import MasterWeights

StaticLosses = Callable[[StaticBatch], Tensor]
"""Returns each example's loss. It must not read a tensor's values on the host."""


class StaticStep:
    """Sets the master weights' gradients to those of a batch's mean loss, in a single pass."""

    def __init__(
        self, compute_losses: StaticLosses, master_weights: MasterWeights, scaler: torch.GradScaler
    ) -> None:
        self._parameters = master_weights.parameters
        self._gradients = gradients = [
            torch.zeros_like(master) for master in master_weights.parameters
        ]
        self._loss = loss = torch.zeros((), device=get_device_config().device)

        # A bound method would form a reference cycle, which delays freeing the GPU memory.
        def compute_gradients(*inputs: Tensor) -> None:
            with get_device_config().autocast():
                mean_loss = compute_losses(StaticBatch(*inputs)).mean()
            master_weights.write_gradients(scaler.scale(mean_loss), gradients)
            loss.copy_(mean_loss.detach())

        self._compute_gradients = GraphedFunction(compute_gradients)

    def __call__(self, examples: Sequence[Any]) -> Tensor:
        """Return the mean loss, on the device."""
        self._compute_gradients(*collate_examples(examples))
        for parameter, gradient in zip(self._parameters, self._gradients, strict=True):
            parameter.grad = gradient
        return self._loss.clone()
