"""Graphs that are written here, against onnxruntime: what each computes, and which groups and links it becomes."""

import numpy as np
import pytest
from onnx_peers import Graph, assert_close, check_import, has_state, onnx, run_here, session_of

import fascicle as f


def wiring(network):
    groups = [
        (g.name, g.size, [a.kind for a in g.activation] or ["linear"], g.grid, g.formula) for g in network.neurons
    ]
    links = [(e.from_, e.to, e.delay, e.window, e.pool, e.pairs is None, e.frozen) for e in network.links]
    return groups, links, network.parameter_count


def test_a_dense_net_is_the_one_that_we_build(tmp_path):
    g = Graph()
    x = g.Div(g.Sub(g.input("batch", 6), g.weights(6)), g.positive(6))
    x = g.Relu(g.batch_norm(g.Add(g.MatMul(x, g.weights(6, 8)), g.weights(8)), 8))
    x = g.Tanh(g.Gemm(g.Dropout(g.batch_norm(x, 8)), g.weights(5, 8), g.weights(5), transB=1, alpha=0.5, beta=2.0))
    x = g.Softmax(g.Gemm(x, g.weights(5, 3), g.weights(3)))
    network = check_import(g.save(x, tmp_path)).network
    assert wiring(network) == wiring(f.mlp([6, 8, 5, 3], activation=["relu", "tanh", "softmax"]))
    assert len(network.input_scaling) == 6


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_convolutional_net_is_the_one_that_we_build(tmp_path, channels_last):
    g = Graph()
    x = g.Transpose(g.input(4, 12, 10, 3), perm=[0, 3, 1, 2]) if channels_last else g.input(4, 1, 12, 10)
    channels = 3 if channels_last else 1
    x = g.Conv(g.Mul(x, 1 / 255), g.weights(4, channels, 3, 3) * 255, g.weights(4), pads=[1, 1, 1, 1])
    x = g.MaxPool(g.Relu(g.batch_norm(x, 4)), kernel_shape=[2, 2], strides=[2, 2])
    x = g.Relu(g.Add(g.Conv(g.batch_norm(x, 4), g.weights(6, 4, 3, 3)), g.weights(6, 1, 1)))
    x = g.Reshape(x, g.Concat(g.Shape(x, end=1), [-1], axis=0))
    network = check_import(g.save(g.Softmax(g.Gemm(x, g.weights(72, 5), g.weights(5))), tmp_path)).network
    assert wiring(network) == wiring(f.read_model(f"cnn:12x10x{channels},c4k3p1,p2,c6k3,5").network)


def test_inputs_of_one_number_find_their_columns_by_name(tmp_path):
    g = Graph()
    model = f.read_model(g.save(g.Sub(g.input("batch", 1, name="age"), g.input("batch", 1, name="mass")), tmp_path))
    (tmp_path / "rows.csv").write_text("mass,age\n3,10\n")
    rows = f.read_data(tmp_path / "rows.csv", inputs_only=True, columns=model.network.columns)
    assert f.load(model, device="cpu").predict(rows.inputs).tolist() == [[7]]


def test_an_rnn_is_an_elman_net(tmp_path):
    g = Graph()
    x = g.RNN(g.Transpose(g.input("n", "t", 3), perm=[1, 0, 2]), g.weights(1, 4, 3), g.weights(1, 4, 4), hidden_size=4)
    x = g.MatMul(g.Transpose(g.Squeeze(x, [1]), perm=[1, 0, 2]), g.weights(4, 2))
    assert wiring(check_import(g.save(x, tmp_path)).network) == wiring(f.elman([3, 4, 2]))


def test_a_chain_of_arithmetic_is_one_group(tmp_path):
    g = Graph()
    x = g.Add(g.MatMul(g.input(2, 4), g.weights(4, 9)), g.weights(9))
    x = g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)  # as exporters write GELU
    x = g.Gemm(x, g.weights(9, 7), g.weights(7))
    x = g.Gemm(g.Mul(x, g.Sigmoid(x)), g.weights(7, 5), g.weights(5))
    x = g.MatMul(g.LayerNormalization(x, g.weights(5), g.weights(5)), g.weights(5, 2))
    network = check_import(g.save(x, tmp_path)).network
    assert [(group.size, bool(group.formula)) for group in network.neurons[1:]] == [(9, 1), (7, 0), (5, 1), (2, 0)]
    assert network.neurons[2].activation == [f.Activation("swish")]


