"""Formula neurons against Python itself and against PyTorch."""

import inspect
import math
import pickle
import random

import numpy as np
import pytest

import fascicle
from fascicle import functions

FORMS = [
    "{} + {} * {}", "{} - {} - {}", "-{} ** 2", "{} / (2 + sin({}))", "({} + 0.123) % -0.7", "(2 + cos({})) ** tanh({})",
    "{} if {} > 0.113 else {}", "-0.51 < {} <= 0.47", "{} > 0.29 and {} or {} - 0.017", "not {} < 0.19",
    "min({}, {})", "clip({}, -0.4, 0.6)", "floor({} + 0.317)", "atan2({} + 0.011, {} - 0.013)", "sigmoid({})",
]  # fmt: skip


def random_term(chance, names, depth=2):
    if depth == 0:
        return chance.choice(names)
    form = chance.choice(FORMS)
    return "(" + form.format(*(random_term(chance, names, chance.randrange(depth)) for _ in range(3))) + ")"


def random_block(chance, names, depth, returns):
    lines = []
    for _ in range(chance.randint(1, 3)):
        first, second = (f"tanh({random_term(chance, names)})" for _ in range(2))
        kind = chance.randrange(5 if depth else 3)
        if kind < 3:
            lines.append([f"p = {first}", f"p, q = q, {first}", f"q -= {first} * {second}"][kind])
            continue
        heads = ["for i in range(3):"] if kind == 3 else [f"if {first} > 0.1:", f"elif {second} < 0.2:", "else:"]
        for head in heads[: chance.randint(1, 3)]:
            lines += [head, *("  " + line for line in random_block(chance, names, depth - 1, returns))]
            if returns and kind == 4 and chance.random() < 0.4:
                lines.append(f"  return {second}, p")
    return lines


def of_inputs(formula, *names):
    network = fascicle.Network(inputs=list(names), outputs=["y"])
    for name in names:
        network.add_neurons(name, 1)
    return network.add_neurons("y", 1, bias=False, formula=formula)


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_random_programs_mean_what_they_do_in_python(device):
    rows = np.random.default_rng(1).uniform(-2, 2, (20, 2)).astype(np.float32)
    for seed in range(60):
        chance = random.Random(seed)
        body = random_block(chance, ["p", "q", "b"], 2, returns=True)
        lines = ["def f(p, q):", *("  " + line for line in body), "  return p, q", "p, q = f(a, b)"]
        text = "\n".join([*lines, *random_block(chance, ["p", "q", "a"], 1, returns=False), "p, q = f(q, p)"])
        expected = []
        for a, b in rows.tolist():
            names = vars(math) | vars(functions) | {"a": a, "b": b}
            exec(text, names)  # noqa: S102
            expected.append(names["p"] + 2 * names["q"])
        found = fascicle.Batch(of_inputs(text + "\np + 2 * q", "a", "b"), device=device).run(rows)
        np.testing.assert_allclose(found.ravel(), expected, atol=2e-4, err_msg=text)


def test_the_functions_are_the_engines_activations():
    values = np.linspace(-6, 6, 38, dtype=np.float32)
    for activation in fascicle.activations():
        if activation.kind in ("softmax", "abs", "exp", "log"):
            continue
        function = getattr(functions, activation.kind)
        defaults = [each.default for each in inspect.signature(function).parameters.values()][1:]
        for parameters in ([], [0.7 * default + 0.11 * k for k, default in enumerate(defaults, 1)]):
            formula = f"{activation.kind}({', '.join(['u', *map(str, parameters)])})"
            found = fascicle.Batch(of_inputs(formula, "u"), device="cpu").run(values).ravel()
            expected = [function(u, *parameters) for u in values.tolist()]
            np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5, err_msg=formula)


def test_views_share_the_parameters_memory():
    network = fascicle.lstm([3, 5, 2])
    network.links[0].frozen = True
    parameters = np.zeros((4, network.parameter_count), np.float32)
    for view in network.views(parameters).values():
        view += 1
    assert (parameters == 1).all()
    assert network.views(parameters[0].tolist())["hidden[-1]->hidden_read"].shape == (5, 5)
    frozen = [name for name, free in network.views(network.free_parameters()).items() if not free.all()]
    assert frozen == ["input->hidden_write"]
    with pytest.raises(ValueError, match="last axis"):
        network.views(parameters.T)


