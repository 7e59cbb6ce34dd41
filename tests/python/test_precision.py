import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fascicle as f

NETWORK = f.mlp([40, 64, 3], activation="tanh")
X = np.random.default_rng(1).random((256, 40), np.float32)
MAKERS = {
    "Batch": lambda **options: f.Batch(NETWORK, 2, **options),
    "load": lambda **options: f.load(f.Model(NETWORK), **options),
    "MixedBatch": lambda **options: f.MixedBatch([NETWORK, NETWORK], **options),
}


@pytest.mark.parametrize("make", MAKERS.values(), ids=list(MAKERS))
def test_the_cpu_is_allowed_bf16_and_reports_float32(make):
    batch = make(device="cpu", precision="bf16")
    assert_array_equal(batch.run(X), make(device="cpu").run(X))
    assert batch.path.precision == "float32"


@pytest.mark.parametrize("make", MAKERS.values(), ids=list(MAKERS))
def test_an_unknown_precision_is_refused(make):
    with pytest.raises(f.Error, match="half.*float32 and bf16"):
        make(device="cpu", precision="half")


@pytest.mark.parametrize("make", MAKERS.values(), ids=list(MAKERS))
def test_a_pickle_stores_the_precision(make):
    again = pickle.loads(pickle.dumps(make(device="cpu", precision="bf16")))
    assert b"bf16" in pickle.dumps(again)


def test_a_path_pickled_by_0_1_0_has_float32():
    stored = b"cfascicle\nPath\n)\x81(dVdevice\nVcpu\nsVschedule\nVgroups\nsVlanes\nVsamples\nsVdetail\nVAVX2\nsb."
    assert pickle.loads(stored) == f.Path("cpu", "groups", "samples", "AVX2", "float32")


def test_a_copy_on_cuda_runs_in_bf16_to_the_same_bits():
    if not any(device.name.startswith("cuda") for device in f.devices()):
        pytest.skip("there is no CUDA device")
    batch = f.Batch(NETWORK, 8, device="cuda", precision="bf16")
    outputs = batch.run(X)
    if batch.path.precision != "bf16":
        pytest.skip("this card has no bfloat16 products")
    assert not np.array_equal(outputs, f.Batch(NETWORK, 8, device="cuda").run(X))
    for same in copy.deepcopy(batch), pickle.loads(pickle.dumps(batch)):
        assert_array_equal(same.run(X), outputs)
        assert same.path.precision == "bf16"
