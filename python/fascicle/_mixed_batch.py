from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from fascicle import _core
from fascicle._batch import Population
from fascicle._call import Handle
from fascicle._network import Network
from fascicle._record import Precision


class MixedBatch(Population):
    """A batch in which each instance is a network of its own. All have the same numbers of inputs and of outputs.

    Memory is linear in the links that there are, and no kernel is compiled.
    """

    _native: _core.MixedBatch

    def __init__(
        self,
        networks: Iterable[Network],
        *,
        seed: int = 1,
        device: str = "auto",
        threads: int = 0,
        precision: Precision = "float32",
    ) -> None:
        options = {"seed": seed, "device": device, "threads": threads, "precision": precision}
        self._adopt(_core.mixed_batch(networks, options), options)

    def _adopt(self, core: _core.MixedBatch, options: dict[str, Any]) -> MixedBatch:
        self._native = core
        self._handle = Handle(core)
        self._options = options
        return self

    def network_of(self, instance: int) -> Network:
        """With the weights that the instance has now, for a Batch to train or save."""
        return self._handle(self._native.network_of, instance)

    def __repr__(self) -> str:
        sizes = f"{self.input_count} inputs and {self.output_count} outputs"
        return f"<fascicle.MixedBatch of {self.instances} networks with {sizes}, on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._handle.lock:
            return self._options | {"networks": [self.network_of(i) for i in range(self.instances)]}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        MixedBatch.__init__(self, **saved)
