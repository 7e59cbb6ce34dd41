"""Networks that are written as ONNX pass its checker, and give in onnxruntime what they give here."""

import numpy as np
import pytest
from onnx_peers import assert_close, has_state, onnx, run_here, session_of

import fascicle as f


def check_export(network, folder, rows=6, seed=1, comes_back=True):
    batch = f.Batch(network, device="cpu", seed=seed)
    if not network.faults:
        batch.parameters = batch.parameters + np.random.default_rng(seed).normal(0, 0.2, batch.parameter_count)
    file = folder / "out.onnx"
    batch.save(file)
    onnx.checker.check_model(file, full_check=True)
    x = np.random.default_rng(seed).normal(size=(rows, network.input_count)).astype(np.float32)
    ours = batch.run(x)[0]
    assert np.isfinite(ours).all()
    assert_close(session_of(file).run(None, {"input": x})[0], ours)
    if comes_back:
        assert_close(run_here(f.read_model(file).network, x), ours)
    return file


@pytest.mark.parametrize(
    "form",
    ["mlp:3,5,2", "shortcut:3,4,4,2", "rbf:3,5,2", "elman:3,5,4,2", "cnn:9x8x2,c3k3p1,p2,c4k2,6,3", "kohonen:3,4x4"]
    + ["gru:3,5,2", "lstm:3,5,4,2", "ctrnn:3,5,2", "rbm:4,3", "autoencoder:9x8x2,c3k3s2,c4k2,winners"],
)
def test_short_forms(tmp_path, form):
    check_export(f.read_model(form).network, tmp_path)


def test_a_dense_net_is_plain_operators_and_comes_back_the_same(tmp_path):
    file = check_export(f.mlp([3, 5, 2], activation=["relu", "softmax"]), tmp_path)
    operators = [node.op_type for node in onnx.load(file).graph.node]
    assert operators == ["MatMul", "Add", "Relu", "MatMul", "Add", "Softmax", "Identity"]
    f.write_model(tmp_path / "again.onnx", f.read_model(file))
    assert (tmp_path / "again.onnx").read_bytes() == file.read_bytes()


@pytest.mark.parametrize("usual", f.activations(), ids=lambda activation: activation.kind)
def test_every_activation(tmp_path, random, usual):
    # Scaling keeps the order of a shape's corners, and every sign.
    odd = {name: 0.8 * value if value else 0.1 for name, value in usual.parameters.items()}
    variants = [usual, f.Activation(usual.kind, odd), f.Activation(usual.kind, limit=0.6)]
    variants += [f.Activation("step", radius=0.5)] * (usual.kind == "step")
    network = f.Network(inputs="x", outputs="y").add_neurons("x", 2)
    network.add_neurons("y", 12, usual if usual.kind == "softmax" else (variants * 4)[:12])
    network.add_links("x", "y", weights=random.normal(0, 1.5, (12, 2)))
    check_export(network, tmp_path, rows=40)


def random_network(random, delays):
    network = f.Network(inputs=["g1", "g0"], outputs=["g5", "g3"])
    sizes = random.integers(1, 7, 6).tolist()
    for k, size in enumerate(sizes):
        if k < 2:
            network.add_neurons(f"g{k}", size)
            continue
        gather = random.choice(["sum", "sum", "sum", "product", "min", "max", "distance", "probor"])
        combine = "min" if gather != "distance" and random.random() < 0.2 else "product"
        kinds = random.choice(["tanh", "sigmoid", "gaussian", "sine"], random.choice([1, size])).tolist()
        network.add_neurons(f"g{k}", size, kinds, gather=gather, combine=combine, bias=bool(random.integers(4)))

    # Listed links follow one order of all the neurons, so that groups feed themselves and one another.
    order = {k: (random.random(size) if k in (3, 4) else np.full(size, k - 3.5)) for k, size in enumerate(sizes)}
    for to in range(2, 6):
        for source in random.choice(6, 4):
            delay = int(random.integers(3)) * delays
            pairs = np.argwhere((order[source][:, None] < order[to]) | (delay > 0))
            if len(pairs) == sizes[source] * sizes[to] and random.random() < 0.5:
                network.add_links(f"g{source}", f"g{to}", delay=delay)
            elif len(pairs) > 0:
                chosen = random.choice(len(pairs), random.integers(1, len(pairs) + 1))
                network.add_links(f"g{source}", f"g{to}", delay=delay, pairs=pairs[chosen])
    network.input_scaling = [
        f.Scale(*random.normal(size=3), *(random.random(2) < 0.3).tolist()) for _ in range(network.input_count)
    ]
    network.output_scaling = [f.Scale(*random.uniform(0.5, 2, 3)) for _ in range(network.output_count)]
    return network


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(tmp_path, seed):
    random = np.random.default_rng(seed)
    network = random_network(random, delays=seed % 2)
    if seed % 3 == 0:
        source, target = network.weighted_links()[0].tolist()
        network.faults = [
            f.Fault("stuck", int(random.integers(1, f.plan(network).neurons)), value=0.3),
            f.Fault("remove", 1),
            f.Fault("stuck", target, source=source, value=2),
        ]
    check_export(network, tmp_path, seed=seed)


