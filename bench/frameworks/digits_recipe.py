"""What the two frameworks share of the recipe in docs/digits.md."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from bursts import Figures
from models import Array

BATCH = 120
FIRST_RATE = 0.003
AUTOENCODER_EPOCHS, HEAD_EPOCHS, LAST_EPOCHS = 1, 2, 5


@dataclass
class Digits:
    images: Array  # [count, 28, 28]
    labels: Array

    @staticmethod
    def read(folder: Path, part: str, count: int | None) -> "Digits":
        def content(name: str, header: int) -> Array:
            file = min(folder.glob(f"{part}-{name}-*"))
            data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
            return np.frombuffer(data, np.uint8, offset=header)

        images = content("images", 16).reshape(-1, 28, 28)[:count]
        return Digits(images.astype(np.float32) / 255, content("labels", 8)[:count].astype(np.int64))


def schedule(count: int, epochs: int) -> tuple[Array, Array]:
    """Each update's images and rate."""
    random = np.random.default_rng(epochs)
    batches = np.concatenate([random.permutation(count) for _ in range(epochs)]).reshape(-1, BATCH)
    return batches, np.linspace(FIRST_RATE, 0, len(batches), endpoint=False, dtype=np.float32)


def figures(seconds: float, accuracy: float, images: int) -> Figures:
    if accuracy < (0.98 if images >= 60_000 else 0.5):
        raise ValueError(f"wrong result: the test accuracy is only {accuracy}")
    return {"median_us": seconds * 1e6, "accuracy": accuracy}
