#!/usr/bin/env python3
"""Redraws the performance page from a folder of measurements.

It rewrites only what lies between <!-- drawn: NAME --> and <!-- end -->, and leaves alone a region that has no figures.
"""

import argparse
import re
import sys
from pathlib import Path

import size_tables as sizes
import workload_tables as workloads
from measurements import Measurements, write_whole

REGION = re.compile(r"(<!-- drawn: (\S+) -->\n)(?:(?!<!-- drawn).)*?(<!-- end -->)", re.DOTALL)
TABLES = {
    "hardware": workloads.hardware,
    "failures": workloads.failures,
    "gpu": workloads.gpu,
    "midsize": workloads.midsize,
    "cpu": workloads.cpu,
    "peaks": workloads.peaks,
    "gpu-to-cpu": workloads.gpu_to_cpu,
    "overtaking": sizes.overtaking,
    "schedules": sizes.schedules,
    "threads": sizes.threads,
    "tenfold": sizes.tenfold,
    "starting": sizes.starting,
}
PLOTS = {
    "instances.svg": (sizes.instances_plot, "The time of a call by the number of instances"),
    "widths.svg": (sizes.widths_plot, "The time per link by the width of the layers"),
    "online.svg": (sizes.online_plot, "The time per weight and update by the number of weights"),
}


def draw(found: Measurements, page: Path) -> None:
    """The plots go in a folder with the page's name."""
    folder, pictures = page.with_suffix(""), {}

    def content(name: str) -> str:
        if name in TABLES:
            return TABLES[name](found)
        if name not in PLOTS:
            raise ValueError(f"{page}: unknown region {name}; there are {', '.join(TABLES | PLOTS)}")
        plot, description = PLOTS[name]
        pictures[name] = plot(found)
        return pictures[name] and f"![{description}]({folder.name}/{name})"

    def redraw(region: re.Match[str]) -> str:
        if drawn := content(region[2]):
            return f"{region[1]}\n{drawn}\n\n{region[3]}"
        print(f"{region[2]} was not measured, and stays as it is", file=sys.stderr)
        return region[0]

    text = page.read_text("utf-8")
    redrawn, count = REGION.subn(redraw, text)
    if count != text.count("<!-- drawn: "):
        raise ValueError(f"{page}: expected <!-- end --> after each region")
    for name, picture in pictures.items():
        if picture:
            folder.mkdir(exist_ok=True)
            write_whole(folder / name, picture)
    write_whole(page, redrawn)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that measure.py wrote")
    parser.add_argument("--page", type=Path, default=Path(__file__).resolve().parents[2] / "docs" / "performance.md")
    options = parser.parse_args()
    try:
        draw(Measurements.read(options.folder), options.page)
    except (OSError, ValueError) as error:
        sys.exit(f"draw.py: {error}")
