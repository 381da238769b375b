"""Writes a table of results for people or for programs."""

from __future__ import annotations

from typing import Any

from .metrics import Estimate
from .run import PRODUCT, Table


def as_markdown(title: str, table: Table, row_per_method: bool = False) -> str:
    columns = {method: table.estimates(method) for method in table.answers}
    rows = [[f"{title} (n={len(table.answers[PRODUCT])})", *columns]]
    rows += [[name, *(cell(name, column[name]) for column in columns.values())] for name in columns[PRODUCT]]
    if row_per_method:
        rows = [list(column) for column in zip(*rows, strict=True)]
    return grid(rows)


def distances_as_markdown(tables: dict[str, dict[str, Estimate]]) -> str:
    head = ["CIE76 distance, or as named", *next(iter(tables.values()))]
    return grid([head, *([title, *(cell("CIE76", x) for x in row.values())] for title, row in tables.items())])


def grid(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(map(str.ljust, row, widths))} |\n" for row in rows)


def as_records(title: str, table: Table) -> list[dict[str, Any]]:
    return [
        {
            "table": title,
            "method": method,
            "count": len(answers),
            "measures": {name: estimate._asdict() for name, estimate in table.estimates(method).items()},
        }
        for method, answers in table.answers.items()
    ]


def cell(measure: str, estimate: Estimate) -> str:
    if measure == "Replies":
        return f"{estimate.value:.1f}"
    digits = 1 if measure.startswith(("Acc", "CIE76")) or measure.endswith("%") else 3
    return "{:.{digits}f} [{:.{digits}f}, {:.{digits}f}]".format(*estimate, digits=digits)
