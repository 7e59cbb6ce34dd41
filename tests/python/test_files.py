import ctypes
import json
import os
import subprocess
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open

import fascicle as f


@pytest.fixture
def batch():
    batch = f.Batch(f.mlp([3, 4, 2]), instances=5, device="cpu")
    batch.best = 3
    return batch


def test_the_safetensors_package_opens_models_and_checkpoints(batch, tmp_path):
    batch.save(tmp_path / "model.safetensors")
    with safe_open(tmp_path / "model.safetensors", "np") as file:
        assert_array_equal(file.get_tensor("parameters"), batch.parameters)
        assert file.metadata()["best"] == "3"
        assert [group["size"] for group in json.loads(file.metadata()["network"])["neurons"]] == [3, 4, 2]
        all_before = (tmp_path / "model.safetensors").read_bytes()[:-4]
        assert file.get_tensor("checksum").view("u4")[0] == zlib.crc32(all_before)

    f.Trainer(batch, [1, 2, 3], [0, 1]).save(tmp_path / "checkpoint.safetensors")
    with safe_open(tmp_path / "checkpoint.safetensors", "np") as file:
        assert_array_equal(file.get_tensor("trainer.weights"), batch.parameters.ravel())


def test_the_safetensors_package_opens_every_sample(root):
    samples = list((root / "tests/samples").glob("*.safetensors"))
    assert samples
    for sample in samples:
        with safe_open(sample, "np") as file:
            assert_array_equal(file.get_tensor("parameters"), f.read_model(sample).parameters)


@pytest.mark.parametrize("name", ["a.safetensors", "a.safetensors.gz", "a.json", "a.net", "a.ann"])
def test_every_format_keeps_the_best_instance(batch, name, tmp_path, random):
    batch.save(tmp_path / name)
    same, inputs = f.load(str(tmp_path / name), device="cpu"), random.normal(size=(6, 3))
    assert same.instances == (5 if "safetensors" in name else 1)
    assert_allclose(same.run(inputs)[same.best], batch.run(inputs)[3], atol=1e-5)


def test_a_winner_is_saved_as_c(batch, tmp_path, random):
    batch.save(tmp_path / "winner.c")
    subprocess.run(["cc", "-shared", "-fPIC", "winner.c", "-o", "winner.so", "-lm"], cwd=tmp_path, check=True)
    inputs, outputs = random.normal(size=3).astype(np.float32), np.empty(2, np.float32)
    ctypes.CDLL(str(tmp_path / "winner.so")).winner_run(
        ctypes.create_string_buffer(1024), inputs.ctypes, outputs.ctypes
    )
    assert_allclose(outputs, batch.run(inputs)[3, 0], atol=1e-6)


def test_nothing_of_a_model_is_lost_in_python(root, tmp_path):
    for sample in [*(root / "tests/samples").glob("*.safetensors"), root / "tests/samples/windows-1.json"]:
        model = f.read_model(sample)
        f.write_model(tmp_path / sample.name, model)
        again = f.read_model(tmp_path / sample.name)
        assert (again.network, again.best, again.notes) == (model.network, model.best, model.notes)
        assert_array_equal(again.parameters, model.parameters)


@pytest.mark.parametrize("pattern", ["graph/*.json", "fann/*.net"])
def test_other_programs_results(cases, pattern):
    def table(file):
        return f.read_data(file, inputs_only=True).inputs

    models = [model for model in cases.glob(pattern) if model.with_suffix(".out.csv").exists()]
    assert models
    for model in models:
        outputs = f.load(model, device="cpu").run(table(model.with_suffix(".in.csv")))
        assert_allclose(outputs[0], table(model.with_suffix(".out.csv")), atol=1e-3, rtol=1e-3, err_msg=model.name)


def test_short_forms_and_warnings(batch, tmp_path):
    assert f.read_model("mlp:_,4,_", widths=f.Widths(3, 2), activation="tanh").network == f.mlp(
        [3, 4, 2], activation="tanh"
    )
    assert f.load("elman:2,3,1", instances=7, device="cpu").state.shape == (7, 3)
    with pytest.warns(UserWarning, match="only the best of 5"):
        f.write_model(tmp_path / "one.json", f.Model(batch.network, batch.parameters, instances=5))
    with pytest.raises(f.Error, match="missing.json"):
        f.load(tmp_path / os.fsdecode(b"\xe9-missing.json"))
    with pytest.raises(TypeError, match="PathLike"):
        batch.save(None)
    with pytest.raises(TypeError, match='has no "instance"; it has instances'):
        f.load("mlp:2,1", instance=7)


