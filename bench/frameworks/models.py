"""fascicle-bench's workloads as array programs, written once for PyTorch, JAX and the NumPy that checks them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any
DISTINCT = 16  # instances or rows beyond these repeat them, so NumPy need only compute the first
RATE = 0.01


@dataclass
class Ops:
    """What differs between the libraries, and between two ways to write a product."""

    xp: Any
    sigmoid: Callable[[Array], Array]
    scan: Callable[..., tuple[Any, Any]]  # as jax.lax.scan
    broadcast: bool = False  # a compiler can fuse a broadcast and a sum with what follows, but not a library's matmul

    def product(self, left: Array, right: Array) -> Array:
        return (left[:, :, :, None] * right[:, None]).sum(2) if self.broadcast else left @ right


def scan_in_python(xp: Any, step: Callable[..., Any], state: Any, sequences: tuple[Array, ...]) -> tuple[Any, Any]:
    outputs = []
    for items in zip(*sequences):
        state, output = step(state, items)
        outputs.append(output)
    return state, None if outputs[0] is None else xp.stack(outputs)


class Draw:
    """Seeded random arrays. Those of a smaller count are the start of those of a larger."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.random = np.random.default_rng(1)

    def shared(self, *shape: int, low: float = -1, high: float = 1) -> Array:
        return low + (high - low) * self.random.random(shape, np.float32)

    def each(self, *shape: int, axis: int = 0, low: float = -1, high: float = 1) -> Array:
        """With a further axis, of `count` entries."""
        distinct = self.shared(*shape[:axis], min(self.count, DISTINCT), *shape[axis:], low=low, high=high)
        return distinct.take(np.arange(self.count) % DISTINCT, axis)

    def layers(self, *sizes: int, single: bool = False) -> list[Array]:
        """Each layer's weights [instances, sources, targets], then its biases [instances, 1, targets]."""
        draw = partial(self.shared, 1) if single else self.each
        return [draw(rows, n, low=-(m**-0.5), high=m**-0.5) for m, n in pairwise(sizes) for rows in (m, 1)]


def signals(ops: Ops, inputs: Array, layers: list[Array]) -> list[Array]:
    result = [inputs]
    for weights, biases in zip(layers[::2], layers[1::2]):
        result.append(ops.sigmoid(ops.product(result[-1], weights) + biases))
    return result


def run(ops: Ops, inputs: Array, *layers: Array) -> list[Array]:
    return signals(ops, inputs, list(layers))[-1:]


def loss(ops: Ops, inputs: Array, targets: Array, *layers: Array) -> list[Array]:
    return [((run(ops, inputs, *layers)[0] - targets) ** 2).mean((1, 2))]


def offline_epoch(ops: Ops, inputs: Array, targets: Array, *layers: Array) -> list[Array]:
    """Backprop, written out: automatic differentiation would hide the form of its products."""
    values, trained = signals(ops, inputs, list(layers)), list(layers)
    errors, step = values[-1] - targets, RATE / inputs.shape[1]
    for k in range(len(values) - 2, -1, -1):
        deltas = errors * values[k + 1] * (1 - values[k + 1])
        trained[2 * k] = layers[2 * k] - step * ops.product(values[k].swapaxes(1, 2), deltas)
        trained[2 * k + 1] = layers[2 * k + 1] - step * deltas.sum(1)[:, None]
        if k > 0:
            errors = ops.product(deltas, layers[2 * k].swapaxes(1, 2))
    return trained


def online_epoch(ops: Ops, inputs: Array, targets: Array, *layers: Array) -> list[Array]:
    def learn(state: list[Array], sample: tuple[Array, Array]) -> tuple[list[Array], None]:
        return offline_epoch(ops, *sample, *state), None

    return ops.scan(learn, list(layers), (inputs, targets))[0]


def elman_step(ops: Ops, inputs: Array, state: Array, context: Array, *layers: Array) -> list[Array]:
    hidden = ops.xp.tanh(ops.product(inputs, layers[0]) + ops.product(state, context) + layers[1])
    return [hidden, ops.product(hidden, layers[2]) + layers[3]]


def elman(ops: Ops, inputs: Array, state: Array, *weights: Array) -> list[Array]:
    def advance(state: Array, sample: tuple[Array]) -> tuple[Array, ...]:
        return tuple(elman_step(ops, sample[0], state, *weights))

    return [ops.scan(advance, state, (inputs,))[1]]


def irregular(ops: Ops, values: Array, sources: Array, weights: Array) -> list[Array]:
    """Instances are the last axis, so that a gather reads whole rows."""
    for level in range(len(sources)):
        latest = ops.xp.tanh((weights[level] * values[sources[level]]).sum(1))
        values = ops.xp.concatenate([values, latest])
    return [latest]


