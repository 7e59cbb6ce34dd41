"""`fascicle.fit` as scikit-learn's estimators."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fascicle import _core
from fascicle._data import Data
from fascicle._files import load, write_model
from fascicle._fit import fit, interval_radii
from fascicle._frames import frame_reader
from fascicle._libraries import is_frame
from fascicle._network import Widths
from fascicle._record import Array, File, Floats, warn

__all__ = ["Classifier", "Regressor"]


def _has_words(values: Array) -> bool:
    cells = np.asarray(values)
    return cells.dtype.kind == "U" or (cells.dtype.kind == "O" and any(isinstance(cell, str) for cell in cells.flat))


def _array_column(name: str, cells: NDArray[Any]) -> dict[str, Any]:
    if cells.dtype.kind in "OU":
        return {"name": name, "words": ["" if cell is None else str(cell) for cell in cells]}
    return {"name": name, "numbers": cells}


class _Ensemble(BaseEstimator):
    """The parameters are those of `fascicle.fit`, with `random_state` for its seed."""

    def __init__(
        self,
        *,
        instances: int = 0,
        time: float = 0,
        importance: bool = False,
        random_state: Any = 1,
        device: str = "auto",
        threads: int = 0,
    ) -> None:
        self.instances = instances
        self.time = time
        self.importance = importance
        self.random_state = random_state
        self.device = device
        self.threads = threads

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _reader(self, X: Array, options: dict[str, Any], reset: bool) -> _core.DataReader:
        """The library's reader does all of the encoding. It finds a DataFrame's columns by name, in any order."""
        options = options | {"inputs_only": True}
        if is_frame(X) and X.ndim == 2:
            if reset or not hasattr(self, "feature_names_in_"):
                validate_data(self, X, reset=reset, skip_check_array=True)
            return frame_reader(X, options)
        dtype = None if _has_words(X) else np.float32
        X = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=dtype is not None and "allow-nan")
        names = getattr(self, "feature_names_in_", [""] * X.shape[1])
        return _core.frame_reader([_array_column(name, X[:, i]) for i, name in enumerate(names)], options)

    def _fit(self, X: Array, y: Array, targets: Array, weights: Array, classes: list[str]) -> None:
        reader = self._reader(X, {"learn_encoding": True}, reset=True)
        inputs = reader.read(0, _core.all_samples).inputs
        info = reader.info(0)
        warn(info.remarks)
        check_consistent_length(inputs, targets)
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, dtype=np.float32, input_name="sample_weight")
        named = getattr(y, "name", None)
        columns = replace(info.columns, classes=classes, targets=[named] if isinstance(named, str) else [])
        seed = self.random_state
        result = fit(
            Data(inputs, targets, weights),
            columns,
            instances=self.instances,
            time=self.time,
            importance=self.importance,
            seed=int(seed) if isinstance(seed, int | np.integer) else check_random_state(seed).randint(2**31),
            device=self.device,
            threads=self.threads,
        )
        self.result_ = result
        self.model_ = result.model

    def _mean(self, X: Array) -> Floats:
        check_is_fitted(self, "model_")
        network = self.model_.network
        reader = self._reader(X, {"columns": network.columns, "widths": Widths(network.input_count, 0)}, reset=False)
        inputs = reader.read(0, _core.all_samples).inputs
        warn(reader.info(0).remarks)
        return load(self.model_, device=self.device, threads=self.threads).predict(inputs)

    def save(self, file: File) -> None:
        """Writes the ensemble as .safetensors, which `fascicle.load` and the commands take with raw rows."""
        check_is_fitted(self, "model_")
        write_model(file, self.model_)


def _checked_targets(y: Array, dtype: Any) -> NDArray[Any]:
    if y is None:
        raise ValueError("the estimator requires y to be passed, but the target y is None")
    return column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)


class Classifier(ClassifierMixin, _Ensemble):
    """A cross-validated ensemble with calibrated probabilities. X may have words and gaps.

    After `fit`, `model_` is the `fascicle.Model`, and `result_` the `fascicle.FitResult` with the out-of-fold scores.
    """

    def fit(self, X: Array, y: Array, sample_weight: Array = None) -> Classifier:
        labels = _checked_targets(y, None)
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        one_hot = numbers[:, None] == np.arange(len(self.classes_))
        self._fit(X, y, one_hot.astype(np.float32), sample_weight, [str(label) for label in self.classes_])
        return self

    def predict_proba(self, X: Array) -> Floats:
        return self._mean(X)

    def predict(self, X: Array) -> NDArray[Any]:
        likeliest = self._mean(X).argmax(axis=1)
        return self.classes_[likeliest]


class Regressor(RegressorMixin, _Ensemble):
    """A cross-validated ensemble with conformal intervals. X may have words and gaps.

    After `fit`, `model_` is the `fascicle.Model`, and `result_` the `fascicle.FitResult` with the out-of-fold score.
    """

    def fit(self, X: Array, y: Array, sample_weight: Array = None) -> Regressor:
        self._fit(X, y, _checked_targets(y, np.float32), sample_weight, [])
        return self

    def predict(self, X: Array) -> Floats:
        return self._mean(X)[:, 0]

    def predict_interval(self, X: Array, coverage: float = 0.9) -> Floats:
        """[samples, 2]: the low and high ends of intervals that hold this share of new targets."""
        centres = self._mean(X)
        radius = interval_radii(self.model_, coverage)
        return np.hstack([centres - radius, centres + radius])
