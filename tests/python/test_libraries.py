"""The arrays of PyTorch, JAX and CuPy, on the host and on CUDA."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fascicle as f
from fascicle._libraries import library_of

needs_cuda = pytest.mark.skipif(all(d.name != "cuda:0" for d in f.devices()), reason="there is no CUDA device")
NETWORK = f.elman([4, 8, 2])
close = functools.partial(assert_allclose, atol=1e-4)


class Arrays:
    def __init__(self, name, device):
        self.name, self.device, self.module = name, device, pytest.importorskip(name)

    def of(self, values, dtype=np.float32):
        values = np.asarray(values, dtype)
        if self.name == "torch":
            return self.module.tensor(values, device=self.device)
        if self.name == "jax":
            return self.module.device_put(values, self.module.devices(self.device)[0])
        return self.module.asarray(values)

    def fetched(self, array):
        """Checks that it is of this library and on this device."""
        like = self.of([0])
        assert type(array) is type(like) and array.device == like.device and array.dtype == like.dtype
        return array.get() if self.name == "cupy" else np.asarray(array.cpu() if self.name == "torch" else array)


@pytest.fixture(
    params=[
        *(f"{name}-cpu" for name in ("torch", "torch_before_2.10", "jax")),
        *(pytest.param(f"{name}-cuda", marks=needs_cuda) for name in ("torch", "torch_before_2.10", "jax", "cupy")),
    ]
)
def arrays(request, monkeypatch):
    name, device = request.param.split("-")
    arrays = Arrays(name.partition("_")[0], device)
    if "before" in name:
        monkeypatch.setattr(library_of(arrays.of([0])), "exchange", None)
    return arrays


def twins(device, mixed=False):
    """A batch, and the same on the CPU for NumPy."""
    if mixed:
        return [f.MixedBatch([NETWORK, f.mlp([4, 2])] * 20, device=each) for each in (device, "cpu")]
    return [f.Batch(NETWORK, 40, device=each) for each in (device, "cpu")]


@pytest.mark.parametrize("mixed", [False, True], ids=["batch", "mixed"])
def test_results_are_of_the_inputs_library_and_device(arrays, mixed, random):
    batch, twin = twins(arrays.device, mixed)
    x, t, mask = random.normal(size=(40, 5, 4)), random.normal(size=(5, 2)), random.uniform(size=40) < 0.5
    close(arrays.fetched(batch.run(arrays.of(x))), twin.run(x))
    batch.reset(arrays.of(mask, bool))
    twin.reset(mask)
    close(arrays.fetched(batch.step(arrays.of(x[:, 0]))), twin.step(x[:, 0]))
    close(arrays.fetched(batch.loss(arrays.of(x[0]), arrays.of(t))), twin.loss(x[0], t))
    close(arrays.fetched(batch.loss(arrays.of(x), t)), twin.loss(x, t))
    assert arrays.fetched(batch.run(arrays.of(x[0, :0]))).shape == (40, 0, 2)


def test_gradients_parameters_training_and_search(arrays, random):
    batch, twin = twins(arrays.device)
    x, t, errors = random.normal(size=(5, 4)), random.normal(size=(5, 2)), random.normal(size=(40, 5, 2))
    twin.parameters = random.normal(0, 0.3, twin.parameters.shape)
    batch.parameters = arrays.of(twin.parameters)
    assert_array_equal(batch.parameters, twin.parameters)
    close(arrays.fetched(batch.gradient(arrays.of(x), arrays.of(t))), twin.gradient(x, t))
    for ours, theirs in zip(batch.backward(arrays.of(x), arrays.of(errors)), twin.backward(x, errors), strict=True):
        close(arrays.fetched(ours), theirs)

    options = {"trainer": "backprop", "rate": 0.01, "epochs": 10, "validation_inputs": x, "validation_targets": t}
    close(f.train(batch, arrays.of(x), arrays.of(t), **options).mse, f.train(twin, x, t, **options).mse)
    search = f.Search(batch, direction="maximize")
    candidates = search.ask()
    search.tell(arrays.of(np.arange(40)))
    assert_array_equal(search.best, candidates[-1])


def test_out_is_written_in_place_even_if_it_is_a_slice(arrays, random):
    batch, twin = twins(arrays.device)
    x, store = random.normal(size=161), arrays.of(np.full(82, 7))
    inputs, out = arrays.of(x)[1:].reshape(40, 4), store[1:-1].reshape(40, 2)  # aligned to 4 bytes and no more
    if arrays.name == "jax":
        with pytest.raises(TypeError, match="JAX arrays are not"):
            batch.step(inputs, out=out)
        return
    assert batch.step(inputs, out=out) is out
    close(arrays.fetched(store), [7, *twin.step(x[1:].reshape(40, 4)).ravel(), 7])
    close(arrays.fetched(batch.copy_parameters(arrays.of(0 * twin.parameters))), twin.parameters)


def test_results_do_not_share_memory(arrays, random):
    batch, twin = twins(arrays.device)
    inputs = random.normal(size=(6, 40, 4))
    results = [batch.step(arrays.of(x)) for x in inputs]
    close([arrays.fetched(result) for result in results], [twin.step(x) for x in inputs])


def test_only_the_host_converts(arrays, random):
    batch, twin = twins(arrays.device)
    x = random.integers(-2, 3, size=(4, 4))
    with pytest.raises(ValueError, match=r"\[samples, 4\] or \[40, samples, 4\], not \[4, 3\]"):
        batch.run(arrays.of(x[:, :3].copy()))
    with pytest.raises(TypeError, match="not (torch.)?complex64"):
        batch.run(arrays.of(x, np.complex64))
    if arrays.device == "cpu":
        close(arrays.fetched(batch.run(arrays.of(x.T, np.float16).T)), twin.run(x))
        return
    with pytest.raises(TypeError, match="inputs must be float32 to be used in place, not float16"):
        batch.run(arrays.of(x, np.float16))
    with pytest.raises(ValueError, match="inputs must be on the host for a batch on cpu, not on cuda:0"):
        twin.run(arrays.of(x))
    if arrays.name != "jax":  # which has no strides
        with pytest.raises(ValueError, match="inputs must be contiguous"):
            batch.run(arrays.of(x).T)


def test_odd_tensors_are_refused():
    torch = pytest.importorskip("torch")
    batch, _ = twins("cpu")
    for inputs in torch.ones(3, 4, device="meta"), torch.ones(3, 4).to_sparse():
        with pytest.raises(ValueError, match="inputs must be dense, and on the host or on CUDA"):
            batch.run(inputs)
    with pytest.raises(ValueError, match="out must not require a gradient"):
        batch.step(torch.ones(40, 4), out=torch.ones(40, 2, requires_grad=True))


def test_jax_calls_from_jit_through_a_callback():
    jax = pytest.importorskip("jax")
    batch, x = f.Batch(f.mlp([4, 2]), device="cpu"), jax.device_put(np.ones((3, 4), "f"), jax.devices("cpu")[0])
    with pytest.raises(TypeError, match="jax.pure_callback"):
        jax.jit(batch.run)(x)
    shape = jax.ShapeDtypeStruct((1, 3, 2), np.float32)
    close(jax.jit(lambda x: jax.pure_callback(lambda x: batch.run(np.asarray(x)), shape, x))(x), batch.run(x))


class Streams:
    """Side streams of PyTorch's or CuPy's, neither of which waits for the default stream."""

    SPIN = 'extern "C" __global__ void spin() { for (long long t = clock64(); clock64() - t < 500000000;) {} }'

    def __init__(self, arrays):
        if arrays.device != "cuda" or arrays.name == "jax":
            pytest.skip("these arrays have no streams")
        self.torch, self.cuda = arrays.name == "torch", arrays.module.cuda
        self.spin = None if self.torch else arrays.module.RawKernel(self.SPIN, "spin")

    def new(self):
        return self.cuda.Stream() if self.torch else self.cuda.Stream(non_blocking=True)

    def keep_busy(self):
        """The current stream, for about a quarter of a second."""
        self.cuda._sleep(500_000_000) if self.torch else self.spin((1,), (1,), ())

    def is_done(self, stream):
        return stream.query() if self.torch else stream.done

    def synchronize(self):
        self.cuda.synchronize() if self.torch else self.cuda.Device().synchronize()


@pytest.mark.parametrize("kind", ["groups", "fused", "mixed"])
def test_work_is_queued_on_the_callers_stream(arrays, kind, random):
    streams = Streams(arrays)
    batch, twin = twins("cuda", mixed=kind == "mixed")
    if kind != "mixed":
        batch = f.Batch(NETWORK, 40, device="cuda", schedule=kind)
    x, mask = random.normal(size=(40, 4)), random.uniform(size=40) < 0.5
    given, flags, side = arrays.of(x), arrays.of(mask, bool), streams.new()
    streams.synchronize()
    for scale in range(1, 6):  # the first rounds compile, allocate and record
        with side:
            if scale > 3:
                streams.keep_busy()
            batch.reset(flags)
            doubled = batch.step(given * (scale / 4)) * 2  # its inputs are late, and are freed at once
            if scale > 3:
                assert not streams.is_done(side), "the call waited for the GPU"
        side.synchronize()
        twin.reset(mask)
        close(arrays.fetched(doubled), 2 * twin.step(x * scale / 4))


def test_calls_keep_their_order_across_streams(arrays, random):
    streams = Streams(arrays)
    batch, twin = twins("cuda")
    x = random.normal(size=(40, 4))
    given, first, second = arrays.of(x), streams.new(), streams.new()
    streams.synchronize()
    for _ in range(3):
        with first:
            streams.keep_busy()
            early = batch.step(given)
        with second:
            late = batch.step(given)
        state = batch.state
        streams.synchronize()
        close([arrays.fetched(early), arrays.fetched(late)], [twin.step(x), twin.step(x)])
        close(state, twin.state)


@needs_cuda
def test_jax_inputs_that_are_still_being_computed():
    jax = pytest.importorskip("jax")
    batch, twin = twins("cuda")
    start = jax.numpy.ones((2048, 2048))
    slow = jax.jit(lambda m: jax.lax.fori_loop(0, 200, lambda _, m: m @ m / 2048, m)[:40, :4])
    for _ in range(2):
        close(np.asarray(batch.step(slow(start)) * 2), 2 * twin.step(np.ones((40, 4))))


@needs_cuda
def test_two_libraries_cannot_share_a_call_on_the_gpu():
    batch, _ = twins("cuda")
    with pytest.raises(TypeError, match="out must be of the same library"):
        batch.step(Arrays("torch", "cuda").of(np.ones((40, 4))), out=Arrays("cupy", "cuda").of(np.ones((40, 2))))