def test_fault_parameter_and_fuzzy_files(tmp_path):
    (tmp_path / "lost.ann").write_text("remove n3\n")
    model = f.read_model("mlp:2,2,1")
    f.read_faults(tmp_path / "lost.ann", model)
    assert model.network.faults == [f.Fault("remove", 3)]

    (tmp_path / "swarm.txt").write_text("Population size:16\nomega:0.5\nIterations:3\n")
    options = f.read_train_options(tmp_path / "swarm.txt")
    assert (options.trainer, options.particles, options.settings["omega"]) == ("pso", 16, 0.5)
    assert f.train(f.load(model, device="cpu"), [1, 2], [0.5], options).epochs == 3

    variable = "Name='v'\nRange=[0 2]\nNumMFs=1\nMF1='middle':'trimf',[0 1 2]\n"
    methods = "AndMethod='min'\nOrMethod='max'\nImpMethod='min'\nAggMethod='max'\nDefuzzMethod='centroid'\n"
    head = f"[System]\nName='s'\nType='mamdani'\nNumInputs=1\nNumOutputs=1\nNumRules=1\n{methods}"
    (tmp_path / "s.fis").write_text(f"{head}[Input1]\n{variable}[Output1]\n{variable}[Rules]\n1, 1 (1) : 1\n")
    assert f.read_fis(tmp_path / "s.fis").inputs == [
        f.FuzzyVariable("v", 0, 2, [f.FuzzySet("middle", "trimf", [0, 1, 2])])
    ]
    assert f.load(tmp_path / "s.fis", device="cpu").run([0.5]).item() == pytest.approx(1, abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_only_a_rare_class_is_warned_of(tmp_path):
    def read(pears, misspelt):
        (tmp_path / "d.csv").write_text("size,kind\n" + "1,fig\n" * 3 + "2,pear\n" * pears + "2,peer\n" * misspelt)
        return f.read_data(tmp_path / "d.csv")

    assert len(read(30, 0).inputs) == 33
    for pears, misspelt in [(3, 1), (21, 2)]:
        with pytest.warns(UserWarning, match='has 3 classes; the rarest is "peer"'):
            read(pears, misspelt)


def test_a_table_is_read_split_and_scaled(tmp_path):
    file = tmp_path / "größen.csv"
    file.write_text("id,größe,kind\n" + "".join(f"{i},{100 + i},{'tall' if i >= 15 else 'short'}\n" for i in range(20)))
    reader = f.DataReader(file, ignore="id")
    assert (reader.info.columns.inputs, reader.info.columns.classes) == (["größe"], ["short", "tall"])
    assert [len(reader.read(15).inputs) for _ in range(3)] == [15, 5, 0]

    data = f.read_data(file, ignore=["id"], targets="kind")
    assert_array_equal(data.inputs, 100 + np.arange(20)[:, None])
    assert data.targets.sum(axis=0).tolist() == [15, 5]
    assert [part.targets.sum(axis=0).tolist() for part in f.split(data, (60, 20, 20), seed=1)] == [
        [9, 3],
        [3, 1],
        [3, 1],
    ]
    assert f.rebalanced(data, 0.5).targets.sum(axis=0).tolist() == [5, 5]
    network = f.mlp([1, 2])
    f.fit_scaling(network, data, "standard")
    assert network.input_scaling[0].centre == 109.5
    with pytest.raises(ValueError, match=r"targets must have the shape \[20, outputs\]"):
        f.split(f.Data(data.inputs, data.targets[:3]), (60, 20, 20))


def test_an_image_is_read_as_its_patches(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5 4 5 255 " + bytes(range(20)))
    data = f.read_data(tmp_path / "a.pgm", columns=f.Columns(patch=3), target_file=tmp_path / "a.pgm")
    middle = f.Batch(f.mlp([9, 1], activation="linear"), device="cpu", parameters=np.eye(10)[4])
    assert_allclose(middle.run(data.inputs).ravel(), np.arange(20) / 255, atol=1e-6)
    for part in f.split(data, (60, 20, 20)):
        assert middle.loss(part.inputs, part.targets) < 1e-12
