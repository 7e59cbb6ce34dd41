"""How near outputs come to their targets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fascicle import _core
from fascicle._batch import Batch
from fascicle._call import PatchView
from fascicle._data import Data
from fascicle._frames import encoded_samples
from fascicle._libraries import host_floats, is_frame
from fascicle._network import Network, Widths
from fascicle._record import Array, Floats, Record


@dataclass
class Metrics(Record):
    """What `fascicle test` reports. A figure that does not apply is None, and one that cannot be had is NaN."""

    rows: int
    mse: float
    rmse: float
    trivial_mse: float
    accuracy: float | None = None
    trivial_accuracy: float | None = None
    log_loss: float | None = None
    sensitivity: float | None = None
    precision: float | None = None
    auc: float | None = None
    recalled: float | None = None
    quantisation_error: float | None = None


def _target_rows(targets: Array, rows: int, outputs: int) -> Floats:
    """For several outputs, one number in each row is the index of its class."""
    values = host_floats(targets, "targets")
    if outputs == 1 or values.shape not in ((rows,), (rows, 1)):
        return values
    if not np.isin(values, range(outputs)).all():
        raise ValueError(f"targets must have the shape [{rows}, {outputs}], or be classes from 0 to {outputs - 1}")
    return (values.reshape(rows, 1) == np.arange(outputs)).astype(np.float32)


def samples_for(network: Network, inputs: Array, targets: Array) -> Data:
    """Takes a `Data`, a DataFrame of raw rows, patches, or arrays whose samples may have axes of their own."""
    if isinstance(inputs, Data):
        if targets is not None:
            raise TypeError("a Data has its own targets")
        return inputs
    width, outputs = network.input_count, network.output_count
    if is_frame(inputs):
        inputs, targets = encoded_samples(inputs, targets, network.columns, Widths(width, outputs))
    if isinstance(inputs, PatchView):
        return Data(inputs, targets)
    x = host_floats(inputs, "inputs")
    if x.ndim == 0 or x.size != len(x) * width:
        raise ValueError(f"inputs must have the shape [samples, {width}], not {list(x.shape)}")
    return Data(x.reshape(len(x), width), None if targets is None else _target_rows(targets, len(x), outputs))


def metrics(source: Batch | Array, /, *data: Array, latest: Sequence[int] = ()) -> Metrics:
    """`metrics(outputs, targets)`, of [rows, outputs] on the host, or `metrics(batch, inputs, targets)`.

    The second is of the batch's `predict`, which it runs from zero state. It also takes a `Data`, or the inputs alone
    for a network with no targets. For a forecast, `latest` is that of the data's `DataInfo`.
    Targets may be the indices of classes.
    """
    if isinstance(source, Batch) and len(data) in (1, 2):
        samples = samples_for(source.network, data[0], data[1] if len(data) == 2 else None)
        return source._handle(source._native.metrics, samples, latest)
    if len(data) != 1 or isinstance(source, Batch) or len(latest) > 0:
        raise TypeError("metrics takes (outputs, targets), or (batch, inputs, targets, latest=...)")
    outputs = host_floats(source, "outputs")
    if outputs.ndim not in (1, 2):
        raise ValueError(f"outputs must be [rows, outputs], as predict gives them, not {list(outputs.shape)}")
    targets = _target_rows(data[0], len(outputs), outputs.shape[1] if outputs.ndim == 2 else 1)
    return _core.metrics(_core.view(outputs, "outputs"), _core.view(targets, "targets"))
