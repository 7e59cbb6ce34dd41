"""The mid-size workloads in PyTorch: batched products and grouped convolutions, with a whole call as one CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch
from bursts import Timer, time_bursts
from midsize import ADAM_RATE, KERNEL, Layer, Problem, Shape, adam_update, gru_step
from models import RATE, Array
from on_torch import DEVICE, as_graph, wait
from torch.nn import functional

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "sigmoid": torch.sigmoid}


class Networks:
    """All instances. Values are [instances, rows, columns], and maps [images, instances x channels, rows, columns]."""

    def __init__(self, shape: Shape, precision: str, form: str, compiled: bool) -> None:
        self.shape, self.broadcast = shape, form == "broadcast"
        self.memory_format = torch.channels_last if form == "channels last" else torch.contiguous_format
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.activate = ACTIVATIONS[shape.activation]
        # A recurrent net's steps, unrolled and with their gradients, would take minutes to compile.
        self.advance = torch.compile(self.step, dynamic=False) if compiled else self.step

    def to_device(self, name: str, array: Array) -> Array:
        """Inference streams weights that are already rounded."""
        tensor = torch.tensor(array, device=DEVICE, dtype=torch.float32 if self.shape.learns else self.dtype)
        if name == "kernels":
            tensor = tensor.permute(0, 4, 3, 1, 2).flatten(0, 1).clone(memory_format=self.memory_format)
        return tensor.requires_grad_(self.shape.learns)

    def to_host(self, name: str, tensor: Array) -> Array:
        if name == "kernels":
            tensor = tensor.reshape(self.shape.instances, -1, tensor.shape[1], KERNEL, KERNEL).permute(0, 3, 4, 2, 1)
        return tensor.detach().cpu().numpy()

    def samples_to_device(self, array: Array) -> Array:
        """Images get their channel first, and a recurrent net's rows are ordered by step."""
        tensor = torch.tensor(array, device=DEVICE)
        if tensor.ndim == 5:
            return tensor.reshape(*tensor.shape[:2], 1, *tensor.shape[2:4])
        return tensor.transpose(1, 2).flatten(1, 2).contiguous() if tensor.ndim == 4 else tensor

    def add_product(self, start: Array, values: Array, weights: Array) -> Array:
        if self.broadcast:
            return start + (values[..., None] * weights[:, None]).sum(2)
        if self.shape.instances == 1:  # cuBLASLt then adds the biases in its epilogue
            return torch.addmm(start[0].squeeze(0), values[0], weights[0])[None]
        return torch.baddbmm(start, values, weights)

    def step(self, given: Array, state: Array, layer: Layer) -> Array:
        if "context_biases" not in layer:
            return self.activate(self.add_product(given, state, layer["context"]))
        recalled = self.add_product(layer["context_biases"], state, layer["context"])
        return gru_step(given, recalled, state, torch.sigmoid, self.activate)

    def recur(self, from_below: Array, layer: Layer) -> Array:
        """Only the context's product is left in the loop."""
        steps = from_below.unflatten(1, (self.shape.steps, -1)).unbind(1)
        states = [torch.zeros_like(steps[0][..., : layer["context"].shape[1]])]
        for given in steps:
            states.append(self.advance(given, states[-1], layer))
        return torch.cat(states[1:], 1)

    def convolve_and_pool(self, images: Array, layer: Layer) -> Array:
        groups = images.shape[1] // layer["kernels"].shape[1]
        pooled = functional.max_pool2d(functional.conv2d(images, layer["kernels"], groups=groups), 2)
        # The same as before the pooling, on a quarter of the values.
        return self.activate(pooled + layer["biases"].reshape(-1, 1, 1))

    def outputs(self, layers: list[Layer], inputs: Array) -> Array:
        instances, values = self.shape.instances, inputs.to(self.dtype)
        for number, stored in enumerate(layers, 1):
            layer = {name: tensor.to(self.dtype) for name, tensor in stored.items()}
            if "kernels" in layer:
                values = self.convolve_and_pool(values, layer)
                continue
            if values.ndim == 4:
                values = values.unflatten(1, (instances, -1)).permute(1, 0, 3, 4, 2).flatten(2)
            values = self.add_product(layer["biases"], values.expand(instances, -1, -1), layer["weights"])
            if "context" in layer:
                values = self.recur(values, layer)
            elif number < len(layers) or not self.shape.linear_outputs:
                values = self.activate(values)
        return values.float()

    def errors(self, layers: list[Layer], inputs: Array, targets: Array) -> Array:
        return (self.outputs(layers, inputs) - targets).square().mean((1, 2))

    def total_error(self, layers: list[Layer], inputs: Array, targets: Array) -> Array:
        return self.errors(layers, inputs, targets).sum()