def test_windows_pools_and_shared_weights(tmp_path):
    window = f.Window((3, 2), (2, 2), (1, 0))
    network = f.Network(inputs="image", outputs=["decoded", "peaks", "means", "echo"])
    network.add_neurons("image", 6 * 7 * 2, grid=(6, 7)).add_neurons("features", 27, "relu", grid=3)
    network.add_neurons("decoded", 84, "tanh", grid=(6, 7)).add_neurons("code", 4, "tanh").add_neurons("echo", 27)
    network.add_neurons("peaks", 48, grid=4).add_neurons("means", 12, "softmax", grid=2)
    network.add_links("image", "features", window=window).add_links("features", "code")
    network.add_links("features", "decoded", window=window, shares=0, transposed=True)
    network.add_links("code", "echo", shares=1, transposed=True).add_links("code", "decoded")
    network.add_links("features", "peaks", window=f.Window(2, 1, 1), pool="max")
    network.add_links("features", "means", window=f.Window(3, 2, 1), pool="mean", delay=1)
    check_export(network, tmp_path)


@pytest.mark.parametrize(
    "formula",
    [
        "a * potential - b / (2 + abs(a)) + one",
        "d = potential - mean(potential)\nd / sqrt(mean(d * d) + 1e-5) + sum(one) + amax(a) + map_max(b)",
        "atan2(a, b) + atan2(0, b) + a % b + floor(3 * a) + abs(a) ** b + tan(a / 9) + log(2 + cos(b)) + exp(-one)",
        "(a < b) + 2 * (a >= 0) + 4 * (floor(a) == floor(b)) + min(a, b) + clip(b, 0, 1) if not one > 0 else sin(a)",
        "0.5 * y[-1] + 0.2 * a[-3] * one[-1] + leaky_relu(potential, 2, 0.1) + sigmoid(1)",
        "3",
    ],
)
def test_formulas(tmp_path, formula):
    network = f.Network(inputs=["a", "b", "one"], outputs="y")
    network.add_neurons("a", 6).add_neurons("b", 6).add_neurons("one", 1)
    network.add_neurons("y", 6, grid=(1, 3), formula=formula).add_links("a", "y")
    check_export(network, tmp_path, comes_back=formula != "3")


def test_the_state_lasts_from_call_to_call(tmp_path, random):
    batch = f.load("lstm:3,5,2", device="cpu")
    batch.save(tmp_path / "m.onnx")
    session, feeds = session_of(tmp_path / "m.onnx"), {}
    for x in random.normal(size=(3, 2, 3)).astype(np.float32):
        theirs, feeds["state"] = session.run(None, feeds | {"input": x})
        assert_close(theirs, batch.run(x)[0])
        assert_close(feeds["state"].ravel(), batch.state.ravel())


@pytest.mark.parametrize("form", ["mlp:3,5,2", "gru:3,4,2"])
def test_the_mean_of_an_ensemble(tmp_path, random, form):
    network = f.read_model(form).network
    network.input_scaling = [f.Scale(k, 0.5) for k in range(3)]
    network.output_scaling = [f.Scale(10, 0.25)] * 2
    batch = f.Batch(network, 5, device="cpu")
    batch.set_parameters(1, np.full(batch.parameter_count, np.nan))
    mean = f.mean_network(batch)
    assert has_state(mean) == has_state(network)
    f.write_model(tmp_path / "mean.onnx", mean)
    x = random.normal(size=(7, 3)).astype(np.float32)
    assert_close(session_of(tmp_path / "mean.onnx").run(None, {"input": x})[0], batch.run(x)[[0, 2, 3, 4]].mean(0))


