"""Model files."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from fascicle import _core
from fascicle._batch import Batch, starting_view
from fascicle._network import ActivationLike, Activations, Network, Widths
from fascicle._record import File, Floats, Record, warn
from fascicle._topologies import layer_options
from fascicle._train import TrainerState, TrainOptions


@dataclass(eq=False)
class Model(Record):
    """What a model file holds. `parameters` is [instances, parameters], or None if there is only the network's own."""

    network: Network
    parameters: Floats | None = None
    instances: int = 1
    best: int = 0
    _: KW_ONLY
    training: TrainerState | None = None
    notes: dict[str, str] = field(default_factory=dict)
    options: TrainOptions | None = None
    train_file: File | None = None
    test_file: File | None = None
    remarks: list[str] = field(default_factory=list)
    ensemble: bool = False
    residuals: Floats | None = None

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Model:
        flat = fields["parameters"]
        fields["parameters"] = flat.reshape(fields["instances"], -1) if flat.size else None
        residuals = fields["residuals"]
        fields["residuals"] = residuals.reshape(fields["network"].output_count, -1) if residuals.size else None
        return cls(**fields)


def read_model(
    model: File,
    *,
    activation: Activations = (),
    output_activation: ActivationLike | None = None,
    widths: Widths | None = None,
    tied: bool = False,
    resolution: int = 0,
    matlab: bool = False,
    normalise: bool = False,
) -> Model:
    """Reads a .json, .safetensors, .onnx, .net, .ann, .layers or .fis file, or a short form.

    `widths` completes "mlp:_,16,_".
    """
    options = {
        "layers": layer_options(activation, output_activation, normalise),
        "complete": widths and (lambda _known: widths),
        "tied": tied,
        "resolution": resolution,
        "matlab": matlab,
    }
    return _core.read_model(model, options)


def write_model(file: File, model: Model | Network) -> None:
    """Writes the format that the extension names, whole or not at all, and warns of what that format leaves out."""
    warn(_core.write_model(file, Model(model) if isinstance(model, Network) else model))


def mean_network(model: Model | Batch) -> Network:
    """One network that gives the mean of the outputs of the instances that did not diverge, to write in any format."""
    if isinstance(model, Batch):
        parameters = model.parameters
        model = Model(model.network, parameters, len(parameters))
    return _core.mean_network(model)


def load(model: Model | File, **options: Any) -> Batch:
    """A batch of the model's instances, with the options of `Batch`. Another number of them all start from the best."""
    if not isinstance(model, Model):
        model = read_model(model)
        warn(model.remarks)
    parameters = starting_view(options.pop("parameters", None))
    return Batch.__new__(Batch)._adopt(_core.load(model, options | {"parameters": parameters}), options)


def read_train_options(file: File, trainer: str = "") -> TrainOptions:
    """Reads a parameter file of `Name:value` lines."""
    return _core.read_train_options(file, trainer)


def read_faults(file: File, model: Model) -> None:
    """Adds the faults of a file of `stuck`, `remove` and `add` lines to the model's network."""
    damaged = _core.read_faults(file, model)
    model.network, model.remarks = damaged.network, damaged.remarks
