"""Checked resuming: to the bits of an unbroken run, and only for the same job."""

import subprocess

import pytest
from numpy.testing import assert_array_equal

import fascicle as f

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def new_batch(hidden=3, **options):
    return f.Batch(f.mlp([2, hidden, 1]), **{"instances": 4, "device": "cpu"} | options)


@pytest.fixture
def kept(tmp_path):
    return {"checkpoint": tmp_path / "c.safetensors", "resume": True}


@pytest.mark.parametrize("trainer", ["adam", "pso"])
@pytest.mark.parametrize("same_batch", [False, True])
def test_an_interrupted_run_ends_with_the_same_bits(kept, trainer, same_batch):
    options = {"trainer": trainer, "epochs": 45, "validation_inputs": X[1:], "validation_targets": T[1:]}
    straight, broken, checks = new_batch(), new_batch(), []
    f.train(straight, X, T, **options)
    assert f.train(broken, X, T, on_check=lambda now: now.epochs < 20, **options, **kept).stopped == "interrupted"
    resumed = broken if same_batch else new_batch()
    f.train(resumed, X, T, on_check=lambda now: checks.append(now.epochs), **options, **kept)
    assert checks == [30, 40, 45]
    assert_array_equal(resumed.parameters, straight.parameters)


@pytest.mark.parametrize(
    ("batch", "changes", "words"),
    [
        ({}, {"trainer": "adam"}, "trainer was rprop and is adam"),
        ({}, {"max_step": 3}, "max_step was not given and is 3"),
        ({}, {"targets": [0, 1, 1, 1]}, "the data or its split has changed"),
        ({}, {"validation_inputs": X, "validation_targets": T}, "the data or its split has changed"),
        ({"seed": 2}, {}, "seed was 1 and is 2"),
        ({"instances": 5}, {}, "instances was 4 and is 5"),
        ({"hidden": 4}, {}, "the model has changed"),
    ],
)
def test_another_job_is_refused_unless_it_starts_anew(kept, batch, changes, words):
    f.train(new_batch(), X, T, epochs=20, **kept)
    before = kept["checkpoint"].read_bytes()
    with pytest.raises(f.Error, match=words):
        f.train(new_batch(**batch), X, **{"targets": T} | changes, **kept)
    assert kept["checkpoint"].read_bytes() == before
    f.train(new_batch(**batch), X, **{"targets": T} | changes, epochs=10, checkpoint=kept["checkpoint"])
    assert f.read_model(kept["checkpoint"]).training.epochs == 10


def test_the_library_and_the_command_go_on_from_each_other(tmp_path, root, kept):
    if not (root / "build/fascicle").exists():
        pytest.skip("the command is not built")
    (tmp_path / "xor.csv").write_text("0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    words = "train mlp:2,3,1 xor.csv --instances 4 --device cpu --scale none -o m.safetensors"
    command = [root / "build/fascicle", *words.split(), "--checkpoint", "c.safetensors", "--resume", "--epochs"]
    subprocess.run([*command, "10"], cwd=tmp_path, check=True)
    f.train(new_batch(), X, T, epochs=20, **kept)
    assert b"going on from epoch 20" in subprocess.check_output(
        [*command, "30"], cwd=tmp_path, stderr=subprocess.STDOUT
    )
    straight = new_batch()
    f.train(straight, X, T, epochs=30)
    assert_array_equal(f.read_model(tmp_path / "m.safetensors").parameters, straight.parameters)


def test_what_is_no_checkpoint_is_refused(tmp_path, kept):
    new_batch().save(kept["checkpoint"])
    with pytest.raises(f.Error, match="not a checkpoint"):
        f.train(new_batch(), X, T, **kept)
    f.Trainer(new_batch(), X, T).save(kept["checkpoint"])
    with pytest.raises(f.Error, match="no record"):
        f.train(new_batch(), X, T, **kept)
    with pytest.raises(f.Error, match="must be a .safetensors file"):
        f.train(new_batch(), X, T, checkpoint=tmp_path / "c.json")
    with pytest.raises(ValueError, match="needs a checkpoint"):
        f.train(new_batch(), X, T, resume=True)