def test_a_tensor_that_is_used_twice_gives_shared_weights(tmp_path):
    g = Graph()
    weights = g.constant(g.weights(4, 4))
    x = g.Tanh(g.MatMul(g.Tanh(g.MatMul(g.input(2, 4), weights)), weights))
    assert [links.shares for links in check_import(g.save(x, tmp_path)).network.links] == [None, 0]


def test_an_imported_net_trains_and_takes_faults(tmp_path, random):
    g = Graph()
    x = g.Relu(g.Conv(g.input("n", 2, 6, 6), g.weights(4, 2, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2]))
    file = g.save(g.Gemm(g.Flatten(x), g.weights(36, 2), g.weights(2)), tmp_path)
    x = random.normal(size=(64, 72)).astype(np.float32)
    batch = f.load(file, device="cpu")
    before = batch.loss(x, x[:, :2])[0]
    f.train(batch, x, x[:, :2], epochs=100, rate=0.02)
    assert batch.loss(x, x[:, :2])[0] < before / 10
    trained = batch.network.with_parameters(batch.parameters[0])
    assert (trained.links[0].weights == 1).all()  # the links that only rearrange the input

    trained.faults = [f.Fault("stuck", f.plan(trained).neurons, value=7)]
    assert_close(run_here(trained, x), np.c_[batch.run(x)[0, :, 0], np.full(64, 7)])


