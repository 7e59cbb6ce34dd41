"""NEAT finds a network for XOR. neat-python breeds the genomes, and each generation is one batch."""

import random
import sys
from pathlib import Path

import neat

import fascicle

INPUTS = [[0, 0], [0, 1], [1, 0], [1, 1]]
TARGETS = [0, 1, 1, 0]


def evaluate(genomes: list[tuple[int, neat.DefaultGenome]], config: neat.Config) -> None:
    errors = fascicle.neat.batch(genomes, config).loss(INPUTS, TARGETS)
    for (_, genome), error in zip(genomes, errors, strict=True):
        genome.fitness = -float(error)


kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
config = neat.Config(*kinds, str(Path(__file__).with_suffix(".cfg")))
random.seed(1)
population = neat.Population(config)
winner = population.run(evaluate, 300)

network = fascicle.neat.network(winner, config)
outputs = fascicle.Batch(network).run(INPUTS).ravel()
print(f"Generation {population.generation} has a winner with {fascicle.plan(network).links} links")
for row, output in zip(INPUTS, outputs, strict=True):
    print(f"{row} -> {output:.2f}")
if outputs.round().tolist() != TARGETS:
    sys.exit("It does not solve XOR")
