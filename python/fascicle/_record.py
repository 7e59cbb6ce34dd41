"""The base of the dataclasses that mirror C++ structs, and the types that they share."""

import inspect
import os
import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Array: TypeAlias = Any
"""An array of NumPy, PyTorch, JAX or CuPy, or nested lists."""
Frame: TypeAlias = Any
"""A DataFrame or a Series of pandas."""
Extent: TypeAlias = int | tuple[int, int]
"""Rows and columns, or one number for both."""
File: TypeAlias = str | os.PathLike[str]
Precision: TypeAlias = Literal["float32", "bf16"]
"""The least precision that products may use. Sums, the optimizer's state and the parameters stay float32."""
Loss: TypeAlias = Literal["mse", "cross_entropy", "huber", "quantile"] | str
"""The command line's spellings work too: "cross-entropy", and "quantile:0.9" for the loss with its quantile."""


def loss_and_quantile(loss: Loss, quantile: float) -> tuple[Loss, float]:
    if loss == "cross-entropy":
        return "cross_entropy", quantile
    if not (isinstance(loss, str) and loss.startswith("quantile:")):
        return loss, quantile
    return "quantile", float(loss.removeprefix("quantile:"))


class FixedAttributes:
    """Refuses assignment to an attribute that the class does not have, which would otherwise do nothing.

    Names that start with an underscore are free, as are all names in a user's subclass. A method may be replaced, but
    only by something callable.
    """

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __setattr__(self, name: str, value: object) -> None:
            kind = type(self)
            if name not in getattr(kind, "__dataclass_fields__", ()) and not _may_assign(kind, name, value):
                fields = getattr(kind, "__dataclass_fields__", {})
                settable = [*fields, *(each for each in dir(kind) if getattr(getattr(kind, each, None), "fset", None))]
                known = f"those are {', '.join(settable)}" if settable else "it has none"
                raise AttributeError(f"{name!r} is not an attribute of {kind.__name__} that can be set; {known}")
            object.__setattr__(self, name, value)


def _may_assign(kind: type, name: str, value: object) -> bool:
    if name.startswith("_") or kind.__module__.partition(".")[0] != "fascicle":
        return True
    declared = getattr(kind, name, None)
    return isinstance(declared, property) or (callable(declared) and callable(value))


class Record(FixedAttributes):
    """The module copies a record field by field, and checks the fields then."""

    def _fields(self) -> dict[str, Any]:
        return vars(self)

    @classmethod
    def _from_fields(cls, fields: dict[str, Any]) -> Any:
        return cls(**fields)


def warn(remarks: Iterable[str]) -> None:
    """Passes remarks on to the caller of a public function."""
    level, caller = 1, inspect.currentframe()
    while caller is not None and caller.f_globals.get("__package__") == "fascicle":
        level, caller = level + 1, caller.f_back
    for remark in remarks:
        warnings.warn(remark, stacklevel=level)
