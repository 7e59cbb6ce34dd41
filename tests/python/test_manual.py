"""Runs the examples, and the code of docs/python.md."""

import importlib.util
import re
import runpy

import pytest


@pytest.mark.parametrize(
    ("example", "last_words"),
    [("sweep", "The best is"), ("pole_balancer", "keeps the pole up"), ("neat_xor", "[1, 1] -> ")],
)
def test_example(root, example, last_words, capsys):
    if example == "neat_xor":
        pytest.importorskip("neat")
    runpy.run_path(str(root / f"examples/{example}.py"))
    assert last_words in capsys.readouterr().out.splitlines()[-1]


@pytest.mark.parametrize("module", ["", "neat", "torch"], ids=["numpy", "neat", "torch"])
def test_the_manual(root, module, tmp_path, monkeypatch):
    if module and not importlib.util.find_spec(module):
        pytest.skip(f"{module} is not installed")
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    first, *blocks = re.findall(r"```python\n(.*?)```", (root / "docs/python.md").read_text(), re.DOTALL)
    chosen = [block for block in blocks if "".join(re.findall(r"^import (neat|torch)$", block, re.MULTILINE)) == module]
    assert chosen
    exec("\n".join([first, *chosen]), {})  # noqa: S102
