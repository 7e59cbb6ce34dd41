"""The page's regions and plots on how time and memory follow size. Each is empty if it was not measured."""

from measurements import Measurements
from plots import Panel, plot
from tables import Cell, code, percent, ratio, table
from workload_tables import PLACES

CALLS = {
    "run": "run of one sample",
    "loss": "loss",
    "offline": "offline epoch",
    "online": "online epoch",
    "elman": "run of an Elman net",
}
WORST = 5  # the most sizes that are listed


def per_link(found: Measurements, prefix: str, where: str) -> dict[int, float]:
    """In picoseconds."""
    return {size: 1e12 / rate for size, rate in found.series(prefix, where, "links/s").items()}


def schedules(found: Measurements) -> str:
    points = [point for (point,) in found.matching("sweep/(.+)/cuda-other") if found.get(f"sweep/{point}/cuda")]
    if not points:
        return ""
    times = [(found.get(f"sweep/{point}/cuda"), found.get(f"sweep/{point}/cuda-other"), point) for point in points]
    behind = sorted(((auto / other, auto, other, point) for auto, other, point in times if auto > other), reverse=True)
    rows = [
        [code(point), found.get(f"sweep/{point}/cuda", "label").split()[4], auto, other, percent(factor - 1)]
        for factor, auto, other, point in behind[:WORST]
    ]
    close = len(points) - sum(factor > 1.15 for factor, *_ in behind)
    worst = table(["furthest behind", "`auto` takes", "its µs", "the other's", "slower by"], rows)
    return f"`auto` is within 15% of the better schedule at {close} of {len(points)} sizes.\n\n{worst}".strip()


def per_update(found: Measurements, where: str) -> dict[int, float]:
    """In nanoseconds for each weight. A label starts with INSTANCES x SAMPLES."""
    return {
        weights: 1e3 * time / weights / int(found.get(f"online/{weights}/{where}", "label").split()[2].rstrip(":"))
        for weights, time in found.series("online", where).items()
    }


def overtaking(found: Measurements) -> str:
    def ahead_from(gpu: dict[int, float], cpu: dict[int, float]) -> Cell:
        """The size from which the GPU stays ahead."""
        sizes = sorted(gpu.keys() & cpu.keys())
        if not sizes:
            return None
        last_behind = max((size for size in sizes if gpu[size] >= cpu[size]), default=0)
        return next((size for size in sizes if size > last_behind), f"not by {sizes[-1]:,}")

    rows: list[list[Cell]] = []
    sweeps = {f"{title}: instances": f"sweep/{call}/instances" for call, title in CALLS.items()}
    for title, prefix in (sweeps | {"online epoch of one network: weights": "online"}).items():
        on_gpu = found.series(prefix, "cuda")
        rows.append([title, *(ahead_from(on_gpu, found.series(prefix, where)) for where in ("cpu", "threads"))])
    return table(["call and size", "the GPU leads one thread from", "and all threads from"], rows)


def threads(found: Measurements) -> str:
    points = list(found.matching(r"growth/threads/(.+)/(\d+)"))
    counts = sorted({int(count) for _, count in points} - {1})
    rows: list[list[Cell]] = []
    for name in dict.fromkeys(name for name, _ in points):
        one, *more = (found.get(f"growth/threads/{name}/{count}") for count in [1, *counts])
        rows.append([code(name), *(ratio(one, time) for time in more)])
    return table(["workload", *(f"{count} threads" for count in counts)], rows)


def tenfold(found: Measurements) -> str:
    rows: list[list[Cell]] = []
    for axis, where in found.matching(r"growth/(\w+)/10/(\w+)"):
        small, large = (f"growth/{axis}/{times}/{where}" for times in (1, 10))
        growth = [ratio(found.get(large, figure), found.get(small, figure)) for figure in ("median_us", "memory")]
        memory = found.get(large, "memory")
        rows.append([axis, PLACES[where], *growth, ratio(memory, 1e6), ratio(memory, found.get(large, "bytes"))])
    return table(["ten times the", "on", "time, times", "memory, times", "then MB", "times weights and arrays"], rows)


def starting(found: Measurements) -> str:
    cases = {
        "graph": "a listed graph of 10 million links, to its first outputs",
        "kernel": "a first fused kernel, to its first outputs",
        "cached": "the same, from the kernel cache",
        "xor": "`fascicle train` on XOR, from start to exit",
    }
    rows: list[list[Cell]] = [
        [title, *(ratio(found.get(f"start/{case}/{where}", "seconds"), 1e-3) for where in ("cpu", "cuda", "opencl"))]
        for case, title in cases.items()
    ]
    return table(["milliseconds for", "CPU", "CUDA", "OpenCL"], rows)


def instances_plot(found: Measurements) -> str:
    def lines(call: str) -> dict[str, dict[int, float]]:
        return {PLACES[where]: found.series(f"sweep/{call}/instances", where) for where in ("cuda", "cpu", "threads")}

    return plot([Panel(title, "instances", "µs a call", lines(call)) for call, title in CALLS.items()])


def widths_plot(found: Measurements) -> str:
    def lines(call: str) -> dict[str, dict[int, float]]:
        return {PLACES[where]: per_link(found, f"sweep/{call}/width", where) for where in ("cuda", "cpu", "avx2")}

    return plot([Panel(title, "width", "ps a link", lines(call)) for call, title in CALLS.items()])


def online_plot(found: Measurements) -> str:
    lines = {PLACES[where]: per_update(found, where) for where in ("cuda", "cpu", "fann")}
    return plot([Panel("online epoch of one network", "weights", "ns a weight and update", lines)])
