"""Evaluates neat-python's genomes as the installed version's FeedForwardNetwork and RecurrentNetwork do, in float32."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from fascicle import _core
from fascicle._mixed_batch import MixedBatch
from fascicle._network import Activation, Network

__all__ = ["batch", "network"]

_ACTIVATIONS = {
    "sigmoid": Activation("sigmoid", slope=5, limit=12),
    "tanh": Activation("tanh", slope=2.5),
    "sin": Activation("sine", slope=5, limit=12),
    "gauss": Activation("gaussian", width=5**-0.5, limit=3.4),
    "relu": Activation("relu"),
    "elu": Activation("elu"),
    "lelu": Activation("leaky_relu", leak=0.005),
    "selu": Activation("elu", alpha=1.6732632423543772, scale=1.0507009873554805),
    "softplus": Activation("softplus", slope=5, limit=12),
    "identity": Activation("linear"),
    "clamped": Activation("linear", limit=1),
    "inv": Activation("reciprocal"),
    "log": Activation("log", least=1e-7),
    "exp": Activation("exp", limit=60),
    "abs": Activation("abs"),
    "hat": Activation("trapezoid", a=-1, b=0, c=0, d=1),
    "square": Activation("square"),
    "cube": Activation("cube"),
}
_AGGREGATIONS = {name: name for name in ("sum", "product", "min", "max", "mean")}


def _ours(defined: Any, kind: str, ours: Mapping[str, object]) -> dict[str, object]:
    """Goes by the functions, since a config may give a built-in name to one of the user's."""
    by_origin: dict[object, object] = {(f"neat.{kind}s", f"{name}_{kind}"): value for name, value in ours.items()}
    origins = {name: (function.__module__, function.__name__) for name, function in defined.functions.items()}
    return {name: by_origin[origin] for name, origin in origins.items() if origin in by_origin}


@functools.cache
def _unreached_nodes() -> str:
    """What the installed neat-python does with a node that no input reaches.

    It is asked, because 0.92 has no `__version__`, and a copy from its repository may lie between two releases.
    """
    from neat.graphs import feed_forward_layers  # type: ignore[import-untyped, import-not-found, unused-ignore]

    source, output, unreached = -1, 0, 1
    found = feed_forward_layers([source], [output], [(source, output), (unreached, output)])
    evaluated = set().union(*(found[0] if isinstance(found, tuple) else found))
    return "evaluated" if unreached in evaluated else "dropped" if output in evaluated else "blocking"


def _dialect(config: Any, recurrent: bool | None) -> dict[str, object]:
    if not hasattr(config, "genome_config"):
        raise TypeError(f"config must be a neat.Config, not a {type(config).__name__}")
    genomes = config.genome_config
    return {
        "inputs": genomes.input_keys,
        "outputs": genomes.output_keys,
        "recurrent": not genomes.feed_forward if recurrent is None else recurrent,
        "unreached": _unreached_nodes(),
        "activations": _ours(genomes.activation_defs, "activation", _ACTIVATIONS),
        "aggregations": _ours(genomes.aggregation_function_defs, "aggregation", _AGGREGATIONS),
    }


def batch(
    genomes: Iterable[Any] | Mapping[int, Any],
    config: Any,
    *,
    recurrent: bool | None = None,
    device: str = "auto",
    threads: int = 0,
) -> MixedBatch:
    """An instance for each genome, in order. It takes genomes, (id, genome) pairs or a dict of them.

    They are recurrent if the config's `feed_forward` is false, unless `recurrent` says otherwise.
    """
    items = genomes.values() if isinstance(genomes, Mapping) else genomes
    bare = (item[-1] if isinstance(item, tuple | list) else item for item in items)
    options = {"device": device, "threads": threads}
    return MixedBatch.__new__(MixedBatch)._adopt(
        _core.genome_batch(bare, _dialect(config, recurrent), options), options
    )


def network(genome: Any, config: Any, *, recurrent: bool | None = None) -> Network:
    """One genome, for a Batch to train or save. Each node's response is folded into its weights."""
    return _core.genome_network(genome, _dialect(config, recurrent))
