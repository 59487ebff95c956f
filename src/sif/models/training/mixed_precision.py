"""Mixed precision: half-precision model weights with fp32 master weights for the optimizer."""

from collections.abc import Mapping, Sequence
from functools import partial

import torch
from torch import Tensor

from sif.models.device import get_device_config
from sif.models.precision import lower_precision
from sif.models.storage import Model

RowIndex = Tensor | slice
ALL_ROWS = slice(None)


class MasterWeights:
    """Avoids casting the weights in each forward pass, while small updates accumulate in fp32.

    Frozen weights and fp32 models have no copy. For a weight in `trainable_rows`, only those rows
    are copied and trained.
    """

    def __init__(
        self,
        model: Model,
        trainable_weights: Sequence[Tensor],
        trainable_rows: Mapping[Tensor, list[int]] | None = None,
    ) -> None:
        self.parameters: list[Tensor] = []
        self._weights_and_rows: list[tuple[Tensor, RowIndex]] = []
        self._copies: list[tuple[Tensor, RowIndex, Tensor]] = []
        for weight in trainable_weights:
            master = weight
            rows: RowIndex = ALL_ROWS
            if trainable_rows and weight in trainable_rows:
                rows = torch.tensor(trainable_rows[weight], device=weight.device)
            self._weights_and_rows.append((weight, rows))
            if get_device_config().dtype != torch.float32 or rows is not ALL_ROWS:
                master = torch.nn.Parameter(weight.data[rows].float())
                weight.register_post_accumulate_grad_hook(partial(_move_gradient, master, rows))
                self._copies.append((weight, rows, master))
            self.parameters.append(master)
        lower_precision(model)

    def write_gradients(self, loss: Tensor, buffers: list[Tensor]) -> None:
        """Overwrite `buffers`, one for each of `parameters`, with the gradients of `loss`."""
        weights, row_indices = zip(*self._weights_and_rows, strict=True)
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        row_gradients = [
            gradient[rows] for gradient, rows in zip(gradients, row_indices, strict=True)
        ]
        torch._foreach_copy_(buffers, row_gradients)

    @torch.no_grad()
    def update_model(self) -> None:
        weights, masters = [], []
        for weight, rows, master in self._copies:
            if rows is ALL_ROWS:
                weights.append(weight)
                masters.append(master)
            else:
                weight[rows] = master.to(weight.dtype)
        if weights:
            torch._foreach_copy_(weights, masters)

    def state_dict(self) -> list[Tensor]:
        return [master.detach() for master in self.parameters]

    @torch.no_grad()
    def load_state_dict(self, state: Sequence[Tensor]) -> None:
        for master, values in zip(self.parameters, state, strict=True):
            master.copy_(values)
        self.update_model()


def _move_gradient(master: Tensor, rows: RowIndex, weight: Tensor) -> None:
    """Accumulate micro-batches in fp32, and free the half-precision gradient immediately."""
    assert weight.grad is not None
    gradient = weight.grad[rows]
    master.grad = gradient.float() if master.grad is None else master.grad.add_(gradient)
    weight.grad = None
