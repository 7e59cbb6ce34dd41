"""The workloads in JAX, each jitted whole."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from bursts import Timer, time_bursts
from models import Array, Model, Ops, elman_step

DEVICE = jax.default_backend()
VERSION = f"JAX {jax.__version__}"
jax.config.update("jax_default_matmul_precision", "highest")


def prepare(model: Model, arrays: list[Array], mode: str, form: str) -> Timer:
    """The mode is jit, or unrolled for loops that take 4 steps a round."""
    scan = partial(jax.lax.scan, unroll=4 if mode == "unrolled" else 1)
    function = jax.jit(partial(model.function, Ops(jnp, jax.nn.sigmoid, scan, form == "broadcast")))
    resident = [jnp.asarray(array) for array in arrays]
    model.check([np.asarray(result) for result in function(*resident)])

    def step() -> Array:
        resident[1], outputs = function(arrays[0], *resident[1:])
        return np.asarray(outputs)

    call = step if model.function is elman_step else lambda: function(*resident)
    call()
    return partial(time_bursts, call, jax.block_until_ready)
