#!/usr/bin/env python3
"""Times PyTorch and JAX on fascicle-bench's workloads. Prints a JSON line for each variant.

The mid-size workloads (adam/*, policy/*, score/*, cnn/*, gru/*, elman/adam) and deep/batch run in float32, TF32 and
bf16. They can be varied as in fascicle-bench: adam/64:sizes=20-48-100-3,instances=12,batch=40. The keys are sizes,
width, depth, instances, samples, activation, batch and steps. episodes/* run in the three precisions too, but only in
JAX. The other workloads run in float32.

Each workload has a process for each precision and family of variants. A family's processes compile and check side by
side, and are then timed one at a time. The frameworks choose some kernels by timing them, which other processes
disturb; --jobs 1 avoids that. With FASCICLE_TEST_DATA set, digits trains on its data/mnist.
"""

import argparse
import json
import os
import re
import select
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from bursts import Timer
from digits_recipe import Digits
from midsize import PRECISIONS, SHAPES, Problem, shape_of
from models import DISTINCT, MODELS, Draw, Model

FAMILIES = {"torch": "torch", "compile": "torch", "jax": "jax"}  # and the framework of each
EPISODES = ("episodes/16", "episodes/64", "episodes/few")
ENVIRONMENT = {
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    "TORCHINDUCTOR_COMPILE_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    # The checks make large arrays over and over, and in a virtual machine fresh pages cost more than the arithmetic.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 34),
}


@dataclass
class Case:
    workload: str
    precision: str

    @property
    def midsize(self) -> bool:
        """deep/batch is in both lists. Its float32 model is the one with backprop written out."""
        return self.precision != "float32" or self.workload not in (*MODELS, "digits")

    def runs_in(self, family: str) -> bool:
        return family == "jax" if self.workload in EPISODES else (family, self.workload) != ("compile", "digits")


def variants_of(family: str, model: Model) -> list[tuple[str, str]]:
    """Modes, each with a form of the products."""
    if family == "torch":
        return [("eager", "matmul"), ("graph", "matmul")]
    if family == "compile":
        return [("compile", model.forms[0])]
    return [(mode, form) for mode in (("jit", "unrolled") if model.loops else ("jit",)) for form in model.forms]


def preparations(family: str, case: Case, small: bool) -> dict[str, Callable[[], Timer]]:
    framework, workload = FAMILIES[family], case.workload
    if workload in EPISODES:
        return import_module("episodes_on_jax").preparations(workload, case.precision, small)
    if case.midsize:
        problem = Problem(shape_of(workload).small() if small else shape_of(workload))
        return import_module(f"midsize_on_{framework}").preparations(family, problem, case.precision)
    if workload == "digits":
        folder = Path(os.environ["FASCICLE_TEST_DATA"], "data", "mnist")
        parts = [Digits.read(folder, part, 1200 if small else None) for part in ("train", "t10k")]
        prepare = import_module(f"digits_on_{framework}").prepare
        return {"graph" if framework == "torch" else "scan": partial(prepare, *parts)}
    model = MODELS[workload]
    if small:
        model = replace(model, count=min(model.count, 2 * DISTINCT))
    prepare = partial(import_module(f"on_{framework}").prepare, model, model.arrays(Draw(model.count)))
    return {f"{mode}, {form}": partial(prepare, mode, form) for mode, form in variants_of(family, model)}


