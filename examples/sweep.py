"""Which rate suits backprop on a sine, and how much does the seed matter? Each pair is an instance of one batch."""

import sys

import numpy as np

import fascicle

RATES = np.geomspace(0.0003, 0.3, 7)
SEEDS = 64

x = np.linspace(-3, 3, 128)
t = np.sin(x)

# Each instance draws its own weights, so the instances of one rate are its seeds.
network = fascicle.mlp([1, 12, 1], activation="tanh", output_activation="linear")
batch = fascicle.Batch(network, instances=len(RATES) * SEEDS)
result = fascicle.train(
    batch,
    x[::2],
    t[::2],
    trainer="backprop",
    rate=RATES.repeat(SEEDS),
    momentum=0.8,
    shuffle=True,
    epochs=200,
    validation_inputs=x[1::2],
    validation_targets=t[1::2],
)

print(f"{batch.instances} networks in {result.seconds:.2f} s on {batch.device}\n  rate  best mse  median mse  diverged")
errors = np.nan_to_num(result.validation_mse, nan=np.inf).reshape(len(RATES), SEEDS)
for rate, row in zip(RATES, errors, strict=True):
    print(f"{rate:6.4f} {row.min():9.2g} {np.median(row):11.2g} {np.isinf(row).sum():9}")
print(f"The best is instance {result.best}, with a rate of {RATES[result.best // SEEDS]:.2g}")
if errors.min() > 0.005:
    sys.exit("None has learnt the sine")
