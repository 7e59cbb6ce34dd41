"""The digits recipe in PyTorch: cuDNN, fused Adam and a CUDA graph for each stage's update."""

import time
from collections.abc import Callable
from functools import partial

import digits_recipe as recipe
import torch
from bursts import Figures, Timer
from on_torch import DEVICE, as_graph, wait
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, linear, max_pool2d, mse_loss


def train_stage(loss: Callable[[Tensor], Tensor], layers: list[nn.Module], count: int, epochs: int) -> float:
    """The seconds of its updates. The loss is given the numbers of a batch's images."""
    batches, rates = (torch.tensor(array, device=DEVICE) for array in recipe.schedule(count, epochs))
    done, rate = torch.zeros(1, dtype=torch.long, device=DEVICE), torch.zeros((), device=DEVICE)
    adam = torch.optim.Adam(nn.ModuleList(layers).parameters(), rate, fused=True, capturable=DEVICE == "cuda")

    def update() -> None:
        rate.copy_(rates.index_select(0, done)[0])
        adam.zero_grad()
        loss(batches.index_select(0, done)[0]).backward()
        adam.step()
        done.add_(1)

    replay = as_graph(update)
    left = len(batches) - int(done)  # the two that warm the graph up count, and are not timed
    start = time.perf_counter()
    for _ in range(left):
        replay()
    wait()
    return (time.perf_counter() - start) * len(batches) / left


def pooled(kernels: nn.Conv2d, maps: Tensor) -> Tensor:
    return max_pool2d(conv2d(maps, kernels.weight, kernels.bias).relu(), 2)


def reconstruction_error(kernels: nn.Conv2d, decoder: nn.Linear, maps: Tensor, batch: Tensor) -> Tensor:
    patches = maps[batch].unfold(2, 5, 1).unfold(3, 5, 1).movedim(1, 3).reshape(-1, decoder.out_features)
    return mse_loss(decoder(linear(patches, kernels.weight.flatten(1), kernels.bias).relu()), patches)


def train(training: recipe.Digits, test: recipe.Digits) -> tuple[float, float]:
    """The seconds and the accuracy."""
    torch.manual_seed(1)
    images, labels = torch.tensor(training.images[:, None], device=DEVICE), torch.tensor(training.labels, device=DEVICE)
    first, second = nn.Conv2d(1, 16, 5, device=DEVICE), nn.Conv2d(16, 32, 5, device=DEVICE)
    head = nn.Sequential(nn.Flatten(), nn.Linear(512, 128), nn.ReLU(), nn.Linear(128, 10)).to(DEVICE)
    stage = partial(train_stage, count=len(images))

    def scores(images: Tensor) -> Tensor:
        return head(pooled(second, pooled(first, images)))

    seconds, maps = 0.0, images
    for kernels in (first, second):
        decoder = nn.Linear(kernels.out_channels, 25 * kernels.in_channels, device=DEVICE)
        error = partial(reconstruction_error, kernels, decoder, maps)
        seconds += stage(error, [kernels, decoder], epochs=recipe.AUTOENCODER_EPOCHS)
        with torch.no_grad():
            maps = torch.cat([pooled(kernels, part) for part in maps.split(recipe.BATCH)])
    seconds += stage(lambda batch: cross_entropy(head(maps[batch]), labels[batch]), [head], epochs=recipe.HEAD_EPOCHS)
    whole: list[nn.Module] = [first, second, head]
    seconds += stage(
        lambda batch: cross_entropy(scores(images[batch]), labels[batch]), whole, epochs=recipe.LAST_EPOCHS
    )
    with torch.no_grad():
        parts = torch.tensor(test.images[:, None], device=DEVICE).split(recipe.BATCH)
        answers = torch.cat([scores(part).argmax(1) for part in parts]).cpu().numpy()
    return seconds, float((answers == test.labels).mean())


def prepare(training: recipe.Digits, test: recipe.Digits) -> Timer:
    """Only loads the libraries: cuDNN tries its algorithms best when it has the GPU to itself."""
    kernels = nn.Conv2d(1, 2, 5, device=DEVICE)
    pooled(kernels, torch.ones(1, 1, 8, 8, device=DEVICE)).sum().backward()
    torch.optim.Adam(kernels.parameters()).step()

    def timer() -> Figures:
        return recipe.figures(*train(training, test), len(training.labels))

    return timer
