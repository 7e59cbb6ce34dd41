"""A network of any topology, in the words of its JSON form."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fascicle import _core
from fascicle._record import Array, Extent, Record

Gather: TypeAlias = Literal["sum", "product", "min", "max", "distance", "probor"]
Pool: TypeAlias = Literal["none", "max", "mean", "winner", "centroid", "bisector", "som", "mom", "lom"]


@dataclass(init=False)
class Activation(Record):
    """A kind and its parameters: `Activation("sigmoid", slope=2)`. A ramp's `from` is written `from_`."""

    kind: str
    parameters: dict[str, float]

    def __init__(self, kind: str = "linear", parameters: Mapping[str, float] | None = None, **named: float) -> None:
        self.kind = kind
        self.parameters = {**(parameters or {}), **{name.rstrip("_"): value for name, value in named.items()}}

    def __getitem__(self, parameter: str) -> float:
        """The parameter's value, or this kind's default for it."""
        return _core.activation_parameter(self, parameter)


ActivationLike: TypeAlias = Activation | str | dict[str, Any]
Activations: TypeAlias = ActivationLike | Sequence[ActivationLike]


def activations() -> list[Activation]:
    """Every kind of activation, with its parameters at their defaults."""
    return _core.activations()


@dataclass
class Window(Record):
    """A rectangle that slides over a grid."""

    size: Extent = 1
    stride: Extent = 1
    padding: Extent = 0

    def places(self, grid: Extent) -> tuple[int, int]:
        return _core.places(self, grid)


@dataclass(eq=False)
class Neurons(Record):
    """A named group. `activation` is one for all or one for each, and `bias` is False, True or the starting values.

    A `formula`, such as "gate * tanh(potential)", takes the place of the activation.
    """

    name: str
    size: int
    activation: Activations = ()
    _: KW_ONLY
    gather: Gather = "sum"
    bias: bool | ArrayLike = True
    frozen: bool = False
    combine: Literal["product", "min"] = "product"
    grid: Extent = 1
    settles: int = 0
    formula: str = ""

    @property
    def channels(self) -> int:
        """At each place of the grid."""
        return self.size // int(np.broadcast_to(self.grid, 2).prod())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Neurons) and _core.same_neurons(self, other)

    def _fields(self) -> dict[str, Any]:
        return (
            vars(self) if isinstance(self.bias, bool | np.bool_) else vars(self) | {"bias": True, "biases": self.bias}
        )

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Neurons:
        biases = fields.pop("biases")
        if len(biases) and fields["bias"]:
            fields["bias"] = biases
        return cls(**fields)


@dataclass(eq=False)
class Links(Record):
    """All links from one group to another, those that `pairs` lists as [source, target], or those within a `window`.

    `weights` has a row for each target or kernel, or a value for each pair. Without them, each instance draws its own.
    """

    from_: str
    to: str
    _: KW_ONLY
    delay: int = 0
    pairs: ArrayLike | None = None
    weights: ArrayLike | None = None
    window: Window | None = None
    pool: Pool = "none"
    shares: int | None = None
    transposed: bool = False
    frozen: bool = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Links) and _core.same_links(self, other)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Links:
        if not len(fields["weights"]):
            del fields["weights"]
        return cls(**fields)


@dataclass
class Fault(Record):
    """Damage to a neuron or, with a `source`, to the link from there. Neurons count from 1, the inputs first."""

    kind: Literal["stuck", "remove", "add", "flip", "noise"]
    neuron: int
    _: KW_ONLY
    source: int = 0
    value: float | None = None
    instance: int | None = None
    weight: int | None = None

    def __str__(self) -> str:
        return _core.fault_text(self)


@dataclass
class Scale(Record):
    """Takes a value v in the user's units to the network's: (v - centre) * factor + shift."""

    centre: float = 0
    factor: float = 1
    shift: float = 0
    log: bool = False
    clamps: bool = False


@dataclass
class Encoding(Record):
    """How a column of a table becomes inputs: its number, or an indicator for each of its `categories`.

    `median` stands in for a missing number. With `marks_missing`, one more input is 1 where the cell is missing.
    """

    categories: list[str] = field(default_factory=list)
    median: float = 0
    marks_missing: bool = False

    @property
    def width(self) -> int:
        """The number of inputs."""
        return max(len(self.categories), 1) + self.marks_missing


@dataclass
class Columns(Record):
    """What a network remembers of the table that it was trained on."""

    inputs: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    lags: int = 0
    horizon: int = 0
    patch: Extent = (0, 0)
    encodings: list[Encoding] = field(default_factory=list)
    canvas: Extent = (0, 0)
    figure: int = 0

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update({"encodings": []} | saved)  # a pickle of 0.1.0 has none


