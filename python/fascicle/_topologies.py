"""Functions that return a Network. `activation` is one for the layers that share a default, or one for each layer."""

from collections.abc import Sequence
from dataclasses import dataclass

from fascicle import _core
from fascicle._network import ActivationLike, Activations, Network, Pool, Window
from fascicle._record import Extent, Record


def layer_options(activation: Activations, output_activation: ActivationLike | None) -> dict[str, object]:
    return {"activation": activation, "output_activation": output_activation}


def mlp(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Each layer feeds the next. Sigmoid by default."""
    return _core.mlp(sizes, layer_options(activation, output_activation))


def shortcut(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Each layer feeds all later ones. Sigmoid by default."""
    return _core.shortcut(sizes, layer_options(activation, output_activation))


def rbf(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Inputs, radial neurons (gaussian by default) and outputs (linear)."""
    return _core.rbf(sizes, layer_options(activation, output_activation))


def elman(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Each hidden layer (tanh by default) also feeds itself with delay 1. The outputs are linear."""
    return _core.elman(sizes, layer_options(activation, output_activation))


def autoencoder(
    sizes: Sequence[int],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    tied: bool = False,
) -> Network:
    """From the inputs to the code, and back through the same sizes: if `tied`, through the same weights."""
    return _core.autoencoder(sizes, layer_options(activation, output_activation), tied)


@dataclass
class MapLayer(Record):
    """A convolution into so many channels, or a pooling."""

    window: Window
    channels: int = 0
    pool: Pool = "none"


def cnn(
    image: tuple[int, int, int],
    maps: Sequence[MapLayer],
    sizes: Sequence[int] = (),
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
) -> Network:
    """An image of (rows, columns, channels), then maps, then dense layers. ReLU by default, and softmax last."""
    return _core.cnn(image, maps, sizes, layer_options(activation, output_activation))


def rbm(visible: int, hidden: int) -> Network:
    """A restricted Boltzmann machine. Its groups are visible, hidden and reconstruction."""
    return _core.rbm(visible, hidden)


def hopfield(size: int) -> Network:
    """One group, state, which starts as the input and settles."""
    return _core.hopfield(size)


def kohonen(inputs: int, grid: Extent) -> Network:
    """A map whose outputs are the nearest neuron's index and its distance. A line has one row."""
    return _core.kohonen(inputs, grid)
