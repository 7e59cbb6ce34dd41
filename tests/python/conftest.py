import os
from pathlib import Path

import numpy as np
import pytest

# JAX would take three quarters of the GPU's memory.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[2]


@pytest.fixture
def cases():
    folder = Path(os.environ.get("FASCICLE_TEST_DATA", ""), "cases")
    if not folder.is_dir():
        pytest.skip("FASCICLE_TEST_DATA names no folder with cases")
    return folder
