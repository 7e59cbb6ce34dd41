"""Trains all instances of a batch at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fascicle import _core
from fascicle._batch import Batch, index_list
from fascicle._call import Call
from fascicle._libraries import is_frame
from fascicle._network import Network
from fascicle._record import Array, File, FixedAttributes, Floats, Loss, Record, loss_and_quantile

Setting: TypeAlias = float | tuple[float, float] | Sequence[float] | NDArray[Any]
"""One value, a tuple (first, last) to spread geometrically over the instances, or a list with a value for each."""


@dataclass
class TrainerInfo(Record):
    name: str
    settings: dict[str, float]


def trainers() -> list[TrainerInfo]:
    """Every trainer, with its settings at their defaults."""
    return _core.trainers()


@dataclass(kw_only=True)
class TrainOptions(Record):
    """`train`, `Trainer` and `pretrain` take these as keywords, and any other keyword as one of the `settings`."""

    trainer: str = ""
    settings: dict[str, Setting] = field(default_factory=dict)
    epochs: int = 1000
    time: float = 0
    goal: float = 0
    check_every: int = 10
    batch: int | Literal["all"] | None = None
    shuffle: bool | None = None
    loss: Loss = "mse"
    sequence_length: int = 64
    particles: int = 64
    init: tuple[float, float] | None = None
    validation_inputs: Array = None
    validation_targets: Array = None
    quantile: float = 0.5
    rows: Array = None
    validation_rows: Array = None
    folds: int = 0
    sample_weights: Array = None
    validation_weights: Array = None
    own_order: bool = False
    updates_per_epoch: int = 0
    patience: int = 0
    rate_schedule: Literal["constant", "linear", "cosine"] = "constant"
    warm_up: float = 0
    augment: bool = False
    corruption: float = 0

    def _fields(self) -> dict[str, Any]:
        batch = _core.all_samples if self.batch == "all" else self.batch
        loss, quantile = loss_and_quantile(self.loss, self.quantile)
        unsent = {"validation_inputs": None, "validation_targets": None}
        lists = {name: _row_lists(getattr(self, name)) for name in ("rows", "validation_rows")}
        return vars(self) | unsent | lists | {"batch": batch, "loss": loss, "quantile": quantile}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> TrainOptions:
        if fields["batch"] == _core.all_samples:
            fields["batch"] = "all"
        by_row = ("rows", "validation_rows", "sample_weights", "validation_weights")
        return cls(**{name: value for name, value in fields.items() if name not in by_row or len(value) > 0})


def _row_lists(rows: Array) -> list[Array] | None:
    """A flat list of numbers is one list for all instances."""
    if rows is None:
        return None
    return list(rows) if len(rows) > 0 and np.ndim(next(iter(rows))) > 0 else [rows]


def _with_keywords(options: Any, keywords: dict[str, Any]) -> Any:
    """A keyword replaces the field of that name in the options, by default TrainOptions, or else is a setting."""
    own = {each.name for each in fields(options or TrainOptions)}
    options = replace(options or TrainOptions(), **{name: keywords[name] for name in keywords.keys() & own})
    return replace(options, settings=options.settings | {name: keywords[name] for name in keywords.keys() - own})


def _no_errors() -> Floats:
    return np.empty(0, np.float32)


@dataclass(eq=False)
class TrainResult(Record):
    """Where training stands. The errors are each instance's, and NaN if it diverged.

    With validation data, `mse` and `validation_mse` are those of the best weights so far, and the `current_` errors
    those of the weights that are being trained. The ranking is by `validation_loss`, or without validation by `loss`.
    """

    epochs: int
    seconds: float
    stopped: str
    best: int
    ranking: list[int] = field(repr=False)
    mse: Floats
    validation_mse: Floats
    current_mse: Floats = field(default_factory=_no_errors)
    current_validation_mse: Floats = field(default_factory=_no_errors)
    loss: Floats = field(default_factory=_no_errors)
    validation_loss: Floats = field(default_factory=_no_errors)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        # A pickle of 0.1.0 has only the mse of the kept weights.
        added = ("current_mse", "current_validation_mse", "loss", "validation_loss")
        vars(self).update({name: _no_errors() for name in added} | saved)


@dataclass(eq=False)
class TrainerState(Record):
    """All that a trainer needs to go on exactly, its current weights included."""

    trainer: str
    epochs: int
    arrays: dict[str, Floats] = field(repr=False)


def _going_on(callback: Callable[..., object] | None) -> Callable[..., bool] | None:
    """A callback that returns nothing lets the training go on."""
    if callback is None:
        return None
    return lambda *arguments: (answer := callback(*arguments)) is None or bool(answer)


def _job(call: Call, inputs: Array, targets: Array, options: TrainOptions) -> tuple[Any, Any, dict[str, Any]]:
    """The inputs, the targets and the options, as the module takes them."""
    x, t = call.samples(inputs, targets)
    given = options._fields()
    if (given["rows"] or given["validation_rows"]) and is_frame(inputs) and x.shape[-2:-1] != (len(inputs),):
        raise ValueError("rows number the DataFrame's rows, but not each of those is a sample; encode it first")
    if options.validation_inputs is not None or options.validation_targets is not None:
        held = call.samples(options.validation_inputs, options.validation_targets, "validation_")
        given["validation_inputs"], given["validation_targets"] = held
    return x, t, given


class Trainer(FixedAttributes):
    """Keeps its batch and its data alive. Data that needed no conversion is read in place, so leave it unchanged."""

    def __init__(
        self,
        batch: Batch,
        /,
        inputs: Array,
        targets: Array = None,
        options: TrainOptions | None = None,
        **keywords: Any,
    ) -> None:
        options = _with_keywords(options, keywords)
        self._batch = _one_network(batch)
        self._call = call = Call(batch._handle)
        self._native = call(batch._native.trainer, *_job(call, inputs, targets, options))

    def epoch(self) -> None:
        """Queues one epoch, with no check and no wait."""
        self._call(self._native.epoch)

    def run(self, on_check: Callable[[TrainResult], object] | None = None) -> TrainResult:
        """Trains until a limit is reached, or `on_check` returns False. The batch then holds the weights reported."""
        return self._call(self._native.run, _going_on(on_check))

    def select(self, indices: Array) -> None:
        """As `Batch.select`, and each copy also takes the optimizer's state and the settings. It keeps its own rows."""
        self._call(self._native.select, index_list(indices))

    def set(self, name: str, values: Setting) -> None:
        """Changes a setting from the next epoch on. One that only the first epoch reads has no later effect."""
        self._call(self._native.set, name, values)

    def state(self) -> TrainerState:
        return self._call(self._native.state)

    def save(self, file: File) -> None:
        """Writes a checkpoint: a .safetensors model with the trainer's state."""
        if not str(file).lower().removesuffix(".gz").endswith(".safetensors"):
            raise ValueError(f"{file}: a checkpoint must be a .safetensors file")
        batch = self._batch
        with batch._handle.lock:
            weights = {"network": batch.network, "parameters": batch.parameters, "instances": batch.instances}
            _core.write_model(file, weights | {"best": batch.best, "training": self.state()})

    def restore(self, state: TrainerState | File) -> None:
        """Goes on from a state or a checkpoint: with the same network, seed, data and options, to the same bits."""
        saved = state if isinstance(state, TrainerState) else _core.read_model(state, {}).training
        if saved is None:
            raise _core.Error(f"{state}: is a model but not a checkpoint; to train it further, load it")
        self._call(self._native.restore, saved)


