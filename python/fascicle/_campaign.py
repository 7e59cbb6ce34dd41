"""Which neurons and links can a network lose?"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from fascicle import _core
from fascicle._batch import Batch, Path
from fascicle._environment import Environment
from fascicle._files import Model, read_model
from fascicle._metrics import samples_for
from fascicle._network import Fault, Network
from fascicle._record import Array, File, Floats, Record, warn

_PLACEMENT = ("seed", "device", "schedule", "variant", "threads", "precision")


@dataclass
class CurvePoint(Record):
    """The measure over the random trials, once each has so many of its faults."""

    faults: int
    quartiles: tuple[float, float, float, float, float]
    """Of the finite values, from the lowest to the highest."""
    not_finite: int


@dataclass(eq=False)
class CampaignResult(Record):
    """Each trial's `faults` and its measure in `values`, the most critical trial first."""

    baseline: float
    faults: list[list[Fault]] = field(repr=False)
    values: Floats
    curve: list[CurvePoint] = field(repr=False)
    path: Path


def _as_model(model: Model | Network | Batch | File) -> Model:
    if isinstance(model, Batch):
        return Model(model.network, model.parameters, model.instances, model.best)
    if isinstance(model, Network):
        return Model(model)
    if not isinstance(model, Model):
        model = read_model(model)
        warn(model.remarks)
    return model


def campaign(
    model: Model | Network | Batch | File,
    /,
    inputs: Array | Environment,
    targets: Array = None,
    *,
    each: Literal["neuron", "link"] | None = None,
    kind: str = "remove",
    measure: Literal["mse", "accuracy", "log_loss"] = "mse",
    random: int = 0,
    trials: int = 100,
    pick: Literal["best", "mean"] | int = "best",
    episodes: int = 100,
    **placement: Any,
) -> CampaignResult:
    """Measures a model under each of many faults and ranks them, as `fascicle faults` does with the same options.

    `kind` is remove, stuck:X, flip, flip:BIT or noise:SIGMA. With `random`, each of the `trials` has so many faults.
    The data is on the host, in any form that `metrics` takes. The other keywords are `seed`, `device`, `schedule`,
    `variant`, `threads` and `precision`, as for a `Batch`. A batch supplies its own as the defaults.

    With an `Environment` in place of the data, the measure is the mean return over so many `episodes`.
    """
    if unknown := sorted(placement.keys() - _PLACEMENT):
        raise TypeError(f"campaign() got an unexpected keyword argument {unknown[0]!r}")
    if isinstance(model, Batch):
        placement = {name: value for name, value in model._options.items() if name in _PLACEMENT} | placement
    model = _as_model(model)
    options = {"each": each, "kind": kind, "measure": measure, "random": random, "trials": trials, "pick": str(pick)}
    if isinstance(inputs, Environment):
        return _core.policy_campaign(model, inputs._native, options | {"batch": placement, "episodes": episodes})
    return _core.campaign(model, samples_for(model.network, inputs, targets), options | {"batch": placement})