class CompiledAdam:
    """Inductor makes a kernel for each tensor, which for a few large ones can beat the fused optimizer."""

    def __init__(self, weights: list[Array]) -> None:
        self.weights = weights
        self.states = [(each.detach(), torch.zeros_like(each), torch.zeros_like(each)) for each in weights]
        self.count = torch.zeros((), device=DEVICE)
        self.update = torch.compile(self.update_in_place, dynamic=False)

    @staticmethod
    def update_in_place(states: list[tuple[Array, ...]], gradients: list[Array], count: Array) -> None:
        count.add_(1)
        for state, gradient in zip(states, gradients):
            for tensor, new in zip(state, adam_update(state, gradient, count)):
                tensor.copy_(new)

    def step(self) -> None:
        self.update(self.states, [each.grad for each in self.weights], self.count)


def epoch_of(shape: Shape, total_error: Callable[..., Array], layers: list[Layer], mode: str) -> Callable[..., None]:
    weights = [tensor for layer in layers for tensor in layer.values()]
    if shape.call == "backprop":
        step = torch.optim.SGD(weights, RATE, fused=True).step
    elif mode == "compile with Adam":
        step = CompiledAdam(weights).step
    else:
        step = torch.optim.Adam(weights, ADAM_RATE, fused=True, capturable=DEVICE == "cuda").step

    def epoch(inputs: Array, targets: Array) -> None:
        for minibatch in zip(inputs, targets):
            for tensor in weights:
                tensor.grad = None
            total_error(layers, *minibatch).backward()
            step()

    return epoch


def prepare(problem: Problem, precision: str, mode: str, form: str) -> Timer:
    """The mode is graph, compile, or compile with Adam, which compiles the optimizer too."""
    shape, compiled = problem.shape, mode != "graph"
    networks = Networks(shape, precision, form, compiled and shape.recurrent)
    layers = [{name: networks.to_device(name, array) for name, array in layer.items()} for layer in problem.layers]
    inputs, targets = networks.samples_to_device(problem.inputs), networks.samples_to_device(problem.targets)
    function: Callable[..., Array] = networks.total_error
    if not shape.learns:
        function = networks.outputs if shape.call == "run" else networks.errors
    if compiled and not shape.recurrent:
        function = torch.compile(function, dynamic=False)
    if shape.learns:
        call = as_graph(partial(epoch_of(shape, function, layers, mode), inputs, targets))
        call()
        problem.check_training([{name: networks.to_host(name, each) for name, each in one.items()} for one in layers])
    else:
        call = as_graph(partial(function, layers, *([inputs] if shape.call == "run" else [inputs[0], targets[0]])))
        problem.check_inference(call().cpu().numpy(), precision)
    torch.cuda.empty_cache()
    return partial(time_bursts, call, wait)


def preparations(family: str, problem: Problem, precision: str) -> dict[str, Callable[[], Timer]]:
    shape = problem.shape
    modes = ["graph"] if family == "torch" else ["compile", *["compile with Adam"] * (shape.call == "adam")]
    forms = ["matmul"]
    if shape.topology == "cnn":
        forms = ["channels first", "channels last"]
    elif shape.call == "run" and family == "compile":
        forms.append("broadcast")
    return {f"{mode}, {form}": partial(prepare, problem, precision, mode, form) for mode in modes for form in forms}
