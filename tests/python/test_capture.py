"""Calls inside a caller's CUDA graph. Each replay is held against the same calls on the CPU."""

import gc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fascicle as f

pytestmark = pytest.mark.skipif(all(d.name != "cuda:0" for d in f.devices()), reason="there is no CUDA device")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def delayed(steps):
    network = f.elman([4, 8, 2])
    network.links.append(f.Links("output", "hidden", delay=steps))
    return network


def twins(kind, instances=40):
    """A batch on the card, and the same on the CPU."""
    if kind == "mixed":
        networks = [delayed(3), f.mlp([4, 2]), delayed(5), f.elman([4, 3, 2])] * (instances // 4)
        return [f.MixedBatch(networks, device=device) for device in ("cuda", "cpu")]
    return f.Batch(delayed(5), instances, device="cuda", schedule=kind), f.Batch(delayed(5), instances, device="cpu")


def assert_close(tensor, expected):
    assert_allclose(tensor.cpu().numpy(), expected, atol=1e-4)


@pytest.mark.parametrize("instances", [40, 9000], ids=["few", "interleaved"])
@pytest.mark.parametrize("kind", ["groups", "fused", "mixed"])
def test_replays_and_eager_calls_share_one_state(torch, kind, instances):
    batch, twin = twins(kind, instances)
    x, series = torch.randn(instances, 4, device="cuda"), torch.randn(7, 4, device="cuda")
    targets, mask = torch.randn(7, 2, device="cuda"), torch.zeros(instances, device="cuda")

    def calls(population, convert):
        population.reset(convert(mask))
        stepped, ran = population.step(convert(x)), population.run(convert(series))
        return stepped, ran, population.loss(convert(series), convert(targets))

    def on_host(tensor):
        return tensor.cpu().numpy()

    for _ in range(2):  # the second time, the batch replays a graph of its own
        calls(batch, lambda tensor: tensor)
        calls(twin, on_host)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = calls(batch, lambda tensor: tensor)
    for replay in range(7):
        x.normal_(), series.normal_(), mask.bernoulli_(0.2)
        graph.replay()
        for result, expected in zip(results, calls(twin, on_host), strict=True):
            assert_close(result, expected)
        if replay % 3 == 1:
            assert_close(batch.step(x), twin.step(on_host(x)))
    if kind != "mixed":
        assert_allclose(batch.state, twin.state, atol=1e-4)


def test_a_graph_outlasts_later_calls_of_other_shapes(torch):
    network = f.mlp([64, 512, 512, 2])  # large enough for cuBLAS
    batch, twin = f.Batch(network, 4, device="cuda", schedule="groups"), f.Batch(network, 4, device="cpu")
    x = torch.randn(1024, 64, device="cuda")
    batch.run(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = batch.run(x)
    for rows in range(20):  # more shapes than a batch keeps prepared, and a larger workspace
        batch.run(torch.zeros(2048 + rows, 64, device="cuda"))
    x.normal_()
    graph.replay()
    assert_close(y, twin.run(x.cpu().numpy()))


def test_calls_keep_their_order_across_the_streams_of_a_capture(torch):
    batch, twin = twins("groups")
    series, side = torch.randn(50, 4, device="cuda"), torch.cuda.Stream()
    second = batch.run(series)
    twin.run(series.cpu().numpy())
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        side.wait_stream(torch.cuda.current_stream())
        first = batch.run(series)
        with torch.cuda.stream(side):
            batch.run(series, out=second)
        torch.cuda.current_stream().wait_stream(side)
    graph.replay()
    for result in (first, second):
        assert_close(result, twin.run(series.cpu().numpy()))


@pytest.mark.parametrize("kind", ["groups", "fused", "mixed"])
def test_what_cannot_be_captured_is_refused_and_the_capture_goes_on(torch, kind):
    batch, twin = twins(kind)
    x, other = torch.randn(40, 4, device="cuda"), torch.randn(3, 4, device="cuda")
    assert_close(batch.step(x), twin.step(x.cpu().numpy()))
    garbage = [f.Batch(f.mlp([4, 2]), 40, device="cuda")]
    garbage[0].step(np.zeros((40, 4)))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        with pytest.raises(f.Error, match="warmed up"):
            batch.run(other)
        with pytest.raises(f.Error, match="all its arrays on the card"):
            batch.step(x, out=np.empty((40, 2), np.float32))
        for call in (batch.reset, batch.wait, lambda: batch.parameters_of(0)):
            with pytest.raises(f.Error, match="cannot be captured"):
                call()
        garbage.clear()
        gc.collect()
        y = batch.step(x)
    graph.replay()
    assert_close(y, twin.step(x.cpu().numpy()))
