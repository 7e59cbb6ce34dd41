"""A batch as a step of PyTorch's autograd."""

from typing import Any

import torch
from torch.autograd.function import once_differentiable

from fascicle._batch import Batch

__all__ = ["Function", "Module"]


class Function(torch.autograd.Function):
    """`Function.apply(batch, parameters, inputs)` runs from zero state, and is differentiable by both tensors.

    `parameters` is [instances, parameters], or one row for all. They overwrite the batch's, as the run does its state.
    """

    @staticmethod
    def forward(ctx: Any, batch: Batch, parameters: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        ctx.batch = batch
        ctx.save_for_backward(parameters, inputs)
        with batch._handle.lock:
            batch.parameters = parameters.contiguous()
            batch.reset()
            return batch.run(inputs.contiguous())

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_outputs: torch.Tensor) -> tuple[None, torch.Tensor, torch.Tensor | None]:
        batch = ctx.batch
        parameters, inputs = ctx.saved_tensors
        with batch._handle.lock:
            batch.parameters = parameters.contiguous()  # it may have run with others since
            by_parameters, by_inputs = batch.backward(
                inputs.contiguous(), by_outputs.contiguous(), by_inputs=ctx.needs_input_grad[2]
            )
        return None, _like(parameters, by_parameters), None if by_inputs is None else _like(inputs, by_inputs)


def _like(tensor: torch.Tensor, by_instance: torch.Tensor) -> torch.Tensor:
    """What all instances share has the sum of their gradients."""
    gradient = by_instance if by_instance.numel() == tensor.numel() else by_instance.sum(0)
    return gradient.reshape(tensor.shape).to(tensor)


class Module(torch.nn.Module):
    """Takes the inputs of `Batch.run` to [instances, samples, outputs], from zero state.

    `weight` starts as the batch's [instances, parameters], on its CUDA device or else on the host.
    """

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self._batch = batch
        device = batch.device if batch.device.startswith("cuda") else "cpu"
        weight = torch.empty(batch.instances, batch.parameter_count, dtype=torch.float32, device=device)
        batch.copy_parameters(weight)
        self.weight = torch.nn.Parameter(weight[:1].clone() if batch._options.get("shared_weights") else weight)

    @property
    def batch(self) -> Batch:
        """The batch, given the weights as they are now: to step or to save."""
        self._batch.parameters = self.weight
        return self._batch

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return Function.apply(self._batch, self.weight, inputs)

    def extra_repr(self) -> str:
        return repr(self._batch)
