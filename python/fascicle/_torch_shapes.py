"""The shape of a PyTorch module's input, as far as its layers tell it."""

import math
from collections.abc import Iterator

import torch
from torch import nn

from fascicle._core import Error
from fascicle._record import warn

Shape = tuple[int, ...]

_LONGEST_SIDE = {1: 4096, 2: 256, 3: 64}


def zeros_for(module: nn.Module, shape: Shape) -> torch.Tensor:
    return next(module.parameters(), torch.zeros(())).new_zeros(shape)


def _takes(module: nn.Module, shape: Shape) -> bool:
    try:
        with torch.no_grad():
            module(zeros_for(module, shape))
    except (RuntimeError, ValueError, IndexError):
        return False
    return True


def time_axis(module: nn.Module) -> int | None:
    """That of the first recurrent layer, if there is one."""
    return next((int(layer.batch_first) for layer in module.modules() if isinstance(layer, nn.RNNBase)), None)


def _image_shape(module: nn.Module, channels: int, axes: int) -> Shape | None:
    """The dense layer after the convolutions takes only a few sides, which differ in what the strides round away."""
    sides: list[int] = []
    for side in range(1, _LONGEST_SIDE[axes] + 1):
        if _takes(module, (1, channels, *[side] * axes)):
            sides.append(side)
        elif sides:
            roundest = max(sides, key=lambda side: side & -side)
            if len(sides) > 1:
                warn(
                    [f"the module takes sides from {sides[0]} to {sides[-1]}; assuming {roundest}, without an example"]
                )
            return (1, channels, *[roundest] * axes)
    return None


def _candidates(module: nn.Module) -> Iterator[Shape | None]:
    """The layers need not be listed in the order in which they run, so each may be the first."""
    time = time_axis(module)
    rows = (1,) if time is None else (1, 3) if time == 1 else (3, 1)
    for layer in module.modules():
        if isinstance(layer, nn.Conv1d | nn.Conv2d | nn.Conv3d):
            # A later layer's width would only fit by chance.
            yield _image_shape(module, layer.in_channels, len(layer.kernel_size))
            return
        if isinstance(layer, nn.Linear):
            yield (*rows, layer.in_features)
        elif isinstance(layer, nn.RNNBase):
            yield (*rows, layer.input_size)
        elif isinstance(layer, nn.Unflatten):
            yield (*rows, abs(math.prod(size for size in layer.unflattened_size if isinstance(size, int))))


def input_shape(module: nn.Module) -> Shape:
    """With a batch of 1. The module must be in evaluation mode, since this runs it."""
    for shape in _candidates(module):
        if shape is not None and _takes(module, shape):
            return shape
    raise Error("the module's layers do not tell the shape of its input; give an example of one")
