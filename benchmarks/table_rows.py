"""The rows of docs/tables.md, with the published test MRR of each."""

from typing import Any, NamedTuple

from common import WN18RR

FILES = {"wn18rr": WN18RR, "fb15k-237": "benchmarks/FB15k-237.tar.gz"}
SWEEP = 8, 16, 32, 64, 200
SEEDS = 0, 1, 2


class Row(NamedTuple):
    graph: str
    settings: dict[str, Any]  # the rest come from the `best` recipe
    published: float | None = None
    checked: bool = True  # whether that figure was read in the paper or its authors' repository
    by_relation: bool = False


AT_32 = {
    "roth": (0.473, 0.314),
    "refh": (0.447, 0.312),
    "atth": (0.466, 0.324),
    "murp": (0.465, 0.323),
    "rote": (0.455, 0.307),
    "refe": (0.455, 0.302),
    "atte": (0.456, 0.311),
    "mure": (0.458, 0.313),
}
_CHECKED_AT_32 = {"wn18rr/roth", "wn18rr/rote", "fb15k-237/roth"}
# The model with the best validation MRR at 32 dimensions, and its target for the mean of the seeds.
BEST_AT_32 = {"wn18rr": ("roth", 0.480), "fb15k-237": ("atth", 0.328)}
LARGE = {
    "wn18rr/hake-500": 0.497,
    "wn18rr/mode-500": 0.472,
    "wn18rr/rotate-500": 0.476,
    "wn18rr/roth-500": 0.496,
    "wn18rr/refh-500": 0.461,
    "wn18rr/atth-500": 0.486,
    "fb15k-237/hake-1000": 0.346,
    "fb15k-237/roth-500": 0.344,
    "fb15k-237/atth-500": 0.348,
}
# The best embedding on FB15k-237, and its target within 20 minutes.
BEST_LARGE, BEST_LARGE_TARGET = "fb15k-237/complex-400", 0.365
# The authors' own training. The last row keeps each query's entity in its negatives.
PAPER = {
    "wn18rr/roth-32/paper": ({}, 0.473),
    "wn18rr/rote-32/paper": ({}, 0.455),
    "wn18rr/roth-32/paper-own-anchors": ({"corrupt_anchors": False, "negatives": 50}, None),
}
# At 128 dimensions, where they cost a quarter of what the paper's 500 would.
ABLATIONS = {
    "wn18rr/hake-128/modulus": {"parts": "modulus", "mixture_bias": False},
    "wn18rr/hake-128/phase": {"parts": "phase"},
    "wn18rr/hake-128/no-bias": {"mixture_bias": False},
    "wn18rr/hake-128": {},
}


def _row(name: str, settings: dict[str, Any] | None = None, *rest: Any) -> dict[str, Row]:
    graph, sized = name.split("/")[:2]
    model, dim = sized.split("-")
    return {name: Row(graph, {"model": model, "dim": int(dim)} | (settings or {}), *rest)}


def _rows() -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for model in ("roth", "rote"):
        for dim in SWEEP:
            rows |= _row(f"wn18rr/{model}-{dim}")
    for column, graph in enumerate(FILES):
        for model, published in AT_32.items():
            name = f"{graph}/{model}"
            by_relation = name in ("wn18rr/roth", "wn18rr/rote")
            rows |= _row(f"{name}-32", {}, published[column], name in _CHECKED_AT_32, by_relation)
        for seed in SEEDS[1:]:
            rows |= _row(f"{graph}/{BEST_AT_32[graph][0]}-32/seed-{seed}", {"seed": seed})
    for name, published in LARGE.items():
        rows |= _row(name, {}, published)
    rows |= _row(BEST_LARGE)
    for name, (settings, published) in PAPER.items():
        rows |= _row(name, {"recipe": "paper"} | settings, published)
    for name, settings in ABLATIONS.items():
        rows |= _row(name, settings)
    return rows | _row("wn18rr/roth-32/fixed-c", {"curvature": 1.0})


ROWS = _rows()
