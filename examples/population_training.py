"""Population-based training: the worst networks become copies of the best, with their rates changed a little."""

import sys

import numpy as np

import fascicle

INSTANCES = 64
random = np.random.default_rng(1)
x, held_x = random.uniform(-2, 2, (2, 512, 2))
t, held_t = (np.sin(2 * rows[:, 0]) * rows[:, 1] for rows in (x, held_x))

batch = fascicle.Batch(fascicle.mlp([2, 16, 1], activation="tanh", output_activation="linear"), instances=INSTANCES)
rates = np.geomspace(1e-5, 1e-3, INSTANCES)  # all are too low
trainer = fascicle.Trainer(batch, x, t, trainer="adam", rate=rates)
for _ in range(25):
    for _ in range(10):
        trainer.epoch()
    ranking = np.argsort(batch.loss(held_x, held_t))
    best, worst = ranking[: INSTANCES // 4], ranking[-INSTANCES // 4 :]
    sources = np.arange(INSTANCES)
    sources[worst] = best
    trainer.select(sources)
    rates[worst] = rates[best] * random.choice([0.5, 2], len(best))
    trainer.set("rate", rates)

error = batch.loss(held_x, held_t).min()
print(f"The best error is {error:.4f}, and the median rate has become {np.median(rates):.4f}")
if error > 0.02:
    sys.exit("It has not learnt the function")
