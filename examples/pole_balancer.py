"""Evolves a policy that balances a pole on a cart. It sees no velocities, so it needs its recurrent state."""

import sys

import numpy as np
from numpy.typing import NDArray

import fascicle

STEPS = 500
SECONDS_A_STEP = 0.02
GRAVITY, POLE_MASS, TOTAL_MASS, HALF_LENGTH, MOST_FORCE = 9.8, 0.1, 1.1, 0.5, 10.0
LIMITS = np.array([2.4, np.radians(12)])  # of the position and the angle

random = np.random.default_rng(1)


def accelerations(angle: NDArray, spin: NDArray, force: NDArray) -> NDArray:
    sin, cos = np.sin(angle), np.cos(angle)
    push = (force + POLE_MASS * HALF_LENGTH * spin**2 * sin) / TOTAL_MASS
    turn = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / TOTAL_MASS))
    return np.stack([push - POLE_MASS * HALF_LENGTH * turn * cos / TOTAL_MASS, turn], axis=1)


def falls(agents: fascicle.Batch) -> NDArray:
    """How often each agent loses its pole. One that does starts again, while the others go on."""
    place, speed = np.zeros((2, agents.instances, 2))
    fallen = np.ones(agents.instances, bool)
    count = np.zeros(agents.instances)
    for _ in range(STEPS):
        place[fallen], speed[fallen] = random.uniform(-0.05, 0.05, (2, fallen.sum(), 2))
        agents.reset(fallen)
        force = MOST_FORCE * agents.step(place / LIMITS)[:, 0]
        speed += SECONDS_A_STEP * accelerations(place[:, 1], speed[:, 1], force)
        place += SECONDS_A_STEP * speed
        fallen[:] = (abs(place) > LIMITS).any(axis=1)
        count += fallen
    return count


policy = fascicle.elman([2, 4, 1], output_activation="tanh")
candidates = fascicle.Batch(policy, instances=256)
search = fascicle.Search(candidates, direction="minimize", trainer="es")
for generation in range(1, 201):
    search.ask()
    fitness = falls(candidates)
    search.tell(fitness)
    if generation % 10 == 0:
        print(f"Generation {generation}: {fitness.mean():.2f} falls in {STEPS} steps")
    if fitness.mean() < 0.5:
        break

trials = fascicle.Batch(policy, instances=1000, parameters=search.centre, shared_weights=True)
balanced = (falls(trials) == 0).mean()
print(f"After {search.generations} generations it keeps the pole up in {balanced:.0%} of {trials.instances} trials")
if balanced < 0.8:
    sys.exit("It has not learnt to balance")
