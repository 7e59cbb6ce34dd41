"""Ask and tell with an environment outside the engine: Gymnasium steps the worlds, and fascicle all the policies."""

import sys

import gymnasium
import numpy as np

import fascicle

INSTANCES, EPISODES = 64, 4
worlds = gymnasium.make_vec("CartPole-v1", INSTANCES * EPISODES, vectorization_mode="vector_entry_point")
policies = fascicle.Batch(fascicle.elman([4, 4, 2]), instances=INSTANCES, episodes=EPISODES)
search = fascicle.Search(policies, direction="maximize", trainer="cma")

for generation in range(100):
    search.ask()
    seen, _ = worlds.reset(seed=generation)
    returns, running = np.zeros(worlds.num_envs), np.ones(worlds.num_envs, bool)
    while running.any():
        scores = policies.step(seen.reshape(INSTANCES, EPISODES, 4))
        seen, rewards, ended, cut_short, _ = worlds.step(scores.argmax(axis=2).ravel())
        returns += rewards * running
        running &= ~(ended | cut_short)
    search.tell(returns.reshape(INSTANCES, EPISODES).mean(axis=1))
    if returns.mean() > 400:
        break

print(f"After {search.generations} generations the candidates' mean return is {returns.mean():.0f}")
if returns.mean() <= 400:
    sys.exit("They have not learnt to balance")
