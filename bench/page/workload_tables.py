"""The page's regions on the standard workloads. Each is empty if what it needs was not measured."""

from measurements import Measurements
from tables import Cell, code, number, percent, ratio, table

PLACES = {"cuda": "GPU", "threads": "all threads", "cpu": "one thread", "avx2": "AVX2 thread", "fann": "FANN"}


def workloads(found: Measurements, where: str) -> list[str]:
    return [name for (name,) in found.matching(rf"(?!sweep/|online/|growth/|start/|peak/|midsize/)(.+)/{where}")]


def our_time(found: Measurements, name: str) -> float | None:
    return found.get(name) or ratio(found.get(name, "seconds"), 1e-6)


def fastest_peer(found: Measurements, workload: str) -> tuple[float | None, str | None]:
    times = [(found.get(f"{workload}/peer/{name}"), name) for (name,) in found.matching(f"{workload}/peer/(.+)")]
    return min(times, default=(None, None))


def floor(found: Measurements, workload: str, where: str) -> float | None:
    """The microseconds of a call's arithmetic or of its bytes at the device's peak, whichever is more."""
    needs = [
        ratio(found.get(f"{workload}/{where}", kind), found.get(f"peak/{where}", f"{kind}/s"))
        for kind in ("flops", "bytes")
    ]
    return max((seconds * 1e6 for seconds in needs if seconds), default=None)


def hardware(found: Measurements) -> str:
    frameworks = {found.get(name, "framework") for (name,) in found.matching("(.+/peer/.+)")}
    parts = [("GPU", "gpu"), ("its driver", "driver"), ("CPU", "cpu")]
    rows = [[title, found.machine.get(key)] for title, key in parts]
    return table(["part", "what was measured"], [*rows, ["peers", ", ".join(sorted(frameworks)) or None]])


def gpu(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for workload in workloads(found, "cuda"):
        if found.get(f"midsize/{workload}/cuda"):  # that table has it
            continue
        cuda, opencl = our_time(found, f"{workload}/cuda"), our_time(found, f"{workload}/opencl")
        peer, variant = fastest_peer(found, workload)
        framework = variant and variant.split()[0]
        rows.append([code(workload), cuda, opencl, floor(found, workload, "cuda"), peer, framework, ratio(peer, cuda)])
    return table(["workload", "CUDA", "OpenCL", "floor", "peer", "which", "CUDA's speed over it"], rows)


def midsize(found: Measurements) -> str:
    def ours(workload: str, where: str) -> float | None:
        return ratio(found.get(f"midsize/{workload}/{where}"), 1000)

    def peer(workload: str, precision: str) -> float | None:
        times = [found.get(name) for (name,) in found.matching(f"(midsize/{workload}/{precision}/.+)")]
        return ratio(min(times, default=None), 1000)

    rows: list[list[Cell]] = []
    for (name,) in found.matching("midsize/(.+)/cuda"):
        row: list[Cell] = [code(name)]
        for where, precision in (("cuda", "float32"), ("cuda/bf16", "bf16")):
            row += [ours(name, where), peer(name, precision), ratio(peer(name, precision), ours(name, where))]
        rows.append([*row, peer(name, "tf32"), ours(name, "opencl")])
    beside = ["peer", "our speed over it"]
    return table(["workload", "float32", *beside, "bf16", *beside, "JAX in TF32", "OpenCL"], rows)


def rate(found: Measurements, workload: str, where: str) -> float | None:
    return ratio(found.get(f"{workload}/{where}", "links/s"), 1e9)


def cpu_peer(found: Measurements, workload: str) -> float | None:
    return rate(found, workload, "fann") or rate(found, workload, "fuzzylite")


def cpu(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for workload in workloads(found, "cpu"):
        one, peer = rate(found, workload, "cpu"), cpu_peer(found, workload)
        reading = percent(ratio(one, rate(found, workload, "read")))
        rows.append([code(workload), one, ratio(one, peer), reading])
    return table(
        ["workload", "billion links a second", "speed over the peer", "of the speed of reading the weights"], rows
    )


def peaks(found: Measurements) -> str:
    rows: list[list[Cell]] = [
        [PLACES[where], *(ratio(found.get(f"peak/{where}", figure), 1e9) for figure in ("flops/s", "bytes/s"))]
        for where in ("cuda", "threads", "cpu")
    ]
    return table(["device", "GFLOP/s", "GB/s"], rows)


def speedup(found: Measurements, faster: str, slower: str) -> Cell:
    """The ratio of two rates, with the range that the rounds' lowest and highest times allow."""
    middle = ratio(found.get(faster, "links/s"), found.get(slower, "links/s"))
    if not middle or not (found.get(faster, "lowest_us") and found.get(slower, "lowest_us")):
        return middle

    def bound(faster_time: str, slower_time: str) -> str:
        shifts = [
            found.get(name, time) / found.get(name) for name, time in ((faster, faster_time), (slower, slower_time))
        ]
        return number(middle * shifts[1] / shifts[0], 2)

    return f"{number(middle)} ({bound('highest_us', 'lowest_us')}-{bound('lowest_us', 'highest_us')})"


def gpu_to_cpu(found: Measurements) -> str:
    pairs = (("cuda", "cpu"), ("cuda", "threads"), ("threads", "cpu"))
    rows: list[list[Cell]] = [
        [code(name), *(speedup(found, f"{name}/{faster}", f"{name}/{slower}") for faster, slower in pairs)]
        for name in workloads(found, "cuda")
    ]
    return table(["workload", "GPU over one thread", "GPU over all threads", "all threads over one"], rows)


def failures(found: Measurements) -> str:
    rows = [[code(name), error[:120]] for name, error in found.failures.items()]
    return table(["failed", "with"], rows) or "Every benchmark and every peer's variant passed its check."
