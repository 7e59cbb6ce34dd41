"""JAX on fascicle-bench's episodes/*, with the policy and the world as one scan.

On a CPU it takes the same smaller counts of instances as fascicle-bench.
"""

from collections.abc import Callable
from functools import partial
from itertools import pairwise, product

import jax
import jax.numpy as jnp
import numpy as np
from bursts import Timer, time_bursts
from models import Array

EPISODES, STEPS = 16, 1000
WORKLOADS = {  # the sizes, and the instances on a GPU and on a CPU
    "episodes/16": ((5, 16, 1), 16384, 256),
    "episodes/64": ((5, 64, 64, 1), 1024, 16),
    "episodes/few": ((5, 32, 32, 1), 64, 64),
}
PRECISIONS = {"float32": ("highest", jnp.float32), "tf32": ("default", jnp.float32), "bf16": ("default", jnp.bfloat16)}


def returns(layers: list[tuple[Array, Array]], start: Array, *, broadcast: bool, unroll: int) -> Array:
    """Of one instance's episodes. The track has no end, but the test for it is computed as ours is."""

    def advance(carried: tuple[Array, ...], _: None) -> tuple[tuple[Array, ...], None]:
        place, speed, angle, spin, total, running = carried
        s, c = jnp.sin(angle), jnp.cos(angle)
        values = jnp.stack([place, speed, c, s, spin], -1).astype(layers[0][0].dtype)
        for weights, biases in layers:
            values = jnp.tanh(((values[..., None] * weights).sum(-2) if broadcast else values @ weights) + biases)
        force = 10 * jnp.clip(values[:, 0].astype(jnp.float32), -1, 1) - 0.1 * speed
        whirl, scale = spin * spin * s, 0.01 / (4 - 1.5 * c * c)
        place, speed = place + 0.01 * speed, speed + scale * (4 * force + 14.73 * s * c - 0.6 * whirl)
        angle, spin = angle + 0.01 * spin, spin + scale * (98.2 * s + c * (10 * force - 1.5 * whirl))
        total += running * (0.5 + 0.5 * jnp.cos(angle)) * jnp.cos(place * (np.pi / 4.8))
        return (place, speed, angle, spin, total, running & (abs(place) <= 1e30)), None

    first = (*start, jnp.zeros(EPISODES), jnp.ones(EPISODES, bool))
    return jax.lax.scan(advance, first, length=STEPS, unroll=unroll)[0][4]


def prepare(workload: str, precision: str, small: bool, broadcast: bool, unroll: int) -> Timer:
    sizes, many, few = WORKLOADS[workload]
    count = 2 if small else few if jax.default_backend() == "cpu" else many
    products, dtype = PRECISIONS[precision]
    random = np.random.default_rng(1)
    start = jnp.asarray(random.normal([0, 0, np.pi, 0], 0.2, (EPISODES, 4)).T, jnp.float32)
    drawn = [(random.uniform(-1, 1, (count, m, n)) / m**0.5, np.zeros((count, n))) for m, n in pairwise(sizes)]
    layers = jax.tree.map(partial(jnp.asarray, dtype=dtype), drawn)
    rollout = jax.jit(jax.vmap(partial(returns, broadcast=broadcast, unroll=unroll), (0, None)))
    with jax.default_matmul_precision(products):
        compiled = rollout.lower(layers, start).compile()
    return partial(time_bursts, partial(compiled, layers, start), jax.block_until_ready)


def preparations(workload: str, precision: str, small: bool) -> dict[str, Callable[[], Timer]]:
    return {
        f"{mode}, {form}": partial(prepare, workload, precision, small, form == "broadcast", unroll)
        for (mode, unroll), form in product((("jit", 1), ("unrolled", 4)), ("matmul", "broadcast"))
    }
