import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fascicle as f

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def xor_batch(instances=8, **options):
    return f.Batch(f.mlp([2, 4, 1]), instances, device="cpu", **options)


OPTIONS = {
    "rprop": {},
    "backprop": {"rate": 2, "momentum": 0.8},
    "quickprop": {},
    "cg": {},
    "adam": {"rate": 0.1, "batch": "all", "loss": "cross_entropy"},
    "pso": {"particles": 32, "init": (-3, 3)},
    "es": {},
}


@pytest.mark.parametrize("trainer", OPTIONS)
def test_each_supervised_trainer_learns_xor(trainer):
    batch = xor_batch()
    result = f.train(batch, X, T, trainer=trainer, epochs=500, **OPTIONS[trainer])
    assert result.best == batch.best == result.ranking[0]
    assert_allclose(result.mse, batch.loss(X, T), atol=1e-6)
    assert batch.run(X)[result.best].round().ravel().tolist() == T


def test_the_trainers_with_no_targets_learn():
    patterns = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1] * 4])
    memory = f.Batch(f.hopfield(8), device="cpu")
    f.train(memory, patterns)
    assert_array_equal(memory.run(patterns * ([1] * 7 + [-1]))[0], patterns)
    for network in f.rbm(8, 4), f.kohonen(8, (1, 3)):
        batch = f.Batch(network, device="cpu")
        before = batch.loss(patterns > 0)
        assert f.train(batch, patterns > 0, epochs=2000).mse < before / 2
    assert {info.name for info in f.trainers()} == {*OPTIONS, "hebb", "cd", "kohonen"}


@pytest.mark.parametrize(
    ("rate", "rates"),
    [(0.5, [0.5] * 3), ((0.01, 1), [0.01, 0.1, 1]), ([3, 1, 2], [3, 1, 2]), (np.array([3, 1, 2], "f"), [3, 1, 2])],
)
def test_a_setting_is_a_number_a_spread_or_a_value_for_each(rate, rates):
    batch = xor_batch(3)
    expected = batch.parameters - np.array(rates)[:, None] * batch.gradient(X, T)
    f.train(batch, X, T, trainer="backprop", batch="all", epochs=1, rate=rate)
    assert_allclose(batch.parameters, expected, atol=1e-6)


def test_validation_keeps_the_best_weights():
    batch, opposite = xor_batch(), 1 - np.array(T)
    result = f.train(batch, X, T, epochs=100, validation_inputs=X, validation_targets=opposite)
    assert_allclose(result.validation_mse, batch.loss(X, opposite), atol=1e-6)
    assert result.validation_mse.min() < 0.5


def test_a_callback_may_use_the_batch_stop_or_raise():
    batch, seen = xor_batch(), []

    def watch(now):
        assert_allclose(now.mse, batch.loss(X, T), atol=1e-6)
        seen.append(now.epochs)

    assert f.train(batch, X, T, epochs=12, check_every=5, on_check=watch).stopped == "epochs"
    assert seen == [5, 10, 12]
    result = f.train(batch, X, T, on_check=lambda now: np.less(now.epochs, 30))
    assert (result.stopped, result.epochs) == ("interrupted", 30)
    with pytest.raises(ZeroDivisionError):
        f.train(batch, X, T, on_check=lambda now: 1 / 0)


def test_a_checkpoint_goes_on_to_the_same_bits(tmp_path):
    options = f.TrainOptions(trainer="adam", batch=2, epochs=40, settings={"rate": 0.05})
    straight, resumed = xor_batch(), xor_batch()
    f.train(straight, X, T, options)
    first = f.Trainer(xor_batch(), X, T, options, epochs=20)
    first.run()
    first.save(tmp_path / "half.safetensors")
    second = f.Trainer(resumed, X, T, options)
    second.restore(tmp_path / "half.safetensors")
    assert second.state().epochs == 20
    assert second.run().epochs == options.epochs == 40
    assert_array_equal(resumed.parameters, straight.parameters)

    straight.save(tmp_path / "model.safetensors")
    with pytest.raises(f.Error, match="not a checkpoint"):
        second.restore(tmp_path / "model.safetensors")
    with pytest.raises(ValueError, match="must be a .safetensors file"):
        first.save(tmp_path / "half.json")


