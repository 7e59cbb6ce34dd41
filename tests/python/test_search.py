"""CMA-ES against pycma's published counts, and saving a search."""

import pickle

import numpy as np
import pytest

import fascicle

KINDS = [kind.name for kind in fascicle.searches()]


def sphere(x):
    return (x**2).sum(axis=1)


def ellipsoid(x):
    return (x**2 * np.geomspace(1, 1e6, x.shape[1])).sum(axis=1)


def rosenbrock(x):
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


def evaluations(function, start, deviation, seed, trainer="cma"):
    """Until the loss is 1e-8, with 10 parameters and 10 candidates."""
    options = {"parameters": np.full(10, start), "deviation": deviation, "seed": seed, "device": "cpu"}
    search = fascicle.Search(10, "minimize", trainer=trainer, instances=10, **options)
    while not search.best_fitness <= 1e-8 and search.generations < 1000:
        search.tell(function(search.ask().astype(float)))
    return 10 * search.generations


@pytest.mark.parametrize(
    ("function", "start", "deviation", "pycma"),
    [(sphere, 1, 1, 1370), (ellipsoid, 1, 1, 4060), (rosenbrock, 0, 0.5, 5055)],
)
def test_cma_needs_about_as_many_evaluations_as_pycma(function, start, deviation, pycma):
    assert np.median([evaluations(function, start, deviation, seed) for seed in range(11)]) <= 1.2 * pycma


def test_only_the_full_covariance_learns_a_rotation(random):
    turn = np.linalg.qr(random.normal(size=(10, 10)))[0]
    assert evaluations(ellipsoid, 1, 1, 1, "sep-cma") < 4000
    assert evaluations(lambda x: ellipsoid(x @ turn), 1, 1, 1) < 5000
    assert evaluations(lambda x: ellipsoid(x @ turn), 1, 1, 1, "sep-cma") == 10000


@pytest.mark.parametrize("trainer", KINDS)
@pytest.mark.parametrize("with_batch", [False, True])
def test_a_pickle_and_a_file_go_on_to_the_same_bits(trainer, with_batch, tmp_path):
    def new():
        options = {"trainer": trainer, "seed": 3, "bounds": (-2, [1, 2, 3])}
        if with_batch:
            return fascicle.Search(fascicle.Batch(fascicle.mlp([2, 1]), 8, device="cpu"), "minimize", **options)
        return fascicle.Search(3, "minimize", instances=8, device="cpu", **options)

    search, restored = new(), new()
    for _ in range(4):
        search.tell(ellipsoid(search.ask().astype(float)))
    losses = ellipsoid(search.ask().astype(float))
    search.save(tmp_path / "search.safetensors")
    restored.restore(tmp_path / "search.safetensors")
    copies = [search, restored, pickle.loads(pickle.dumps(search))]
    for each in copies:
        each.tell(losses)
    assert (
        len({(each.ask().tobytes(), each.best.tobytes(), each.best_fitness, each.generations) for each in copies}) == 1
    )


def test_the_deviation_can_be_read_and_set():
    search = fascicle.Search(3, "minimize", trainer="cma", instances=8, bounds=np.array([[0, 0, 0], [4, 8, np.inf]]))
    assert search.deviation == pytest.approx([1, 2, 0.3])
    search.deviation = 0.01
    assert abs(search.ask() - search.centre).max() < 0.05
    with pytest.raises(fascicle.Error, match="pso has no deviation"):
        fascicle.Search(3, "minimize", trainer="pso", instances=8).deviation = 1
    with pytest.raises(fascicle.Error, match="lower bound first"):
        fascicle.Search(3, "minimize", instances=8, bounds=(1, -1))
