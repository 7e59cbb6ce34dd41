"""Takes a model from PyTorch through fascicle to ONNX Runtime, in one process.

They bring their own copies of protobuf and OpenMP, and the first to be loaded can displace the others. So the arguments
give the order of the imports.
"""

import importlib
import sys

import numpy as np

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
fascicle, onnx, onnxruntime, torch = (modules[name] for name in ("fascicle", "onnx", "onnxruntime", "torch"))

torch.manual_seed(1)
torch.set_num_threads(2)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.Tanh(), torch.nn.Linear(256, 3)).eval()
x = torch.rand(4096, 64)
expected = model(x).detach().numpy()
torch.onnx.export(model, (x[:2],), "from_torch.onnx", verbose=False)

batch = fascicle.load("from_torch.onnx", device="cpu", threads=2)
np.testing.assert_allclose(batch.run(x.numpy())[0], expected, atol=1e-5)
batch.save("from_fascicle.onnx")

onnx.checker.check_model(onnx.load("from_fascicle.onnx"), full_check=True)
session = onnxruntime.InferenceSession("from_fascicle.onnx")
np.testing.assert_allclose(session.run(None, {"input": x.numpy()})[0], expected, atol=1e-5)
np.testing.assert_allclose(model(x).detach().numpy(), expected, atol=1e-6)
print("These work together:", *modules)
