"""fascicle-bench's mid-size workloads: their shapes, their arrays, and the NumPy that checks a framework's results."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from math import isqrt
from typing import Literal

import numpy as np
from models import DISTINCT, RATE, Array, Draw
from numpy.lib.stride_tricks import sliding_window_view

PRECISIONS = ("float32", "tf32", "bf16")
ADAM_RATE = 1e-4
KERNEL = 5  # the side of a convolution's window
CHECKED_ROWS = 64


@dataclass(frozen=True)
class Shape:
    """A run gives each instance samples of its own. The other calls share theirs, and use the squared error."""

    call: Literal["run", "loss", "adam", "backprop"]
    topology: Literal["mlp", "cnn", "elman", "gru"]
    sizes: tuple[int, ...]  # for a CNN: the pixels of a square image, each convolution's channels, and the outputs
    activation: str
    instances: int
    samples: int
    batch: int = 0  # the samples in one of Adam's updates
    steps: int = 1  # in each sample of a recurrent net
    linear_outputs: bool = True

    @property
    def learns(self) -> bool:
        return self.call in ("adam", "backprop")

    @property
    def recurrent(self) -> bool:
        return self.topology in ("elman", "gru")

    @property
    def minibatch(self) -> int:
        return min(self.batch or self.samples, self.samples)

    @property
    def updates(self) -> int:
        """Samples that fill no mini-batch are left out, as in fascicle-bench."""
        return self.samples // self.minibatch

    def varied(self, changes: str) -> "Shape":
        """With changes such as width=48,batch=40, as fascicle-bench takes them."""
        shape = self
        for key, _, value in (change.partition("=") for change in changes.split(",")):
            first, *hidden, last = shape.sizes
            if key == "sizes" and "-" in value:
                shape = replace(shape, sizes=tuple(map(count_in, value.split("-"))))
            elif key == "width":
                shape = replace(shape, sizes=(first, *[count_in(value)] * len(hidden), last))
            elif key == "depth":
                depth = count_in(value)
                shape = replace(shape, sizes=(first, *(hidden + [shape.sizes[-2]] * depth)[:depth], last))
            elif key == "instances":
                shape = replace(shape, instances=count_in(value))
            elif key == "samples" and shape.recurrent and shape.call == "run":
                shape = replace(shape, steps=count_in(value))
            elif key == "samples":
                shape = replace(shape, samples=count_in(value))
            elif key == "batch" and shape.call == "adam":
                shape = replace(shape, batch=count_in(value))
            elif key == "steps" and shape.recurrent:
                shape = replace(shape, steps=count_in(value))
            elif key == "activation" and value in ACTIVATIONS:
                shape = replace(shape, activation=value)
            else:
                raise ValueError(
                    f"cannot apply {key}={value}; there are sizes (9-13-1), width, depth, instances, samples, "
                    f"activation ({', '.join(ACTIVATIONS)}), for Adam batch, and through time steps"
                )
        return shape

    def small(self) -> "Shape":
        batch = min(self.batch, 16)
        samples = min(self.samples, 3 * batch or 16)
        return replace(self, instances=min(self.instances, 2), samples=samples, batch=batch, steps=min(self.steps, 4))


def count_in(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise ValueError(f'expected a count of 1 or more, but got "{text}"')
    return int(text)


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda u: np.maximum(u, 0),
    "tanh": np.tanh,
    "sigmoid": lambda u: 1 / (1 + np.exp(-u)),
}
SHAPES = {
    "adam/32": Shape("adam", "mlp", (8, 32, 32, 1), "relu", 4096, 4096, 64),
    "adam/64": Shape("adam", "mlp", (20, 64, 64, 1), "relu", 1024, 8192, 128),
    "adam/128": Shape("adam", "mlp", (54, 128, 128, 7), "relu", 256, 16384, 128),
    "adam/256": Shape("adam", "mlp", (100, 256, 256, 256, 1), "relu", 64, 16384, 256),
    "adam/784": Shape("adam", "mlp", (784, 128, 10), "relu", 128, 16384, 128),
    "policy/64": Shape("run", "mlp", (27, 64, 64, 8), "tanh", 16384, 1),
    "policy/256": Shape("run", "mlp", (17, 256, 256, 6), "tanh", 1024, 16),
    "score/64": Shape("loss", "mlp", (32, 64, 64, 4), "tanh", 1024, 8192),
    "cnn/score": Shape("loss", "cnn", (784, 8, 16, 10), "relu", 64, 1024),
    "cnn/adam": Shape("adam", "cnn", (784, 16, 32, 10), "relu", 32, 2048, 128),
    "elman/adam": Shape("adam", "elman", (8, 32, 1), "tanh", 256, 512, 32, 64),
    "gru/run": Shape("run", "gru", (8, 32, 4), "tanh", 4096, 1, steps=256),
    "gru/adam": Shape("adam", "gru", (8, 32, 1), "tanh", 256, 512, 32, 64),
    "deep/batch": Shape("backprop", "mlp", (784, 1024, 1024, 10), "sigmoid", 1, 60_000, linear_outputs=False),
}


def shape_of(workload: str) -> Shape:
    """Reads a name in SHAPES, or NAME:KEY=VALUE,... for a variation of it."""
    name, colon, changes = workload.partition(":")
    if name not in SHAPES:
        raise ValueError(f"the workloads that can be varied are {', '.join(SHAPES)}")
    return SHAPES[name].varied(changes) if colon else SHAPES[name]


Layer = dict[str, Array]
"""Each array's first axis is the instances. A layer has `biases` [1, targets], and either `kernels` [rows, columns,
sources, targets] or `weights` [sources, targets]. A hidden layer of an Elman net adds `context` [targets, targets].
A GRU's has three times the targets, for its reset gate, its update gate and its candidate, and `context_biases`."""


