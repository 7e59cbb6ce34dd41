"""A user's program, which scripts/release-check runs beside the files that it reads."""

import numpy as np

import fascicle


def train_an_ensemble():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=np.float32)
    t = np.array([[0], [1], [1], [0]], dtype=np.float32)
    batch = fascicle.Batch(fascicle.mlp([2, 4, 1]), instances=256)
    fascicle.train(batch, x, t, trainer="rprop", epochs=200)
    batch.save("xor.safetensors")

    same = fascicle.load("xor.safetensors")
    np.testing.assert_allclose(same.run(x)[same.best], t, atol=0.1)
    print(f"Python learnt XOR on {same.path.device}")


def fit_a_table():
    accuracy = fascicle.fit("flowers.csv").accuracy
    assert accuracy > 0.9, accuracy
    print(f"Python fitted a table to an accuracy of {accuracy:.3f}")


def evolve_a_controller():
    batch = fascicle.Batch(fascicle.mlp([4, 8, 2], activation="tanh"), instances=64)
    mean_return = fascicle.evolve(batch, "cartpole", goal=475).mean_return
    assert mean_return > 400, mean_return
    print(f"Python evolved a controller with a mean return of {mean_return:.0f}")


def import_an_onnx_file():
    output = fascicle.load("model-1.onnx").run(np.array([[11, 0.25]], dtype=np.float32))
    np.testing.assert_allclose(output, 0.7443047, atol=1e-5)  # as ONNX Runtime gives
    print("Python ran an ONNX file")


train_an_ensemble()
fit_a_table()
evolve_a_controller()
import_an_onnx_file()
