"""A world of your own: a rocket must land softly, with little fuel. The winner is saved as plain C."""

import sys

import fascicle

WORLD = """
from random import uniform
from fascicle.functions import clip

steps = 200
gravity = 1.6

def reset():
    return uniform(20, 50), uniform(-5, 0)

def observe(height, speed):
    return height, speed

def step(height, speed, throttle):
    burn = clip(throttle, 0, 1)
    speed += 0.1 * (4 * burn - gravity)
    height += 0.1 * speed
    landed = height <= 0
    reward = -0.1 * burn - 0.002 * height
    if landed:
        reward += 30 + 10 * speed
    return height, speed, reward, landed
"""

world = fascicle.Environment(WORLD)
batch = fascicle.Batch(fascicle.mlp([2, 8, 1], activation="tanh", output_activation="linear"), instances=128)
result = fascicle.evolve(batch, world, generations=150)
print(f"After {result.generations} generations and {result.seconds:.1f} s the mean return is {result.mean_return:.1f}")

height, speed = batch.rollout(world, 100, seed=2).final_states[batch.best].T
soft = ((height <= 0) & (speed > -1)).mean()
batch.save("lander.c")
print(f"lander.c lands softly in {soft:.0%} of 100 flights")
if soft < 0.9:
    sys.exit("It has not learnt to land")
