#!/usr/bin/env python3
"""Measures what a call from Python adds with a PyTorch tensor, and checks that a CUDA one never visits the host.

needs: PyTorch, and fascicle

The library's own share of a call is that of the compiled module given ready views, less the same with no samples.
All the rest counts as added: checks, DLPack, the stream, the lock, the GIL and PyTorch's allocation of the result.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Callable
from statistics import median

import torch
from torch.profiler import ProfilerActivity, profile

import fascicle
from fascicle._call import Call

CALLS = 200  # few enough for the GPU's queue never to fill


def microseconds(batch: fascicle.Batch, call: Callable[[], object]) -> float:
    def one_round() -> float:
        batch.wait()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        return (time.perf_counter() - start) / CALLS * 1e6

    return median(one_round() for _ in range(51))


def bare_call(batch: fascicle.Batch, inputs: torch.Tensor, outputs: torch.Tensor) -> float:
    call = Call(batch._handle)
    x, y, run = call.read(inputs, "inputs"), call.read(outputs, "outputs"), batch._native.run
    return microseconds(batch, lambda: run(0, x, y))


def check_host_is_untouched(batch: fascicle.Batch, inputs: torch.Tensor) -> None:
    torch.cuda.synchronize()
    torch.cuda._sleep(10**9)
    for _ in range(20):
        batch.step(inputs)
    queued = not torch.cuda.current_stream().query()
    print(f"20 calls returned while the GPU was still busy with earlier work: {queued}")
    torch.cuda.synchronize()

    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA], acc_events=True) as trace:
        for _ in range(100):
            batch.step(inputs)
        torch.cuda.synchronize()
    work = Counter(event.name for event in trace.events() or [] if event.device_type == torch.autograd.DeviceType.CUDA)
    copies = sum(count for name, count in work.items() if "HtoD" in name or "DtoH" in name)
    print(f"In 100 calls the profiler saw {copies} copies to or from the host, and on the GPU {dict(work)}")
    if copies > 0 or not queued or not work:
        sys.exit("The host was touched, or the profiler saw nothing")


def main(device: str) -> None:
    instances = 256 if device == "cuda" else 1
    batch = fascicle.Batch(fascicle.elman([8, 16, 4]), instances, device=device, threads=1)
    inputs, outputs = torch.rand(instances, 8, device=device), torch.empty(instances, 4, device=device)
    on_host = fascicle.Batch(batch.network, instances, device="cpu")
    torch.testing.assert_close(batch.step(inputs).cpu(), on_host.step(inputs.cpu()), atol=1e-4, rtol=0)

    x, y = inputs[:, None], outputs[:, None]
    library = bare_call(batch, x, y) - bare_call(batch, x[:, :0], y[:, :0])
    print(f"PyTorch {torch.__version__}, {batch.path}\nThe library itself takes {library:.1f} us of each call")
    calls = {
        "step(x)": lambda: batch.step(inputs),
        "step(x, out=y)": lambda: batch.step(inputs, out=outputs),
        "run(x)": lambda: batch.run(x),
        "run(x, out=y)": lambda: batch.run(x, out=y),
    }
    for name, call in calls.items():
        whole = microseconds(batch, call)
        print(f"{name:15} {whole:5.1f} us, of which Python adds {whole - library:.1f}")
    print(f"For scale, torch.tanh(x) takes {microseconds(batch, lambda: torch.tanh(inputs)):.1f} us")
    if device == "cuda":
        check_host_is_untouched(batch, inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", choices=["cuda", "cpu"], default="cuda")
    main(parser.parse_args().device)
