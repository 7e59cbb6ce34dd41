"""The base of the dataclasses that mirror C++ structs, and the types that they share."""

import os
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Array: TypeAlias = Any
"""An array of NumPy, PyTorch, JAX or CuPy, or nested lists."""
Extent: TypeAlias = int | tuple[int, int]
"""Rows and columns, or one number for both."""
File: TypeAlias = str | os.PathLike[str]


class Record:
    """The module copies a record field by field, and checks the fields then."""

    def _fields(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Any:
        return cls(**fields)


def warn(remarks: Iterable[str]) -> None:
    """Passes remarks on to the caller of a public function."""
    for remark in remarks:
        warnings.warn(remark, stacklevel=3)