def _one_network(batch: Batch) -> Batch:
    if not isinstance(batch, Batch):
        raise TypeError(f"only a Batch can be trained, not a {type(batch).__name__}")
    return batch


def train(
    batch: Batch,
    /,
    inputs: Array,
    targets: Array = None,
    options: TrainOptions | None = None,
    *,
    on_check: Callable[[TrainResult], object] | None = None,
    checkpoint: File | None = None,
    resume: bool = False,
    **keywords: Any,
) -> TrainResult:
    """Makes a `Trainer` and runs it: `train(batch, x, t, trainer="backprop", epochs=200, rate=(0.01, 1))`.

    It keeps all that is needed to go on in the .safetensors file `checkpoint`. With `resume` it goes on from that file
    if there is one, and refuses one of another network, data, seed or options. Only the limits may differ.
    """
    if checkpoint is None:
        if resume:
            raise ValueError("resume needs a checkpoint")
        return Trainer(batch, inputs, targets, options, **keywords).run(on_check)
    call = Call(_one_network(batch)._handle)
    job = _job(call, inputs, targets, _with_keywords(options, keywords))
    return call(batch._native.train, *job, {"file": checkpoint, "resume": resume}, _going_on(on_check))


@dataclass(eq=False)
class Pretrained(Record):
    """What an autoencoder has learnt for the convolution `links[entry]`, with its [instances, parameters]."""

    entry: int
    autoencoder: Network
    parameters: Floats

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Pretrained:
        return cls(**fields | {"parameters": fields["parameters"].reshape(-1, fields["autoencoder"].parameter_count)})


def pretrain(
    batch: Batch,
    /,
    inputs: Array,
    options: TrainOptions | None = None,
    *,
    on_epoch: Callable[[int, int], object] | None = None,
    autoencoder: Literal["patches", "plain", "denoising", "winners"] = "patches",
    **keywords: Any,
) -> list[Pretrained]:
    """Gives each convolution in turn the encoder of an autoencoder that learns its input.

    `on_epoch` is called with the entry and the epochs done; False stops it.
    """
    call = Call(_one_network(batch)._handle)
    x = call.inputs(inputs)
    return call(batch._native.pretrain, x, _with_keywords(options, keywords), _going_on(on_epoch), autoencoder)
