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


def floor(found: Measurements, workload: str, where: str) -> tuple[float | None, str | None]:
    """The microseconds of a call's arithmetic or of its bytes at the device's peak, whichever is more, and which."""
    needs = {
        kind: ratio(found.get(f"{workload}/{where}", kind), found.get(f"peak/{where}", f"{kind}/s"))
        for kind in ("flops", "bytes")
    }
    return max(((seconds * 1e6, kind) for kind, seconds in needs.items() if seconds), default=(None, None))


def hardware(found: Measurements) -> str:
    frameworks = {found.get(name, "framework") for (name,) in found.matching("(.+/peer/.+)")}
    parts = [("GPU", "gpu"), ("its driver", "driver"), ("CPU", "cpu")]
    rows = [[title, found.machine.get(key)] for title, key in parts]
    return table(["part", "what was measured"], [*rows, ["peers", ", ".join(sorted(frameworks)) or None]])


def gpu(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for workload in workloads(found, "cuda"):
        cuda, opencl = our_time(found, f"{workload}/cuda"), our_time(found, f"{workload}/opencl")
        peer, variant = fastest_peer(found, workload)
        if variant:
            variant = variant.split()[0] + variant[variant.index(":") + 1 :]  # with no version
        rows.append([code(workload), cuda, opencl, peer, floor(found, workload, "cuda")[0], ratio(peer, cuda), variant])
    return table(["workload", "CUDA", "OpenCL", "peer", "floor", "CUDA's speed, times the peer's", "the peer"], rows)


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
    beside = ["peer", "our speed, times its"]
    return table(["workload", "float32", *beside, "bf16", *beside, "peer in TF32", "OpenCL"], rows)


def rate(found: Measurements, workload: str, where: str) -> float | None:
    return ratio(found.get(f"{workload}/{where}", "links/s"), 1e9)


def cpu_peer(found: Measurements, workload: str) -> float | None:
    return rate(found, workload, "fann") or rate(found, workload, "fuzzylite")


def cpu(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for workload in workloads(found, "cpu"):
        one, peer = rate(found, workload, "cpu"), cpu_peer(found, workload)
        reading = percent(ratio(one, rate(found, workload, "read")))
        rows.append([code(workload), one, rate(found, workload, "threads"), peer, ratio(one, peer), reading])
    shares = ["one thread, times the peer", "of the speed of only reading the weights"]
    return table(["workload", "one thread", "all threads", "peer", *shares], rows)


def losses(found: Measurements) -> str:
    """Where we are not 5% ahead, which runs differ by."""
    speeds = [
        (ratio(fastest_peer(found, name)[0], our_time(found, f"{name}/cuda")), name, "CUDA")
        for name in workloads(found, "cuda")
    ]
    speeds += [
        (ratio(rate(found, name, "cpu"), cpu_peer(found, name)), name, "CPU") for name in workloads(found, "cpu")
    ]
    compared = sorted((speed, name, device) for speed, name, device in speeds if speed)
    rows: list[list[Cell]] = [[code(name), device, speed] for speed, name, device in compared if speed < 1.05]
    if compared and not rows:
        return f"None: the closest is {code(compared[0][1])}, at {number(compared[0][0])} times its peer's speed."
    return table(["workload", "on", "our speed, times the peer's"], rows)


def peaks(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for where in ("cuda", "threads", "cpu"):
        row: list[Cell] = [PLACES[where]]
        for figure in ("flops/s", "bytes/s"):
            peak = found.get(f"peak/{where}", figure)
            row += [ratio(peak, 1e9), None if where == "cuda" else ratio(found.get("peak/cuda", figure), peak)]
        rows.append(row)
    return table(["device", "arithmetic, GFLOP/s", "the GPU's, times it", "memory, GB/s", "the GPU's, times it"], rows)


def gpu_to_cpu(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for workload in workloads(found, "cuda"):
        bound = floor(found, workload, "cuda")[1]
        row: list[Cell] = [code(workload), bound and {"flops": "arithmetic", "bytes": "memory"}[bound]]
        for where in ("cpu", "threads"):
            row.append(ratio(rate(found, workload, "cuda"), rate(found, workload, where)))
            row.append(ratio(found.get("peak/cuda", f"{bound}/s"), found.get(f"peak/{where}", f"{bound}/s")))
        rows.append(row)
    return table(["workload", "floor set by", "times one thread", "by the peaks", "times all", "by the peaks"], rows)


def failures(found: Measurements) -> str:
    rows = [[code(name), error[:120]] for name, error in found.failures.items()]
    return table(["failed", "with"], rows) or "Every benchmark and every peer's variant passed its check."
