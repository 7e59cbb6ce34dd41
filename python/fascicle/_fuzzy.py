"""Mamdani and Sugeno systems, in the words of a `.fis` file."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from fascicle import _core
from fascicle._network import Network
from fascicle._record import File, Record, warn


@dataclass
class FuzzySet(Record):
    """A membership function such as trimf or gaussmf or, for a Sugeno output, constant or linear."""

    name: str
    type: str
    parameters: Sequence[float]

    def degree(self, x: float) -> float:
        return _core.degree(self, x)


@dataclass
class FuzzyVariable(Record):
    name: str
    low: float = 0
    high: float = 1
    sets: list[FuzzySet] = field(default_factory=list)


@dataclass
class FuzzyRule(Record):
    """Names a set of each variable, from 1. 0 leaves the variable out, and -k is NOT k. `any` joins inputs by OR."""

    inputs: Sequence[int]
    outputs: Sequence[int]
    weight: float = 1
    any: bool = False


@dataclass
class FuzzySystem(Record):
    """The defuzzifiers wtaver and wtsum make it a Sugeno system."""

    inputs: list[FuzzyVariable] = field(default_factory=list)
    outputs: list[FuzzyVariable] = field(default_factory=list)
    rules: list[FuzzyRule] = field(default_factory=list)
    _: KW_ONLY
    and_method: str = "min"
    or_method: str = "max"
    implication: str = "min"
    aggregation: str = "max"
    defuzzifier: str = "centroid"


def fuzzy(system: FuzzySystem, *, resolution: int = 0, matlab: bool = False) -> Network:
    """Checks a system, and gives the network of frozen weights that evaluates it."""
    return _core.fuzzy(system, {"resolution": resolution, "matlab": matlab})


def read_fis(file: File) -> FuzzySystem:
    system, remarks = _core.read_fis(file)
    warn(remarks)
    return system
