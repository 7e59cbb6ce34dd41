"""Evaluates neat-python's genomes as the installed version's FeedForwardNetwork and RecurrentNetwork do, in float32."""

import functools
from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from fascicle import _core
from fascicle._mixed_batch import MixedBatch
from fascicle._network import Network

__all__ = ["batch", "network"]


def _built_in(functions: Mapping[str, Any], kind: str) -> dict[str, str]:
    """neat-python's own name for each of its own functions. A config may give such a name to one of the user's."""
    own = {name: each for name, each in functions.items() if getattr(each, "__module__", "") == f"neat.{kind}s"}
    return {name: function.__name__.removesuffix(f"_{kind}") for name, function in own.items()}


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


def _dialect(config: Any, recurrent: bool | None) -> dict[str, object] | None:
    if config is None:
        return None
    if not hasattr(config, "genome_config"):
        raise TypeError(f"config must be a neat.Config, not a {type(config).__name__}")
    genomes = config.genome_config
    return {
        "inputs": genomes.input_keys,
        "outputs": genomes.output_keys,
        "recurrent": not genomes.feed_forward if recurrent is None else recurrent,
        "unreached": _unreached_nodes(),
        "activations": _built_in(genomes.activation_defs.functions, "activation"),
        "aggregations": _built_in(genomes.aggregation_function_defs.functions, "aggregation"),
    }


def _as_genome(item: Any, key: int) -> Any:
    """A FeedForwardNetwork or a RecurrentNetwork in the shape of a genome. Anything else stays as it is."""
    if not isinstance(getattr(item, "node_evals", None), list):  # a CTRNN has a dict
        return item
    functions: dict[str, Any] = {}

    def name_of(function: Any) -> str:
        name = f"{getattr(function, '__module__', '')}.{getattr(function, '__name__', function)}"
        functions[name] = function
        return name

    genome = SimpleNamespace(key=key, nodes={}, connections={})
    for node, activation, aggregation, bias, response, links in item.node_evals:
        genome.nodes[node] = SimpleNamespace(
            activation=name_of(activation), aggregation=name_of(aggregation), bias=bias, response=response
        )
        genome.connections |= {(source, node): SimpleNamespace(weight=w, enabled=True) for source, w in links}
    genome._fascicle_dialect = {
        "inputs": item.input_nodes,
        "outputs": item.output_nodes,
        "recurrent": hasattr(item, "reset"),
        "unreached": "decided",
        "activations": _built_in(functions, "activation"),
        "aggregations": _built_in(functions, "aggregation"),
    }
    return genome


def batch(
    genomes: Iterable[Any] | Mapping[int, Any],
    config: Any = None,
    *,
    recurrent: bool | None = None,
    device: str = "auto",
    threads: int = 0,
) -> MixedBatch:
    """An instance for each genome, in order. It takes genomes, (id, genome) pairs or a dict of them.

    They are recurrent if the config's `feed_forward` is false, unless `recurrent` says otherwise.
    A FeedForwardNetwork or a RecurrentNetwork may stand for a genome, and needs no config.
    """
    items = genomes.values() if isinstance(genomes, Mapping) else genomes
    bare = (_as_genome(item[-1] if isinstance(item, tuple | list) else item, i) for i, item in enumerate(items))
    options = {"device": device, "threads": threads}
    return MixedBatch.__new__(MixedBatch)._adopt(
        _core.genome_batch(bare, _dialect(config, recurrent), options), options
    )


def network(genome: Any, config: Any = None, *, recurrent: bool | None = None) -> Network:
    """One genome, for a Batch to train or save. Each node's response is folded into its weights."""
    return _core.genome_network(_as_genome(genome, 0), _dialect(config, recurrent))
