"""Evolves a GRU that balances a pole on a cart. It sees no velocities, so it needs its recurrent state."""

import sys

import fascicle

# A later definition replaces an earlier one, as in Python.
BLIND = """
def observe(place, speed, angle, spin):
    return place, angle
"""

world = fascicle.Environment(fascicle.Environment("cartpole").text + BLIND)
candidates = fascicle.Batch(fascicle.gru([2, 4, 2]), instances=256)
result = fascicle.evolve(candidates, world, goal=499, on_check=lambda now: print(now.generations, now.mean_return))

balanced = (candidates.rollout(world, 200, seed=2).lengths[candidates.best] == world.steps).mean()
print(f"After {result.generations} generations it keeps the pole up in {balanced:.0%} of 200 trials")
if balanced < 0.8:
    sys.exit("It has not learnt to balance")
