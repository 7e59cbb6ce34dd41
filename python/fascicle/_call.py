"""Takes the arrays of a call to the module: checks them, finds their stream and makes the result."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fascicle import _core
from fascicle._frames import encoded_samples
from fascicle._libraries import Library, is_frame, library_of
from fascicle._network import Columns, Widths, Window
from fascicle._record import Array, Extent, FixedAttributes, Record

Result = TypeVar("Result")


@dataclass
class Patches(Record):
    """How images, row-major with their channels last, are seen through a window: each of its places is a row."""

    grid: Extent
    channels: int = 1
    window: Window = field(default_factory=Window)
    repeats_edges: bool = False


@dataclass(eq=False)
class PatchView(FixedAttributes):
    """What `patches_of` gives."""

    images: Array
    patches: Patches


def patches_of(images: Array, patches: Patches) -> PatchView:
    """Inputs or targets that are the patches of [images, values] or [instances, images, values]. Nothing is copied."""
    return PatchView(images, patches)


class Handle:
    """One of the module's batches. Threads take turns at it, and at its trainers and searches."""

    def __init__(self, core: "_core.Population") -> None:
        self.core = core
        self.lock = threading.RLock()
        self.device: str = core.path(0).device
        self.card = int(self.device.partition(":")[2]) if self.device.startswith("cuda") else -1
        self.instances, self.inputs, self.outputs = core.sizes(0)
        self.library: Library | None = None  # of the last call whose arrays were on the card

    def stream(self) -> int:
        """For a call with no arrays on the card: it follows the library's queued work, and sees a capture under way."""
        return (self.library and self.library.stream(self.card)) or 0

    def __call__(self, method: Callable[..., Result], *arguments: Any) -> Result:
        """Makes a call that has no arrays."""
        with self.lock:
            return method(self.stream(), *arguments)

    def encode(self, inputs: Array, targets: Array = None) -> tuple[Array, Array]:
        """If the inputs are a DataFrame, gives it and its targets as the network takes them."""
        if not is_frame(inputs):
            return inputs, targets
        columns = self(self.core.columns) if isinstance(self.core, _core.Batch) else Columns()
        return encoded_samples(inputs, targets, columns, Widths(self.inputs, self.outputs))


def _is_shaped(view: _core.View, shape: tuple[int, ...]) -> bool:
    """An array may be flat where only one of its axes is longer than 1."""
    return view.shape == shape or (view.shape == (max(shape),) == (math.prod(shape),))


def sample_count(rows: _core.View, width: int) -> int:
    shape = rows.shape
    return shape[-2] if len(shape) > 1 else shape[0] // width


class Call:
    """A result is of the library, and on the device, of the first array that the call was given."""

    __slots__ = ("first", "handle", "on_card", "views")

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self.first: Array = None
        self.on_card: Library | None = None
        self.views: list[_core.View] = []

    def _lend(self, library: Library, array: Array, name: str, view: _core.View) -> _core.View:
        if view.card < 0:
            return view
        if view.card != self.handle.card:
            where = "the host" if self.handle.card < 0 else f"{self.handle.device} or the host"
            raise ValueError(f"{name} must be on {where} for a batch on {self.handle.device}, not on cuda:{view.card}")
        if self.on_card not in (None, library):
            raise TypeError(
                f"{name} must be of the same library as the call's other arrays on the GPU, not {type(array)}"
            )
        self.on_card = library
        return view

    def read(self, array: Array, name: str) -> _core.View:
        """What is on the host is converted if need be. What is on a GPU is used in place, or refused."""
        library = library_of(array)
        if library.on_host(array):
            array = library.floats(array, name)
        view = self._lend(library, array, name, library.view(array, name))
        if self.first is None:
            self.first = array
        self.views.append(view)
        return view

    def shaped(self, array: Array, name: str, *shapes: tuple[int, ...]) -> _core.View:
        view = self.read(array, name)
        for shape in shapes:
            if _is_shaped(view, shape):
                return view
        expected = " or ".join(str(list(shape)) for shape in shapes)
        raise ValueError(f"{name} must have the shape {expected}, not {list(view.shape)}")

    def rows(self, array: Array, name: str, width: int) -> _core.View:
        """[samples, width] or [instances, samples, width]. A flat array is one sample, or a column."""
        if isinstance(array, PatchView):
            view = self.read(array.images, name)
            if not 1 <= len(view.shape) <= 3:
                raise ValueError(f"{name} must be patches of [images, values], not of {list(view.shape)}")
            view = view.patches(array.patches)
        else:
            view = self.read(array, name)
        shape, instances = view.shape, self.handle.instances
        if shape[-1:] == (width,) and shape[:-2] in ((), (instances,)) or (len(shape) == 1 and width == 1):
            return view
        expected = f"[samples, {width}] or [{instances}, samples, {width}]"
        raise ValueError(f"{name} must have the shape {expected}, not {list(shape)}")

    def inputs(self, array: Array) -> _core.View:
        """Rows of inputs, which may be a DataFrame of raw rows."""
        handle = self.handle
        return self.rows(handle.encode(array)[0], "inputs", handle.inputs)

    def samples(self, inputs: Array, targets: Array, kind: str = "") -> tuple[_core.View, _core.View | None]:
        """With no targets, outputs are held against the inputs, or a winner's value against 0."""
        handle = self.handle
        inputs, targets = handle.encode(inputs, targets)
        x = self.rows(inputs, f"{kind}inputs", handle.inputs)
        if targets is None:
            return x, None
        t = self.rows(targets, f"{kind}targets", handle.outputs)
        given, needed = sample_count(t, handle.outputs), sample_count(x, handle.inputs)
        if given != needed:
            raise ValueError(f"{kind}targets must have {needed} samples like the inputs, not {given}")
        return x, t

    def result(self, out: Array, shape: tuple[int, ...]) -> tuple[Array, _core.View]:
        """Checks `out`, or makes an array if that is None."""
        if out is None:
            library = library_of(self.first)
            out = library.empty(self.first, shape)
            return out, library.view(out, "out")
        library = library_of(out)
        view = self._lend(library, out, "out", library.writable_view(out, "out"))
        if view.shape != shape:
            raise ValueError(f"out must have the shape {list(shape)}, not {list(view.shape)}")
        if any(map(view.overlaps, self.views)):
            raise ValueError("out must not share memory with the call's other arrays")
        return out, view

    def __call__(self, method: Callable[..., Result], *arguments: Any) -> Result:
        # On the library's own stream, an array may be freed while the work that uses it is still queued.
        handle = self.handle
        stream = handle.stream() if self.on_card is None else self.on_card.stream(handle.card)
        with handle.lock:
            handle.library = self.on_card or handle.library
            if stream is not None:
                return method(stream, *arguments)
            try:
                return method(0, *arguments)
            finally:
                handle.core.wait(0)
