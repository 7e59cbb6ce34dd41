"""Evolves a batch's weights in an environment."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from fascicle._batch import Batch
from fascicle._environment import Environment, as_environment
from fascicle._network import Network
from fascicle._record import File, FixedAttributes, Floats, Record
from fascicle._train import TrainerState, _going_on, _one_network, _with_keywords


@dataclass(kw_only=True)
class EvolveOptions(Record):
    """`evolve` and `Evolution` take these as keywords, and any other keyword as one of the search's `settings`."""

    trainer: Literal["es", "pso", "cma", "sep-cma", "ga"] = "es"
    settings: dict[str, float] = field(default_factory=dict)
    generations: int = 300
    time: float = 0
    goal: float | None = None
    check_every: int = 10
    episodes: int = 8
    test_episodes: int = 100
    steps: int = 0
    normalise: bool = True


@dataclass(eq=False)
class EvolveResult(Record):
    """Where an evolution stands. The last three fields have a value for each check so far.

    `mean_return` is the best network's: at a check on the test episodes, and at the end on as many fresh ones.
    """

    generations: int
    steps: int
    seconds: float
    stopped: str
    mean_return: float
    checks: list[int] = field(repr=False)
    test_returns: Floats = field(repr=False)
    population_returns: Floats = field(repr=False)


class Evolution(FixedAttributes):
    """Searches for the weights with the highest mean return. The batch's instances are the candidates."""

    def __init__(
        self, batch: Batch, environment: Environment | File, /, options: EvolveOptions | None = None, **keywords: Any
    ) -> None:
        self._handle = _one_network(batch)._handle
        options = _with_keywords(options or EvolveOptions(), keywords)
        self._native = self._handle(batch._native.evolution, as_environment(environment)._native, options)

    def run(self, on_check: Callable[[EvolveResult], object] | None = None) -> EvolveResult:
        """Evolves until a limit is reached, or `on_check` returns False.

        The batch's best instance, number 0, is then the network that did best on the test episodes.
        """
        return self._handle(self._native.run, _going_on(on_check))

    @property
    def best(self) -> Network:
        """That network as it stands, with its weights and its input scaling."""
        return self._handle(self._native.best)

    def state(self) -> TrainerState:
        return self._handle(self._native.state)

    def restore(self, state: TrainerState) -> None:
        """Goes on from a state: with the same network, environment, seed and options, to the same bits."""
        self._handle(self._native.restore, state)


def evolve(
    batch: Batch,
    environment: Environment | File,
    /,
    options: EvolveOptions | None = None,
    *,
    on_check: Callable[[EvolveResult], object] | None = None,
    checkpoint: File | None = None,
    resume: bool = False,
    **keywords: Any,
) -> EvolveResult:
    """Makes an `Evolution` and runs it: `evolve(batch, "pendulum", generations=100)`.

    `checkpoint` and `resume` are those of `train`. The checkpoint's model is the best network so far.
    """
    if checkpoint is None:
        if resume:
            raise ValueError("resume needs a checkpoint")
        return Evolution(batch, environment, options, **keywords).run(on_check)
    job = as_environment(environment)._native, _with_keywords(options or EvolveOptions(), keywords)
    file = {"file": checkpoint, "resume": resume}
    return _one_network(batch)._handle(batch._native.evolve, *job, file, _going_on(on_check))