def random_window(random, sides, pools):
    axes = len(sides)
    size = [int(random.integers(1, min(side, 3) + 1)) for side in sides]
    dilations = [int(random.integers(1, 3)) if 2 * k - 1 <= side else 1 for k, side in zip(size, sides)]
    window = {"kernel_shape": size, "strides": random.integers(1, 3, axes).tolist()}
    match random.integers(5):
        case 0:  # onnxruntime's pools take no negative padding, which a stride beyond the window would need
            window |= {"auto_pad": random.choice(["SAME_UPPER", "SAME_LOWER"]), "strides": np.minimum(size, 2).tolist()}
        case 1:
            window["pads"] = [int(random.integers(k)) for k in size * 2]
        case 2:
            window["pads"] = [k // 2 for k in size * 2]
        case 3:
            window["dilations"] = dilations
    if pools and "auto_pad" not in window:
        window["ceil_mode"] = int(random.integers(2))
    return window


def random_layer(g, x, shape):
    """Adds something to a tensor of [batch, channels, sides...]."""
    random, channels, sides = g.random, shape[1], shape[2:]
    ones = [1] * len(sides)
    groups = int(random.choice([k for k in (1, 1, 2, channels) if channels % k == 0]))
    kernels = groups * int(random.integers(1, 3))
    window = random_window(random, sides, pools=False)
    match random.integers(16):
        case 0 | 1 | 2:
            weights = g.weights(kernels, channels // groups, *window["kernel_shape"])
            return g.Conv(x, weights, g.weights(kernels), group=groups, **window)
        case 3 if max(sides) < 8:
            window["output_padding"] = [int(random.integers(s)) * ("auto_pad" not in window) for s in window["strides"]]
            if min(sides) < 3:
                window.pop("pads", None)
            weights = g.weights(channels, kernels // groups, *window["kernel_shape"])
            return g.ConvTranspose(x, weights, g.weights(kernels), group=groups, **window)
        case 4:
            return g.MaxPool(x, **random_window(random, sides, pools=True))
        case 5:
            return g.AveragePool(x, count_include_pad=int(random.integers(2)), **random_window(random, sides, True))
        case 6 | 7:
            return g.batch_norm(x, channels)
        case 8:
            return g.Add(x, g.Conv(g.Relu(x), g.weights(channels, channels, *ones)))
        case 9:
            return g.Concat(g.Tanh(x), x, axis=int(random.integers(1, len(shape))))
        case 10:
            return g.Mul(x, g.Sigmoid(g.GlobalAveragePool(x)))
        case 11:
            return g.Transpose(x, perm=[0, *(1 + random.permutation(len(shape) - 1))])
        case 12:
            return g.Pad(x, [0, 0, *ones, 0, 0, *ones], 0.5, mode=random.choice(["constant", "edge"]))
        case 13:
            return g.MatMul(x, g.weights(sides[-1], 3))
        case 14:
            return g.PRelu(x, g.weights(channels, *ones))
    return getattr(g, random.choice(["Relu", "Elu", "LeakyRelu", "HardSwish", "Softsign", "Softmax", "Selu"]))(x)


@pytest.mark.parametrize("seed", range(120))
def test_random_convolutional_nets(tmp_path, seed):
    g = Graph(opset=22, seed=seed)
    shape = [int(g.random.integers(1, 4)), 2, *g.random.integers(3, 8, [1, 2, 2, 2, 3][seed % 5]).tolist()]
    x = g.input(*shape)
    probe = {x: np.zeros(shape, np.float32)}
    for _ in range(6):
        x = random_layer(g, x, shape)
        shape = session_of(g.save(x, tmp_path)).run(None, probe)[0].shape
    if seed % 2:
        x = g.Gemm(g.Flatten(x), g.weights(3, int(np.prod(shape[1:]))), transB=1)
    assert check_import(g.save(x, tmp_path)).remarks == []


def recurrent_layer(g, op, x, inputs, size, directions=1, state=None, **attributes):
    """Takes and gives [steps, batch, values]. Also gives the last state."""
    gates = {"RNN": 1, "GRU": 3, "LSTM": 4}[op] * size
    weights = [g.weights(directions, gates, width) * 3 for width in (inputs, size)]
    rest = [g.weights(directions, 2 * gates), "", state or ""]
    if op == "LSTM":
        rest += [state or "", g.weights(directions, 3 * size) if attributes.pop("peepholes", False) else ""]
    steps, last = getattr(g, op)(x, *weights, *rest, outputs=2, hidden_size=size, **attributes)
    return g.Reshape(g.Transpose(steps, perm=[0, 2, 1, 3]), [0, 0, -1]), last


CELLS = [
    ("RNN", {}),
    ("RNN", {"activations": ["Relu"]}),
    ("GRU", {}),
    ("GRU", {"linear_before_reset": 1}),
    ("GRU", {"activations": ["HardSigmoid", "Tanh"], "activation_alpha": [0.2], "activation_beta": [0.5]}),
    ("LSTM", {}),
    ("LSTM", {"peepholes": True, "input_forget": 1}),
    ("LSTM", {"clip": 0.7}),
]


@pytest.mark.parametrize(("op", "attributes"), CELLS)
@pytest.mark.parametrize("shape", [("n", "t", 3), (2, 4, 3)])
def test_recurrent_nets_take_a_step_in_each_row(tmp_path, op, attributes, shape):
    g = Graph()
    x = g.Transpose(g.Relu(g.MatMul(g.input(*shape), g.weights(3, 6))), perm=[1, 0, 2])
    learnt = g.Expand(g.weights(1, 1, 5), g.Concat([1], g.Shape(x, start=1, end=2), [5], axis=0))
    x, _ = recurrent_layer(g, op, x, 6, 5, state=learnt, **attributes)
    x, last = recurrent_layer(g, op, x, 5, 4, **attributes)
    for output in g.Transpose(x, perm=[1, 0, 2]), g.MatMul(g.Squeeze(last, [0]), g.weights(4, 2)):
        model = check_import(g.save(output, tmp_path))
        assert (model.network.input_count, has_state(model.network), model.remarks) == (3, True, [])


def test_time_may_come_first_and_a_state_may_be_an_input(tmp_path, random):
    g = Graph()
    x, _ = recurrent_layer(g, "GRU", g.input("t", 1, 3), 3, 4, state=g.input(1, 1, 4, name="h0"))
    file = g.save(x, tmp_path)
    model = f.read_model(file)
    assert model.remarks == ['the input "h0" is a state, which starts at 0']
    x = random.normal(size=(9, 1, 3)).astype(np.float32)
    (theirs,) = session_of(file).run(None, {"x0": x, "h0": np.zeros((1, 1, 4), np.float32)})
    assert_close(run_here(model.network, x[:, 0]), theirs[:, 0])


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("direction", ["bidirectional", "reverse", "forward"])
def test_a_net_that_needs_the_whole_sequence_is_unrolled(tmp_path, op, direction):
    def file_for(steps):
        g = Graph()
        x = g.Transpose(g.input("n", steps, 3), perm=[1, 0, 2])
        x, _ = recurrent_layer(g, op, x, 3, 4, 1 + (direction == "bidirectional"), direction=direction)
        return g.save(g.ReduceMean(x, axes=[0], keepdims=0), tmp_path)

    model = check_import(file_for(4))
    assert model.network.input_count == 12
    assert "a row holds a whole sequence" in model.remarks[0]
    assert any(links.shares is not None for links in model.network.links)
    with pytest.raises(f.Error, match="(backwards in time|mixes several).*needs a fixed size"):
        f.read_model(file_for("t"))


def test_a_length_that_we_chose_never_becomes_a_weight(tmp_path):
    g = Graph()
    x, _ = recurrent_layer(g, "RNN", g.input("t", 1, 3), 3, 4)
    with pytest.raises(f.Error, match="depends on the length"):
        f.read_model(g.save(g.Div(x, g.Cast(g.Shape(x, end=1), to=onnx.TensorProto.FLOAT)), tmp_path))


def chosen_by_shape(g, x):
    def branch(op):
        result = onnx.helper.make_tensor_value_info(op, onnx.TensorProto.FLOAT, None)
        return onnx.helper.make_graph([onnx.helper.make_node(op, [x], [op])], op, [], [result])

    return g.If(g.Equal(g.Shape(x, start=-1), [3]), then_branch=branch("Tanh"), else_branch=branch("Exp"))


ML = {"domain": "ai.onnx.ml"}
NOT_IN_THE_SUITE = {
    "gelu": lambda g, x: g.Gelu(x),
    "gelu_tanh": lambda g, x: g.Gelu(x, approximate="tanh"),
    "mish": lambda g, x: g.Mish(x),
    "swish": lambda g, x: g.Swish(x, alpha=1.7),
    "rms": lambda g, x: g.RMSNormalization(x, g.weights(3)),
    "group": lambda g, x: g.GroupNormalization(x, g.weights(4), g.weights(4), num_groups=2),
    "lp": lambda g, x: g.LpNormalization(g.LpNormalization(x, axis=1, p=1)),
    "log_sum_exp": lambda g, x: g.ReduceLogSumExp(g.Mul(x, 60.0), [1]),
    "wrap": lambda g, x: g.Pad(x, [2, 1], "", [-1], mode="wrap"),
    "if": chosen_by_shape,
    "features": lambda g, x: g.ArrayFeatureExtractor(g.Flatten(x), [7, 2], **ML),
    "normalizer": lambda g, x: g.Normalizer(g.Normalizer(g.Flatten(g.Exp(x)), norm="L2", **ML), norm="MAX", **ML),
    "regressor": lambda g, x: g.LinearRegressor(
        g.Flatten(x), coefficients=g.weights(24).tolist(), intercepts=[1.0, 2.0], targets=2, **ML
    ),
}


@pytest.mark.parametrize("name", NOT_IN_THE_SUITE)
def test_operators_that_onnxs_suite_lacks(tmp_path, name):
    g = Graph(opset=24)
    check_import(g.save(NOT_IN_THE_SUITE[name](g, g.input("n", 4, 3)), tmp_path))


@pytest.mark.parametrize("op", ["Expm1", "Log1p"])
def test_the_newest_operators_against_numpy(tmp_path, random, op):
    g = Graph(opset=29)
    x = random.uniform(-0.9, 3, (20, 2))
    network = f.read_model(g.save(getattr(g, op)(g.input("n", 2)), tmp_path)).network
    assert_close(run_here(network, x), getattr(np, op.lower())(x))


def test_several_inputs_lie_side_by_side(tmp_path):
    g = Graph()
    a, b = g.input("n", 2, 3), g.input("n", 3)
    scores = g.Softmax(g.MatMul(a, g.Unsqueeze(b, [2])), axis=1)
    assert check_import(g.save(g.Max(g.Mul(scores, a), g.Unsqueeze(b, [1])), tmp_path)).network.input_count == 9


def test_a_first_axis_that_is_no_batch_stays_in_the_row(tmp_path, random):
    g = Graph()
    file = g.save(g.MatMul(g.weights(2, 3), g.input(3, 4)), tmp_path)
    model = f.read_model(file)
    assert "a row holds the whole of [3, 4]" in model.remarks[0]
    x = random.normal(size=(3, 4)).astype(np.float32)
    assert_close(run_here(model.network, x.reshape(1, 12)), session_of(file).run(None, {"x0": x})[0].reshape(1, 8))


def test_names_in_the_file_never_reach_a_formula(tmp_path):
    g = Graph()
    x = g.input(1, 3, name="potential) + (1\nimport os")
    network = check_import(g.save(g.Mul(x, g.Tanh(x)), tmp_path)).network
    assert "import" not in repr([(group.name, group.formula) for group in network.neurons])


@pytest.mark.parametrize("kind", [np.float16, np.float64, np.int8, np.uint16, np.int64])
@pytest.mark.parametrize("raw", [False, True])
def test_weights_of_other_types(tmp_path, kind, raw):
    g = Graph()
    values = np.abs(g.weights(3, 2) * 9).astype(kind) * (1 if kind == np.uint16 else -1)
    code = onnx.helper.np_dtype_to_tensor_dtype(values.dtype)
    g.constants.append(onnx.helper.make_tensor("w", code, [3, 2], values.tobytes() if raw else values.ravel(), raw))
    check_import(g.save(g.MatMul(g.input(1, 3), g.Cast("w", to=onnx.TensorProto.FLOAT)), tmp_path))
