"""Models that scikit-learn and PyTorch export, and fascicle.torch.network."""

import numpy as np
import pytest
from onnx_peers import assert_close, check_import, has_state, run_here, session_of

import fascicle as f

pytestmark = pytest.mark.filterwarnings("ignore:Stochastic Optimizer")


@pytest.fixture
def table(random):
    x = random.normal([2000, 0, -5, 1], [10, 0.01, 3, 1], (60, 4)).astype(np.float32)
    return x, np.c_[x[:, 0] / 10 - 200 + x[:, 3], x[:, 1] * 100]


def through_onnx(estimator, x, y, folder):
    skl2onnx = pytest.importorskip("skl2onnx")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    pipeline = make_pipeline(StandardScaler(), estimator).fit(x, y)
    (folder / "m.onnx").write_bytes(skl2onnx.to_onnx(pipeline, x[:1]).SerializeToString())
    return pipeline, f.read_model(folder / "m.onnx"), session_of(folder / "m.onnx").run(None, {"X": x})


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
@pytest.mark.parametrize("targets", [1, 2])
def test_a_regressor_of_scikit_learn(tmp_path, table, activation, targets):
    networks = pytest.importorskip("sklearn.neural_network")
    x, y = table
    estimator = networks.MLPRegressor(hidden_layer_sizes=(7, 5), activation=activation, max_iter=10, random_state=1)
    _, model, (theirs,) = through_onnx(estimator, x, y[:, :targets].squeeze(), tmp_path)
    assert_close(run_here(model.network, x), theirs.reshape(60, targets))
    assert [group.size for group in model.network.neurons] == [4, 7, 5, targets]
    assert model.network.input_scaling[0].centre == pytest.approx(x[:, 0].mean())


@pytest.mark.parametrize("labels", [["fig", "pear", "plum"], [3, 8]])
@pytest.mark.parametrize("linear", [False, True])
def test_a_classifier_of_scikit_learn_gives_its_probabilities(tmp_path, table, labels, linear):
    networks = pytest.importorskip("sklearn.neural_network")
    from sklearn.linear_model import LogisticRegression

    x, y = table
    estimator = LogisticRegression() if linear else networks.MLPClassifier(max_iter=10, random_state=1)
    _, model, (chosen, scores) = through_onnx(estimator, x, np.take(labels, (y > 0).sum(1), mode="clip"), tmp_path)
    ours = run_here(model.network, x)
    assert_close(ours, [[row[label] for label in labels] for row in scores])
    assert [model.network.columns.classes[k] for k in ours.argmax(1)] == [str(label) for label in chosen]
    assert "is a label" in model.remarks[0]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch", reason="PyTorch is not installed")
    torch.manual_seed(1)
    return torch


