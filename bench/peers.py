#!/usr/bin/env python3
"""Times fascicle's RBM beside scikit-learn's BernoulliRBM, and its Kohonen map beside MiniSom, each on one thread.

needs: pip install scikit-learn minisom, and fascicle

The same code scores both sides. Our seconds are those that `train` reports, with its last pass to measure the error.
The peers make no such pass, so the RBM is also given without it: less the seconds of training for 0 epochs.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from minisom import MiniSom
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

import fascicle

Floats = NDArray[np.float32]
SEEDS = range(1, 6)
HIDDEN = 256
MAP_SIDE = 20


@dataclass
class Outcome:
    score: float
    seconds: float


def read_images(folder: Path, part: str, count: int) -> Floats:
    return np.asarray(fascicle.DataReader(min(folder.glob(f"{part}-images-*")), inputs_only=True).read(count).inputs)


def train(network: fascicle.Network, rows: Floats, seed: int, **options: Any) -> tuple[Floats, float]:
    """The trained parameters, and the seconds."""
    batch = fascicle.Batch(network, seed=seed, device="cpu", threads=1)
    seconds = fascicle.train(batch, rows, **options).seconds
    return batch.parameters_of(0), seconds


def pseudo_likelihood(weights: Floats, hidden_biases: Floats, visible_biases: Floats, rows: Floats) -> float:
    """scikit-learn's estimate, with the same bits flipped every time."""
    judge = BernoulliRBM(HIDDEN, random_state=0)
    judge.components_, judge.intercept_hidden_, judge.intercept_visible_ = weights, hidden_biases, visible_biases
    return float(judge.score_samples(rows).mean())


def our_rbm(rows: Floats, held_out: Floats, batch: int, alone: bool, seed: int) -> Outcome:
    learn = partial(train, fascicle.rbm(784, HIDDEN), rows, seed, persistent=1, rate=0.1, batch=batch)
    parameters, seconds = learn(epochs=1)
    if alone:
        seconds -= learn(epochs=0)[1]
    weights, hidden_biases, visible_biases = np.split(parameters, [784 * HIDDEN, 785 * HIDDEN])
    return Outcome(pseudo_likelihood(weights.reshape(HIDDEN, 784), hidden_biases, visible_biases, held_out), seconds)


def their_rbm(rows: Floats, held_out: Floats, batch: int, seed: int) -> Outcome:
    start = time.perf_counter()
    rbm = BernoulliRBM(HIDDEN, learning_rate=0.1, batch_size=batch, n_iter=1, random_state=seed).fit(rows)
    seconds = time.perf_counter() - start
    return Outcome(pseudo_likelihood(rbm.components_, rbm.intercept_hidden_, rbm.intercept_visible_, held_out), seconds)


def quantisation_error(weights: Floats, rows: Floats) -> float:
    return float(pairwise_distances_argmin_min(rows, weights.reshape(-1, rows.shape[1]))[1].mean())


def our_map(rows: Floats, epochs: int, seed: int, **settings: float) -> Outcome:
    weights, seconds = train(fascicle.kohonen(rows.shape[1], MAP_SIDE), rows, seed, epochs=epochs, **settings)
    return Outcome(quantisation_error(weights, rows), seconds)


def their_map(rows: Floats, epochs: int, seed: int) -> Outcome:
    som = MiniSom(MAP_SIDE, MAP_SIDE, rows.shape[1], sigma=1, learning_rate=0.5, random_seed=seed)
    som.random_weights_init(rows)
    start = time.perf_counter()
    som.train(rows, epochs * len(rows))
    seconds = time.perf_counter() - start
    return Outcome(quantisation_error(som.get_weights(), rows), seconds)


def compare(title: str, sides: dict[str, Callable[[int], Outcome]]) -> None:
    """Prints each side's mean score and median time over the seeds, and its speed beside the first side's."""
    print(title)
    outcomes = [[side(seed) for side in sides.values()] for seed in SEEDS]
    times = [median(row[i].seconds for row in outcomes) for i in range(len(sides))]
    for i, name in enumerate(sides):
        score = mean(row[i].score for row in outcomes)
        print(f"  {name:32} {score:10.4f} {times[i]:8.3f} s {times[0] / times[i]:6.1f}x", flush=True)


def compare_rbms(folder: Path) -> None:
    rows = (read_images(folder, "train", 10_000) > 0.5).astype(np.float32)
    held_out = (read_images(folder, "t10k", 10_000) > 0.5).astype(np.float32)
    for batch in (10, 100):
        compare(
            f"RBM 784-{HIDDEN}, batch {batch}: held-out pseudo-likelihood",
            {
                "BernoulliRBM": partial(their_rbm, rows, held_out, batch),
                "fascicle": partial(our_rbm, rows, held_out, batch, False),
                "fascicle, the epoch alone": partial(our_rbm, rows, held_out, batch, True),
            },
        )


def compare_maps(folder: Path) -> None:
    colours = np.random.default_rng(1).random((2000, 3), np.float32)
    for name, rows, epochs in (("2,000 colours", colours, 10), ("500 digits", read_images(folder, "train", 500), 2)):
        compare(
            f"Map of {MAP_SIDE}x{MAP_SIDE}, {epochs} epochs of {name}: quantisation error",
            {
                "MiniSom, sigma 1": partial(their_map, rows, epochs),
                "fascicle": partial(our_map, rows, epochs),
                "fascicle --gaussian --radius 1": partial(our_map, rows, epochs, gaussian=1, radius=1),
            },
        )


if __name__ == "__main__":
    comparisons = {"rbm": compare_rbms, "kohonen": compare_maps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the folder of its IDX files")
    parser.add_argument("--only", choices=comparisons)
    options = parser.parse_args()
    with threadpool_limits(1):
        for chosen in [options.only] if options.only else comparisons:
            comparisons[chosen](options.mnist)
