"""NEAT balances a pole. neat-python breeds the genomes, and each generation's episodes are one rollout."""

import random
import sys
from pathlib import Path

import neat

import fascicle

world = fascicle.Environment("cartpole")
settings = Path(__file__).with_name("neat_xor.cfg").read_text()
for old, new in ("num_inputs = 2", "num_inputs = 4"), ("num_outputs = 1", "num_outputs = 2"), ("= -0.01", "= 500"):
    settings = settings.replace(old, new)
Path("neat_cartpole.cfg").write_text(settings)


def evaluate(genomes: list[tuple[int, neat.DefaultGenome]], config: neat.Config) -> None:
    returns = fascicle.neat.batch(genomes, config).rollout(world, 16, seed=population.generation).returns
    for (_, genome), fitness in zip(genomes, returns.mean(axis=1), strict=True):
        genome.fitness = float(fitness)


kinds = neat.DefaultGenome, neat.DefaultReproduction, neat.DefaultSpeciesSet, neat.DefaultStagnation
config = neat.Config(*kinds, "neat_cartpole.cfg")
random.seed(1)
population = neat.Population(config)
winner = population.run(evaluate, 100)

mean = fascicle.Batch(fascicle.neat.network(winner, config)).rollout(world, 100, seed=1000).returns.mean()
print(f"Generation {population.generation} has a winner whose mean return is {mean:.0f}")
if mean < 400:
    sys.exit("It has not learnt to balance")
