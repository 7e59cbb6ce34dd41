"""Finds NVRTC and cuBLAS in NVIDIA's wheels, whose folders the dynamic loader does not search."""

from importlib.machinery import PathFinder
from pathlib import Path

# CUDA 13's wheels share one folder, and CUDA 12's have one each.
_LAYOUTS = ("cu[0-9]*/lib", "cuda_nvrtc/lib", "cublas/lib")


def library_folders() -> list[Path]:
    """In the order of `sys.path`. Nothing is imported or loaded."""
    package = PathFinder.find_spec("nvidia")
    roots = (package and package.submodule_search_locations) or []
    return [folder.absolute() for root in roots for layout in _LAYOUTS for folder in sorted(Path(root).glob(layout))]
