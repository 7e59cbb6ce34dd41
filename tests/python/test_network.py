import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fascicle as f

FAN = f.FuzzySystem(
    [f.FuzzyVariable("heat", 0, 40, [f.FuzzySet("cool", "linzmf", [10, 30]), f.FuzzySet("hot", "linsmf", [10, 30])])],
    [f.FuzzyVariable("speed", 0, 100, [f.FuzzySet("slow", "constant", [20]), f.FuzzySet("fast", "constant", [80])])],
    [f.FuzzyRule([1], [1]), f.FuzzyRule([2], [2])],
    defuzzifier="wtaver",
)
MAPS = [f.MapLayer(f.Window(3), channels=2), f.MapLayer(f.Window(2, stride=2), pool="max")]


def run(network, inputs, **options):
    return f.Batch(network, device="cpu", **options).run(inputs)


def test_the_builder_takes_the_words_of_json(random):
    first, loop = random.normal(size=(3, 2)), random.normal(size=(3, 3))
    network = f.Network(inputs=["x"], outputs=["y"])
    network.add_neurons("x", 2).add_neurons("h", 3, "tanh", bias=[0.1, 0, -0.2])
    network.add_neurons("y", 1, {"kind": "sigmoid", "slope": 2}, bias=False)
    network.add_links("x", "h", weights=first).add_links("h", "h", delay=1, weights=loop.tolist())
    network.add_links("h", "y", pairs=[[0, 0], [2, 0]], weights=[0.5, -1])

    inputs, h, expected = random.normal(size=(5, 2)), np.zeros(3), []
    for x in inputs:
        h = np.tanh(first @ x + loop @ h + [0.1, 0, -0.2])
        expected.append(1 / (1 + np.exp(-2 * (0.5 * h[0] - h[2]))))
    assert_allclose(run(network, inputs).ravel(), expected, atol=1e-5)
    assert (network.input_count, network.output_count, network.parameter_count) == (2, 1, 20)
    assert [(group.links, group.to) for group in f.plan(network).groups] == [(15, ["h"]), (2, ["y"])]


@pytest.mark.parametrize(
    ("network", "parameters"),
    [
        (f.mlp([3, 4, 2], activation="relu", output_activation=f.Activation("ramp", from_=-2)), 26),
        (f.shortcut([3, 4, 2], activation=["tanh", "linear"]), 32),
        (f.rbf([3, 4, 2]), 22),
        (f.elman([3, 4, 2]), 42),
        (f.autoencoder([4, 2], tied=True), 14),
        (f.cnn((6, 6, 1), MAPS, [3]), 47),
        (f.rbm(4, 3), 19),
        (f.hopfield(4), None),
        (f.kohonen(3, (2, 2)), 12),
        (f.fuzzy(FAN), None),
    ],
    ids=["mlp", "shortcut", "rbf", "elman", "autoencoder", "cnn", "rbm", "hopfield", "kohonen", "fuzzy"],
)
def test_every_topology_runs_and_survives_the_way_to_cpp_and_back(network, parameters, random):
    batch = f.Batch(network, 2, device="cpu")
    assert parameters in (None, batch.parameter_count)
    assert batch.network == network == pickle.loads(pickle.dumps(network))
    inputs = random.uniform(size=(5, network.input_count))
    reference = f.Batch(batch.network, 2, device="reference", parameters=batch.parameters)
    assert_allclose(batch.run(inputs), reference.run(inputs), atol=1e-4)


def test_a_fuzzy_system_blends_its_rules():
    assert FAN.inputs[0].sets[1].degree(15) == 0.25
    assert_allclose(run(f.fuzzy(FAN), [0, 15, 40]).ravel(), [20, 35, 80], atol=1e-4)


def test_a_network_can_be_changed_in_place():
    network = f.mlp([1, 1], activation="linear").with_parameters([2, 1])
    changed = copy.deepcopy(network)
    changed.links[0].weights[0] = -3
    changed.group("output").activation = f.Activation("abs")
    assert changed != network
    assert (run(network, [1]).item(), run(changed, [1]).item()) == (3, 2)


def test_faults_reach_their_own_instances():
    network = f.mlp([2, 1], activation="linear").with_parameters([1, 10, 100])
    network.faults += [f.Fault("remove", 1, instance=1), f.Fault("stuck", 3, source=2, value=0.5, instance=2)]
    assert run(network, [1, 1], instances=3).ravel().tolist() == [111, 110, 101.5]
    assert [str(fault) for fault in network.of_instance(2).faults] == ["stuck w2,3 = 0.5"]
    assert network.weighted_links().tolist() == [[1, 3], [2, 3]]
    with pytest.raises(f.Error, match="9"):
        network.check(f.Fault("remove", 9))


def test_activations_know_their_defaults():
    assert f.Activation("leaky_relu", slope=1, leak=0.25)["leak"] == 0.25
    assert f.Activation("sigmoid")["slope"] == 1
    assert f.Activation("sigmoid", slope=1) in f.activations()


@pytest.mark.parametrize(
    ("group", "links", "error", "message"),
    [
        ({"size": -1}, {}, ValueError, "size must be from 0 to"),
        ({"size": 2.5}, {}, TypeError, "size must be a whole number, not 2.5"),
        ({"gather": "median"}, {}, ValueError, "gather must be one of sum, product, .*, not 'median'"),
        ({"activation": "rellu"}, {}, f.Error, 'unknown activation "rellu"'),
        ({"activation": 3}, {}, TypeError, "activation must be of the type Activation, not 3"),
        ({"grid": (1, 2, 3)}, {}, ValueError, "grid must be 2 numbers"),
        ({}, {"weights": np.ones((2, 3))}, ValueError, r"shape \[3, 2\], not \[2, 3\]"),
        ({}, {"weights": ["a"]}, TypeError, "weights must be an array of real numbers"),
        ({}, {"pairs": [[0, -1]]}, ValueError, "pairs must count neurons from 0"),
        ({}, {"pairs": [[0.5, 1]]}, TypeError, "pairs must be whole numbers"),
        ({}, {"pairs": [0, 1, 2]}, ValueError, r"pairs must have the shape \[links, 2\]"),
        ({}, {"pairs": [[0, 7]]}, f.Error, "7"),
    ],
)
def test_a_wrong_field_is_named(group, links, error, message):
    neurons = [f.Neurons("x", 2), f.Neurons(**{"name": "y", "size": 3} | group)]
    with pytest.raises(error, match=message):
        f.plan(f.Network(neurons, [f.Links("x", "y", **links)], ["x"], ["y"]))


def test_a_misspelt_attribute_is_not_ignored():
    network = f.mlp([2, 1])
    with pytest.raises(AttributeError, match="'ouputs' is not an attribute of Network .* inputs, outputs"):
        network.ouputs = ["input"]


def test_a_map_has_channels():
    assert [f.Neurons("map", 72, grid=grid).channels for grid in (1, 3, (2, 9))] == [72, 8, 4]
