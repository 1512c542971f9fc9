"""Tables of ids and names, and the research layout's `.dict` files."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from rootward.errors import InputError
from rootward.graph.graph import Graph
from rootward.graph.readers.edges import TEXT
from rootward.graph.readers.tables import Table

Names = tuple[pa.Array, pa.Array]  # ids, and their names


def two_columns(table: Table) -> Names:
    """The columns called id and name, or else the first two. A header names no id, and stays."""
    if table.width < 2:
        raise InputError(f"{table.where} needs two columns: an id and a name.")
    line, header = next(row for row in table.preview if len(row[1]) == table.width)
    columns = [
        next((i for i, cell in enumerate(header) if re.fullmatch(pattern, cell.lower())), -1)
        for pattern in (r"(\w*[_ :])?(id|iri|curie)", r"(\w*[_ ])?(name|label)")
    ]
    batches = list(table.batches(max(line, 1), columns if min(columns) >= 0 else (0, 1)))
    ids, names = (pc.utf8_trim_whitespace(pa.concat_arrays(c)) for c in zip(*batches, strict=True))
    named = pc.not_equal(names, "")
    return ids.filter(named), names.filter(named)


def from_mapping(names: Mapping[str, str]) -> Names:
    return pa.array(map(str, names), TEXT), pa.array(map(str, names.values()), TEXT)


def with_names(graph: Graph, names: Names, where: str) -> Graph:
    entities, relations = graph.entities.named(*names), graph.relations.named(*names)
    if entities is graph.entities and relations is graph.relations:
        raise InputError(
            f"No id in {where} is in the graph, whose ids are like "
            f"{graph.entities.ids[0].as_py()!r}. Its first column must hold the ids, and its "
            "second the names."
        )
    return replace(graph, entities=entities, relations=relations)
