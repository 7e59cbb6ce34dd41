"""Campaigns, against a network in NumPy whose weights are edited one at a time."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fascicle as f

SIZES = [4, 5, 3]


@pytest.fixture
def job(random):
    """An ensemble that gives logits, with inputs and their labels."""
    batch = f.Batch(f.mlp(SIZES, activation=["tanh", "linear"]), 3, device="cpu")
    x = random.normal(size=(40, 4))
    labels = x[:, :3].argmax(1)
    f.train(batch, x, 4 * np.eye(3)[labels] - 2, epochs=20)
    return batch, x, labels


def logits_without(parameters, links, x):
    hidden, output, hidden_bias, output_bias = np.split(parameters.astype(float), [20, 35, 40])
    hidden, output = hidden.reshape(5, 4), output.reshape(3, 5)
    for link in links:
        if link.source <= 4:
            hidden[link.neuron - 5, link.source - 1] = 0
        else:
            output[link.neuron - 10, link.source - 5] = 0
    return np.tanh(x @ hidden.T + hidden_bias) @ output.T + output_bias


MEASURES = {
    "mse": lambda y, labels: ((y - np.eye(3)[labels]) ** 2).mean(),
    "accuracy": lambda y, labels: (y.argmax(1) == labels).mean(),
    "log_loss": lambda y, labels: (np.log(np.exp(y).sum(1)) - y[range(len(y)), labels]).mean(),
}


@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("pick", "at_once"), [("best", 0), (1, 3), ("mean", 0)])
def test_link_faults_are_measured_and_ranked(job, measure, pick, at_once):
    batch, x, labels = job
    members = {"best": [batch.best], 1: [1], "mean": [0, 1]}[pick]
    if pick == "mean":
        batch.set_parameters(2, np.full(batch.parameter_count, np.nan))

    def expected(links):
        outputs = [logits_without(batch.parameters_of(k), links, x) for k in members]
        return MEASURES[measure](np.mean(outputs, 0), labels)

    found = f.campaign(batch, x, labels, each="link", measure=measure, pick=pick, random=at_once, trials=9)
    assert [len(links) for links in found.faults] == ([3] * 9 if at_once else [1] * 35)
    assert [point.faults for point in found.curve] == ([0, 1, 2, 3] if at_once else [])
    assert_allclose([found.baseline, *found.values], [expected([]), *map(expected, found.faults)], rtol=2e-5)
    assert found.values.tolist() == sorted(found.values, reverse=measure != "accuracy")
    assert found.values[0] != found.values[-1]


def test_a_trial_that_is_not_finite_comes_first():
    network = f.mlp([2, 1], activation="linear").with_parameters([0.5, 1, 0])
    found = f.campaign(network, [[1, 1], [-1, -1]], [1, 0], kind="flip:30", measure="accuracy", device="cpu")
    assert [faults[0].source for faults in found.faults] == [2, 1]
    assert np.isnan(found.values[0])
    assert found.values[1] == found.baseline == 1


def test_a_file_takes_raw_rows(tmp_path):
    pd = pytest.importorskip("pandas")
    network = f.mlp([3, 2], activation="softmax")
    encodings = [f.Encoding(["clay", "sand"]), f.Encoding()]
    network.columns = f.Columns(["soil", "size"], ["crop"], ["oats", "rye"], encodings=encodings)
    f.write_model(tmp_path / "m.json", network.with_parameters([1, 0, 0, 0, 1, 0, 0, 0]))
    rows = pd.DataFrame({"size": [1, 2], "soil": ["sand", "clay"]})
    found = f.campaign(tmp_path / "m.json", rows, ["rye", "oats"], measure="accuracy", device="cpu")
    assert (found.baseline, found.values[0], str(found.faults[0][0])) == (1, 0.5, "remove n2")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"each": "weight"}, "neuron or link"),
        ({"kind": "flip:32"}, "kind must be"),
        ({"kind": "noise:1", "each": "neuron"}, "a fault of a weight"),
        ({"measure": "auc"}, "mse, accuracy or log_loss"),
        ({"random": 36}, "35 links"),
        ({"random": 2, "trials": 0}, "at least 1"),
        ({"pick": 3}, "from 0 to 2"),
        ({"instances": 3}, "unexpected keyword"),
        ({"targets": np.zeros((40, 2))}, "40 rows of 3 targets"),
        ({"targets": np.full((40, 3), 0.5), "measure": "accuracy"}, "classes"),
    ],
)
def test_wrong_options_are_named(job, options, words):
    batch, x, labels = job
    with pytest.raises((f.Error, TypeError), match=words):
        f.campaign(batch, x, **{"targets": labels} | options)
