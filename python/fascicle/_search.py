import threading
from typing import Any, Literal, SupportsIndex

import numpy as np

from fascicle import _core
from fascicle._batch import Batch, starting_view
from fascicle._call import Call, Handle
from fascicle._libraries import host_doubles, library_of
from fascicle._record import Array, File, FixedAttributes, Floats
from fascicle._train import TrainerInfo, TrainerState

_CANDIDATE_OPTIONS = ("instances", "device", "threads", "parameters")


def searches() -> list[TrainerInfo]:
    """Every kind of search, with its settings at their defaults."""
    return _core.searches()


def _vector(values: Array) -> Floats:
    return np.empty(0, np.float32) if values is None else np.asarray(values, np.float32).ravel()


class Search(FixedAttributes):
    """Ask and tell: a search for the parameters that are best by any measure.

    `Search(batch, direction)` takes a batch's instances as its candidates. `Search(n, direction, instances=...)` takes
    vectors of n numbers with no network, and also `device`, `threads`, and `parameters` to start from.
    `bounds=(low, high)` keeps the candidates between two numbers or vectors, of which either may be None.
    Any other keyword is a setting of the trainer's.
    """

    def __init__(
        self,
        candidates: Batch | int,
        /,
        direction: Literal["minimize", "maximize"],
        *,
        trainer: Literal["es", "pso", "cma", "sep-cma", "ga"] = "es",
        init: tuple[float, float] | None = None,
        seed: int | None = None,
        bounds: tuple[Array, Array] = (None, None),
        **settings: Any,
    ) -> None:
        own = {
            "trainer": trainer,
            "init": init,
            "seed": seed,
            "bounds": [_vector(side) for side in ((None, None) if bounds is None else bounds)],
        }
        self._made = (candidates, direction, own | settings)
        options = own | {"settings": settings}
        self._handle: Handle | None = None
        if isinstance(candidates, Batch):
            self._handle, self._width = candidates._handle, candidates.parameter_count
            self._lock = self._handle.lock
            self._native = self._handle(candidates._native.search, direction, options)
        elif isinstance(candidates, SupportsIndex):
            made_with = {name: settings.pop(name) for name in _CANDIDATE_OPTIONS if name in settings}
            if "instances" not in made_with:
                raise TypeError("a search with no batch needs instances=, the number of its candidates")
            made_with["seed"] = seed
            made_with["parameters"] = starting_view(made_with.get("parameters"))
            self._width, self._lock = int(candidates), threading.RLock()
            self._native = _core.search(candidates, made_with, direction, options)
        else:
            raise TypeError(f"a search takes a Batch or a number of parameters, not a {type(candidates).__name__}")

    def ask(self, *, out: Array = None) -> Array:
        """This generation's [instances, parameters], which the batch then has too, with zero state.

        `out` may be on the batch's device.
        """
        with self._lock:
            batch = self._native.ask(0)
            self._handle = self._handle or Handle(batch)
            call = Call(self._handle)
            out, view = call.result(out, (self._handle.instances, self._width))
            call(batch.copy_parameters, view)
            return out

    def tell(self, fitness: Array) -> None:
        """Takes a fitness for each candidate that `ask` gave. A NaN counts as the worst, and float64 is not rounded."""
        with self._lock:
            if self._handle is None:
                raise _core.Error("there are no candidates to tell of; call ask first")
            call = Call(self._handle)
            shape = (self._handle.instances,)
            if str(getattr(fitness, "dtype", "")).endswith("float32") or not library_of(fitness).on_host(fitness):
                call(self._native.tell, call.shaped(fitness, "fitness", shape))
                return
            doubles = host_doubles(fitness, "fitness")
            if doubles.shape != shape:
                raise ValueError(f"fitness must have the shape {list(shape)}, not {list(doubles.shape)}")
            call(self._native.tell_float64, doubles.tolist())

    @property
    def best(self) -> Floats:
        """The best candidate so far."""
        with self._lock:
            return self._native.best(0)

    @property
    def best_fitness(self) -> float:
        with self._lock:
            return self._native.best_fitness(0)

    @property
    def centre(self) -> Floats:
        """What the candidates are drawn around, which under a noisy fitness is better than `best`.

        For pso it is the swarm's best, and for ga the last generation's.
        """
        with self._lock:
            return self._native.centre(0)

    @property
    def generations(self) -> int:
        with self._lock:
            return self._native.generations(0)

    @property
    def deviation(self) -> Floats:
        """Each parameter's standard deviation, or for ga that of a mutation. Assign a number or a vector."""
        with self._lock:
            return self._native.deviation(0)

    @deviation.setter
    def deviation(self, deviation: Array) -> None:
        with self._lock:
            self._native.set_deviation(0, _vector(deviation))

    def state(self) -> TrainerState:
        with self._lock:
            return self._native.state(0)

    def save(self, file: File) -> None:
        """Writes the state, with the centre as the model, to a .safetensors file."""
        with self._lock:
            self._native.save(0, file)

    def restore(self, state: TrainerState | File) -> None:
        """Goes on from a state or a file: with the same candidates and options, to the same bits."""
        saved = state if isinstance(state, TrainerState) else _core.read_model(state, {}).training
        if saved is None:
            raise _core.Error(f"{state}: is a model but not a saved search")
        with self._lock:
            self._native.restore(0, saved)
            if saved.arrays["asked"][0]:
                self.ask()

    def __getstate__(self) -> dict[str, Any]:
        with self._lock:
            return {"version": 1, "made": self._made, "state": self.state()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        candidates, direction, keywords = saved["made"]
        Search.__init__(self, candidates, direction, **keywords)
        self.restore(saved["state"])

    def __repr__(self) -> str:
        progress = f"at {self.best_fitness:g} after {self.generations} generations"
        return f"<fascicle.Search of {self._width} parameters, {progress}>"
