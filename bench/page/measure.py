#!/usr/bin/env python3
"""Measures what the performance page shows, and writes a JSON file for each part. It builds nothing.

The part peaks needs PyTorch; peers and midsize also need JAX and a GPU. With FASCICLE_TEST_DATA set, digits is timed
too.
"""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import measurements
from measurements import Figures, Results

FRAMEWORKS = Path(__file__).parents[1] / "frameworks"
WORKLOADS = r"((table|ensemble|wide|deep)/[^/]+|swarm/\d+|elman|elman/step|irregular|mamdani/512)"
MIDSIZE = r"((adam|policy|score|gru|episodes|es)/\w+|cnn/(score|adam)|elman/adam|deep/batch)"
ROUNDS = 3  # processes that time each workload on the CPU and on CUDA
KEPT = ("median_us", "links/s", "flops", "bytes", "memory", "seconds", "accuracy", "label")


def output_of(*command: Any, **environment: str) -> str:
    """What it printed, even if it then failed."""
    words = [str(word) for word in command]
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, env=os.environ | environment, check=False).stdout


def figures_in(report: str) -> Results:
    """From Google Benchmark's JSON, entry by entry, since a crash leaves it unfinished."""
    results = {}
    for start in re.finditer(r'\{\s*"name":', report):
        with suppress(json.JSONDecodeError):
            entry = json.JSONDecoder().raw_decode(report, start.start())[0]
            figures = {key: entry[key] for key in KEPT if key in entry}
            results[entry["name"]] = {"error": entry["error_message"]} if "error_message" in entry else figures
    return results


