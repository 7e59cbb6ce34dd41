"""Many instances of one network, and the calls that they share with a batch of different networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fascicle import _core
from fascicle._call import Call, Handle, sample_count
from fascicle._environment import Environment, Rollout, as_environment
from fascicle._libraries import library_of
from fascicle._network import Network
from fascicle._record import Array, File, FixedAttributes, Floats, Loss, Precision, Record, loss_and_quantile


@dataclass
class Device(Record):
    name: str
    description: str
    memory: int
    gpu: bool


def devices() -> list[Device]:
    """Every device that can run a batch here, the one that "auto" takes first. This loads the GPU drivers."""
    return _core.devices()


@dataclass
class Path(Record):
    """What the last call ran on."""

    device: str
    schedule: str
    lanes: str
    detail: str
    precision: str = "float32"
    """Of the products: bf16 only if that was asked for and gains something here."""


class Population(FixedAttributes):
    """Inputs are [samples, inputs] for all instances, or [instances, samples, inputs]; targets likewise.

    A DataFrame holds raw rows, which are matched by name and encoded as the network's `columns` say.

    A result is a new array of the inputs' library and on their device, unless `out` is given.
    """

    _native: _core.Population
    _handle: Handle
    _episodes: tuple[int, ...] = ()
    """The axis of a step's episodes, if it has one."""

    @property
    def instances(self) -> int:
        return self._handle.instances

    @property
    def input_count(self) -> int:
        return self._handle.inputs

    @property
    def output_count(self) -> int:
        return self._handle.outputs

    @property
    def device(self) -> str:
        return self._handle.device

    @property
    def path(self) -> Path:
        return self._handle(self._native.path)

    def __len__(self) -> int:
        return self.instances

    def run(self, inputs: Array, *, out: Array = None) -> Array:
        """Gives [instances, samples, outputs]. With delays the samples are time steps, and the state lasts."""
        handle = self._handle
        call = Call(handle)
        x = call.inputs(inputs)
        out, y = call.result(out, (handle.instances, sample_count(x, handle.inputs), handle.outputs))
        call(self._native.run, x, y)
        return out

    def step(self, inputs: Array, *, out: Array = None) -> Array:
        """One sample for each instance: [instances, inputs] to [instances, outputs].

        In a batch with `episodes` it is one for each of those: [instances, episodes, inputs].
        """
        handle = self._handle
        call = Call(handle)
        x = call.shaped(handle.encode(inputs)[0], "inputs", (handle.instances, *self._episodes, handle.inputs))
        out, y = call.result(out, (handle.instances, *self._episodes, handle.outputs))
        call(self._native.step, x, y)
        return out

    def rollout(
        self,
        environment: Environment | File,
        episodes: int | None = None,
        *,
        seed: int = 1,
        steps: int | None = None,
        starts: Array = None,
        trajectories: bool = False,
    ) -> Rollout:
        """Lets each instance act in the environment for whole episodes: as many as there are `starts`, or one.

        Every instance meets the same starts and the same noise, which follow from the seed. `starts` is
        [episodes, state], and `steps` replaces the environment's. Each episode starts from zero state.
        """
        if episodes == 0 or steps == 0:
            raise ValueError("episodes and steps must be at least 1")
        world, call = as_environment(environment), Call(self._handle)
        view = None if starts is None else call.read(starts, "starts")
        options = {"episodes": episodes, "seed": seed, "steps": steps, "starts": view, "trajectories": trajectories}
        return call(self._native.rollout, world._native, options)._shaped(world)

    def reset(self, mask: Array = None) -> None:
        """Zeroes the state of all instances, or of those whose entry in `mask` is true.

        In a batch with `episodes` the mask may also be [instances, episodes].
        """
        call = Call(self._handle)
        if mask is not None:
            library = library_of(mask)
            shapes = dict.fromkeys([(self.instances,), (self.instances, *self._episodes)])
            mask = call.shaped(mask if library.on_host(mask) else library.flags(mask), "mask", *shapes)
        call(self._native.reset, mask)

    def loss(self, inputs: Array, targets: Array = None, *, out: Array = None) -> Array:
        """Each instance's mean squared error. It starts from zero state, and leaves the state alone."""
        call = Call(self._handle)
        x, t = call.samples(inputs, targets)
        out, errors = call.result(out, (self.instances,))
        call(self._native.loss, x, t, errors)
        return out

    def parameters_of(self, instance: int) -> Floats:
        """A copy of one instance's."""
        return self._handle(self._native.parameters_of, instance)

    def set_parameters(self, instance: int, parameters: Array) -> None:
        call = Call(self._handle)
        view = call.shaped(parameters, "parameters", self.parameters_of(instance).shape)
        call(self._native.set_parameters_of, instance, view)

    def wait(self) -> None:
        """Returns once the device has finished all calls so far."""
        self._handle(self._native.wait)


def index_list(indices: Array) -> list[int]:
    """Whole numbers from an array of any library, on any device."""
    return indices.tolist() if hasattr(indices, "tolist") else np.asarray(indices).tolist()


def starting_view(parameters: Array) -> _core.View | None:
    if parameters is None:
        return None
    library = library_of(parameters)
    if not library.on_host(parameters):
        raise ValueError("parameters must be on the host to start from; afterwards they may be assigned from a GPU")
    view = library.view(library.floats(parameters, "parameters"), "parameters")
    if len(view.shape) not in (1, 2) or 0 in view.shape[:-1]:
        raise ValueError(
            f"parameters must have the shape [parameters] or [instances, parameters], not {list(view.shape)}"
        )
    return view


