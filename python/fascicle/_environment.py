"""Worlds for networks to act in, and what a rollout gives."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fascicle import _core
from fascicle._record import File, FixedAttributes, Floats, Record


def environments() -> list[str]:
    """The names of the built-in environments."""
    return _core.environments()


class Environment(FixedAttributes):
    """A text in the expression language that defines `steps`, `reset`, `observe` and `step`.

    `source` is a built-in environment's name, a text of several lines, or a file. Keywords replace the values of names
    that the text assigns at its top level.
    """

    def __init__(self, source: File, /, **constants: float) -> None:
        self._changes = constants
        self._native = _core.environment(os.fspath(source), constants)

    @property
    def text(self) -> str:
        return self._native.text(0)

    @property
    def constants(self) -> dict[str, float]:
        return self._native.constants(0)

    @property
    def steps(self) -> int:
        """The length of the longest episode."""
        return int(self.constants["steps"])

    @property
    def state_names(self) -> list[str]:
        return self._native.state_names(0)

    @property
    def action_names(self) -> list[str]:
        """The actions are the network's outputs."""
        return self._native.action_names(0)

    @property
    def observations(self) -> int:
        """The number of values that `observe` gives, which are the network's inputs."""
        return self._native.observations(0)

    def __repr__(self) -> str:
        sizes = f"{self.observations} observations and {len(self.action_names)} actions"
        return f"<fascicle.Environment with {sizes}, for up to {self.steps} steps>"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": 1, "text": self.text, "constants": self._changes}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Environment.__init__(self, saved["text"], **saved["constants"])


def as_environment(given: Environment | File) -> Environment:
    return given if isinstance(given, Environment) else Environment(given)


@dataclass(eq=False)
class Rollout(Record):
    """How each instance did in each episode. The arrays are NumPy's, and begin with [instances, episodes]."""

    episodes: int
    returns: Floats
    lengths: NDArray[np.int32]
    final_states: Floats = field(repr=False)
    trajectories: Floats | None = field(repr=False)
    """If asked for, each step's first state, actions and reward. They are NaN after the episode's end."""

    def _shaped(self, world: Environment) -> Rollout:
        self.returns = self.returns.reshape(-1, self.episodes)
        shape, states = self.returns.shape, len(world.state_names)
        self.lengths = self.lengths.view(np.int32).reshape(shape)
        self.final_states = self.final_states.reshape(*shape, states)
        rows, width = self.trajectories, states + len(world.action_names) + 1
        self.trajectories = rows.reshape(*shape, -1, width) if rows is not None and rows.size else None
        return self
