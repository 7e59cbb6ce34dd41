"""The mid-size workloads in JAX: one instance's function under vmap, and a whole epoch jitted as a scan."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from bursts import Timer, time_bursts
from midsize import Layer, Problem, Shape, adam_update, backprop_update, gru_step
from models import Array

ACTIVATIONS = {"relu": jax.nn.relu, "tanh": jnp.tanh, "sigmoid": jax.nn.sigmoid}


class Network:
    """One instance. With `unrolled`, the innermost loop takes several steps a round."""

    def __init__(self, shape: Shape, precision: str, unrolled: bool, broadcast: bool) -> None:
        self.shape, self.unrolled, self.broadcast = shape, unrolled, broadcast
        self.dtype = jnp.bfloat16 if precision == "bf16" else jnp.float32
        self.activate = ACTIVATIONS[shape.activation]

    def product(self, values: Array, weights: Array) -> Array:
        return (values[..., None] * weights).sum(-2) if self.broadcast else values @ weights

    def convolve_and_pool(self, images: Array, layer: Layer) -> Array:
        maps = jax.lax.conv_general_dilated(
            images, layer["kernels"], (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        count, half, channels = len(maps), maps.shape[1] // 2, maps.shape[3]
        pooled = maps[:, : 2 * half, : 2 * half].reshape(count, half, 2, half, 2, channels).max((2, 4))
        return self.activate(pooled + layer["biases"])  # the same as before the pooling, on a quarter of the values

    def recur(self, from_below: Array, layer: Layer) -> Array:
        """Only the context's product is left in the loop. Time is the first axis."""

        def step(state: Array, given: Array) -> tuple[Array, Array]:
            recalled = self.product(state, layer["context"])
            if "context_biases" in layer:
                state = gru_step(given, recalled + layer["context_biases"], state, jax.nn.sigmoid, self.activate)
            else:
                state = self.activate(given + recalled)
            return state, state

        start = jnp.zeros_like(from_below[0, :, : len(layer["context"])])
        return jax.lax.scan(step, start, from_below, unroll=16 if self.unrolled else 1)[1]

    def outputs(self, layers: list[Layer], inputs: Array) -> Array:
        layers, values = jax.tree.map(lambda array: array.astype(self.dtype), (layers, inputs))
        values = values.swapaxes(0, 1) if self.shape.recurrent else values
        for layer in layers:
            if "kernels" in layer:
                values = self.convolve_and_pool(values, layer)
                continue
            values = values.reshape(len(values), -1) if values.ndim == 4 else values
            values = self.product(values, layer["weights"]) + layer["biases"]
            if "context" in layer:
                values = self.recur(values, layer)
            elif layer is not layers[-1] or not self.shape.linear_outputs:
                values = self.activate(values)
        return (values.swapaxes(0, 1) if self.shape.recurrent else values).astype(jnp.float32)

    def error(self, layers: list[Layer], inputs: Array, targets: Array) -> Array:
        return ((self.outputs(layers, inputs) - targets) ** 2).mean()

    def gradients(self, layers: list[Layer], inputs: Array, targets: Array) -> list[Layer]:
        """Of all instances."""
        return jax.vmap(jax.grad(self.error), (0, None, None))(layers, inputs, targets)

    def adam_epoch(self, layers: list[Layer], inputs: Array, targets: Array) -> list[Layer]:
        weights, structure = jax.tree.flatten(layers)

        def update(state: list[tuple[Array, ...]], given: tuple[Array, ...]) -> tuple[list[tuple[Array, ...]], None]:
            count, *minibatch = given
            gradients = self.gradients(structure.unflatten([each[0] for each in state]), *minibatch)
            return [adam_update(each, by, count) for each, by in zip(state, jax.tree.leaves(gradients))], None

        start: list[tuple[Array, ...]] = [(each, jnp.zeros_like(each), jnp.zeros_like(each)) for each in weights]
        counts = jnp.arange(1, len(inputs) + 1, dtype=jnp.float32)
        unroll = 4 if self.unrolled and not self.shape.recurrent else 1
        end = jax.lax.scan(update, start, (counts, inputs, targets), unroll=unroll)[0]
        return structure.unflatten([each[0] for each in end])

    def backprop_epoch(self, layers: list[Layer], inputs: Array, targets: Array) -> list[Layer]:
        return jax.tree.map(backprop_update, layers, self.gradients(layers, inputs[0], targets[0]))

    def run(self, layers: list[Layer], inputs: Array, _: Array) -> Array:
        return jax.vmap(self.outputs)(layers, inputs)

    def loss(self, layers: list[Layer], inputs: Array, targets: Array) -> Array:
        return jax.vmap(self.error, (0, None, None))(layers, inputs[0], targets[0])


def prepare(problem: Problem, precision: str, mode: str, form: str) -> Timer:
    shape = problem.shape
    network = Network(shape, precision, mode == "unrolled", form == "broadcast")
    calls = {"run": network.run, "loss": network.loss, "adam": network.adam_epoch, "backprop": network.backprop_epoch}
    stored = jnp.float32 if shape.learns else network.dtype  # inference streams weights that are already rounded
    layers = jax.tree.map(lambda array: jnp.asarray(array, stored), problem.layers)
    arrays = layers, jnp.asarray(problem.inputs), jnp.asarray(problem.targets)
    with jax.default_matmul_precision("highest" if precision == "float32" else "default"):
        compiled = jax.jit(calls[shape.call]).lower(*arrays).compile()
    results = jax.tree.map(np.asarray, compiled(*arrays))
    if shape.learns:
        problem.check_training(results)
    else:
        problem.check_inference(results, precision)
    return partial(time_bursts, partial(compiled, *arrays), jax.block_until_ready)


def preparations(_: str, problem: Problem, precision: str) -> dict[str, Callable[[], Timer]]:
    shape = problem.shape
    loops = shape.recurrent or (shape.call == "adam" and shape.topology != "cnn")
    modes = ("jit", "unrolled") if loops else ("jit",)
    forms = ("matmul", "broadcast") if shape.call == "run" and precision != "tf32" else ("matmul",)
    return {f"{mode}, {form}": partial(prepare, problem, precision, mode, form) for mode in modes for form in forms}
