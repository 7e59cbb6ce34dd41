import copy
import mmap
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fascicle as f


@pytest.fixture
def batch():
    return f.Batch(f.mlp([3, 4, 2], activation="tanh", output_activation="linear"), instances=5, device="cpu")


@pytest.fixture
def agents():
    return f.Batch(f.elman([3, 4, 2]), instances=5, device="cpu")


def by_numpy(parameters, inputs):
    first, second, inner, outer = np.split(parameters.astype(float), [12, 20, 24], axis=1)
    hidden = np.tanh(inputs @ first.reshape(-1, 4, 3).swapaxes(1, 2) + inner[:, None])
    return hidden @ second.reshape(-1, 2, 4).swapaxes(1, 2) + outer[:, None]


def slopes(function, point):
    """Central differences by each entry of the last axis."""
    return np.stack([(function(point + d) - function(point - d)) / 2e-6 for d in 1e-6 * np.eye(point.shape[-1])], -1)


@pytest.mark.parametrize("shape", [(7, 3), (5, 7, 3)])
def test_run_loss_and_gradient_match_numpy(batch, random, shape):
    batch.parameters = parameters = random.normal(size=(5, 26))
    inputs, targets = random.normal(size=shape), random.normal(size=(7, 2))
    outputs = batch.run(inputs)
    assert type(outputs) is np.ndarray and outputs.dtype == np.float32
    assert_allclose(outputs, by_numpy(parameters, inputs), atol=1e-4)

    def mse(point):
        return ((by_numpy(point, inputs) - targets) ** 2).mean(axis=(1, 2))

    assert_allclose(batch.loss(inputs, targets), mse(parameters), rtol=1e-4)
    assert_allclose(batch.gradient(inputs, targets), slopes(mse, parameters), atol=1e-3)  # half the sum of two


def test_backward_is_the_chain_rule(batch, random):
    parameters, inputs, weights = (
        batch.parameters.astype(float),
        random.normal(size=(7, 3)),
        random.normal(size=(5, 7, 2)),
    )
    by_parameters, by_inputs = batch.backward(inputs, weights)
    assert_allclose(by_parameters, slopes(lambda p: (by_numpy(p, inputs) * weights).sum((1, 2)), parameters), atol=1e-4)
    assert_allclose(by_inputs, slopes(lambda x: (by_numpy(parameters, x) * weights).sum(2), inputs), atol=1e-4)
    assert batch.backward(inputs, weights, by_inputs=False)[1] is None


def test_host_inputs_of_any_kind_are_converted(batch):
    whole = np.arange(12).reshape(4, 3) % 2
    floats = whole.astype(np.float32)
    unaligned = np.frombuffer(b"\0" + floats.tobytes(), np.float32, offset=1).reshape(4, 3)
    expected = batch.run(floats)
    strided = floats.repeat(2, axis=1)[:, ::2]
    for inputs in whole, whole.tolist(), whole == 1, whole.astype(">f8"), np.asfortranarray(floats), strided, unaligned:
        assert_array_equal(batch.run(inputs), expected)
    assert_allclose(batch.run(floats[0]), expected[:, :1], atol=1e-6)
    assert batch.run(floats[:0]).shape == (5, 0, 2)


def test_out_is_filled_and_returned(batch, random):
    inputs, out = random.normal(size=(4, 3)), np.empty((5, 4, 2), np.float32)
    assert batch.run(inputs, out=out) is out
    assert_array_equal(out, batch.run(inputs))


class OnlyDLPack:
    """An array of a library that fascicle does not know."""

    def __init__(self, array):
        self.__array = array

    def __dlpack__(self, **options):
        return self.__array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__array.__dlpack_device__()