def fitted_on(frame, **options):
    reader = f.DataReader(frame, targets="y", learn_encoding=True, **options)
    data, widths = reader.read(), reader.info.widths
    network = f.mlp([widths.inputs, 6, widths.outputs], activation=["tanh", "linear"])
    network.columns = reader.info.columns
    f.fit_scaling(network, data)
    batch = f.Batch(network, 4, device="cpu")
    f.train(batch, data.inputs, data.targets, epochs=10)
    return batch


@pytest.fixture
def plots(random):
    pd = pytest.importorskip("pandas")
    return pd.DataFrame(
        {
            "size": np.where(random.random(40) < 0.2, np.nan, random.normal(20, 5, 40)),
            "soil": random.choice(["clay", "Sand", "löss", None], 40),
            "output": random.random(40) < 0.5,
            "rooms": pd.Categorical(random.integers(1, 4, 40)),
            "y": random.normal(100, 10, 40),
        }
    )


def check_table(batch, frame, feeds, folder):
    f.write_model(folder / "m.onnx", f.mean_network(batch))
    onnx.checker.check_model(folder / "m.onnx", full_check=True)
    ours = batch.predict(frame)
    assert_close(session_of(folder / "m.onnx").run(None, feeds)[0], ours)
    back = f.load(folder / "m.onnx", device="cpu")
    assert back.network.columns == batch.network.columns
    assert_close(back.predict(frame), ours)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_table_ensemble_takes_raw_rows(tmp_path, plots):
    new = {
        "size": [12, np.nan, 30, 18, 25, 7],
        "soil": ["clay", "SAND", "löss", "", "peat", "NA"],
        "output": [1, 0, np.nan, 1, 0, 1],
        "rooms": ["1", "2.0", "3", "9", "nan", "2"],
    }
    feeds = {
        name: np.array(cells, object if name in ("soil", "rooms") else np.float32)[:, None]
        for name, cells in new.items()
    }
    feeds["_output"] = feeds.pop("output")
    check_table(fitted_on(plots), type(plots)(new), feeds, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_numbers_with_gaps_stay_one_input(tmp_path, plots):
    numbers = plots[["size", "output"]].astype(np.float32)
    check_table(fitted_on(plots[["size", "output", "y"]]), numbers, {"input": numbers.to_numpy()}, tmp_path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_forecast_takes_a_window_of_each_column(tmp_path, plots):
    series = plots[["soil", "y"]].fillna("")
    batch = fitted_on(series, columns=f.Columns(lags=3, horizon=1))
    cells = {"soil": series["soil"].to_numpy(object), "y": series["y"].to_numpy(np.float32)}
    feeds = {name: np.stack([column[k : k + 38] for k in range(3)], 1) for name, column in cells.items()}
    check_table(batch, series, feeds, tmp_path)


def test_a_fuzzy_system(tmp_path, root):
    network = f.read_model(root / "tests/fuzz/seeds/mamdani.fis").network
    f.write_model(tmp_path / "a.onnx", network)
    x = np.random.default_rng(1).random((20, network.input_count), np.float32)
    assert_close(session_of(tmp_path / "a.onnx").run(None, {"input": x})[0], run_here(network, x))


def test_what_onnx_cannot_hold_is_refused(tmp_path):
    def ending_in(**fields):
        return f.Network(inputs="x", outputs="y").add_neurons("x", 3).add_neurons("y", 1, **fields)

    for network, words in [
        (f.hopfield(4), "settles"),
        (ending_in().add_links("x", "y", pool="bisector"), "defuzzifier"),
        (ending_in(formula="gauss(0, 1)"), "draws random numbers"),
    ]:
        with pytest.raises(f.Error, match=words):
            f.write_model(tmp_path / "m.onnx", network)
    assert list(tmp_path.iterdir()) == []


def test_version_1_is_read_and_a_later_one_refused(tmp_path, root):
    original = f.read_model(root / "tests/samples/model-1.json").network
    stored = f.read_model(root / "tests/samples/model-1.onnx").network
    assert stored.columns == original.columns
    assert_close(run_here(stored, [[11, 0.25]]), run_here(original, [[11, 0.25]]))

    model = onnx.load(root / "tests/samples/model-1.onnx")
    onnx.helper.set_model_props(model, {"fascicle": "2"})
    onnx.save(model, tmp_path / "later.onnx")
    with pytest.raises(f.Error, match="has version 2"):
        f.read_model(tmp_path / "later.onnx")
