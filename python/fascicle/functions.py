"""The functions of the expression language that `math` and `random` lack, so that its texts also run in Python.

These are `clip` and the built-in activations, over single numbers. An activation's parameters follow its argument.
"""

import math


def clip(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _between(share: float, low: float, high: float) -> float:
    return low + (high - low) * share


def _rise(u: float, foot: float, top: float) -> float:
    return 1.0 if u >= top else 0.0 if u <= foot else (u - foot) / (top - foot)


def _eased(share: float) -> float:
    return 2 * share**2 if share < 0.5 else 1 - 2 * (1 - share) ** 2


def linear(u: float, slope: float = 1) -> float:
    return slope * u


def relu(u: float, slope: float = 1) -> float:
    return max(slope * u, 0.0)


def leaky_relu(u: float, slope: float = 1, leak: float = 0.01) -> float:
    return slope * u * (leak if slope * u < 0 else 1)


def sigmoid(u: float, slope: float = 1) -> float:
    return math.exp(min(slope * u, 0)) / (1 + math.exp(-abs(slope * u)))


def tanh(u: float, slope: float = 1) -> float:
    return math.tanh(slope * u)


def step(u: float, low: float = 0, high: float = 1, radius: float = -1) -> float:
    return low if (u < 0 if radius < 0 else u > radius) else high


def ramp(u: float, low: float = 0, high: float = 1, from_: float = -1, to: float = 1) -> float:
    return _between(_rise(u, from_, to), low, high)


def gaussian(u: float, width: float = 1, low: float = 0, high: float = 1) -> float:
    return _between(math.exp(-((u / width) ** 2)), low, high)


def stepwise(u: float, slope: float = 1, low: float = 0, high: float = 1) -> float:
    """FANN's piecewise linear sigmoid, which jumps to its limit after the last piece."""
    x = abs(slope * u)
    pieces = 0.25 * _rise(x, 0, 1.0986123) + 0.2 * _rise(x, 1.0986123, 2.9444386)
    swing = 0.5 if x > 5.2933058 else pieces + 0.045 * _rise(x, 2.9444386, 5.2933058)
    return _between(0.5 + math.copysign(swing, slope * u), low, high)


def elliot(u: float, slope: float = 1, low: float = 0, high: float = 1) -> float:
    return _between(slope * u / (2 + 2 * abs(slope * u)) + 0.5, low, high)


def sine(u: float, slope: float = 1, low: float = -1, high: float = 1) -> float:
    return _between(math.sin(slope * u) / 2 + 0.5, low, high)


def cosine(u: float, slope: float = 1, low: float = -1, high: float = 1) -> float:
    return _between(math.cos(slope * u) / 2 + 0.5, low, high)


def swish(u: float, slope: float = 1) -> float:
    return slope * u * sigmoid(u, slope)


def trapezoid(u: float, a: float = -2, b: float = -0.5, c: float = 0.5, d: float = 2) -> float:
    return _rise(u, a, b) * _rise(-u, -d, -c)


class _Pi(float):
    """In the language, `pi` is the number and `pi(u)` the activation."""

    def __call__(self, u: float, a: float = -2, b: float = -0.5, c: float = 0.5, d: float = 2) -> float:
        return _eased(_rise(u, a, b)) * _eased(_rise(-u, -d, -c))


pi = _Pi(math.pi)


def gaussian2(u: float, rise: float = 1, from_: float = 0, fall: float = 1, to: float = 0) -> float:
    return math.exp(-((min(u - from_, 0) / rise) ** 2 + (max(u - to, 0) / fall) ** 2) / 2)


def bell(u: float, width: float = 1, steepness: float = 2, centre: float = 0) -> float:
    return 1 / (1 + math.pow(abs((u - centre) / width), 2 * steepness))


def cutoff(u: float, slope: float = 1, least: float = 0, otherwise: float = 0) -> float:
    return slope * u if least <= slope * u < math.inf else otherwise


def inverse(u: float, least: float = 1) -> float:
    return 1 / max(u, least)


def elu(u: float, alpha: float = 1, scale: float = 1) -> float:
    return scale * (u if u > 0 else alpha * math.expm1(u))


def softplus(u: float, slope: float = 1) -> float:
    return (max(slope * u, 0) + math.log1p(math.exp(-abs(slope * u)))) / slope


def reciprocal(u: float, slope: float = 1) -> float:
    return 1 / (slope * u) if slope * u else 0.0


def square(u: float, slope: float = 1) -> float:
    return (slope * u) ** 2


def cube(u: float, slope: float = 1) -> float:
    return (slope * u) ** 3