def test_pretraining_gives_a_convolution_its_encoder(random):
    batch, seen = f.Batch(f.cnn((6, 6, 1), [f.MapLayer(f.Window(3), 2)], [2]), 2, device="cpu"), []
    before = batch.parameters
    (learnt,) = f.pretrain(batch, random.uniform(size=(8, 36)), epochs=2, on_epoch=lambda *now: seen.append(now))
    assert seen == [(0, 0), (0, 1), (0, 2)]
    assert_array_equal(batch.parameters[:, :18], learnt.parameters[:, :18])
    assert (batch.parameters != before).any()
    (learnt,) = f.pretrain(batch, random.uniform(size=(8, 36)), epochs=1, autoencoder="winners")
    assert learnt.autoencoder == f.conv_autoencoder((6, 6, 1), [f.MapLayer(f.Window(3), 2)], winners=True)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"trainer": "sgd"}, f.Error, 'unknown trainer "sgd"'),
        ({"epoch": 3}, f.Error, 'rprop has no setting "epoch"'),
        ({"trainer": "adam", "rate": [1, 2, 3]}, f.Error, "rate has 3 values"),
        ({"trainer": "adam", "rate": None}, TypeError, "rate must be a number"),
        ({"epochs": 1e3}, TypeError, "epochs must be a whole number"),
        ({"validation_inputs": [1, 2, 3]}, ValueError, "validation_inputs must have the shape"),
    ],
)
def test_wrong_options_are_named(options, error, message):
    with pytest.raises(error, match=message):
        f.train(xor_batch(), X, T, **options)


@pytest.mark.parametrize("trainer", ["es", "pso"])
@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_search_with_no_network_finds_an_optimum(trainer, direction, sign):
    goal = np.array([0.5, -0.25, 0.75])
    search = f.Search(3, direction=direction, trainer=trainer, instances=32, device="cpu")
    for _ in range(200):
        candidates = search.ask()
        assert candidates.shape == (32, 3)
        search.tell(sign * ((candidates - goal) ** 2).sum(axis=1))
    assert search.generations == 200
    assert_allclose([search.best, search.centre], [goal, goal], atol=0.05)
    assert search.best_fitness == pytest.approx(sign * ((search.best - goal) ** 2).sum())


def test_a_search_puts_its_candidates_in_the_batch():
    batch = xor_batch(64)
    search = f.Search(batch, direction="minimize", trainer="pso", omega=0.7, init=(-3, 3))
    for _ in range(100):
        assert_array_equal(search.ask(), batch.parameters)
        search.tell(batch.loss(X, T))
    batch.parameters = search.best
    assert batch.loss(X, T)[0] == pytest.approx(search.best_fitness, abs=1e-6)
    assert search.best_fitness < 0.15
    search.ask()
    with pytest.raises(ValueError, match=r"fitness must have the shape \[64\], not \[3\]"):
        search.tell([1, 2, 3])


def test_a_search_needs_its_direction():
    with pytest.raises(TypeError, match="direction"):
        f.Search(xor_batch())
    with pytest.raises(ValueError, match="direction must be one of minimize, maximize, not 'up'"):
        f.Search(xor_batch(), direction="up")
    with pytest.raises(f.Error, match="ask"):
        f.Search(3, direction="minimize", instances=4, device="cpu").tell([1, 2, 3, 4])


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
@pytest.mark.parametrize(
    ("network", "trainer"), [(f.rbf([2, 3, 2]), ""), (f.rbm(2, 3), ""), (f.hopfield(2), ""), (f.mlp([2, 2]), "pso")]
)
def test_a_copy_trains_to_the_bits_of_its_original(clone, network, trainer):
    batch = f.Batch(network, 3, device="cpu")
    for _ in "untrained", "trained":
        same = clone(batch)
        for each in batch, same:
            f.train(each, X[1:], trainer=trainer, epochs=3)
        assert_array_equal(same.parameters, batch.parameters)
        assert same.network == batch.network


def test_the_pickles_of_0_1_0_open(root):
    batch, result = pickle.loads((root / "tests/samples/trained-1.pickle").read_bytes())
    assert_allclose(batch.loss(X, T), result.mse, atol=1e-6)
    assert result.current_mse.size == result.current_validation_mse.size == 0
    before = batch.parameters
    f.Trainer(batch, X, T)  # which must not give this trained RBF new centres
    assert_array_equal(batch.parameters, before)


def test_on_check_sees_overfitting():
    seen = []
    f.train(xor_batch(), X, T, epochs=50, validation_inputs=X, validation_targets=1 - np.array(T), on_check=seen.append)
    current = np.array([now.current_validation_mse for now in seen])
    assert_array_equal([now.validation_mse for now in seen], np.minimum.accumulate(current))
    assert (current[-1] > seen[-1].validation_mse).any()


