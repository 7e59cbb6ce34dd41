#!/usr/bin/env python3
"""Prints, as a line of JSON for each device, the float32 rate of a large matrix product and of summing a large array.

They go through PyTorch, and so through the makers' libraries.
"""

import json

import torch
from bursts import time_bursts
from on_torch import DEVICE, wait


def measure(where: str, device: str, side: int, gigabytes: int) -> None:
    left, right, product = torch.rand(3, side, side, device=device)
    values = torch.ones(gigabytes << 28, device=device)
    flops = 2 * side**3 / time_bursts(lambda: torch.mm(left, right, out=product), wait)["median_us"] * 1e6
    read = 4 * len(values) / time_bursts(values.sum, wait)["median_us"] * 1e6
    print(json.dumps({"where": where, "flops/s": flops, "bytes/s": read}), flush=True)


if __name__ == "__main__":
    if DEVICE == "cuda":
        measure("cuda", "cuda", 8192, 4)
    measure("threads", "cpu", 3072, 2)
    torch.set_num_threads(1)
    measure("cpu", "cpu", 1536, 1)