@pytest.mark.parametrize("lend", [np.asarray, memoryview, OnlyDLPack])
@pytest.mark.parametrize(
    "call",
    [
        lambda b, **out: b.run(np.ones((4, 3)), **out),
        lambda b, **out: b.step(np.ones((5, 3)), **out),
        lambda b, **out: b.loss(np.ones((4, 3)), np.ones((4, 2)), **out),
        lambda b, **out: b.gradient(np.ones((4, 3)), np.ones((4, 2)), **out),
        lambda b, out=None: b.parameters if out is None else b.copy_parameters(out),
        lambda b, **out: f.Search(3, direction="minimize", instances=4, device="cpu").ask(**out),
    ],
    ids=["run", "step", "loss", "gradient", "copy_parameters", "ask"],
)
def test_out_is_written_only_if_it_is_writable(batch, call, lend, tmp_path):
    expected = call(batch)
    out = np.zeros_like(expected)
    call(batch, out=lend(out))
    assert_array_equal(out, expected)

    (tmp_path / "zeros").write_bytes(bytes(expected.nbytes))
    with open(tmp_path / "zeros", "rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    for memory in bytes(expected.nbytes), mapped:
        out = np.frombuffer(memory, np.float32).reshape(expected.shape)
        # NumPy before 2.1 cannot pass a read-only array through DLPack at all.
        with pytest.raises((ValueError, TypeError), match="out must be (writable, and is read-only|an array)"):
            call(batch, out=lend(out))
        assert not out.any()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.run(np.ones((4, 2))), ValueError, r"\[samples, 3\] or \[5, samples, 3\], not \[4, 2\]"),
        (lambda b: b.run(np.ones((4, 4, 3))), ValueError, r"not \[4, 4, 3\]"),
        (lambda b: b.run(np.ones((1, 5, 4, 3))), ValueError, r"not \[1, 5, 4, 3\]"),
        (lambda b: b.run(np.ones(6)), ValueError, r"not \[6\]"),
        (lambda b: b.run(1.0), ValueError, r"not \[\]"),
        (lambda b: b.run([[1, 2, 3], [1]]), ValueError, "rows of one length"),
        (lambda b: b.run(np.ones((4, 3), complex)), TypeError, "real numbers, not complex128"),
        (lambda b: b.run("1,2,3"), TypeError, "real numbers, not str"),
        (lambda b: b.run(None), TypeError, "real numbers, not NoneType"),
        (lambda b: b.step(np.ones((4, 3))), ValueError, r"shape \[5, 3\], not \[4, 3\]"),
        (lambda b: b.reset([0, 3]), ValueError, r"mask must have the shape \[5\], not \[2\]"),
        (lambda b: b.loss(np.ones((4, 3)), np.ones((3, 2))), ValueError, "must have 4 samples like the inputs, not 3"),
        (lambda b: b.gradient([1, 2, 3], [1, 2], loss="l1"), ValueError, "one of mse, cross_entropy"),
        (lambda b: b.run([1, 2, 3], out=np.empty((5, 1, 2))), TypeError, "out must be float32 .* not float64"),
        (lambda b: b.run([1, 2, 3], out=np.empty((5, 2), "f")), ValueError, r"\[5, 1, 2\], not \[5, 2\]"),
        (lambda b: b.run([1, 2, 3], out=np.empty((5, 1, 4), "f")[..., ::2]), ValueError, "contiguous"),
        (lambda b: b.run([1, 2, 3], out=np.frombuffer(bytes(40), "f").reshape(5, 1, 2)), ValueError, "read-only"),
        (lambda b: b.run([1, 2, 3], out=[]), TypeError, "out must be an array of float32"),
        (lambda b: b.run((x := np.ones(10, "f"))[:3], out=x.reshape(5, 1, 2)), ValueError, "share memory"),
        (lambda b: setattr(b, "parameters", np.ones((26, 5))), ValueError, r"\[5, 26\] or \[1, 26\], not \[26, 5\]"),
        (lambda b: b.parameters_of(5), ValueError, "no instance 5"),
        (lambda b: f.Batch(b.network, device="tpu"), ValueError, "tpu"),
        (lambda b: f.Batch(b.network, instances=10**15, device="cpu"), ValueError, "instances"),
        (lambda b: f.Batch("mlp:2,1"), TypeError, "network must be of the type Network"),
    ],
)
def test_wrong_arguments_say_what_was_expected(batch, call, error, message):
    with pytest.raises(error, match=message):
        call(batch)


