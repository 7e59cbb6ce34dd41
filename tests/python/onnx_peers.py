"""What the tests of ONNX share: writing small graphs, and running a file in onnxruntime and here."""

import numpy as np
import pytest

import fascicle as f

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


class Graph:
    """`g.Relu(x)` adds a node and gives the name of its output. Arrays among its inputs become initializers."""

    def __init__(self, opset=17, seed=1):
        self.opset = opset
        self.random = np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants = [], [], []

    def input(self, *shape, name=None):
        name = name or f"x{len(self.inputs)}"
        self.inputs.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def weights(self, *shape):
        return (self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def positive(self, *shape):
        return self.random.uniform(0.5, 2, shape).astype(np.float32)

    def constant(self, values):
        if isinstance(values, str):
            return values
        values = np.asarray(values)
        name = f"c{len(self.constants)}"
        self.constants.append(
            onnx.numpy_helper.from_array(values.astype(np.float32) if values.dtype == float else values, name)
        )
        return name

    def batch_norm(self, x, channels):
        return self.BatchNormalization(x, *(self.weights(channels) for _ in range(3)), self.positive(channels))

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{k}" for k in range(outputs)]
            self.nodes.append(onnx.helper.make_node(op, [self.constant(x) for x in inputs], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def model(self, output):
        result = onnx.helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        graph = onnx.helper.make_graph(self.nodes, "test", self.inputs, [result], self.constants)
        sets = [onnx.helper.make_opsetid("", self.opset), onnx.helper.make_opsetid("ai.onnx.ml", 1)]
        return onnx.helper.make_model(graph, opset_imports=sets, ir_version=8)

    def save(self, output, folder):
        onnx.save(self.model(output), folder / "model.onnx")
        return folder / "model.onnx"


def session_of(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


def run_here(network, rows):
    """[rows, inputs] gives [rows, outputs], and [sequences, steps, inputs] gives [sequences, steps, outputs]."""
    rows = np.ascontiguousarray(rows, np.float32)
    if rows.ndim == 2:
        return f.Batch(network, device="cpu").run(rows)[0]
    return f.Batch(network, len(rows), device="cpu").run(rows)


def has_state(network):
    return any(links.delay for links in network.links) or any("[-" in group.formula for group in network.neurons)


def check_import(file, samples=3, steps=5, output=0):
    """Holds a model whose first axis is the batch against onnxruntime, on random inputs. Returns what was read."""
    model = f.read_model(file)
    session = session_of(file)
    random = np.random.default_rng(2)
    feeds = {}
    for port in session.get_inputs():
        shape = [size if isinstance(size, int) else steps if axis else samples for axis, size in enumerate(port.shape)]
        feeds[port.name] = random.normal(size=shape).astype(np.float32)
    theirs = session.run(None, feeds)[output]

    kept = 2 if has_state(model.network) else 1
    ours = run_here(model.network, np.concatenate([x.reshape(*x.shape[:kept], -1) for x in feeds.values()], axis=-1))
    if ours.size != theirs.size:  # the model gives only its last step
        ours = ours[:, -1]
    assert np.isfinite(theirs).all()
    assert_close(ours, theirs.reshape(ours.shape))
    return model