@dataclass
class Widths(Record):
    """The numbers in a row of inputs and in a row of outputs; 0 where not known."""

    inputs: int = 0
    outputs: int = 0


@dataclass
class ParameterView(Record):
    """A named run of the flat parameters, which is a row-major array of this shape."""

    name: str
    first: int
    shape: list[int]


@dataclass(eq=False, repr=False)
class Network(Record):
    """It is checked when it is compiled. The parameters are each entry's weights in order, then each group's biases."""

    neurons: list[Neurons] = field(default_factory=list)
    links: list[Links] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    _: KW_ONLY
    input_scaling: list[Scale] = field(default_factory=list)
    output_scaling: list[Scale] = field(default_factory=list)
    columns: Columns = field(default_factory=Columns)
    faults: list[Fault] = field(default_factory=list)
    trainer: str = ""
    unsupervised: bool = False

    def add_neurons(self, name: str, size: int, activation: Activations = (), **fields: Any) -> Network:
        """Appends `Neurons`, and gives the network."""
        self.neurons.append(Neurons(name, size, activation, **fields))
        return self

    def add_links(self, from_: str, to: str, **fields: Any) -> Network:
        """Appends `Links`, and gives the network."""
        self.links.append(Links(from_, to, **fields))
        return self

    def group(self, name: str) -> Neurons:
        for group in self.neurons:
            if group.name == name:
                return group
        raise _core.Error(f'there is no neuron group "{name}"')

    def _width(self, names: list[str] | str) -> int:
        return sum(self.group(name).size for name in ([names] if isinstance(names, str) else names))

    @property
    def input_count(self) -> int:
        return self._width(self.inputs)

    @property
    def output_count(self) -> int:
        return self._width(self.outputs)

    @property
    def parameter_count(self) -> int:
        return _core.parameter_count(self)

    @property
    def longest_delay(self) -> int:
        """Of its links and formulas, in time steps. If it is not 0, the rows of data are a series."""
        return _core.longest_delay(self)

    def views(self, parameters: Array) -> dict[str, Array]:
        """Names and shapes the parts of a flat vector or of [instances, parameters], without copying them.

        The names are such as "input->hidden", "hidden[-1]->hidden" and "hidden.bias".
        """
        if not hasattr(parameters, "shape"):
            parameters = np.asarray(parameters, np.float32)
        if tuple(parameters.shape[-1:]) != (self.parameter_count,):
            raise ValueError(f"the last axis must have {self.parameter_count} parameters: {list(parameters.shape)}")
        leading = tuple(parameters.shape[:-1])
        return {
            view.name: parameters[..., view.first : view.first + math.prod(view.shape)].reshape(*leading, *view.shape)
            for view in _core.views(self)
        }

    def free_parameters(self) -> NDArray[np.bool_]:
        """For each parameter, whether it is not frozen."""
        return _core.free_parameters(self).astype(np.bool_)

    def with_parameters(self, parameters: ArrayLike) -> Network:
        """A copy with these as its starting weights and biases."""
        return _core.with_parameters(self, parameters)

    def weighted_links(self) -> NDArray[np.uint32]:
        """For each weight in the order of the parameters, a link that has it: [source, target], as in a `Fault`."""
        return _core.weighted_links(self)

    def check(self, fault: Fault) -> None:
        """Raises if the fault cannot follow those in `faults`."""
        _core.check_fault(self, fault)

    def of_instance(self, instance: int) -> Network:
        """A copy with only the faults that this instance has."""
        return _core.of_instance(self, instance)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and _core.same_network(self, other)

    def __repr__(self) -> str:
        groups = ", ".join(f"{group.name}[{group.size}]" for group in self.neurons)
        entries = ", ".join(f"{entry.from_}->{entry.to}" for entry in self.links)
        return f"<fascicle.Network of {groups or 'no neurons'} with {entries or 'no links'}>"

    def _fields(self) -> dict[str, Any]:
        # C++ takes weights flat, so only here can a matrix be seen to lie the wrong way.
        for entry in self.links:
            if not isinstance(entry, Links) or entry.weights is None or entry.pairs is not None or entry.window:
                continue
            shape, expected = list(np.shape(entry.weights)), [self._width(entry.to), self._width(entry.from_)]
            if len(shape) > 1 and shape != expected:
                raise ValueError(
                    f"the weights of {entry.from_}->{entry.to} must have the shape {expected}, not {shape}"
                )
        return vars(self)


@dataclass
class LinkGroup(Record):
    """Links that can run at the same time, and the neurons that they complete."""

    links: int
    neurons: int
    dense_links: int
    from_: list[str]
    to: list[str]


@dataclass
class PlanSummary(Record):
    neurons: int
    links: int
    parameters: int
    groups: list[LinkGroup]


def plan(network: Network) -> PlanSummary:
    """Checks and compiles a network, and describes the result."""
    return _core.plan(network)
