"""The files that measuring writes and drawing reads: JSON with a machine, and figures by benchmark name."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

FORMAT, VERSION = "fascicle-measurements", 1
Figures = dict[str, Any]
Results = dict[str, Figures]


def write_whole(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.part")
    draft.write_text(text, "utf-8")
    draft.replace(file)


def write(file: Path, machine: dict[str, Any], results: Results) -> None:
    write_whole(file, json.dumps({"format": FORMAT, "version": VERSION, "machine": machine, "results": results}) + "\n")


@dataclass
class Measurements:
    machine: dict[str, Any] = field(default_factory=dict)
    results: Results = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(folder: Path) -> "Measurements":
        """All the folder's files. They must come from one kind of machine, as their figures are compared."""
        found = Measurements()
        for file in sorted(folder.glob("*.json")):
            try:
                content = json.loads(file.read_text("utf-8"))
                known = (content["format"], content["version"]) == (FORMAT, VERSION)
            except (ValueError, KeyError, TypeError):
                known = False
            if not known:
                raise ValueError(f"{file}: expected {FORMAT} of version {VERSION}")
            if found.machine and found.machine != content["machine"]:
                raise ValueError(f"{file} is from {content['machine']}, but the files before it from {found.machine}")
            found.machine = content["machine"]
            found.results |= content["results"]
        if not found.machine:
            raise ValueError(f"{folder} holds no measurements")
        found.failures = {name: figures["error"] for name, figures in found.results.items() if "error" in figures}
        found.results = {name: figures for name, figures in found.results.items() if name not in found.failures}
        return found

    def get(self, name: str, figure: str = "median_us") -> Any:
        return self.results.get(name, {}).get(figure)

    def matching(self, pattern: str) -> Iterator[tuple[str, ...]]:
        """The pattern's groups in each name that it matches, in the order of measuring."""
        return (match.groups() for name in self.results if (match := re.fullmatch(pattern, name)))

    def series(self, prefix: str, where: str, figure: str = "median_us") -> dict[int, float]:
        """The figure of each PREFIX/SIZE/WHERE, by size."""
        sizes = sorted(int(size) for (size,) in self.matching(rf"{prefix}/(\d+)/{where}"))
        return {size: self.get(f"{prefix}/{size}/{where}", figure) for size in sizes}
