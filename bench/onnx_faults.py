#!/usr/bin/env python3
"""Times all link faults of the ONNX model zoo's MNIST net beside a PyTorch loop, each on one core.

needs: pip install torch onnx, and fascicle

The seconds are the process's own CPU time. PyTorch runs an even sample of the faults, and its time is scaled to all.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from torch.nn import functional

import fascicle

DIGITS = 1000
WEIGHTS = ["Parameter5", "Parameter87", "Parameter193"]
BIASES = ["Parameter6", "Parameter88", "Parameter194"]


def layers_in(file: Path) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    stored = {each.name: torch.tensor(onnx.numpy_helper.to_array(each)) for each in onnx.load(file).graph.initializer}
    # The dense layer becomes a convolution. With the channels last, all weights are then in the order of ours.
    first, second, dense = (stored[name] for name in WEIGHTS)
    weights = [
        each.contiguous(memory_format=torch.channels_last) for each in (first, second, dense.permute(3, 0, 1, 2))
    ]
    return weights, [stored[name].flatten() for name in BIASES]


def log_loss(
    weights: list[torch.Tensor], biases: list[torch.Tensor], images: torch.Tensor, labels: torch.Tensor
) -> float:
    total = 0.0
    # Mini-batches that stay in the cache are faster than all images at once.
    for x, wanted in zip(images.split(100), labels.split(100), strict=True):
        x = functional.max_pool2d(functional.conv2d(x, weights[0], biases[0], padding=2).relu_(), 2)
        x = functional.max_pool2d(functional.conv2d(x, weights[1], biases[1], padding=2).relu_(), 3)
        logits = functional.conv2d(x, weights[2], biases[2]).flatten(1)
        total += functional.cross_entropy(logits, wanted, reduction="sum").item()
    return total / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="mnist-8.onnx")
    parser.add_argument("mnist", type=Path, help="the folder with MNIST's test files")
    parser.add_argument("--sample", type=int, default=200, help="the faults that PyTorch runs")
    options = parser.parse_args()
    labels_file = options.mnist / "t10k-labels-idx1-ubyte.gz"
    digits = fascicle.DataReader(options.mnist / "t10k-images-idx3-ubyte.gz", target_file=labels_file).read(DIGITS)
    x, labels = np.asarray(digits.inputs), np.asarray(digits.targets).argmax(1)

    start = time.process_time()
    found = fascicle.campaign(options.model, x, labels, each="link", measure="log_loss", device="cpu", threads=1)
    ours = time.process_time() - start
    by_link = {(fault.source, fault.neuron): value for (fault,), value in zip(found.faults, found.values, strict=True)}
    links = fascicle.read_model(options.model).network.weighted_links().tolist()

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    weights, biases = layers_in(options.model)
    images, wanted = torch.tensor(x).view(-1, 28, 28, 1).permute(0, 3, 1, 2), torch.tensor(labels)
    places = [(flat, i) for each in weights for flat in [each.permute(0, 2, 3, 1).view(-1)] for i in range(len(flat))]
    log_loss(weights, biases, images, wanted)  # warms up
    differences = []
    start = time.process_time()
    for k in np.linspace(0, len(places) - 1, options.sample, dtype=int):
        flat, i = places[k]
        kept, flat[i] = flat[i].item(), 0
        differences.append(abs(log_loss(weights, biases, images, wanted) - by_link[tuple(links[k])]))
        flat[i] = kept
    theirs = (time.process_time() - start) * len(places) / options.sample

    print(
        f"{len(found.values)} faults over {len(x)} digits; log-loss {found.baseline:.4f}, at worst {found.values[0]:.4f}"
    )
    print(
        f"fascicle {ours:.1f} s; PyTorch {theirs:.0f} s, from {options.sample} faults, which differ by {max(differences):.1e}"
    )


if __name__ == "__main__":
    main()
