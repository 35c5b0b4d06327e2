"""Samples and tables, as Markdown."""

import math
import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


class Samples:
    """One figure for each round. Arithmetic pairs the rounds, so a ratio is taken within each."""

    def __init__(self, rounds: Sequence[float]) -> None:
        self.rounds = rounds

    def _paired(self, other: "Samples | float", by: Callable[[float, float], float]) -> "Samples":
        others = other.rounds if isinstance(other, Samples) else [other] * len(self.rounds)
        return Samples([by(a, b) for a, b in zip(self.rounds, others, strict=True)])

    def __add__(self, other: "Samples | float") -> "Samples":
        return self._paired(other, operator.add)

    def __mul__(self, other: "Samples | float") -> "Samples":
        return self._paired(other, operator.mul)

    def __truediv__(self, other: "Samples | float") -> "Samples":
        return self._paired(other, lambda a, b: a / b if b else math.inf)

    def __str__(self) -> str:
        median = figure(statistics.median(self.rounds))
        least, most = figure(min(self.rounds)), figure(max(self.rounds))
        return median if least == most else f"{median} ({least} to {most})"


def figure(value: float) -> str:
    """Three significant digits, but never an exponent."""
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:.0f}"  # Adding 0 drops the sign of -0.0.
    decimals = 0 if isinstance(value, int) else 2 - math.floor(math.log10(abs(value)))
    return f"{value:,.{max(0, decimals)}f}"


@dataclass
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    @classmethod
    def of(cls, title: str, figures: Mapping[str, Mapping[str, Samples]]) -> "Table":
        """A row for each case, and a column for each figure, headed by its name."""
        rows = [[case, *row.values()] for case, row in figures.items()]
        return cls([title, *next(iter(figures.values()))], rows)

    def __str__(self) -> str:
        cells = [[str(cell) for cell in row] for row in (self.header, *self.rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells)