def with_spread(rounds: list[Figures]) -> Figures:
    """The round with the median time, and the lowest and highest times of all. A round that failed stands for all."""
    if failed := [figures for figures in rounds if "error" in figures]:
        return failed[0]
    ordered = sorted(rounds, key=lambda figures: figures["median_us"])
    return ordered[len(ordered) // 2] | {"lowest_us": ordered[0]["median_us"], "highest_us": ordered[-1]["median_us"]}


def peers_on(workloads: list[str], *options: str) -> list[Figures]:
    printed = output_of(sys.executable, FRAMEWORKS / "compare.py", *workloads, *options) if workloads else ""
    lines = [json.loads(text) for text in printed.splitlines() if text.startswith('{"workload"')]
    return [line | {"error": "it found no GPU"} if line.get("device") == "cpu" else line for line in lines]


class Measurer:
    """Each of PARTS is a method."""

    PARTS = ("workloads", "peaks", "peers", "midsize", "online", "growth", "sweeps")

    def __init__(self, programs: Path, only: str, peer_options: list[str]) -> None:
        self.peer_options = peer_options
        self.program, self.bench, self.only = programs / "fascicle", programs / "fascicle-bench", only
        devices = json.loads(output_of(self.program, "devices", "--json"))["devices"]
        self.devices = {device["name"].split(":")[0]: device for device in reversed(devices)}
        self.gpus = [name for name in ("cuda", "opencl") if self.devices.get(name, {}).get("gpu")]
        listed = subprocess.run([self.bench, "--benchmark_list_tests"], capture_output=True, text=True, check=True)
        self.all_names = listed.stdout.split()

    def machine(self) -> Figures:
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        machine = {"cpu": f"{model[1] if model else platform.machine()}, {self.devices['cpu']['description']}"}
        if self.gpus:
            machine["gpu"] = self.devices[self.gpus[0]]["description"]
            with suppress(FileNotFoundError):
                machine["driver"] = output_of(
                    "nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"
                )
        return {key: text.strip() for key, text in machine.items()}

    def names(self, pattern: str) -> list[str]:
        return [name for name in self.all_names if re.fullmatch(pattern, name) and re.search(self.only, name)]

    def run(self, names: list[str], *options: str, **environment: str) -> Results:
        if not names:
            return {}
        command = [str(self.bench), f"--benchmark_filter=^({'|'.join(names)})$", "--benchmark_format=json", *options]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)
        results = figures_in(done.stdout)
        if missing := [name for name in names if name not in results]:  # it died in the first of them
            results[missing[0]] = {"error": f"exit status {done.returncode}: {done.stderr[-200:].strip()}"}
            if len(missing) < len(names):
                results |= self.run(missing[1:], *options, **environment)
        return results

    def time(self, pattern: str, seconds: float) -> Results:
        """One at a time, once all cores have filled the kernel cache."""
        names = self.names(pattern)
        on_gpu = [name for name in names if re.search("/(cuda|opencl)(-other|/bf16)?$", name)]
        jobs = min(os.cpu_count() or 1, 16)
        # Neighbours stay together, as they often share a kernel.
        shares = [[name for k, name in enumerate(on_gpu) if k // 2 % jobs == job] for job in range(jobs)]
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda share: self.run(share, "--check-only"), shares))
        return self.run(names, f"--benchmark_min_time={seconds}")

    def workloads(self) -> Results:
        places = "|".join(["cpu", "threads", "fann", "fuzzylite", "read", *self.gpus])
        results = self.time(f"{WORKLOADS}/({places})", 0.05)
        repeated = self.names(f"{WORKLOADS}/(cpu|threads|cuda)")
        rounds = [results, *(self.run(repeated, "--benchmark_min_time=0.05") for _ in range(ROUNDS - 1))]
        spreads = {name: with_spread([found[name] for found in rounds if name in found]) for name in repeated}
        return results | spreads | self.run(self.names(f"digits/({'|'.join(self.gpus)})"))

    def peaks(self) -> Results:
        lines = map(json.loads, output_of(sys.executable, FRAMEWORKS / "peaks.py").splitlines())
        return {f"peak/{line.pop('where')}": line for line in lines}

    def midsize(self) -> Results:
        """Ours and the peers', in each precision. The names start with midsize/, and a peer's has its precision."""
        ours = self.time(f"{MIDSIZE}/({'|'.join(self.gpus)})(/bf16)?", 0.05)
        workloads = [name.removesuffix("/cuda") for name in ours if re.fullmatch("(?!es/).*/cuda", name)]
        peers = {
            f"{line['workload']}/{line['precision']}/{line['framework']}: {line['variant']}": line
            for line in peers_on(workloads, *self.peer_options)
        }
        return {f"midsize/{name}": figures for name, figures in (ours | peers).items()}

    def peers(self) -> Results:
        workloads = [name.removesuffix("/cuda") for name in self.names(f"({WORKLOADS}|digits)/cuda")]
        lines = peers_on(workloads, *self.peer_options, "--precisions", "float32")
        return {f"{line.pop('workload')}/peer/{line['framework']}: {line['variant']}": line for line in lines}

    def online(self) -> Results:
        return self.time(r"online/\d+/(cpu|cuda|fann)", 0.03)

    def sweeps(self) -> Results:
        return self.time("sweep/.*/(cpu|threads|avx2|cuda|cuda-other)", 0.001)

    def growth(self) -> Results:
        results = self.time("growth/threads/.*", 0.03)
        for name in self.names(r"growth/\w+/10?/(cpu|cuda)|start/graph/(cpu|cuda)"):
            results |= self.run([name], "--benchmark_min_time=0.03")
        for name in self.names("start/kernel/.*"):
            with tempfile.TemporaryDirectory() as cache:
                start = partial(self.run, [name], FASCICLE_CACHE=cache, CUDA_CACHE_DISABLE="1")
                results |= start()
                results[name.replace("kernel", "cached")] = start()[name]
        return results | {"start/xor/cpu": self.xor()}

    def xor(self) -> Figures:
        options = ["--device", "cpu", "--goal", "0.001", "--instances", "8", "--json", "--quiet"]
        with tempfile.TemporaryDirectory() as folder:
            data, model = Path(folder, "xor.csv"), Path(folder, "xor.safetensors")
            data.write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
            seconds = []
            for _ in range(9):
                start = time.perf_counter()
                printed = output_of(self.program, "train", "mlp:2,4,1", data, "-o", model, *options)
                seconds.append(time.perf_counter() - start)
        learnt = printed and json.loads(printed)["stopped"] == "goal"
        return {"seconds": median(seconds)} if learnt else {"error": "it did not learn XOR"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the JSON files")
    parser.add_argument("--programs", type=Path, default=Path("build"), help="holds fascicle and fascicle-bench")
    parser.add_argument("--parts", nargs="+", choices=Measurer.PARTS, default=Measurer.PARTS)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the parts' benchmarks, those that match")
    parser.add_argument("--peers", default="", metavar="OPTIONS", help='for compare.py, as in --peers="--families jax"')
    options = parser.parse_args()
    try:
        measurer = Measurer(options.programs.resolve(), options.only, options.peers.split())
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.error(f"expected working fascicle and fascicle-bench in {options.programs}: {error}")
    options.folder.mkdir(parents=True, exist_ok=True)
    machine, failed = measurer.machine(), False
    for part in options.parts:
        start = time.monotonic()
        results = getattr(measurer, part)()
        if results:
            measurements.write(options.folder / f"{part}.json", machine, results)
        print(f"{part}: {len(results)} results in {time.monotonic() - start:.0f} s", flush=True)
        for name, figures in results.items():
            if "error" in figures:
                failed = True
                print(f"  {name} failed: {figures['error'][:200]}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