def test_masked_values_are_refused_and_an_empty_mask_is_not():
    batch, masked = xor_batch(), np.ma.masked_equal([[0, 1], [-9999, 1]], -9999)
    for inputs in masked, list(masked):
        with pytest.raises(ValueError, match=r"inputs must have no masked values, but \[1, 0\] is masked"):
            batch.run(inputs)
    assert_array_equal(batch.run(masked[:1]), batch.run([0, 1]))


def test_targets_out_of_reach_warn():
    with pytest.warns(UserWarning, match="from 100 to 400, but its sigmoid reaches only from 0 to 1"):
        f.train(xor_batch(), X, [100, 200, 300, 400], epochs=1)


@pytest.mark.parametrize("convert", [np.asarray, list])
def test_a_float64_fitness_is_not_rounded(convert):
    search = f.Search(4, direction="minimize", instances=32, device="cpu")
    for _ in range(200):
        search.tell(convert(((search.ask() - 1.0) ** 2).sum(axis=1, dtype=float) + 1e9 + 0.5))
    assert_allclose(search.centre, 1, atol=0.01)
    assert search.best_fitness == pytest.approx(1e9 + 0.5, abs=1e-3)


@pytest.mark.parametrize("trainer", ["es", "pso"])
def test_a_batch_saves_the_best_of_its_search(trainer, tmp_path):
    batch = xor_batch()

    def saved():
        batch.save(tmp_path / "all.safetensors")
        batch.save(tmp_path / "best.json")
        everyone, best = (f.load(tmp_path / name, device="cpu") for name in ("all.safetensors", "best.json"))
        assert_array_equal(everyone.parameters[everyone.best], best.parameters[0])
        return best.parameters[0]

    start = batch.parameters[0]
    search = f.Search(batch, direction="minimize", trainer=trainer)
    first = search.ask()
    assert_array_equal(saved(), start)
    search.tell([1, 1, 0, 1, 1, 1, 1, 1])
    second = search.ask()
    assert_array_equal(saved(), first[2])
    search.tell([2, 2, 2, 2, 1, 2, 2, 2])
    assert_array_equal(saved(), first[2])
    batch.best = 5
    assert_array_equal(saved(), second[5])
    search.ask()
    batch.parameters = search.centre
    assert_array_equal(saved(), search.centre)
    search.ask()
    best = f.train(batch, X, T, epochs=2).best
    assert_array_equal(saved(), batch.parameters[best])


@pytest.mark.parametrize(
    "kind", [kind for kind in map(vars(f).get, f.__all__) if isinstance(kind, type) and kind is not f.Error]
)
def test_no_class_takes_an_unknown_attribute(kind):
    with pytest.raises(AttributeError, match=f"'deviaton' is not an attribute of {kind.__name__}"):
        kind.__new__(kind).deviaton = 1


def test_a_method_is_not_a_setting_and_a_subclass_takes_any_attribute():
    with pytest.raises(AttributeError, match="those are best, parameters, state"):
        xor_batch().loss = "cross_entropy"

    class Named(f.Batch):
        pass

    batch = Named(f.mlp([2, 1]), device="cpu")
    batch.name = "mine"
    assert batch.name == "mine"


def test_row_lists_and_weights_are_copies_of_the_rows():
    rng = np.random.default_rng(1)
    x, t = rng.normal(size=(20, 2)), rng.uniform(size=(20, 1))
    rows = [np.arange(5), [3, 3, 19, 7], range(20)]
    start = f.Batch(f.mlp([2, 3, 1])).parameters[0]

    def trained(x, t, instances=1, **options):
        batch = f.Batch(f.mlp([2, 3, 1]), instances, parameters=start, device="cpu")
        f.train(batch, x, t, trainer="adam", rate=0.01, epochs=5, **options)
        return batch.parameters

    alone = [trained(x[list(own)], t[list(own)])[0] for own in rows]
    assert_allclose(trained(x, t, 3, rows=rows), alone, atol=1e-5)
    assert_allclose(trained(x, t, rows=rows[1])[0], alone[1], atol=1e-5)
    assert_allclose(trained(x, t, sample_weights=np.bincount(rows[1]))[0], alone[1], atol=1e-5)
    with pytest.raises(TypeError, match="flatnonzero"):
        trained(x, t, rows=x[:, 0] > 0)
    with pytest.raises(ValueError, match="count rows from 0"):
        trained(x, t, rows=[[-1]])
