"""A PyTorch module as a network, and a batch as a step of PyTorch's autograd."""

import tempfile
import warnings
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from fascicle._batch import Batch
from fascicle._core import Error
from fascicle._files import read_model
from fascicle._network import Network
from fascicle._record import warn
from fascicle._torch_shapes import input_shape, time_axis, zeros_for

__all__ = ["Function", "Module", "network"]


def network(module: torch.nn.Module, example: torch.Tensor | tuple[torch.Tensor, ...] | None = None) -> Network:
    """The network that a module is in evaluation mode, with a copy of its weights. This needs the package onnx.

    `example` is an input, with its batch axis. It may be left out if the module's layers tell its shape.
    """
    modes = [(layer, layer.training) for layer in module.modules()]
    module.eval()
    try:
        return _exported(module, example)
    finally:
        for layer, training in modes:
            layer.training = training


def _exported(module: torch.nn.Module, example: torch.Tensor | tuple[torch.Tensor, ...] | None) -> Network:
    open_axes = {}
    if example is None:
        example = zeros_for(module, input_shape(module))
        # The length of this sequence is made up, so the network must not depend on it.
        if (time := time_axis(module)) is not None:
            open_axes = {"input": {time: "steps"}}
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        # The TorchScript exporter calls itself deprecated, but the newer one unrolls an RNN and takes seconds.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size")
            # PyTorch's own layers check their sizes, which the tracer takes for control flow.
            warnings.filterwarnings("ignore", category=torch.jit.TracerWarning, module=r"torch\.nn\.")
            inputs = example if isinstance(example, tuple) else (example,)
            torch.onnx.export(module, inputs, file.name, input_names=["input"], dynamic_axes=open_axes, dynamo=False)
        try:
            model = read_model(file.name)
        except Error as error:
            raise Error(str(error).replace(file.name, type(module).__name__)) from None
    warn(model.remarks)
    return model.network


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
