import copy

import pytest

import fascicle as f

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA device")
    torch.manual_seed(1)
    return request.param


def elman_in_torch(parameters, inputs):
    """Of the sizes 3, 4 and 2, for 5 instances."""
    first, loop, second, inner, outer = parameters.expand(5, -1).split([12, 16, 8, 4, 2], dim=1)
    hidden, outputs = parameters.new_zeros(5, 4, 1), []
    for x in inputs.expand(5, -1, -1).unbind(1):
        hidden = torch.tanh(first.view(5, 4, 3) @ x[..., None] + loop.view(5, 4, 4) @ hidden + inner[..., None])
        outputs.append((second.view(5, 2, 4) @ hidden)[..., 0] + outer)
    return torch.stack(outputs, dim=1)


@pytest.mark.parametrize("weights", ["own", "one_row", "shared"])
@pytest.mark.parametrize("shape", [(6, 3), (5, 6, 3)])
def test_gradients_match_autograds_own(device, weights, shape):
    batch = f.Batch(f.elman([3, 4, 2]), 5, device=device, shared_weights=weights == "shared")
    parameters = (torch.randn((5, 42) if weights == "own" else (42,), device=device) / 2).requires_grad_()
    inputs = torch.randn(shape, device=device, requires_grad=True)
    ours, theirs = f.torch.Function.apply(batch, parameters, inputs), elman_in_torch(parameters, inputs)
    f.torch.Function.apply(batch, 2 * parameters, inputs)  # must not disturb the first one's way back

    def results(outputs):
        return outputs, *torch.autograd.grad(outputs.sin().sum() + outputs.sum(), (parameters, inputs))

    torch.testing.assert_close(results(ours), results(theirs), atol=1e-3, rtol=1e-3)


def test_a_module_trains_behind_another_layer(device):
    ensemble = f.torch.Module(
        f.Batch(f.mlp([4, 8, 1], activation="tanh", output_activation="linear"), 3, device=device)
    )
    model = torch.nn.Sequential(torch.nn.Linear(2, 4).to(device), ensemble)
    x = torch.tensor([[0.0, 0], [0, 1], [1, 0], [1, 1]], device=device)
    t = torch.tensor([[0.0], [1], [1], [0]], device=device)
    before = copy.deepcopy(model)
    for _ in range(500):
        model.zero_grad()
        ((model(x) - t) ** 2).mean().backward()
        with torch.no_grad():
            for parameter in model.parameters():
                parameter -= 0.2 * parameter.grad
    assert not torch.equal(model[0].weight, before[0].weight)
    assert ensemble.batch.loss(model[0](x), t).max() < 0.01 < ((before(x) - t) ** 2).mean()
    before.load_state_dict(model.state_dict())
    torch.testing.assert_close(before(x), model(x))
