#!/usr/bin/env python3
"""Times PyTorch and JAX on fascicle-bench's workloads. Prints a JSON line for each variant.

The mid-size workloads (adam/*, policy/*, score/*, cnn/*, gru/*, elman/adam) and deep/batch run in float32 and bf16,
and in JAX also in TF32, its default. They can be varied as in fascicle-bench: adam/64:sizes=20-48-100-3,batch=40. The
keys are sizes, width, depth, instances, samples, activation, batch and steps. episodes/* run in the three precisions
too, but only in JAX. The other workloads run in float32.

Each workload has a process for each precision and family of variants. The processes compile and check side by side,
and each is timed while the others are paused. The frameworks choose some kernels by timing them, which other processes
disturb; --jobs 1 avoids that. With FASCICLE_TEST_DATA set, digits trains on its data/mnist.
"""

import argparse
import json
import os
import re
import traceback
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from bursts import Figures, Timer
from digits_recipe import Digits
from midsize import PRECISIONS, SHAPES, Problem, shape_of
from models import DISTINCT, MODELS, Draw, Model
from workers import PROCESSES, Job, results_of

FAMILIES = {"jax": "jax", "compile": "torch", "torch": "torch"}  # and their frameworks; the slowest to compile first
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
        if self.workload in EPISODES or self.precision == "tf32":
            return family == "jax"
        return (family, self.workload) != ("compile", "digits")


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


def prepare(family: str, case: Case, small: bool) -> Callable[[], list[Figures]]:
    """Compiles and checks each variant. One that fails gets its error for figures, and the others go on."""
    if case.precision == "float32":
        os.environ["NVIDIA_TF32_OVERRIDE"] = "0"
    framework = import_module(f"on_{FAMILIES[family]}")

    def attempt(action: Callable[[], Any]) -> Any:
        try:
            return action()
        except Exception as error:  # noqa: BLE001
            traceback.print_exc(limit=-4)
            return {"error": str(error)[:300]}

    timers = {variant: attempt(action) for variant, action in preparations(family, case, small).items()}
    return lambda: [
        {"framework": framework.VERSION, "device": framework.DEVICE, "variant": variant}
        | (attempt(timer) if callable(timer) else timer)
        for variant, timer in timers.items()
    ]


def main() -> None:
    known = [*(MODELS | SHAPES), *EPISODES, *["digits"] * ("FASCICLE_TEST_DATA" in os.environ)]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=known, help=f"by default all: {', '.join(known)}")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES, help="torch is eager and graphs")
    parser.add_argument("--precisions", nargs="+", choices=PRECISIONS, default=PRECISIONS)
    parser.add_argument("--only", default="", metavar="REGEX", help="of the workloads, those whose names contain it")
    parser.add_argument("--small", action="store_true", help="few instances and images, to try it without a GPU")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes that compile at once")
    parser.add_argument("--patience", type=float, default=300, help="seconds that a process may prepare, or time")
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
        for precision in options.precisions
        for workload in options.workloads
        if re.search(options.only, workload)
        and (precision == "float32" or workload.partition(":")[0] in (*SHAPES, *EPISODES))
    ]
    jobs = [
        Job(
            asdict(case) | {"framework": FAMILIES[family], "variant": family},
            partial(prepare, family, case, options.small),
        )
        for family in options.families
        for case in cases
        if case.runs_in(family)
    ]
    if not jobs:
        parser.error("none of the chosen workloads runs in the chosen families and precisions")
    os.environ.update(ENVIRONMENT)
    # All workers share this import. That of torch.compile would start CUDA, which does not survive a fork.
    PROCESSES.set_forkserver_preload([FAMILIES[family] for family in options.families])
    for line in results_of(jobs, options.jobs, options.patience):
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
