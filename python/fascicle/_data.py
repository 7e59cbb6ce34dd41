"""Reads data files, and prepares their samples."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fascicle import _core
from fascicle._call import Patches, PatchView
from fascicle._frames import frame_reader
from fascicle._libraries import is_frame
from fascicle._network import Columns, Network, Scale, Widths
from fascicle._record import File, FixedAttributes, Floats, Frame, Record, warn


@dataclass(eq=False)
class Data(Record):
    """[samples, inputs] and [samples, outputs] in the user's units.

    A class is a one-hot row of targets or, with one output, 0 or 1.
    The inputs are a `PatchView` if the samples are the patches of images, and the targets None if there are none.
    """

    inputs: Floats | PatchView
    targets: Floats | None = None
    weights: Floats | None = None

    def _fields(self) -> dict[str, Any]:
        inputs, patches = (
            (self.inputs.images, self.inputs.patches) if isinstance(self.inputs, PatchView) else (self.inputs, None)
        )
        if np.ndim(inputs) != 2 or np.shape(inputs)[1] == 0:
            raise ValueError(f"inputs must have the shape [samples, inputs], not {list(np.shape(inputs))}")
        rows, width = np.shape(inputs)
        if patches is not None:
            rows, width = _core.view(np.asarray(inputs, np.float32, order="C"), "inputs").patches(patches).shape
        shape = (rows, 0) if self.targets is None else np.shape(self.targets)
        if shape[:1] != (rows,) or len(shape) > 2:
            raise ValueError(f"targets must have the shape [{rows}, outputs], not {list(shape)}")
        widths = Widths(width, shape[1] if len(shape) == 2 else 1)
        if self.weights is not None and np.shape(self.weights) != (rows,):
            raise ValueError(f"weights must have the shape [{rows}], not {list(np.shape(self.weights))}")
        return vars(self) | {"widths": widths, "inputs": inputs, "patches": patches}

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Data:
        widths, inputs, targets = fields["widths"], fields["inputs"], fields["targets"]
        patches: Patches | None = fields["patches"]
        weights = fields["weights"] if fields["weights"].size else None
        if patches is None:
            inputs = inputs.reshape(-1, widths.inputs)
        else:
            inputs = PatchView(inputs.reshape(-1, np.prod(patches.grid) * patches.channels), patches)
        return cls(inputs, targets.reshape(-1, widths.outputs) if widths.outputs else None, weights)


@dataclass
class DataInfo(Record):
    """What a data file turned out to hold."""

    widths: Widths
    columns: Columns
    table: bool
    latest: list[int]
    shares: tuple[float, float, float] | None
    input_scaling: list[Scale]
    output_scaling: list[Scale]
    image: tuple[int, int, int] | None
    remarks: list[str]


class DataReader(FixedAttributes):
    """Reads a DataFrame, or CSV, TSV, FANN data, .samples, .fld, .npy, .npz, IDX or an image, some rows at a time.

    `targets`, `ignore` and `categories` name columns. `widths` and `columns` are a model's, or give a new one's lags
    and patch. Without a model, `info.columns` has the encoding of words and gaps that was learnt from the table.
    """

    def __init__(
        self,
        file: File | Frame,
        *,
        format: str = "",
        header: bool = False,
        targets: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        classes: bool = False,
        inputs_only: bool = False,
        widths: Widths | None = None,
        columns: Columns | None = None,
        target_file: File | None = None,
        categories: str | Sequence[str] = (),
        learn_encoding: bool = False,
        weight: str = "",
    ) -> None:
        options: dict[str, Any] = {
            "format": format,
            "header": header,
            "targets": targets,
            "ignore": ignore,
            "classes": classes,
            "inputs_only": inputs_only,
            "widths": widths,
            "columns": columns,
            "target_file": target_file,
            "categories": categories,
            "learn_encoding": learn_encoding,
            "weight": weight,
        }
        self._native = frame_reader(file, options) if is_frame(file) else _core.data_reader(file, options)
        self._lock = threading.Lock()

    @property
    def info(self) -> DataInfo:
        with self._lock:
            return self._native.info(0)

    def read(self, most: int | None = None) -> Data:
        """The next samples, or all that are left: fewer than `most` only at the end."""
        with self._lock:
            return self._native.read(0, _core.all_samples if most is None else most)


def read_data(file: File | Frame, **options: Any) -> Data:
    """A whole file or DataFrame, with the options of `DataReader`."""
    options.setdefault("learn_encoding", not getattr(options.get("widths"), "inputs", 0))
    reader = DataReader(file, **options)
    data = reader.read()
    warn(reader.info.remarks)
    return data


def split(data: Data, shares: tuple[float, float, float], *, seed: int | None = None) -> tuple[Data, Data, Data]:
    """The training, validation and test parts: with a seed at random and by class, and without one after another."""
    return _core.split(data, shares, seed)


def rebalanced(data: Data, share: float, *, seed: int = 1) -> Data:
    """Drops samples of the commoner of two classes at random, until the rarer one has at least this share."""
    return _core.rebalanced(data, share, seed)


def fit_scaling(network: Network, data: Data, scaling: Literal["range", "standard", "log"] = "standard") -> None:
    """Sets the network's input scaling, and the scaling of those outputs that could not reach their targets."""
    fitted = _core.fit_scaling(network, data, scaling)
    network.input_scaling, network.output_scaling = fitted.input_scaling, fitted.output_scaling
