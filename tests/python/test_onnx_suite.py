"""ONNX's own test models, from Debian's libonnx-testdata, and those in FASCICLE_TEST_DATA.

A network has one tensor of inputs here, so each model's other inputs become initializers with the test's values.
"""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from onnx_peers import assert_close, check_import, has_state, onnx, onnxruntime, run_here, session_of

import fascicle as f

SUITE = Path("/usr/share/libonnx-testdata/data")
MANUAL = (Path(__file__).parents[2] / "docs/onnx.md").read_text()
OPERATORS = set(re.findall(r"`(\w+)`", MANUAL.split("\n## Operators\n")[1].split("\n#")[0]))

# The models that use only our operators and do not pass, by the words of their error.
FAILING = {
    "must be a constant": r"\w+window_\w*expanded|constantofshape_\w+|range_\w+|if",
    "does not depend on its input": r"(shape|size)\w*|slice_start_out_of_bounds",
    "has no input": "constant",
    "cannot have the shape": "reshape_allowzero_reordered",  # these two take an empty tensor
    "do not add up": "split_zero_size_splits",
    "is not a tensor of numbers": r"cast\w*_STRING_to_\w+|identity_(opt|sequence)",
    "supported": r"cast\w*_to_STRING\w*|resize_\w*(cubic|crop)\w*|scan_sum",
    "training mode": r"batchnorm_\w+_training_mode|training_dropout\w*",
    "Not equal to tolerance": r"cast\w*_to_B?FLOAT16\w*",  # we do not round to 16 bits
}


def tensor_in(file, port):
    """The suite stores bfloat16 as integers, so the port tells the type."""
    kind = onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
    values = onnx.numpy_helper.to_array(onnx.load_tensor(file))
    return values.view(kind) if values.dtype == np.uint16 else values


def operators_in(graph):
    for node in graph.node:
        yield node.op_type
        for attribute in node.attribute:
            yield from operators_in(attribute.g)


def with_one_input(model, data):
    """Returns the value of the input that is left: the first, or the one that a Scan runs along."""
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [port for port in model.graph.input if port.name not in constants]
    values = [tensor_in(data / f"input_{k}.pb", port) for k, port in enumerate(inputs)]
    kept = len(inputs) - 1 if model.graph.node[0].op_type == "Scan" else 0
    for k, (port, value) in enumerate(zip(inputs, values)):
        if k != kept:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, port.name))
    return {inputs[kept].name: values[kept]} if inputs else {}


def expected_output(file, feeds, data, port):
    """onnxruntime's, or the suite's own for the old operator sets and the types that onnxruntime does not run."""
    state = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        return session_of(file).run(None, feeds)[0]
    except (state.NotImplemented, state.Fail, state.InvalidGraph, RuntimeError):
        return tensor_in(data / "output_0.pb", port)


def check_case(model, data, file):
    all_tensors = all(port.type.HasField("tensor_type") for port in model.graph.input)
    feeds = with_one_input(model, data) if all_tensors else {}
    onnx.save(model, file)
    network = f.read_model(file).network
    (x,) = feeds.values()
    theirs = expected_output(file, feeds, data, model.graph.output[0]).astype(np.float32)
    cell = next((node for node in model.graph.node if node.op_type in ("RNN", "GRU", "LSTM")), None)
    if cell is None:
        ours = run_here(network, x.reshape(-1, network.input_count))
        if has_state(network):  # a Scan's first output is its last state
            ours = ours[-1]
    else:
        assert has_state(network)
        batch_first = any(attribute.name == "layout" and attribute.i for attribute in cell.attribute)
        ours = run_here(network, x if batch_first else x.swapaxes(0, 1))
        if theirs.ndim == 3:  # the last state
            ours = ours[:, -1]
        elif not batch_first:
            ours = ours.swapaxes(0, 1)
    assert_close(ours.ravel(), theirs.ravel())


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_onnxs_own_models(tmp_path):
    if not SUITE.is_dir():
        pytest.skip("Debian's libonnx-testdata is not installed")
    files = sorted(SUITE.glob("*/*/model.onnx"))
    passed, failed, wrong = [], [], {}
    for file in files:
        model, name = onnx.load(file), file.parent.name.removeprefix("test_")
        if not set(operators_in(model.graph)) <= OPERATORS:
            continue
        try:
            check_case(model, file.parent / "test_data_set_0", tmp_path / "model.onnx")
            passed.append(name)
        except (f.Error, AssertionError) as error:
            if any(re.fullmatch(names, name) and why in str(error) for why, names in FAILING.items()):
                failed.append(name)
            else:
                wrong[name] = str(error)
    assert wrong == {}
    manual = " ".join(MANUAL.split())
    if f"Of its {len(files):,} models" in manual:  # or this is another release of the suite
        assert f"{len(passed) + len(failed)} use only these operators, and {len(passed)} of those pass" in manual
    assert len(passed) > 600


def test_public_models():
    files = sorted(Path(os.environ.get("FASCICLE_TEST_DATA", ""), "data/onnx").glob("*.onnx"))
    if not files:
        pytest.skip("FASCICLE_TEST_DATA names no folder with ONNX models")
    for file in files:
        network = check_import(file).network
        assert has_state(network) == file.name.startswith("lstm")
