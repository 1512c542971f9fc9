"""`rootward inspect`"""

from typing import Any

import rootward
from rootward.cli import options
from rootward.cli.option_groups import GraphReading
from rootward.cli.printing import print_columns, print_json, print_text

_STRUCTURE = (
    *("triples", "hierarchy", "curvature", "cardinality", "symmetry"),
    *("depth", "roots", "cycles", "inverse"),
)


def _role(row: dict[str, Any]) -> str:
    return ", ".join(word for word in row["role"] if not word.startswith("inverse:"))


def inspect(
    graph: options.GraphSource, reading: GraphReading, as_json: options.Json = False
) -> None:
    """Say what a graph holds, and how hierarchical it is."""
    facts = reading.read(graph)
    found = rootward.inspect(facts)
    if as_json:
        return print_json(found)
    for source in facts.readings:
        print_text(f"Read {source}.")
    print_text(f"{facts.describe()}.\n")
    rows = sorted(found["by_relation"].values(), key=lambda row: -row["triples"])
    cells = [[row["name"], *(row[key] for key in _STRUCTURE), _role(row)] for row in rows]
    print_columns(["relation", *_STRUCTURE, "role"], cells)
    if found["curvature"] is not None:
        print_text(
            f"\nThe graph's curvature is {found['curvature']:.2f}. Lower is more like a tree."
        )
    return print_text(f"Suggested model: {found['suggested_model']}, because {found['reason']}.")
