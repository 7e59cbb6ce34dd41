"""Signals, threads, forks and lifetimes."""

import contextlib
import gc
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fascicle as f

X, T = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
FOREVER = {"epochs": 10**15, "check_every": 10**15}


@contextlib.contextmanager
def ctrl_c(handler=signal.default_int_handler):
    """The timer's thread can only send it if the call has released the GIL."""
    before = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.2, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("device", ["cpu", *[device.name for device in f.devices() if device.gpu][:1]])
def test_ctrl_c_stops_training_between_checks(device):
    batch = f.Batch(f.mlp([2, 4, 1]), 8, device=device)
    before = batch.loss(X, T)
    f.train(batch, X, T, epochs=1)  # compiles what it needs
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        f.train(batch, X, T, **FOREVER)
    assert batch.loss(X, T).min() < before.min()


@pytest.mark.parametrize("mixed", [False, True])
def test_ctrl_c_stops_a_run_part_of_the_way(mixed):
    network, options = f.mlp([1, 300, 300, 1]), {"device": "cpu", "threads": 2}
    batch = f.MixedBatch([network] * 4, **options) if mixed else f.Batch(network, 4, **options)
    inputs, outputs = np.ones(4_000_000, np.float32), np.full((4, 4_000_000, 1), np.nan, np.float32)
    with pytest.raises(KeyboardInterrupt), ctrl_c():
        batch.run(inputs, out=outputs)
    assert np.isnan(outputs).mean() > 0.5
    assert np.isfinite(batch.run([1])).all()


def test_a_signal_handler_cannot_enter_a_call_that_it_interrupts():
    batch = f.Batch(f.mlp([2, 4, 1]), device="cpu")
    with pytest.raises(RuntimeError, match="in the middle of a call"), ctrl_c(lambda *_: batch.run(X)):
        f.train(batch, X, T, **FOREVER)


def test_a_signal_handler_keeps_subnormal_numbers():
    least, seen = sys.float_info.min, []

    def handler(*_):
        seen.append(least / 2)
        raise KeyboardInterrupt

    batch, rows = f.Batch(f.mlp([1, 300, 300, 1]), 4, device="cpu", threads=1), np.ones(4_000_000, np.float32)
    with pytest.raises(KeyboardInterrupt), ctrl_c(handler):
        batch.loss(rows, rows)
    assert seen[0] > 0


def run_with_a_forked_worker(device, in_worker):
    """Runs a batch, and then `in_worker` in a fork, in a process of its own so that a hang cannot stop pytest."""
    program = f"""
import multiprocessing, numpy as np, fascicle as f
x = np.ones((1000, 3), np.float32)
def make(device):
    return f.Batch(f.mlp([3, 32, 2]), 512, device=device, threads=2)
def work():
    try:
        return np.array_equal({in_worker}, expected)
    except f.Error as error:
        return str(error)
batch = make("{device}")
expected = batch.run(x)
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.apply_async(work).get(60))
assert np.array_equal(batch.run(x), expected)
"""
    return subprocess.check_output([sys.executable, "-c", program], text=True, timeout=300)


@pytest.mark.parametrize("in_worker", ["batch.run(x)", "make('cpu').run(x)"])
def test_a_forked_worker_runs_on_the_cpu(in_worker):
    assert run_with_a_forked_worker("cpu", in_worker) == "True\n"


@pytest.mark.parametrize("in_worker", ["batch.run(x)", "make(batch.device)"])
def test_a_driver_that_was_opened_before_a_fork_is_refused(in_worker):
    drivers = [device.name for device in f.devices() if device.name.startswith(("cuda", "opencl"))]
    if not drivers:
        pytest.skip("there is no CUDA or OpenCL device here")
    assert "start worker processes with spawn" in run_with_a_forked_worker(drivers[0], in_worker)


def test_threads_take_turns_at_one_batch(random):
    batch = f.Batch(f.mlp([2, 16, 1]), 16, device="cpu", threads=1)
    inputs = [random.normal(size=(100 + rows, 2)) for rows in range(40)]  # more shapes than a batch keeps prepared
    expected = [batch.run(x) for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        for outputs, alone in zip(pool.map(batch.run, inputs * 10), expected * 10, strict=True):
            assert_array_equal(outputs, alone)


def test_a_trainer_and_a_search_keep_what_they_need():
    inputs = np.array(X, np.float32)
    watched = weakref.ref(inputs)
    trainer = f.Trainer(f.Batch(f.mlp([2, 4, 1]), 8, device="cpu"), inputs, T, epochs=200)
    search = f.Search(f.Batch(f.mlp([2, 4, 1]), 8, device="cpu"), direction="minimize")
    del inputs
    gc.collect()
    assert watched() is not None
    assert trainer.run().mse.min() < 0.01
    assert search.ask().shape == (8, 17)
    del trainer
    assert watched() is None


def test_the_interpreter_exits_cleanly_with_objects_alive_and_a_call_running():
    program = f"""
import threading, time, fascicle as f
batch = f.Batch(f.mlp([2, 4, 1]), 8, device="cpu", threads=1)
cycle = [batch, f.Trainer(batch, {X}, {T}), f.Search(batch, direction="minimize")]
cycle.append(cycle)
threading.Thread(target=lambda: f.train(batch, {X}, {T}, **{FOREVER}), daemon=True).start()
other = f.Batch(f.mlp([2, 4, 1]), device="cpu", threads=1)
threading.Thread(target=lambda: [other.run({X}) for _ in iter(int, 1)], daemon=True).start()
time.sleep(0.2)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_kernel_cache_that_cannot_be_written_is_a_warning(monkeypatch):
    if not f.devices()[0].gpu:
        pytest.skip("there is no GPU here")
    monkeypatch.setenv("FASCICLE_CACHE", f"{__file__}/cache")
    with pytest.warns(UserWarning, match="kernel cache .* cannot be written"):
        assert f.Batch(f.mlp([2, 23, 1]), schedule="fused").run([[0, 1]]).shape == (1, 1, 1)
