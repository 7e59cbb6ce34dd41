"""The digits recipe in JAX, with many updates in each jitted scan."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import digits_recipe as recipe
import jax
import jax.numpy as jnp
import numpy as np
from bursts import Figures, Timer
from models import Array, Draw

Layer = list[Array]  # weights [sources, targets] and biases; a kernel's sources are [rows, columns, channels]
UPDATES_IN_A_SCAN = 10


def dense(layer: Layer, values: Array) -> Array:
    return values @ layer[0] + layer[1]


@jax.jit
def pooled(layer: Layer, maps: Array) -> Array:
    kernels = layer[0].reshape(5, 5, maps.shape[3], -1)
    sums = jax.lax.conv_general_dilated(maps, kernels, (1, 1), "VALID", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    count, side, _, channels = sums.shape
    return jax.nn.relu(sums + layer[1]).reshape(count, side // 2, 2, side // 2, 2, channels).max((2, 4))


@jax.jit
def scores(layers: list[Layer], maps: Array) -> Array:
    """Of the head's two layers, after any convolutions."""
    for layer in layers[:-2]:
        maps = pooled(layer, maps)
    return dense(layers[-1], jax.nn.relu(dense(layers[-2], maps.reshape(len(maps), -1))))


def cross_entropy(layers: list[Layer], maps: Array, labels: Array) -> Array:
    return -(jax.nn.log_softmax(scores(layers, maps)) * jax.nn.one_hot(labels, 10)).sum(1).mean()


def reconstruction_error(layers: list[Layer], maps: Array, _: Array) -> Array:
    side = maps.shape[1] - 4
    shifted = [maps[:, row : row + side, column : column + side] for row in range(5) for column in range(5)]
    patches = jnp.concatenate(shifted, 3)
    return ((dense(layers[1], jax.nn.relu(dense(layers[0], patches))) - patches) ** 2).mean()


@partial(jax.jit, static_argnums=0)
def adam(loss: Callable[..., Array], state: Any, maps: Array, labels: Array, updates: tuple[Array, Array]) -> Any:
    def update(state: Any, batch_and_rate: tuple[Array, Array]) -> tuple[Any, None]:
        (layers, means, squares, count), (batch, rate) = state, batch_and_rate
        gradient = jax.grad(loss)(layers, maps[batch], labels[batch])
        means = jax.tree.map(lambda mean, g: 0.9 * mean + 0.1 * g, means, gradient)
        squares = jax.tree.map(lambda square, g: 0.999 * square + 0.001 * g * g, squares, gradient)
        step = rate * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        layers = jax.tree.map(lambda w, m, s: w - step * m / (jnp.sqrt(s) + 1e-8), layers, means, squares)
        return (layers, means, squares, count + 1), None

    return jax.lax.scan(update, state, updates)[0]


def train(training: recipe.Digits, test: recipe.Digits, most_scans: int | None = None) -> tuple[float, float]:
    """The seconds and the accuracy."""
    images, labels = jnp.asarray(training.images[..., None]), jnp.asarray(training.labels)
    draw, seconds = Draw(1), []

    def new(sources: int, targets: int) -> Layer:
        return [jnp.asarray(draw.layers(sources, targets)[0][0]), jnp.asarray(np.zeros(targets, np.float32))]

    def stage(loss: Callable[..., Array], layers: list[Layer], maps: Array, epochs: int) -> list[Layer]:
        batches, rates = recipe.schedule(len(maps), epochs)
        parts = (np.split(array, len(rates) // UPDATES_IN_A_SCAN) for array in (batches.astype(np.int32), rates))
        zeros = jax.tree.map(lambda array: np.zeros(array.shape, np.float32), layers)
        state, scans = jax.device_put(((layers, zeros, zeros, np.float32(1)), list(zip(*parts))[:most_scans]))
        jax.block_until_ready((state, scans, maps))
        start = time.perf_counter()
        for updates in scans:
            state = adam(loss, state, maps, labels, updates)
        jax.block_until_ready(state)
        seconds.append(time.perf_counter() - start)
        return state[0]

    kernels, maps = [], images
    for patch, channels in ((25, 16), (400, 32)):
        autoencoder = [new(patch, channels), new(channels, patch)]
        kernels.append(stage(reconstruction_error, autoencoder, maps, recipe.AUTOENCODER_EPOCHS)[0])
        maps = jnp.concatenate([pooled(kernels[-1], part) for part in jnp.split(maps, 10)])
    head = stage(cross_entropy, [new(512, 128), new(128, 10)], maps, recipe.HEAD_EPOCHS)
    layers = stage(cross_entropy, kernels + head, images, recipe.LAST_EPOCHS)
    answers = np.asarray(scores(layers, test.images[..., None])).argmax(1)
    return sum(seconds), float((answers == test.labels).mean())


def prepare(training: recipe.Digits, test: recipe.Digits) -> Timer:
    train(training, test, most_scans=2)  # compiles everything

    def timer() -> Figures:
        return recipe.figures(*train(training, test), len(training.labels))

    return timer
