"""MAP-Elites: for each place on the track, the policy that best keeps the pole up and ends there."""

import sys

import numpy as np

import fascicle

CELLS, INSTANCES = 24, 512
random = np.random.default_rng(1)
world = fascicle.Environment("cartpole", steps=200)
batch = fascicle.Batch(fascicle.mlp([4, 8, 2], activation="tanh"), instances=INSTANCES)

elites = np.zeros((CELLS, batch.parameter_count), np.float32)
scores = np.full(CELLS, -np.inf)
for _ in range(100):
    result = batch.rollout(world, starts=[[0, 0, 0.02, 0]])
    returns, places = result.returns[:, 0], result.final_states[:, 0, 0]
    cells = np.digitize(places, np.linspace(-2.4, 2.4, CELLS + 1)[1:-1])
    parameters = batch.parameters
    for i in np.argsort(returns):  # the best comes last, and stays
        if returns[i] >= scores[cells[i]]:
            elites[cells[i]], scores[cells[i]] = parameters[i], returns[i]
    parents = random.choice(np.flatnonzero(np.isfinite(scores)), INSTANCES)
    batch.parameters = elites[parents] + random.normal(0, 0.1, parameters.shape)

balanced = scores == world.steps
print("".join("#" if each else "." for each in balanced))
print(f"It can park an upright pole in {balanced.sum()} of {CELLS} places")
if balanced.sum() < CELLS / 2:
    sys.exit("The map is mostly empty")
