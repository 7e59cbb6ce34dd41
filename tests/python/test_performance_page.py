import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest


@pytest.fixture
def page(root, tmp_path):
    shutil.copy(root / "tests/samples/measurements-1.json", tmp_path)
    shutil.copy(root / "docs/performance.md", tmp_path)
    return tmp_path / "performance.md"


def draw(root, page):
    command = [sys.executable, root / "bench/page/draw.py", page.parent, "--page", page]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def prose(text):
    return re.sub(r"<!-- drawn.*?<!-- end -->", "", text, flags=re.DOTALL)


def test_drawing_fills_every_region_and_keeps_the_prose(root, page):
    before = page.read_text()
    assert draw(root, page).stderr == ""
    after = page.read_text()
    assert prose(after) == prose(before)
    for expected in [
        "| `swarm/64` | 50.0 | 40.0 | 200 | JAX | 4.00 |",  # the fastest peer, and the arithmetic's floor
        "| `adam/64` | 10.0 | 20.0 | 2.00 | 4.00 | 12.0 | 3.00 |",  # the fastest peer of each precision
        "| `digits` | 500,000 | | 1,500,000 | PyTorch | 3.00 |",
        "| `swarm/64` | 10.0 | 40.0 |",  # FANN ran fewer links
        "| `swarm/64` | 2,000 |",
        "| loss: instances | 16 |",
        "| online epoch of one network: weights | not by 4 |",
        "at 2 of 3 sizes",
        "| `loss/instances/4` | fused | 5.00 | 4.00 | 25% |",
        "| `elman` | 2.00 |",
        "| links | one thread | 10.5 | 11.0 | 1,100 | 1.10 |",
        "| a \\| b &lt;i> |",
    ]:
        assert expected in after
    gpu, cpu = ElementTree.parse(page.parent / "performance/instances.svg").iterfind(".//{*}polyline")
    heights = [[-float(point.split(",")[1]) for point in line.get("points").split()] for line in (gpu, cpu)]
    assert [ours > theirs for ours, theirs in zip(*heights)] == [True, True, False]


def test_a_speedup_has_the_range_that_the_rounds_allow(root, page):
    file = page.parent / "measurements-1.json"
    content = json.loads(file.read_text())
    for where, (lowest, highest) in {"cuda": (0.8, 1.25), "cpu": (0.5, 1)}.items():
        figures = content["results"][f"swarm/64/{where}"]
        figures |= {"lowest_us": lowest * figures["median_us"], "highest_us": highest * figures["median_us"]}
    file.write_text(json.dumps(content))
    draw(root, page)
    assert "| `swarm/64` | 2,000 (800-2,500) |" in page.read_text()


def test_figures_stay_unless_there_are_new_ones(root, page):
    page.write_text(text := "<!-- drawn: gpu -->\nold figures\n<!-- end -->\n")
    file = page.parent / "measurements-1.json"
    file.write_text(file.read_text().replace("/cuda", "/elsewhere"))
    assert "gpu was not measured" in draw(root, page).stderr
    file.write_text(file.read_text().replace('"version": 1', '"version": 2'))
    assert "expected fascicle-measurements of version 1" in draw(root, page).stderr
    assert page.read_text() == text
