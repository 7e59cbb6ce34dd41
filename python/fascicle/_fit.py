"""From a table to a cross-validated ensemble, in one call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from fascicle import _core
from fascicle._batch import Path
from fascicle._data import Data, DataReader
from fascicle._files import Model
from fascicle._network import Columns
from fascicle._record import File, Floats, Frame, Precision, Record, warn
from fascicle._train import _going_on


@dataclass(eq=False)
class FitResult(Record):
    """The scores and `predictions` are out of fold. Classes have `log_loss` and `accuracy`, and values `rmse`.

    `importance` follows `model.network.columns.inputs`, which lacks the columns that were left out.
    """

    model: Model = field(repr=False)
    folds: int
    seconds: float
    stopped: str
    path: Path
    log_loss: float | None
    accuracy: float | None
    rmse: float | None
    predictions: Floats = field(repr=False)
    importance: Floats = field(repr=False)
    remarks: list[str] = field(repr=False)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> FitResult:
        outputs = fields["model"].network.output_count
        return cls(**fields | {"predictions": fields["predictions"].reshape(-1, outputs)})


def fit(
    data: File | Frame | Data,
    columns: Columns | None = None,
    *,
    instances: int = 0,
    time: float = 0,
    importance: bool = False,
    on_progress: Callable[[float], object] | None = None,
    seed: int = 1,
    device: str = "auto",
    threads: int = 0,
    precision: Precision = "float32",
    **reading: Any,
) -> FitResult:
    """Trains an ensemble with no model and no settings: `fit(frame, targets="price")`.

    A file or a DataFrame is read with the options of `DataReader`. `Data` that was read before comes with its reader's
    `info.columns`. `on_progress` gets the share that is done, and False stops early.
    """
    if not isinstance(data, Data):
        reading.setdefault("learn_encoding", True)
        reader = DataReader(data, columns=columns, **reading)
        data = reader.read()
        columns = reader.info.columns
        warn(reader.info.remarks)
    elif reading:
        raise TypeError(f"fit takes {', '.join(reading)} only with a file or a DataFrame to read")
    batch = {"seed": seed, "device": device, "threads": threads, "precision": precision}
    options = {"instances": instances, "time": time, "importance": importance, "batch": batch}
    result = _core.fit(data, columns or Columns(), options, _going_on(on_progress))
    warn(result.remarks)
    return result


def interval_radii(model: Model, coverage: float) -> Floats:
    """For each output of a model from `fit`, the distance from its mean within which this share of new targets lies."""
    return _core.interval_radii(model, coverage)