def test_a_formula_network_is_pickled_and_has_delays():
    network = of_inputs("a[-3] + y[-1]", "a")
    assert pickle.loads(pickle.dumps(network)) == network
    assert network.longest_delay == 3
    with pytest.raises(fascicle.Error, match="line 1, column 5"):
        fascicle.plan(of_inputs("a + c", "a"))


def test_the_cross_entropy_may_be_spelt_as_in_the_command():
    batch = fascicle.Batch(fascicle.mlp([1, 1]), parameters=[0, 0], device="cpu")
    np.testing.assert_allclose(batch.gradient([2], [1], loss="cross-entropy").ravel(), [-1, -0.5], atol=1e-6)


@pytest.mark.parametrize(("loss", "expected"), [("quantile:0.9", 9), ("quantile", 5), ("huber", 5)])
def test_a_bias_learns_the_statistic_of_its_loss(loss, expected):
    targets = np.linspace(0, 10, 201)
    targets[-1] = 1000  # it would move the mean to 10
    batch = fascicle.Batch(fascicle.mlp([1, 1], output_activation="linear"), device="cpu")
    fascicle.train(batch, np.zeros(201), targets, loss=loss, epochs=200)
    assert batch.run([0]).item() == pytest.approx(expected, abs=0.06)


def expect_the_same_as_pytorch(network, function, tensors_of):
    """`tensors_of` arranges the network's views as PyTorch's parameters, so that autograd leads back to the views."""
    torch = pytest.importorskip("torch")
    chance = np.random.default_rng(1)
    flat = chance.uniform(-0.5, 0.5, network.parameter_count).astype(np.float32)
    x, t = (chance.normal(size=(30, count)).astype(np.float32) for count in (network.input_count, network.output_count))
    leaf = torch.tensor(flat, dtype=torch.float64, requires_grad=True)
    views = network.views(leaf)
    hidden = function(torch, tensors_of(torch, views), torch.tensor(x).double())
    y = hidden @ views["hidden->output"].T + views["output.bias"]
    ((y - torch.tensor(t)) ** 2 / 2).sum(1).mean().backward()
    batch = fascicle.Batch(network, parameters=flat)
    np.testing.assert_allclose(batch.run(x)[0], y.detach(), atol=1e-5)
    np.testing.assert_allclose(batch.gradient(x, t)[0], leaf.grad, atol=1e-5)


def recurrent_layer(name):
    def run(torch, tensors, x):
        layer = getattr(torch.nn, name)(4, 20).double()
        names = ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]
        return torch.func.functional_call(layer, dict(zip(names, tensors)), x)[0]

    return run


def test_a_gru_is_pytorchs():
    def tensors_of(torch, views):
        gates = ["hidden_reset", "hidden_keep"]
        return [
            torch.cat([views[f"input->{group}"] for group in [*gates, "hidden"]]),
            torch.cat([views[f"hidden[-1]->{group}"] for group in [*gates, "hidden_recalled"]]),
            torch.cat([views[f"{group}.bias"] for group in [*gates, "hidden"]]),
            torch.cat([torch.zeros(40), views["hidden_recalled.bias"]]),
        ]

    expect_the_same_as_pytorch(fascicle.gru([4, 20, 3]), recurrent_layer("GRU"), tensors_of)


def test_an_lstm_is_pytorchs():
    def tensors_of(torch, views):
        gates = ["hidden_write", "hidden_keep", "hidden_candidate", "hidden_read"]
        parts = [torch.cat([views[form.format(gate)] for gate in gates]) for form in ("input->{}", "hidden[-1]->{}", "{}.bias")]
        return [*parts, torch.zeros(80).double()]

    expect_the_same_as_pytorch(fascicle.lstm([4, 20, 3]), recurrent_layer("LSTM"), tensors_of)


def test_layer_normalisation_is_pytorchs():
    def run(torch, views, x):
        potentials = x @ views["input->hidden"].T + views["hidden.bias"]
        return torch.nn.functional.layer_norm(potentials, [20], views["hidden_gain.bias"], views["hidden_shift.bias"]).relu()

    network = fascicle.mlp([4, 20, 3], activation="relu", output_activation="linear", normalise=True)
    expect_the_same_as_pytorch(network, run, lambda _, views: views)