class Problem:
    """Seeded random layers and samples. Inputs and targets have the axes [updates, samples, ...], or for a run
    [instances, samples, ...]. The further axes are [columns], [steps, columns] or an image's [rows, columns, 1]."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.draw = Draw(shape.instances)
        side = isqrt(shape.sizes[0])
        steps = (shape.steps,) if shape.recurrent else ()
        sample = (side, side, 1) if shape.topology == "cnn" else (*steps, shape.sizes[0])
        count = shape.instances if shape.call == "run" else shape.updates
        self.inputs = self.draw.shared(count, shape.minibatch, *sample)
        self.targets = self.draw.shared(count, shape.minibatch, *steps, shape.sizes[-1], low=0)
        self.layers = self._convolutions(side) if shape.topology == "cnn" else self._dense_layers(*shape.sizes)
        if shape.topology == "elman":
            for layer, size in zip(self.layers, shape.sizes[1:-1]):
                layer["context"] = self._weights(size, size)
        if shape.topology == "gru":
            for layer, (m, n) in zip(self.layers[:-1], pairwise(shape.sizes)):
                layer.update(self._dense_layers(m, 3 * n)[0])
                layer.update(context=self._weights(n, 3 * n), context_biases=self._biases(3 * n))

    def _weights(self, *axes: int) -> Array:
        bound = float(np.prod(axes[:-1])) ** -0.5
        return self.draw.each(*axes, low=-bound, high=bound)

    def _biases(self, targets: int) -> Array:
        return self.draw.each(1, targets, low=-0.1, high=0.1)

    def _dense_layers(self, *sizes: int) -> list[Layer]:
        return [{"weights": self._weights(m, n), "biases": self._biases(n)} for m, n in pairwise(sizes)]

    def _convolutions(self, side: int) -> list[Layer]:
        channels = (1, *self.shape.sizes[1:-1])
        layers = []
        for m, n in pairwise(channels):
            layers.append({"kernels": self._weights(KERNEL, KERNEL, m, n), "biases": self._biases(n)})
            side = (side - KERNEL + 1) // 2
        return layers + self._dense_layers(side * side * channels[-1], self.shape.sizes[-1])

    def exact_outputs(self, layers: list[Layer], instance: int, inputs: Array) -> Array:
        """Of one instance, in float64."""
        activate, values = ACTIVATIONS[self.shape.activation], inputs.astype(float)
        for layer in layers:
            own = {name: array[instance].astype(float) for name, array in layer.items()}
            if "kernels" in own:
                patches = sliding_window_view(values, (KERNEL, KERNEL), (1, 2))
                maps = activate(np.tensordot(patches, own["kernels"], ((4, 5, 3), (0, 1, 2))) + own["biases"])
                values = sliding_window_view(maps, (2, 2), (1, 2))[:, ::2, ::2].max((4, 5))
                continue
            values = (values.reshape(len(values), -1) if values.ndim == 4 else values) @ own["weights"] + own["biases"]
            if "context_biases" in own:
                states = [np.zeros((len(values), len(own["context"])))]
                for given in values.swapaxes(0, 1):
                    recalled = states[-1] @ own["context"] + own["context_biases"]
                    states.append(gru_step(given, recalled, states[-1], ACTIVATIONS["sigmoid"], activate))
                values = np.stack(states[1:], 1)
            elif "context" in own:
                state = np.zeros_like(values[:, 0])
                for step in range(values.shape[1]):
                    state = values[:, step] = activate(values[:, step] + state @ own["context"])
            elif layer is not layers[-1] or not self.shape.linear_outputs:
                values = activate(values)
        return values

    def exact_error(self, layers: list[Layer], instance: int, rows: int) -> float:
        outputs = self.exact_outputs(layers, instance, self.inputs[0, :rows])
        return float(((outputs - self.targets[0, :rows]) ** 2).mean())

    @property
    def checked_instance(self) -> int:
        return min(self.shape.instances, DISTINCT) - 1

    def check_inference(self, results: Array, precision: str) -> None:
        """Takes a run's outputs, or each instance's error."""
        instance = self.checked_instance
        if self.shape.call == "run":
            exact = self.exact_outputs(self.layers, instance, self.inputs[instance])
        else:
            exact = self.exact_error(self.layers, instance, self.shape.samples)
        error, tolerance = (
            abs(results[instance] - exact).max(),
            {"float32": 1e-4, "tf32": 5e-3, "bf16": 3e-2}[precision],
        )
        if not error <= tolerance:
            raise ValueError(f"wrong result: it is off by {error:.3g}, and {tolerance:.3g} is allowed")

    def check_training(self, trained: list[Layer]) -> None:
        """The targets' mean is not the untrained outputs', so an epoch must lower the error. It must move each array."""
        instance = self.checked_instance
        if not all(
            (old[name][instance] != new[name][instance]).any() for old, new in zip(self.layers, trained) for name in old
        ):
            raise ValueError("wrong result: an epoch left some array as it was")
        rows = max(CHECKED_ROWS, self.shape.minibatch // 30)
        before, after = (self.exact_error(layers, instance, rows) for layers in (self.layers, trained))
        if not after < before:
            raise ValueError(f"wrong result: an epoch took the error from {before:.6g} to {after:.6g}")


def gru_step(
    given: Array, recalled: Array, state: Array, sigmoid: Callable[..., Array], activate: Callable[..., Array]
) -> Array:
    """The new state from the products of the inputs and of the old state, for arrays of any framework."""
    size = state.shape[-1]
    gates = sigmoid(given[..., : 2 * size] + recalled[..., : 2 * size])
    reset, keep = gates[..., :size], gates[..., size:]
    return keep * state + (1 - keep) * activate(given[..., 2 * size :] + reset * recalled[..., 2 * size :])


def adam_update(state: tuple[Array, ...], gradient: Array, count: Array) -> tuple[Array, ...]:
    """The new weights and moments after update number `count`, for arrays of any framework."""
    weights, first, second = state
    first = 0.9 * first + 0.1 * gradient
    second = 0.999 * second + 0.001 * gradient * gradient
    step, spread = ADAM_RATE / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
    return weights - step * first / (second**0.5 * spread + 1e-8), first, second


def backprop_update(weights: Array, gradient: Array) -> Array:
    return weights - RATE * gradient