def module_named(torch, name):
    """Returns it in evaluation mode, with an input."""
    nn = torch.nn

    class Lambda(nn.Module):
        def __init__(self, function, *layers):
            super().__init__()
            self.function, self.layers = function, nn.ModuleList(layers)

        def forward(self, x):
            return self.function(x, *self.layers)

    def recurrent(cell, last=False, **options):
        def forward(x, head, cells):
            return head(cells(x)[0][:, -1] if last else cells(x)[0])

        return Lambda(forward, nn.Linear(6 * (1 + len(options)), 2), cell(3, 6, 2, batch_first=True, **options)), (5, 3)

    def residual(x, first, norm, second, head):
        x = first(x).relu()
        return head(nn.functional.adaptive_avg_pool2d((x + norm(second(x))).relu(), 1).view(x.size(0), -1))

    module, shape = {
        "mlp": lambda: (
            nn.Sequential(
                *(nn.Linear(5, 9), nn.BatchNorm1d(9), nn.GELU(), nn.Dropout(), nn.Linear(9, 8), nn.LayerNorm(8)),
                *(nn.SiLU(), nn.Linear(8, 8), nn.PReLU(8), nn.Linear(8, 3), nn.LogSoftmax(1)),
            ),
            (5,),
        ),
        "lenet": lambda: (
            nn.Sequential(
                *(nn.Conv2d(1, 3, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(3, 4, 5), nn.BatchNorm2d(4), nn.ReLU6()),
                *(nn.AvgPool2d(2), nn.Flatten(), nn.Linear(64, 10), nn.Softmax(1)),
            ),
            (1, 28, 28),
        ),
        "residual": lambda: (
            Lambda(residual, nn.Conv2d(3, 4, 3, 2, 1), nn.GroupNorm(2, 4), nn.Conv2d(4, 4, 3, 1, 1), nn.Linear(4, 2)),
            (3, 8, 8),
        ),
        "decoder": lambda: (
            nn.Sequential(
                *(nn.Linear(4, 18), nn.ELU(), nn.Unflatten(1, (2, 3, 3)), nn.ConvTranspose2d(2, 4, 3, 2, 1, 1)),
                *(nn.LeakyReLU(), nn.Upsample(scale_factor=2), nn.Conv2d(4, 4, 2), nn.PixelShuffle(2), nn.Sigmoid()),
            ),
            (4,),
        ),
        "attention": lambda: (nn.Sequential(nn.TransformerEncoderLayer(8, 2, 12, batch_first=True)), (4, 8)),
        "rnn": lambda: recurrent(nn.RNN),
        "gru": lambda: recurrent(nn.GRU, last=True),
        "lstm": lambda: recurrent(nn.LSTM),
        "bidirectional": lambda: recurrent(nn.LSTM, bidirectional=True),
    }[name]()
    x = torch.randn(2, *shape)
    module(3 * x + 1)  # gives batch normalisation its statistics
    return module.eval(), x


MODULES = ["mlp", "lenet", "residual", "decoder", "attention", "rnn", "gru", "lstm", "bidirectional"]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
@pytest.mark.parametrize("name", MODULES)
def test_both_exporters_of_pytorch(tmp_path, torch, name, dynamo):
    if dynamo:
        pytest.importorskip("onnxscript")
    module, x = module_named(torch, name)
    torch.onnx.export(module, (x,), tmp_path / "m.onnx", dynamo=dynamo, verbose=False)
    network = check_import(tmp_path / "m.onnx").network
    # The newer exporter unrolls a plain RNN itself.
    assert has_state(network) == (name in ("gru", "lstm") or (name == "rnn" and not dynamo))


@pytest.mark.filterwarnings("ignore:the module takes sides from 28 to 31; assuming 28")
@pytest.mark.parametrize("name", ["mlp", "lenet", "decoder", "rnn", "gru", "lstm"])
def test_a_module_becomes_a_network(torch, name):
    module, x = module_named(torch, name)
    theirs = module(x).detach().numpy()
    network = f.torch.network(module.train())
    ours = run_here(network, x if has_state(network) else x.flatten(1))
    assert_close(ours[:, -1] if name == "gru" else ours, theirs if has_state(network) else theirs.reshape(2, -1))
    assert all(layer.training for layer in module.modules())
    assert_close(module.eval()(x).detach(), theirs)


@pytest.mark.filterwarnings("ignore:the model cannot take one time step")
@pytest.mark.parametrize(
    ("name", "words"), [("residual", "give an example"), ("bidirectional", "^Lambda: .*fixed size")]
)
def test_some_modules_need_an_example(torch, name, words):
    module, x = module_named(torch, name)
    with pytest.raises(f.Error, match=words):
        f.torch.network(module)
    assert_close(run_here(f.torch.network(module, x), x.flatten(1)), module(x).detach().flatten(1))


def test_gradients_match_those_of_the_module(torch):
    nn = torch.nn
    module = nn.Sequential(nn.Conv2d(2, 3, 3), nn.Tanh(), nn.Flatten(), nn.Linear(12, 2))
    x = torch.randn(5, 2, 4, 4)
    module(x).square().sum().backward()
    ours = f.torch.Module(f.Batch(f.torch.network(module), device="cpu"))
    ours(x.flatten(1)).square().sum().backward()
    gradient = ours.weight.grad[ours.weight.grad != 0]
    assert_close(gradient.sort().values, torch.cat([p.grad.flatten() for p in module.parameters()]).sort().values)