def work(family: str, case: Case, small: bool, signal: int) -> None:
    """Writes to the descriptor once it is prepared and once it has timed. Times after a line of input; ends with it."""
    framework = import_module(f"on_{FAMILIES[family]}")

    def report(variant: str, figures: dict[str, Any]) -> None:
        names = asdict(case) | {"framework": framework.VERSION, "device": framework.DEVICE, "variant": variant}
        print(json.dumps(names | figures), flush=True)

    def attempt(variant: str, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:  # noqa: BLE001 - the other variants go on
            traceback.print_exc(limit=-4)
            return report(variant, {"error": str(error)[:300]})

    timers = {variant: attempt(variant, prepare) for variant, prepare in preparations(family, case, small).items()}
    os.write(signal, b".")
    sys.stdin.readline()
    for variant, timer in timers.items():
        if timer and (figures := attempt(variant, timer)):
            report(variant, figures)
    os.write(signal, b".")
    sys.stdin.read()  # the teardown would disturb the next one's timing
    os._exit(0)


class Worker:
    def __init__(self, family: str, case: Case, small: bool) -> None:
        self.names = asdict(case) | {"framework": FAMILIES[family], "variant": family}
        self.signals, theirs = os.pipe()
        command = [sys.executable, __file__, case.workload, "--families", family, "--precisions", case.precision]
        command += ["--worker", str(theirs), *["--small"] * small]
        environment = os.environ | ENVIRONMENT | ({"NVIDIA_TF32_OVERRIDE": "0"} if case.precision == "float32" else {})
        self.process = subprocess.Popen(command, 0, stdin=subprocess.PIPE, pass_fds=[theirs], env=environment)
        os.close(theirs)

    def answers_by(self, deadline: float) -> bool:
        """If it does not, it is ended and reported."""
        in_time = select.select([self.signals], [], [], max(0, deadline - time.monotonic()))[0]
        if in_time and os.read(self.signals, 1):
            return True
        self.process.kill()
        self.process.wait()
        print(json.dumps(self.names | {"error": "its process died" if in_time else "it took too long"}), flush=True)
        return False

    def time(self, patience: float) -> None:
        assert self.process.stdin
        with suppress(BrokenPipeError):
            self.process.stdin.write(b"\n")
        self.answers_by(time.monotonic() + patience)

    def end(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        os.close(self.signals)


def time_family(family: str, cases: list[Case], small: bool, patience: float) -> None:
    start = time.monotonic()
    workers = [Worker(family, case, small) for case in cases]
    ready = [worker for worker in workers if worker.answers_by(start + patience)]
    prepared = time.monotonic()
    for worker in ready:
        worker.time(patience)
    for worker in workers:
        worker.end()
    for worker in workers:
        worker.process.wait()
    print(f"{family}: {prepared - start:.0f} s to prepare, {time.monotonic() - prepared:.0f} to time", file=sys.stderr)


def main() -> None:
    known = [*(MODELS | SHAPES), *EPISODES, *["digits"] * ("FASCICLE_TEST_DATA" in os.environ)]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=known, help=f"by default all: {', '.join(known)}")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES, help="torch is eager and graphs")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the workloads, those whose names contain it")
    parser.add_argument("--small", action="store_true", help="few instances and images, to try it without a GPU")
    parser.add_argument("--jobs", type=int, default=(os.cpu_count() or 1) * 5 // 4, help="processes at once")
    parser.add_argument("--patience", type=float, default=300, help="seconds that a process may prepare, or time")
    parser.add_argument("--worker", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    for workload in set(options.workloads) - set(known):
        if ":" not in workload:
            parser.error(f"unknown workload {workload}; there are {', '.join(known)}")
        try:
            shape_of(workload)
        except ValueError as error:
            parser.error(f"{workload}: {error}")
    cases = [
        Case(workload, precision)
        for workload in options.workloads
        for precision in options.precisions
        if re.search(options.only, workload)
        and (precision == "float32" or workload.partition(":")[0] in (*SHAPES, *EPISODES))
    ]
    if not cases:
        parser.error("none of the chosen workloads runs in the chosen precisions")
    if options.worker:
        return work(options.families[0], cases[0], options.small, options.worker)
    for family in options.families:
        own = [case for case in cases if case.runs_in(family)]
        for first in range(0, len(own), options.jobs):
            time_family(family, own[first : first + options.jobs], options.small, options.patience)


if __name__ == "__main__":
    main()