def mamdani(ops: Ops, rows: Array, centres: Array, widths: Array, output_sets: Array, points: Array) -> list[Array]:
    """The output sets are given already sampled at the points."""
    grades = 1 / (1 + ((rows[:, None] - centres) / widths) ** 4)
    strengths = ops.xp.minimum(grades[:, :, :1], grades[:, :, 1:])
    joined = ops.xp.amax(ops.xp.minimum(strengths, output_sets), 1)
    return [(joined * points).sum(1) / joined.sum(1)]


@dataclass
class Model:
    function: Callable[..., list[Array]]
    count: int  # of instances, or for a single network of rows
    arrays: Callable[[Draw], list[Array]]
    forms: tuple[str, ...] = ("broadcast", "matmul")  # torch.compile takes only the first, its faster

    @property
    def loops(self) -> bool:
        return self.function in (online_epoch, elman)

    @cached_property
    def expected(self) -> list[tuple[Array, float]]:
        """The first instances in float64, with tolerances. What training changes must be right to 2%."""
        arrays = self.arrays(Draw(min(self.count, DISTINCT)))
        arrays = [array.astype(float) if array.dtype == np.float32 else array for array in arrays]
        results = self.function(Ops(np, lambda u: 1 / (1 + np.exp(-u)), partial(scan_in_python, np)), *arrays)
        if self.function not in (offline_epoch, online_epoch):
            return [(exact, 1e-4) for exact in results]
        return [(end, 0.02 * abs(end - start).max() + 4e-6 * abs(end).max()) for start, end in zip(arrays[2:], results)]

    def check(self, results: list[Array]) -> None:
        for k, (actual, (exact, tolerance)) in enumerate(zip(results, self.expected, strict=True)):
            error = abs(actual[tuple(map(slice, exact.shape))] - exact).max()
            if not error <= tolerance:
                raise ValueError(f"wrong result: array {k} is off by {error:.3g}, and {tolerance:.3g} is allowed")


def table(width: int, depth: int, instances: int) -> Model:
    return Model(run, instances, lambda draw: [draw.each(1, 1), *draw.layers(1, *[width] * depth, 1)])


def supervised(function: Callable[..., list[Array]], instances: int, samples: int, *sizes: int) -> Model:
    rows = (samples, 1, 1) if function is online_epoch else (1, samples)

    def arrays(draw: Draw) -> list[Array]:
        return [draw.shared(*rows, sizes[0]), draw.shared(*rows, sizes[-1], low=0), *draw.layers(*sizes)]

    return Model(function, instances, arrays, ("matmul", "broadcast") if function is loss else Model.forms)


def deep_batch_arrays(draw: Draw) -> list[Array]:
    return [draw.each(1, 784, axis=1), draw.each(1, 10, axis=1, low=0), *draw.layers(784, 1024, 1024, 10, single=True)]


def elman_arrays(draw: Draw, *steps: int) -> list[Array]:
    inputs = draw.each(*steps, 1, 8, axis=len(steps))
    return [inputs, 0 * draw.each(1, 32), draw.layers(32, 32)[0], *draw.layers(8, 32, 4)]


def irregular_arrays(draw: Draw) -> list[Array]:
    sources = draw.random.integers(16 * np.arange(1, 17)[:, None, None], size=(16, 16, 8))
    return [draw.each(16, axis=1), sources, draw.each(16, 16, 8, axis=3, low=-0.35, high=0.35)]


def mamdani_arrays(draw: Draw) -> list[Array]:
    points = np.linspace(-1, 1, 256, dtype=np.float32)
    output_sets = 1 / (1 + ((points - draw.shared(512, 1)) / draw.shared(512, 1, low=1 / 512, high=2 / 512)) ** 4)
    return [draw.each(2), draw.shared(512, 2), draw.shared(512, 2, low=0.3, high=1.3), output_sets, points]


TABLES = [(192, 8, 1), (1024, 8, 1), (512, 8, 16), (256, 2, 256), (64, 8, 4096), (16, 4, 65536)]
MODELS = {
    **{"table/{}x{}x{}".format(*sizes): table(*sizes) for sizes in TABLES},
    "swarm/64": supervised(loss, 64, 30_000, 9, 15, 6, 1),
    "swarm/1024": supervised(loss, 1024, 30_000, 9, 15, 6, 1),
    "ensemble/batch": supervised(offline_epoch, 4096, 576, 8, 16, 8, 2),
    "ensemble/online": supervised(online_epoch, 16384, 256, 8, 8, 8, 1),
    "wide/online": supervised(online_epoch, 1, 256, 8, 10_000, 8, 1),
    "deep/online": supervised(online_epoch, 1, 16, 9, 4096, 4096, 4096, 1),
    "deep/batch": Model(offline_epoch, 60_000, deep_batch_arrays, ("matmul",)),
    "elman": Model(elman, 16384, lambda draw: elman_arrays(draw, 256)),
    "elman/step": Model(elman_step, 10_000, elman_arrays),
    "irregular": Model(irregular, 65536, irregular_arrays, ("broadcast",)),
    "mamdani/512": Model(mamdani, 16384, mamdani_arrays, ("broadcast",)),
}
