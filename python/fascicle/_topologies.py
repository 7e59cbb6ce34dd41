"""Functions that return a Network.

`activation` is one for the layers that share a default, or one for each layer. `normalise` puts layer normalisation
before each hidden activation.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from fascicle import _core
from fascicle._network import ActivationLike, Activations, Network, Pool, Window
from fascicle._record import Extent, Record


def layer_options(
    activation: Activations, output_activation: ActivationLike | None, normalise: bool = False
) -> dict[str, object]:
    return {"activation": activation, "output_activation": output_activation, "normalise": normalise}


def mlp(
    sizes: Sequence[int],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    normalise: bool = False,
) -> Network:
    """Each layer feeds the next. Sigmoid by default."""
    return _core.mlp(sizes, layer_options(activation, output_activation, normalise))


def shortcut(
    sizes: Sequence[int],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    normalise: bool = False,
) -> Network:
    """Each layer feeds all later ones. Sigmoid by default."""
    return _core.shortcut(sizes, layer_options(activation, output_activation, normalise))


def rbf(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Inputs, radial neurons (gaussian by default) and outputs (linear)."""
    return _core.rbf(sizes, layer_options(activation, output_activation))


def elman(
    sizes: Sequence[int],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    normalise: bool = False,
) -> Network:
    """Each hidden layer (tanh by default) also feeds itself with delay 1. The outputs are linear."""
    return _core.elman(sizes, layer_options(activation, output_activation, normalise))


def gru(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Each hidden layer is a GRU with PyTorch's equations. `activation` is the candidate state's, tanh by default."""
    return _core.gru(sizes, layer_options(activation, output_activation))


def lstm(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Each hidden layer is an LSTM with PyTorch's equations. `activation` is the candidate's and the cell's."""
    return _core.lstm(sizes, layer_options(activation, output_activation))


def ctrnn(
    sizes: Sequence[int], *, activation: Activations = (), output_activation: ActivationLike | None = None
) -> Network:
    """Like `elman`, but each hidden neuron moves towards its activation at a trainable rate."""
    return _core.ctrnn(sizes, layer_options(activation, output_activation))


def autoencoder(
    sizes: Sequence[int],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    tied: bool = False,
    normalise: bool = False,
) -> Network:
    """From the inputs to the code, and back through the same sizes: if `tied`, through the same weights."""
    return _core.autoencoder(sizes, layer_options(activation, output_activation, normalise), tied)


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
    normalise: bool = False,
) -> Network:
    """An image of (rows, columns, channels), then maps, then dense layers. ReLU by default, and softmax last."""
    return _core.cnn(image, maps, sizes, layer_options(activation, output_activation, normalise))


def conv_autoencoder(
    image: tuple[int, int, int],
    maps: Sequence[MapLayer],
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    tied: bool = False,
    winners: bool = False,
) -> Network:
    """Convolutions to the code, and transposed ones back. With `winners`, a channel's code is only its maximum."""
    code = {"tied": tied, "winners": winners}
    return _core.conv_autoencoder(image, maps, layer_options(activation, output_activation), code)


def rbm(visible: int, hidden: int) -> Network:
    """A restricted Boltzmann machine. Its groups are visible, hidden and reconstruction."""
    return _core.rbm(visible, hidden)


def hopfield(size: int) -> Network:
    """One group, state, which starts as the input and settles."""
    return _core.hopfield(size)


def kohonen(inputs: int, grid: Extent) -> Network:
    """A map whose outputs are the nearest neuron's index and its distance. A line has one row."""
    return _core.kohonen(inputs, grid)
