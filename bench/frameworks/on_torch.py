"""The workloads in PyTorch: on the GPU, or without one on the CPU and with no graphs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from bursts import Timer, time_bursts
from models import Array, Model, Ops, elman_step, scan_in_python

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
VERSION = f"PyTorch {torch.__version__}"
torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
torch.backends.cudnn.benchmark = True


def wait(_: Any = None) -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def as_graph(call: Callable[[], Any]) -> Callable[[], Any]:
    """The call as a CUDA graph, which gives the same tensors every time. It is made a few times first."""
    if DEVICE != "cuda":
        return call
    wait()
    with torch.cuda.stream(torch.cuda.Stream()):
        call()
        call()
    wait()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = call()

    def replay() -> Any:
        graph.replay()
        return results

    replay.tensors = call  # type: ignore[attr-defined]  # the graph has only their addresses
    return replay


def scan_compiled(step: Callable[..., Any], state: Any, sequences: tuple[Array, ...]) -> tuple[Any, Any]:
    """Only the body is compiled: hundreds of steps, unrolled, would take many minutes."""
    return scan_in_python(torch, torch.compile(step, dynamic=False), state, sequences)


def prepare(model: Model, arrays: list[Array], mode: str, form: str) -> Timer:
    """The mode is eager, graph or compile, which is replayed as a graph too."""
    scan = scan_compiled if mode == "compile" else partial(scan_in_python, torch)
    ops = Ops(torch, torch.sigmoid, scan, form == "broadcast")

    def plain(*tensors: Array) -> list[Array]:
        return model.function(ops, *tensors)

    function = torch.compile(plain, dynamic=False) if mode == "compile" and not model.loops else plain
    record = (lambda call: call) if mode == "eager" else as_graph
    tensors = [torch.tensor(array, device=DEVICE) for array in arrays]
    if model.function is elman_step:
        return prepare_steps(model, function, record, arrays[0], *tensors[1:])
    call = record(lambda: function(*tensors))
    model.check([result.cpu().numpy() for result in call()])
    torch.cuda.empty_cache()
    return partial(time_bursts, call, wait)


def prepare_steps(model: Model, function: Any, record: Any, inputs: Array, state: Array, *weights: Array) -> Timer:
    """NumPy arrays in and out, through pinned memory, with the copies in the graph."""
    pinned_in, pinned_out = (torch.zeros(len(inputs), 1, n, pin_memory=DEVICE == "cuda") for n in (8, 4))
    host_in, host_out = pinned_in.numpy(), pinned_out.numpy()

    def on_device() -> None:
        hidden, outputs = function(pinned_in.to(DEVICE, non_blocking=True), state, *weights)
        state.copy_(hidden)
        pinned_out.copy_(outputs, non_blocking=True)

    advance = record(on_device)

    def step() -> Array:
        host_in[:] = inputs
        advance()
        wait()
        return host_out.copy()

    state.zero_()
    outputs = step()
    model.check([state.cpu().numpy(), outputs])
    return partial(time_bursts, step, wait)