def test_parameters_are_copied_both_ways(batch):
    before = batch.parameters
    batch.parameters[:] = 7
    assert_array_equal(batch.parameters, before)
    batch.parameters += 1
    batch.set_parameters(2, np.arange(26))
    assert_array_equal(batch.parameters_of(2), np.arange(26))
    assert_array_equal(batch.parameters[3], before[3] + 1)
    batch.parameters = before[0]
    assert (batch.parameters == before[0]).all()


def test_steps_make_a_run_and_a_mask_resets_some(agents, random):
    inputs = random.normal(size=(5, 3, 3))
    whole = agents.run(inputs)
    agents.reset()
    assert not agents.state.any()
    assert_allclose(np.stack([agents.step(inputs[:, t]) for t in range(2)], axis=1), whole[:, :2], atol=1e-6)

    state, mask = agents.state, np.array([True, False, False, True, False])
    agents.reset(mask)
    assert_array_equal(agents.state, np.where(mask[:, None], 0, state))
    agents.set_state(0, state[0])
    assert_array_equal(agents.state_of(0), state[0])
    agents.state = state
    assert_allclose(agents.step(inputs[:, 2]), whole[:, 2], atol=1e-6)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda batch: pickle.loads(pickle.dumps(batch))])
def test_a_copy_goes_on_as_the_original(clone, shared, random):
    agents = f.Batch(f.elman([3, 4, 2]), 5, seed=7, device="cpu", shared_weights=shared)
    inputs = random.normal(size=(5, 3))
    agents.step(inputs)
    agents.best = 3
    same = clone(agents)
    assert (same.best, repr(same)) == (3, repr(agents))
    assert_array_equal(same.step(inputs), agents.step(inputs))


def test_a_pickle_keeps_the_faults_that_were_drawn():
    network = f.mlp([2, 3, 1])
    network.faults = [f.Fault("noise", 3, source=1, value=1), f.Fault("add", 6, source=1, instance=1)]
    batch = f.Batch(network, 3, device="cpu")
    assert_array_equal(pickle.loads(pickle.dumps(batch)).run([1, 2]), batch.run([1, 2]))


def test_a_batch_describes_itself(batch):
    assert repr(batch) == "<fascicle.Batch of 5 instances with 3 inputs, 2 outputs and 26 parameters, on cpu>"
    assert (len(batch), batch.path.device) == (5, "cpu")
    assert "cpu" in [device.name for device in f.devices()]


def test_patches_are_rows(random):
    images = random.normal(size=(2, 4, 5))
    rows = np.lib.stride_tricks.sliding_window_view(images, (2, 2), axis=(1, 2)).reshape(-1, 4)
    batch = f.Batch(f.mlp([4, 2]), device="cpu")
    patches = f.patches_of(images.reshape(2, 20), f.Patches((4, 5), window=f.Window(2)))
    assert_allclose(batch.run(patches), batch.run(rows), atol=1e-6)


def test_a_call_leaves_the_floating_point_mode_alone(batch):
    batch.run([1, 2, 3])
    assert np.float32(1e-38) / np.float32(100) > 0


def test_a_mixed_batch_is_its_networks_side_by_side(random):
    mixed = f.MixedBatch([f.mlp([3, 2]), f.elman([3, 4, 2]), f.shortcut([3, 5, 4, 2])], device="cpu")
    mixed.set_parameters(0, np.arange(8) / 8)
    inputs, targets = random.normal(size=(6, 3)), random.normal(size=(6, 2))
    expected = np.concatenate([f.Batch(mixed.network_of(i), device="reference").run(inputs) for i in range(3)])
    assert_array_equal(mixed.parameters_of(0), np.arange(8) / 8)
    assert_allclose(mixed.loss(inputs, targets), ((expected - targets) ** 2).mean((1, 2)), atol=1e-5)
    assert_allclose(pickle.loads(pickle.dumps(mixed)).run(inputs), expected, atol=1e-5)
    assert_allclose(mixed.run(inputs), expected, atol=1e-5)
    mixed.reset([False, True, False])
    assert_allclose(mixed.step(inputs[[0, 0, 0]]), expected[:, 0], atol=1e-5)
    with pytest.raises(f.Error, match="inputs"):
        f.MixedBatch([f.mlp([3, 2]), f.mlp([4, 2])], device="cpu")
