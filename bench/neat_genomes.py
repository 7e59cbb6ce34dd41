#!/usr/bin/env python3
"""Times neat-python's genomes beside neat-python itself, on one core, and measures the memory of large ones.

needs: pip install neat-python, and fascicle

Both sides start from the genomes, so the conversion counts. The seconds are the process's own CPU time.
"""

import argparse
import random
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import neat
import numpy as np
from numpy.typing import NDArray

import fascicle

OUTPUTS = 4


def configuration(inputs: int) -> neat.Config:
    kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
    config = neat.Config(*kinds, str(Path(__file__).parents[1] / "examples/neat_xor.cfg"))
    genomes = config.genome_config
    genomes.num_inputs, genomes.input_keys = inputs, [-1 - i for i in range(inputs)]
    genomes.num_outputs, genomes.output_keys = OUTPUTS, list(range(OUTPUTS))
    return config


def random_genome(key: int, config: neat.Config, hidden: int, links: int) -> neat.DefaultGenome:
    """Each has its own wiring, in which every link is enabled and leads to an output."""
    genome = neat.DefaultGenome(key)
    order = [*config.genome_config.input_keys, *range(OUTPUTS, OUTPUTS + hidden), *range(OUTPUTS)]
    first, end = config.genome_config.num_inputs, len(order) - OUTPUTS
    for node in order[first:]:
        genome.nodes[node] = genome.create_node(config.genome_config, node)
        genome.nodes[node].activation = random.choice(["sigmoid", "tanh", "relu", "gauss"])
    pairs = {(random.randrange(min(n, end)), n) for n in range(first, len(order))}
    pairs |= {(n, random.randrange(n + 1, len(order))) for n in range(first, end)}
    while len(pairs) < links:
        target = random.randrange(first, len(order))
        pairs.add((random.randrange(min(target, end)), target))
    spread = (len(genome.nodes) / links) ** 0.5 / 2
    for innovation, (source, target) in enumerate(pairs):
        gene = neat.genes.DefaultConnectionGene((order[source], order[target]), innovation)
        gene.weight, gene.enabled = random.gauss(0, spread), True
        genome.connections[gene.key] = gene
    return genome


def timed(work: Callable[[], NDArray]) -> tuple[NDArray, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def by_neat_python(genome: neat.DefaultGenome, config: neat.Config, rows: list[list[float]]) -> NDArray:
    network = neat.nn.FeedForwardNetwork.create(genome, config)
    return np.array([network.activate(row) for row in rows])


def speed(device: str) -> None:
    config = configuration(inputs=8)
    genomes = [random_genome(key, config, random.randint(6, 14), random.randint(40, 60)) for key in range(1000)]
    inputs = np.random.default_rng(1).uniform(-1, 1, (1000, 8))
    rows = inputs.tolist()

    ours = [timed(lambda: fascicle.neat.batch(genomes, config, device=device, threads=1).run(inputs)) for _ in range(5)]
    batch = fascicle.neat.batch(genomes, config, device=device, threads=1)
    running = median(timed(lambda: batch.run(inputs))[1] for _ in range(5))
    expected, theirs = timed(lambda: np.array([by_neat_python(genome, config, rows) for genome in genomes]))
    np.testing.assert_allclose(ours[0][0], expected, atol=1e-4)

    seconds = median(seconds for _, seconds in ours)
    links = np.mean([len(genome.connections) for genome in genomes])
    print(f"{len(genomes)} genomes of {links:.0f} links on {len(rows)} samples, on {batch.device}")
    print(f"neat-python {theirs:.2f} s; fascicle {seconds * 1e3:.1f} ms, of which {running * 1e3:.1f} ms are the run")
    print(f"{theirs / seconds:.0f} times as fast; the largest difference is {abs(ours[0][0] - expected).max():.1e}")


def memory(device: str) -> None:
    config = configuration(inputs=32)
    count, links = 2500, 2500
    checked = {}

    # As Python objects they would take gigabytes, so each is made when it is asked for.
    def genomes() -> Iterator[neat.DefaultGenome]:
        for key in range(count):
            genome = random_genome(key, config, hidden=200, links=links)
            if key in (0, count - 1):
                checked[key] = genome
            yield genome

    def peak() -> float:
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6

    before = peak()
    inputs = np.random.default_rng(1).uniform(-1, 1, (100, 32))
    outputs = fascicle.neat.batch(genomes(), config, device=device).run(inputs)
    for key, genome in checked.items():
        np.testing.assert_allclose(outputs[key], by_neat_python(genome, config, inputs.tolist()), atol=1e-3)
    print(f"{count} genomes of {links} links, converted and run on {len(inputs)} samples, on {device}")
    print(f"The process peaked at {peak():.0f} MB, of which {before:.0f} MB are Python and its modules")


if __name__ == "__main__":
    benchmarks = {"speed": speed, "memory": memory}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("device", nargs="?", default="cpu")
    options = parser.parse_args()
    random.seed(1)
    benchmarks[options.benchmark](options.device)
