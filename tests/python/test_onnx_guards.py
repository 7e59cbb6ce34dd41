"""External data, and the files that the importer refuses."""

import os
import subprocess
import sys

import numpy as np
import pytest
from onnx_peers import Graph, check_import, onnx

import fascicle as f


def small_model():
    g = Graph()
    return g.model(g.Gemm(g.Relu(g.Gemm(g.input("n", 3), g.weights(3, 4), g.weights(4))), g.weights(4, 2)))


def refusal(model, folder):
    (folder / "bad.onnx").write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    with pytest.raises(f.Error) as error:
        f.read_model(folder / "bad.onnx")
    assert str(error.value).startswith(str(folder / "bad.onnx"))
    return str(error.value)


def test_an_unknown_operator_is_named_with_its_node(tmp_path):
    model = small_model()
    model.graph.node[1].op_type = "Hardmax"
    assert 'the node that gives "v1_0" (Hardmax): this operator is not supported' in refusal(model, tmp_path)
    model.graph.node[1].name, model.graph.node[1].domain = "odd\x1b[2J", "com.example"
    assert r'node "odd\x1b[2J" (com.example.Hardmax)' in refusal(model, tmp_path)


def test_a_node_that_the_output_does_not_need_may_be_anything(tmp_path):
    g = Graph()
    x = g.input(1, 3)
    g.Hardmax(x)
    check_import(g.save(g.Relu(x), tmp_path))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda g: g.MatMul(g.input(1, 3), g.weights(4, 2)), "the shapes [1, 3] and [4, 2] cannot be multiplied"),
        (lambda g: g.Conv(g.input(1, 1, 4, 4), g.input(1, 1, 2, 2)), 'its input "x1" must be a constant'),
        (lambda g: g.Conv(g.input(1, 1, 2, 2), g.weights(1, 1, 3, 3)), "a window of 3 has no place on an axis of 2"),
        (lambda g: g.Relu(g.input("n", 3, "h", "w")), "has the shape [?, 3, ?, ?], but only the batch"),
        (lambda g: g.MatMul(g.input(1, 2), [[1.0], [np.nan]]), "a weight is not finite"),
        (lambda g: g.Add(g.input(1, 2), "later"), 'it reads "later"'),
        (lambda g: g.Shape(g.input(1, 2)), "its output does not depend on its input"),
    ],
)
def test_a_bad_graph_is_explained(tmp_path, build, words):
    g = Graph()
    assert words in refusal(g.model(build(g)), tmp_path)


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    model = small_model()
    del model.opset_import[1]
    whole = model.SerializeToString()
    for length in range(len(whole)):
        assert "cut short" in refusal(whole[:length], tmp_path)


def test_damage_gives_a_network_or_an_error(tmp_path, random):
    whole, refused = small_model().SerializeToString(), 0
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[random.integers(len(whole))] = random.integers(256)
        (tmp_path / "damaged.onnx").write_bytes(damaged)
        try:
            f.read_model(tmp_path / "damaged.onnx")
        except f.Error:
            refused += 1
    assert 100 < refused < 500


def huge_models():
    def model_of(build):
        g = Graph()
        return g.model(build(g)).SerializeToString()

    def doubled(g):
        x = g.input(1, 1000)
        for _ in range(40):
            x = g.Concat(x, x, axis=1)
        return x

    declared = small_model()
    declared.graph.initializer[0].dims[:] = [30_000, 30_000]
    yield declared.SerializeToString()
    declared.graph.initializer[0].dims[:] = [2**62, 2**62]
    yield declared.SerializeToString()
    yield model_of(lambda g: g.Relu(g.input(1, 2**40)))
    yield model_of(lambda g: g.Relu(g.input(1, 10**9)))
    yield model_of(lambda g: g.Relu(g.input(1, 10**7)))
    yield model_of(lambda g: g.Add(g.input(1, 1), g.ConstantOfShape([1, 10**9])))
    yield model_of(lambda g: g.Expand(g.input(1, 1), [1, 10**9]))
    yield model_of(lambda g: g.Conv(g.input(1, 1, 2, 2), g.weights(1, 1, 1, 1), pads=[2**40] * 4))
    yield model_of(doubled)
    yield b"\x3a\x80\x80\x80\x08" + b"\x0a\x00" * 2**23  # a graph of 8 million empty nodes


def test_huge_sizes_are_refused_within_a_gigabyte(tmp_path):
    for k, model in enumerate(huge_models()):
        (tmp_path / f"{k}.onnx").write_bytes(model)
    program = """if True:
        import glob, re, fascicle
        for file in glob.glob("*.onnx"):
            try:
                fascicle.read_model(file)
            except fascicle.Error as error:
                print(error)
        print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])"""
    *errors, kibibytes = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).splitlines()
    assert len(errors) == k + 1
    assert all("limit" in error or "declares 900000000 values, but it has 12" in error for error in errors), errors
    assert int(kibibytes) < 1e9 / 1024


@pytest.fixture
def external(tmp_path):
    """A model whose weights are in model/weights.bin, with a copy of that file beside the folder."""
    folder = tmp_path / "model"
    folder.mkdir()
    onnx.save(small_model(), folder / "m.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    (tmp_path / "outside.bin").write_bytes((folder / "weights.bin").read_bytes())
    return folder


def test_weights_may_be_external_or_initialised_inputs(external, monkeypatch):
    network = check_import(external / "m.onnx").network
    monkeypatch.chdir(external)
    assert f.read_model("m.onnx").network == network

    model = small_model()
    model.graph.input.extend(onnx.helper.make_tensor_value_info(w.name, 1, w.dims) for w in model.graph.initializer)
    onnx.save(model, "listed.onnx")
    assert f.read_model("listed.onnx").network == network


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("location", "../outside.bin", "lies outside the model's folder"),
        ("location", "inner/../../outside.bin", "lies outside the model's folder"),
        ("location", "../missing.bin", "lies outside the model's folder"),
        ("location", "{outside}", "lies outside the model's folder"),
        ("location", "link.bin", "lies outside the model's folder"),
        ("location", "missing.bin", "cannot be read"),
        ("location", "pipe", "is not a regular file"),
        ("location", "", "names no file"),
        ("offset", "1000", "too few"),
        ("offset", str(2**64 - 1), "too few"),
        ("offset", "-4", "not a whole number"),
        ("length", str(2**40), "its shape needs 48"),
    ],
)
def test_bad_external_data_is_refused(external, key, value, words):
    outside = external.parent / "outside.bin"
    (external / "link.bin").symlink_to(outside)
    os.mkfifo(external / "pipe")
    model = onnx.load(external / "m.onnx", load_external_data=False)
    (entry,) = (entry for entry in model.graph.initializer[0].external_data if entry.key == key)
    entry.value = value.format(outside=outside)
    assert words in refusal(model, external)
