"""predict and metrics, against NumPy, scikit-learn and the command."""

import dataclasses
import json
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fascicle as f

peer = pytest.importorskip("sklearn.metrics")


def test_predict_is_the_mean_of_the_sound_instances(random):
    batch = f.Batch(f.mlp([3, 4, 2]), 5, device="cpu")
    shared, own = random.normal(size=(7, 3)), random.normal(size=(5, 7, 3))
    assert_allclose(batch.predict(shared), batch.run(shared).mean(0), rtol=1e-6)
    batch.set_parameters(3, np.full(batch.parameter_count, np.nan))
    assert_allclose(batch.predict(own), batch.run(own)[[0, 1, 2, 4]].mean(0), rtol=1e-6)


def test_a_regression(random):
    outputs, targets = random.normal(size=(2, 50, 3))
    found = f.metrics(outputs, targets)
    assert (found.rows, found.accuracy, found.log_loss) == (50, None, None)
    mse = peer.mean_squared_error(targets, outputs)
    assert_allclose([found.mse, found.rmse, found.trivial_mse], [mse, mse**0.5, targets.var(0).mean()], rtol=1e-6)


@pytest.mark.parametrize("form", ["probabilities", "logits", "shares", "signed"])
def test_several_classes(random, form):
    logits, labels = random.normal(size=(80, 4)), random.integers(4, size=80)
    chances = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
    outputs = {"probabilities": chances, "logits": logits, "shares": chances / 3, "signed": 2 * chances - 1}[form]
    found = f.metrics(outputs, 2 * np.eye(4)[labels] - 1 if form == "signed" else labels)
    assert found.log_loss == pytest.approx(peer.log_loss(labels, chances), rel=1e-5)
    assert found.accuracy == peer.accuracy_score(labels, logits.argmax(1))
    assert (found.trivial_accuracy, found.auc) == (np.bincount(labels).max() / 80, None)


@pytest.mark.parametrize("low", [0, -1])
def test_two_classes_in_one_output(random, low):
    chances, labels = random.random(60), random.integers(2, size=60)
    found = f.metrics(low + (1 - low) * chances, low + (1 - low) * labels)
    called = chances > 0.5
    assert_allclose(
        [found.log_loss, found.auc, found.sensitivity, found.precision],
        [peer.log_loss(labels, chances), peer.roc_auc_score(labels, chances)]
        + [peer.recall_score(labels, called), peer.precision_score(labels, called)],
        rtol=1e-5,
    )


def test_a_sure_mistake_is_finite_and_a_nan_is_not():
    assert f.metrics([0, 1], [1, 1]).log_loss == pytest.approx(-np.log(1e-15) / 2)
    assert np.isnan(f.metrics([np.nan, 1], [0, 1]).log_loss)


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("mlp:2,3,1", "0,0,0\n0,1,1\n1,0,1\n"),
        ("elman:2,3,1", "0,0,0.5\n0,1,1\n1,0,3\n"),
        ("autoencoder:3,2", "0,0,0.5\n0,1,1\n1,0,3\n"),
        ("kohonen:2,3", "0,0.5\n1,1\n0,3\n"),
    ],
)
def test_a_batch_has_the_figures_of_the_command(tmp_path, root, form, rows):
    if not (root / "build/fascicle").exists():
        pytest.skip("the command is not built")
    batch = f.load(form, instances=1 if form.startswith("kohonen") else 3, device="cpu")
    batch.save(tmp_path / "m.safetensors")
    (tmp_path / "d.csv").write_text(rows)
    words = ["test", "m.safetensors", "d.csv", "--json", "--pick", "mean" if len(batch) > 1 else "best"]
    printed = json.loads(subprocess.check_output([root / "build/fascicle", *words], cwd=tmp_path))
    x, t = np.hsplit(np.loadtxt(tmp_path / "d.csv", delimiter=","), [batch.input_count])
    batch.run(x)  # leaves a state, which must not count
    found = dataclasses.asdict(f.metrics(batch, x, t if t.size else None))
    assert {name for name, value in found.items() if value is not None} == found.keys() & printed.keys()
    for name in found.keys() & printed.keys():
        assert found[name] == pytest.approx(np.nan if printed[name] is None else printed[name], 1e-6, nan_ok=True)


def test_a_forecast_must_beat_no_change():
    series = np.arange(9.0)[:, None]
    batch = f.Batch(f.mlp([1, 1]), device="cpu")
    assert f.metrics(batch, series[:-1], series[1:], latest=[0]).trivial_mse == 1
    with pytest.raises(f.Error, match="an input for each target"):
        f.metrics(batch, series[:-1], series[1:], latest=[1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((np.ones((4, 2)), np.ones((2, 4))), r"outputs are \[4, 2\], but the targets are \[2, 4\]"),
        ((np.ones((1, 4, 2)), np.ones((4, 2))), "as predict gives them"),
        ((np.ones((2, 3)), [0, 3]), "classes from 0 to 2"),
        (([], []), "no samples"),
        ((f.mlp([2, 1]), np.ones((4, 3)), np.ones(4)), r"\[samples, 2\]"),
        ((f.mlp([2, 1]), np.ones((4, 2))), "needs 4 rows of 1 targets"),
    ],
)
def test_bad_input_is_explained(arguments, words):
    first = f.Batch(arguments[0], device="cpu") if isinstance(arguments[0], f.Network) else arguments[0]
    with pytest.raises(ValueError, match=words):
        f.metrics(first, *arguments[1:])
