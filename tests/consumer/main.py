"""Trains an ensemble on XOR, saves it, loads it and runs it. Fails unless the best instance has learnt it."""

import numpy as np

import fascicle

x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=np.float32)
t = np.array([[0], [1], [1], [0]], dtype=np.float32)
batch = fascicle.Batch(fascicle.mlp([2, 4, 1]), instances=256)
fascicle.train(batch, x, t, trainer="rprop", epochs=200)
batch.save("xor.safetensors")

same = fascicle.load("xor.safetensors")
np.testing.assert_allclose(same.run(x)[same.best], t, atol=0.1)
print(f"Python learnt XOR on {same.path.device}")
