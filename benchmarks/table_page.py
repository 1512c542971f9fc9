"""docs/tables.md, from what tables.py has measured."""

from collections.abc import Iterable
from statistics import mean
from typing import Any

from table_rows import (
    ABLATIONS,
    AT_32,
    BEST_AT_32,
    BEST_LARGE,
    BEST_LARGE_TARGET,
    FILES,
    LARGE,
    PAPER,
    ROWS,
    SEEDS,
    SWEEP,
)

Measured = dict[str, dict[str, Any]]

_INTRODUCTION = """# The papers' tables

`python benchmarks/tables.py DATA [ROW …]` trains the rows, with `--recipe best` unless stated,
and writes this page. A row may be a pattern, such as `'wn18rr/*-32'`; by default all are trained.
[Results](results.md) describes `DATA`, and says which of the papers' claims showed.

Figures are filtered, with both sides pooled, on all test facts; seed 0 unless one is named. A
target is the published MRR less .003. Where that figure was not checked against its source, only
the target is given. Times cover training, validation and the final ranking. On one thread they are
processor time. A row without a time was trained by version 0.1, with the same settings."""


def _table(header: str, rows: Iterable[Iterable[Any]]) -> str:
    lines = [header.split(" | "), ["---"] * (header.count("|") + 1), *rows]
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}".replace("0.", ".", abs(value) < 1).replace("-", "−")
    return "" if value is None else str(value)


def _judged(value: float, target: float) -> str:
    return f"{_cell(target)}: {'met' if value >= round(target, 3) else '**missed**'}"


def _results(measured: Measured, names: Iterable[str], published: bool = True) -> str:
    rows = []
    for name in filter(measured.get, names):
        row, ours = ROWS[name], measured[name]
        taken = f"{ours['seconds']} s" if "seconds" in ours else None
        cells = [f"`{name}`", ours["valid"], ours["mrr"], ours["hits@10"], taken]
        if published:
            target = (
                BEST_LARGE_TARGET if name == BEST_LARGE else row.published and row.published - 0.003
            )
            cells += [
                row.published if row.checked else None,
                target and _judged(ours["mrr"], target),
            ]
        rows.append(cells)
    header = "Row | Validation MRR | Test MRR | Hits@10 | Time"
    return _table(header + " | Published MRR | Target" * published, rows)


def _seeds(measured: Measured) -> str:
    rows = []
    for graph, (model, target) in BEST_AT_32.items():
        first = f"{graph}/{model}-32"
        names = [first, *(f"{first}/seed-{seed}" for seed in SEEDS[1:])]
        if all(name in measured for name in names):
            each = [measured[name]["mrr"] for name in names]
            verdict = _judged(mean(each), target)
            rows.append([f"`{first}`", *each, f"{mean(each):.4f}"[1:], verdict])
    return _table("Row | Seed 0 | Seed 1 | Seed 2 | Mean test MRR | Target", rows)


def _sweep(measured: Measured) -> str:
    def mrr(model: str, dim: int, variant: str = "") -> float | None:
        return measured.get(f"wn18rr/{model}-{dim}{variant}", {}).get("mrr")

    rows = [
        [dim, mrr("roth", dim), mrr("rote", dim), mrr("roth", dim, "/fixed-c")] for dim in SWEEP
    ]
    return _table("Dimensions | RotH | RotE | RotH with c fixed at 1", rows)


def _by_relation(measured: Measured) -> str:
    curved, flat = (
        measured.get(f"wn18rr/{model}-32", {}).get("by_relation", {}) for model in ("roth", "rote")
    )
    rows = [
        [
            f"`{name}`",
            *map(row.get, ("facts", "hierarchy", "curvature", "hits@10")),
            flat[name]["hits@10"],
        ]
        for name, row in sorted(curved.items(), key=lambda item: item[1]["curvature"] or 0)
        if name in flat
    ]
    return _table("Relation | Test facts | Hierarchy | Curvature ξ | RotH | RotE", rows)


def _settings(measured: Measured) -> str:
    alike: dict[tuple[str, str], list[str]] = {}
    for name in filter(measured.get, ROWS):
        settings = ", ".join(f"{key}={value}" for key, value in measured[name]["settings"].items())
        alike.setdefault((measured[name]["hardware"], settings), []).append(f"`{name}`")
    return "\n\n".join(
        f"On {machine}:\n\n"
        + _table(
            "Rows | Settings that differ from `Settings()`",
            (
                [", ".join(names), text]
                for (where, text), names in alike.items()
                if where == machine
            ),
        )
        for machine in dict.fromkeys(machine for machine, _ in alike)
    )


def page(measured: Measured) -> str:
    at_32 = [f"{graph}/{model}-32" for graph in FILES for model in AT_32]
    sections = {
        "32 dimensions": _results(measured, at_32),
        "The best at 32 dimensions, over three seeds": _seeds(measured),
        "Large models": _results(measured, [*LARGE, BEST_LARGE]),
        "With `--recipe paper`": _results(measured, PAPER),
        "HAKE's ablation": _results(measured, ABLATIONS, published=False),
        "Test MRR by dimension, on WN18RR": _sweep(measured),
        "Hits@10 by relation, on WN18RR at 32 dimensions": _by_relation(measured),
        "Hardware and settings": _settings(measured),
    }
    parts = [_INTRODUCTION, *(f"## {title}\n\n{text}" for title, text in sections.items())]
    return "\n\n".join(parts) + "\n"
