"""Markdown tables. A figure that was not measured is None, and leaves its cell empty."""

import math
from collections.abc import Iterable, Sequence

Cell = str | int | float | None


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def number(value: float, digits: int = 3) -> str:
    """At least so many significant digits, with no exponent."""
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}")))) if value else 0
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.0%}"


def code(name: str) -> str:
    return f"`{name}`"


def written(cell: Cell) -> str:
    if isinstance(cell, str):
        return " ".join(cell.split()).replace("|", "\\|").replace("<", "&lt;")
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else number(cell)


def table(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Leaves out the rows that have only a name, and the empty columns. With no rows it is nothing."""
    filled = [row for row in rows if any(cell is not None for cell in row[1:])]
    columns = [column for column in zip(header, *filled, strict=True) if any(cell is not None for cell in column[1:])]
    rules = ["---" if any(isinstance(c, str) and c[-1:] != "%" for c in column[1:]) else "---:" for column in columns]
    lines = zip(*([written(column[0]), rule, *map(written, column[1:])] for column, rule in zip(columns, rules)))
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)
