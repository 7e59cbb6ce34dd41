"""What differs on other machines: where NVIDIA's libraries lie, a thread's CUDA context, and an OpenCL device's limits."""

import ctypes
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fascicle as f
from fascicle._nvidia import library_folders

OCLGRIND = Path("/usr/lib/oclgrind/liboclgrind-rt-icd.so")
needs_cuda = pytest.mark.skipif(all(d.name != "cuda:0" for d in f.devices()), reason="there is no CUDA device")
needs_oclgrind = pytest.mark.skipif(
    not OCLGRIND.exists() or all(d.name != "opencl:0" for d in f.devices()), reason="Oclgrind or OpenCL is missing"
)


def in_new_process(program, **variables):
    command = [sys.executable, "-c", "import numpy as np, fascicle as f\n" + program]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)


def under_oclgrind(program, **variables):
    return in_new_process(program, OCL_ICD_VENDORS=str(OCLGRIND), OCLGRIND_BUILD_OPTIONS="-DON_GPU", **variables)


def test_the_folders_of_cuda_12_and_13_are_found_along_the_path(tmp_path, monkeypatch):
    wanted = [tmp_path / name for name in ("a/nvidia/cu13/lib", "b/nvidia/cuda_nvrtc/lib", "b/nvidia/cublas/lib")]
    for folder in [*wanted, tmp_path / "a/nvidia/cudnn/lib"]:
        folder.mkdir(parents=True)
    monkeypatch.setattr(sys, "path", [str(tmp_path / "none")])
    assert library_folders() == []
    monkeypatch.setattr(sys, "path", [str(tmp_path / "a"), str(tmp_path / "b")])
    assert library_folders() == wanted


@needs_cuda
def test_nvrtc_and_cublas_come_from_their_wheels(tmp_path):
    if not all(any(any(d.glob(name)) for d in library_folders()) for name in ("libnvrtc.so.*", "libcublas.so.*")):
        pytest.skip("NVIDIA's wheels are not installed")
    program = """
f.Batch(f.mlp([2, 5, 1]), device="cuda", schedule="fused").run([[0, 1]])
f.Batch(f.mlp([1024, 1024]), device="cuda", schedule="groups").run(np.zeros((2048, 1024)))
print(open("/proc/self/maps").read())
"""
    ended = in_new_process(program, FASCICLE_CACHE=str(tmp_path))
    assert ended.returncode == 0, ended.stderr
    wheels = [folder.resolve() for folder in library_folders()]
    for name in ("libnvrtc.so", "libnvrtc-builtins.so", "libcublas.so", "libcublasLt.so"):
        (file,) = {word for word in ended.stdout.split() if name in word}
        assert Path(file).parent in wheels


@needs_cuda
def test_a_thread_with_no_cuda_context_is_left_with_none():
    def context():
        current = ctypes.c_void_p()
        assert ctypes.CDLL("libcuda.so.1").cuCtxGetCurrent(ctypes.byref(current)) == 0
        return current.value

    def work():
        seen = [context()]
        batch = f.Batch(f.mlp([2, 4, 1]), 8, device="cuda", schedule="groups")
        seen.append(context())
        for _ in range(3):
            batch.step(np.zeros((8, 2)))
        f.train(batch, [[0, 1]], [1], epochs=3)
        seen.append(context())
        del batch
        return [*seen, context()]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == [None] * 4


@needs_oclgrind
def test_a_device_that_cannot_run_our_kernels_is_not_listed_and_says_why():
    program = (
        "assert not any(d.name.startswith('opencl') for d in f.devices())\nf.Batch(f.mlp([2, 1]), device='opencl')"
    )
    errors = under_oclgrind(program, OCLGRIND_MAX_WGSIZE="128").stderr
    for kind in ("UserWarning", "fascicle.Error"):
        assert (
            f"{kind}: opencl:0 (Oclgrind Simulator (Oclgrind)) cannot be used: its work-groups have at most 128"
            in errors
        )


@needs_oclgrind
def test_a_kernel_that_needs_more_local_memory_than_there_is_is_refused():
    program = (
        "f.Batch(f.mlp([16, 16]), device='opencl', schedule='groups').gradient(np.ones((32, 16)), np.ones((32, 16)))"
    )
    errors = under_oclgrind(program, OCLGRIND_LOCAL_MEM_SIZE="8000").stderr
    assert re.search(r"layer_\w+_kernel needs \d+ bytes of local memory, and there are 8000", errors)
