"""Starts the wheel's `fascicle` program. It lies outside the package, so that a command need not wait for NumPy."""

import os
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path


def nvidia_folders() -> list[Path]:
    """The folders in which the package looks for NVRTC and cuBLAS, found without importing it."""
    package = find_spec("fascicle")
    if package is None or package.origin is None:
        return []
    return runpy.run_path(str(Path(package.origin).with_name("_nvidia.py")))["library_folders"]()


def main() -> None:
    folders = [*map(str, nvidia_folders()), os.environ.get("LD_LIBRARY_PATH", "")]
    if any(folders):
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    program = str(Path(__file__).parent / "fascicle/bin/fascicle")
    os.execv(program, [program, *sys.argv[1:]])
