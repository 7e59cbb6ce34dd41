"""What differs between array libraries. None of them is imported before one of its arrays is seen."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fascicle import _core
from fascicle._record import Array, Floats, Frame

_DLPACK_HOSTS = (1, 3)  # plain and pinned memory


def _refuse_masked(values: Array, name: str) -> None:
    """NumPy drops the mask when it converts a masked array, or a list of masked rows, and uses the hidden values."""
    if isinstance(values, list | tuple):
        masked = any(np.ma.is_masked(row) for row in values if isinstance(row, np.ndarray))
    else:
        masked = type(values) is not np.ndarray and isinstance(values, np.ndarray) and np.ma.is_masked(values)
    if masked:
        index = np.argwhere(np.ma.getmaskarray(np.ma.asarray(values)))[0].tolist()
        raise ValueError(f"{name} must have no masked values, but {index} is masked; use filled(), or leave it out")


def is_frame(values: object) -> bool:
    """Whether it is a DataFrame or a Series, which pandas need not be imported to tell."""
    return hasattr(values, "iloc")


def holds_numbers(frame: Frame) -> bool:
    return all(dtype.kind in "biuf" for dtype in (frame.dtypes if frame.ndim == 2 else [frame.dtype]))


def _real_numbers(values: Array, name: str) -> NDArray[Any]:
    _refuse_masked(values, name)
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be an array of numbers, with rows of one length") from error
    if array.dtype.kind == "O" and is_frame(values) and holds_numbers(values):  # as with booleans among floats
        return values.astype(np.float64).to_numpy()
    if array.dtype.kind not in "biuf":
        found = type(values).__name__ if array.ndim == 0 else array.dtype
        raise TypeError(f"{name} must be an array of real numbers, not {found}")
    return array


class Library:
    """NumPy, and all that it can make an array of. Of any other library on a GPU, only DLPack is known."""

    def on_host(self, array: Array) -> bool:
        if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
            return True
        return array.__dlpack_device__()[0] in _DLPACK_HOSTS

    def floats(self, array: Array, name: str) -> Array:
        """As contiguous float32, copied only if need be."""
        floats = np.asarray(_real_numbers(array, name), np.float32, order="C")
        return floats if floats.flags.aligned else floats.copy()

    def flags(self, mask: Array) -> Array:
        """A mask on a GPU as float32."""
        return mask.astype("float32")

    def view(self, array: Array, name: str) -> _core.View:
        return _core.view(array if self.on_host(array) else array.__dlpack__(), name)

    def writable_view(self, array: Array, name: str) -> _core.View:
        """As `view`, but refuses an array that must not be written."""
        if isinstance(array, np.ndarray) and array.flags.writeable:
            return _core.view(array, name)  # NumPy exports faster when it is not asked for DLPack's flags
        return _core.writable_view(array if self.on_host(array) else array.__dlpack__(), name)

    def empty(self, like: Array, shape: tuple[int, ...]) -> Array:
        if not self.on_host(like):
            raise TypeError(
                f"only PyTorch, JAX and CuPy can be asked for a new array on a GPU; give out= with {type(like)}"
            )
        return np.empty(shape, np.float32)

    def stream(self, card: int) -> int | None:
        """The CUDA stream on which the library uses and frees its arrays. With None, calls wait for their work."""
        return None


class Torch(Library):
    def __init__(self) -> None:
        import torch

        self.torch = torch
        self.exchange = getattr(torch.Tensor, "__dlpack_c_exchange_api__", None)  # from PyTorch 2.10 on

    def on_host(self, array: Array) -> bool:
        return array.is_cpu

    def floats(self, array: Array, name: str) -> Array:
        if array.layout is not self.torch.strided:
            return array  # for `view` to refuse
        if array.dtype is self.torch.float32 and array.is_contiguous() and not array.is_neg():
            return array
        if array.is_complex():
            raise TypeError(f"{name} must be an array of real numbers, not {array.dtype}")
        return array.detach().resolve_neg().float().contiguous()

    def flags(self, mask: Array) -> Array:
        return mask.float().contiguous()

    def view(self, array: Array, name: str) -> _core.View:
        if array.layout is not self.torch.strided or not (array.is_cuda or array.is_cpu):
            raise ValueError(f"{name} must be dense, and on the host or on CUDA, not {array.layout} on {array.device}")
        if self.exchange is None:
            return _core.view(self.torch.utils.dlpack.to_dlpack(array.detach()), name)
        return _core.exchanged_view(self.exchange, array, name)

    def writable_view(self, array: Array, name: str) -> _core.View:
        if array.requires_grad:
            raise ValueError(f"{name} must not require a gradient; for autograd, use fascicle.torch")
        self.torch.autograd.graph.increment_version(array)  # from PyTorch 2.1 on
        return self.view(array, name)

    def empty(self, like: Array, shape: tuple[int, ...]) -> Array:
        return like.new_empty(*shape)  # a microsecond faster than with a tuple

    def stream(self, card: int) -> int:
        if self.exchange is None:
            return self.torch.cuda.current_stream(card).cuda_stream
        return _core.exchanged_stream(self.exchange, card)


class CuPy(Library):
    def __init__(self) -> None:
        import cupy

        self.cupy = cupy

    def on_host(self, array: Array) -> bool:
        return False

    def view(self, array: Array, name: str) -> _core.View:
        return _core.view(array.__dlpack__(stream=-1), name)  # no wait, as the work goes to its own stream

    def writable_view(self, array: Array, name: str) -> _core.View:
        return self.view(array, name)  # CuPy has no read-only arrays

    def empty(self, like: Array, shape: tuple[int, ...]) -> Array:
        with like.device:
            return self.cupy.empty(shape, np.float32)

    def stream(self, card: int) -> int:
        return self.cupy.cuda.get_current_stream(card).ptr


class Jax(Library):
    """JAX keeps its streams to itself, so a call waits for its inputs and for its own work."""

    def __init__(self) -> None:
        import jax

        self.jax = jax

    def on_host(self, array: Array) -> bool:
        if isinstance(array, self.jax.core.Tracer):
            raise TypeError("JAX arrays must be concrete; inside jit, call through jax.pure_callback")
        return super().on_host(array)

    def floats(self, array: Array, name: str) -> Array:
        if array.dtype.kind == "c":
            raise TypeError(f"{name} must be an array of real numbers, not {array.dtype}")
        return array.astype(np.float32)

    def view(self, array: Array, name: str) -> _core.View:
        return _core.view(array.block_until_ready().__dlpack__(), name)

    def writable_view(self, array: Array, name: str) -> _core.View:
        raise TypeError(f"{name} must be writable, and JAX arrays are not; leave it out")

    def empty(self, like: Array, shape: tuple[int, ...]) -> Array:
        # It is filled before anyone else has seen it.
        return self.jax.numpy.zeros(shape, np.float32, device=like.device)


_LIBRARIES = {"torch": Torch, "cupy": CuPy, "jax": Jax, "jaxlib": Jax}


@functools.cache
def _only(kind: type[Library]) -> Library:
    return kind()


@functools.lru_cache(maxsize=256)
def _library_for(kind: Any) -> Library:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return _only(next((_LIBRARIES[package] for package in packages if package in _LIBRARIES), Library))


def library_of(array: Array) -> Library:
    return _library_for(array.__class__)


def host_floats(values: Array, name: str) -> Floats:
    library = library_of(values)
    if not library.on_host(values):
        raise ValueError(f"{name} must be on the host")
    return np.asarray(library.floats(values.detach() if isinstance(library, Torch) else values, name))


def host_doubles(values: Array, name: str) -> NDArray[np.float64]:
    """An array that is on the host, as float64."""
    if isinstance(library_of(values), Torch | Jax):  # NumPy cannot read bfloat16, nor a tensor that has a gradient
        values = values.tolist()
    return _real_numbers(values, name).astype(np.float64)


def host_rows(values: Array, name: str) -> NDArray[np.uint32]:
    rows = _real_numbers(values, name)
    if rows.size > 0 and rows.dtype.kind not in "iu":
        raise TypeError(f"{name} must be row numbers, not {rows.dtype}; np.flatnonzero gives those of a mask")
    if rows.ndim != 1:
        raise ValueError(f"{name} must be a list of row numbers for each instance, not of the shape {list(rows.shape)}")
    if rows.size > 0 and (rows.min() < 0 or rows.max() >= 2**32):
        raise ValueError(f"{name} must count rows from 0, and go from {rows.min()} to {rows.max()}")
    return np.ascontiguousarray(rows, np.uint32)


def host_pairs(values: Array, name: str) -> NDArray[np.uint32]:
    pairs = _real_numbers(values, name)
    if pairs.size == 0:
        return np.empty((0, 2), np.uint32)
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"{name} must be whole numbers, not {pairs.dtype}")
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"{name} must have the shape [links, 2], not {list(pairs.shape)}")
    if pairs.min() < 0 or pairs.max() >= 2**32:
        raise ValueError(f"{name} must count neurons from 0, and go from {pairs.min()} to {pairs.max()}")
    return np.ascontiguousarray(pairs, np.uint32)
