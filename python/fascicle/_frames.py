"""Hands DataFrames to the library's reader of tables, which does all of the encoding."""

from dataclasses import replace
from typing import Any

import numpy as np

from fascicle import _core
from fascicle._libraries import holds_numbers, is_frame
from fascicle._network import Columns, Widths
from fascicle._record import Array, Frame, warn

_EXACT = 2**24  # past this, float32 no longer tells whole numbers apart


def _names(frame: Frame) -> list[str]:
    """Labels that only count the columns, as pandas gives by default, are no header."""
    labels = list(frame.columns)
    return [""] * len(labels) if labels == list(range(len(labels))) else [str(label) for label in labels]


def _column(name: str, series: Frame) -> dict[str, Any]:
    if series.dtype.kind == "c":
        raise TypeError(f"the column {name!r} must hold real numbers or words, not {series.dtype}")
    if series.dtype.kind == "m":
        series = series.dt.total_seconds()
    kind = series.dtype.kind
    if kind == "f" or (kind in "iu" and series.between(-_EXACT, _EXACT).all()):
        plain = isinstance(series.dtype, np.dtype)  # then it is converted later, a column at a time
        return {"name": name, "numbers": (series if plain else series.astype(np.float32)).to_numpy()}
    codes, values = series.factorize()
    numbers = np.where(codes < 0, np.float32("nan"), codes.astype(np.float32))
    return {"name": name, "numbers": numbers, "words": values.astype(str).tolist()}


def frame_reader(frame: Frame, options: dict[str, Any]) -> _core.DataReader:
    frame = frame if frame.ndim == 2 else frame.to_frame()
    names = _names(frame)
    if not getattr(options.get("widths"), "inputs", 0) and not getattr(options.get("columns"), "inputs", None):
        given = options.get("categories") or ()
        declared = [
            names[i] or str(i + 1)
            for i, dtype in enumerate(frame.dtypes)
            if dtype.name == "category" and dtype.categories.dtype.kind in "iuf"
        ]
        options = options | {"categories": [*([given] if isinstance(given, str) else given), *declared]}
    return _core.frame_reader([_column(name, frame.iloc[:, i]) for i, name in enumerate(names)], options)


def _read_all(reader: _core.DataReader) -> tuple[Array, Array]:
    data = reader.read(0, _core.all_samples)
    warn(reader.info(0).remarks)
    return data.inputs, data.targets


def _is_encoded(frame: Frame, columns: Columns, width: int) -> bool:
    """Whether the frame is just an array of the network's inputs, with nothing to match or to encode."""
    if not columns.inputs:
        if not holds_numbers(frame):
            raise TypeError(
                "inputs must be real numbers, since the network has no encoding for words; learn one with "
                "DataReader(frame), and assign its info.columns to the network's columns"
            )
        return True
    if frame.ndim == 1:  # one sample or, for a single column, many
        return holds_numbers(frame) and len(columns.inputs) > 1 and not _shares_a_name(frame.index, columns)
    if not holds_numbers(frame) or frame.shape[1] != width:
        return False
    if _shares_a_name(frame.columns, columns):
        return _names(frame) == columns.inputs and not columns.encodings
    if columns.encodings and len(columns.inputs) == width:
        return False
    if any(_names(frame)) and len(columns.inputs) == width and not columns.inputs[0].startswith("column "):
        warn([f"the table has none of the columns {columns.inputs}, so its own are taken in their order"])
    return True


def _shares_a_name(labels: Any, columns: Columns) -> bool:
    return not {name.lower() for name in columns.inputs}.isdisjoint(str(label).strip().lower() for label in labels)


def _holds_labels(targets: Array, outputs: int) -> bool:
    """Whether these name classes. For one output, numbers from 0 to 1 are its own values."""
    if not (is_frame(targets) or isinstance(targets, np.ndarray | list | tuple)):
        return False
    values = np.asarray(targets)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        return False
    return outputs > 1 or values.dtype.kind not in "biuf" or not ((values >= 0) & (values <= 1)).all()


def _encoded_targets(targets: Array, columns: Columns, outputs: int) -> tuple[Array, Array]:
    """The numbers of the samples that have targets, and those targets."""
    import pandas as pd  # type: ignore[import-untyped, unused-ignore]

    table = pd.DataFrame(targets)
    names = columns.targets or [f"target {i + 1}" for i in range(table.shape[1])]
    if len(names) != table.shape[1]:
        raise ValueError(f"targets must have the columns {names}, not {list(table.columns)}")
    # Each row's number goes through the reader as its inputs, in two parts that float32 holds exactly.
    parts = dict(zip(("(row / 2^24)", "(row % 2^24)"), np.divmod(np.arange(len(table)), _EXACT), strict=True))
    given = [{"name": name, "numbers": numbers} for name, numbers in parts.items()]
    given += [_column(name, table.iloc[:, i]) for i, name in enumerate(names)]
    numbered = replace(columns, inputs=list(parts), targets=names, encodings=[])
    rows, encoded = _read_all(_core.frame_reader(given, {"columns": numbered, "widths": Widths(0, outputs)}))
    return rows[:, 0].astype(np.int64) * _EXACT + rows[:, 1].astype(np.int64), encoded


def encoded_samples(frame: Frame, targets: Array, columns: Columns, widths: Widths) -> tuple[Array, Array]:
    """The arrays for a network that has these columns and widths. Rows with no label are left out."""
    inputs, windows = frame, False
    if not _is_encoded(frame, columns, widths.inputs):
        if frame.ndim == 1:
            frame = frame.to_frame().T if len(columns.inputs) > 1 else frame.to_frame(columns.inputs[0])
        inputs, _ = _read_all(frame_reader(frame, {"columns": columns, "widths": widths, "inputs_only": True}))
        windows = columns.lags > 1 or columns.horizon > 0
    if targets is None:
        return inputs, None
    if is_frame(targets) and targets.ndim == 2 and columns.targets and set(columns.targets) <= set(_names(targets)):
        targets = targets.rename(columns=str)[columns.targets]
    if not (windows or (columns.classes and _holds_labels(targets, widths.outputs))):
        return inputs, targets
    if len(targets) != len(frame):
        raise ValueError(f"targets must have {len(frame)} rows like the inputs, not {len(targets)}")
    if not windows:
        columns = replace(columns, lags=0, horizon=0)
    kept, targets = _encoded_targets(targets, columns, widths.outputs)
    return inputs if len(kept) == len(inputs) else np.asarray(inputs, np.float32)[kept], targets