class Batch(Population):
    """Many instances of one network, each with its own weights and state, on one device."""

    _native: _core.Batch

    def __init__(
        self,
        network: Network,
        instances: int = 1,
        *,
        seed: int = 1,
        device: str = "auto",
        schedule: Literal["auto", "groups", "fused"] = "auto",
        variant: Literal["auto", "local", "private"] = "auto",
        threads: int = 0,
        shared_weights: bool = False,
        parameters: Array = None,
        precision: Precision = "float32",
        episodes: int = 0,
    ) -> None:
        options = {
            "instances": instances,
            "seed": seed,
            "device": device,
            "schedule": schedule,
            "variant": variant,
            "threads": threads,
            "shared_weights": shared_weights,
            "precision": precision,
            "episodes": episodes,
        }
        self._adopt(_core.batch(network, options | {"parameters": starting_view(parameters)}), options)

    def _adopt(self, core: _core.Batch, options: dict[str, Any]) -> Batch:
        self._native = core
        self._handle = Handle(core)
        self._options = options | {"instances": self.instances}
        self._episodes = (options["episodes"],) if options.get("episodes") else ()
        self._shape = (self.instances, core.parameter_count(0))
        return self

    @property
    def network(self) -> Network:
        """A copy, with the weights that it was given. For an instance's own, add `with_parameters`."""
        return self._handle(self._native.network)

    @property
    def parameter_count(self) -> int:
        return self._shape[1]

    def predict(self, inputs: Array, *, out: Array = None) -> Array:
        """As `run`, but gives [samples, outputs]: the mean of the instances that did not diverge, on the device."""
        call = Call(self._handle)
        x = call.inputs(inputs)
        out, y = call.result(out, (sample_count(x, self.input_count), self.output_count))
        call(self._native.predict, x, y)
        return out

    def gradient(
        self, inputs: Array, targets: Array = None, *, loss: Loss = "mse", quantile: float = 0.5, out: Array = None
    ) -> Array:
        """[instances, parameters]: the gradient of the mean loss of a sample, through time where there are delays."""
        call = Call(self._handle)
        x, t = call.samples(inputs, targets)
        out, gradient = call.result(out, self._shape)
        call(self._native.gradient, x, t, gradient, *loss_and_quantile(loss, quantile))
        return out

    def backward(self, inputs: Array, by_outputs: Array, *, by_inputs: bool = True) -> tuple[Array, Array]:
        """The chain rule for any loss, over a `run` from zero state.

        From its derivative by the outputs, gives that by the parameters, [instances, parameters], and that by the
        inputs, [instances, samples, inputs] or None.
        """
        call = Call(self._handle)
        x = call.inputs(inputs)
        rows = (self.instances, sample_count(x, self.input_count))
        errors = call.shaped(by_outputs, "by_outputs", (*rows, self.output_count))
        first, first_view = call.result(None, self._shape)
        second, second_view = call.result(None, (*rows, self.input_count)) if by_inputs else (None, None)
        call(self._native.backward, x, errors, first_view, second_view)
        return first, second

    def copy_parameters(self, out: Array = None) -> Array:
        """[instances, parameters], in a new NumPy array or in `out`, which may be on the batch's device."""
        call = Call(self._handle)
        out, view = call.result(out, self._shape)
        call(self._native.copy_parameters, view)
        return out

    @property
    def parameters(self) -> Floats:
        """A copy of [instances, parameters]. Assign that shape, or one row for all."""
        return self.copy_parameters()

    @parameters.setter
    def parameters(self, parameters: Array) -> None:
        call = Call(self._handle)
        shapes = [] if self._options.get("shared_weights") else [self._shape]
        call(self._native.set_parameters, call.shaped(parameters, "parameters", *shapes, (1, self.parameter_count)))

    @property
    def state(self) -> Floats:
        """A copy of [instances, longest delay x remembered neurons], the latest step first. Assign as `parameters`.

        In a batch with `episodes`, an instance's row has that for each of them.
        """
        state = self._handle(self._native.state)
        return state.reshape(self.instances, state.size // self.instances)

    @state.setter
    def state(self, state: Array) -> None:
        call, width = Call(self._handle), self.state_of(0).size
        call(self._native.set_state, call.shaped(state, "state", (self.instances, width), (1, width)))

    def state_of(self, instance: int) -> Floats:
        """A copy of one instance's."""
        return self._handle(self._native.state_of, instance)

    def set_state(self, instance: int, state: Array) -> None:
        call = Call(self._handle)
        call(self._native.set_state_of, instance, call.shaped(state, "state", self.state_of(instance).shape))

    @property
    def best(self) -> int:
        """The instance that training found best, or 0. It is saved with the model."""
        return self._handle(self._native.best)

    @best.setter
    def best(self, instance: int) -> None:
        self._handle(self._native.set_best, instance)

    def select(self, indices: Array) -> None:
        """Makes instance i a copy of instance `indices[i]`, in its parameters and its state, on the device."""
        self._handle(self._native.select, index_list(indices))

    def save(self, file: File) -> None:
        """Writes the format that the extension names. One that holds a single instance gets the best."""
        self._handle(self._native.save, file)

    def __repr__(self) -> str:
        sizes = f"{self.input_count} inputs, {self.output_count} outputs and {self.parameter_count} parameters"
        return f"<fascicle.Batch of {self.instances} instances with {sizes}, on {self.device}>"

    def __getstate__(self) -> dict[str, Any]:
        with self._handle.lock:
            parameters = self.parameters_of(0) if self._options.get("shared_weights") else self.parameters
            made = self._options | {"network": self.network, "parameters": parameters}
            untouched = self._handle(self._native.untouched)
            return {"made": made, "state": self.state, "best": self.best, "untouched": untouched}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        Batch.__init__(self, **saved["made"])
        self.state, self.best = saved["state"], saved["best"]
        self._handle(self._native.set_untouched, saved.get("untouched", False))  # 0.1.0 did not store it
