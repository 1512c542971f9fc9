"""Generated graphs, of any size."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv


def write_hierarchy(
    path: Path, entities: int, facts: int, relations: int = 20, prefix: str = "entity_"
) -> None:
    """A random tree, and facts of the other relations that lead to near relatives."""
    random = np.random.default_rng(0)
    parents = (np.arange(entities) * random.uniform(0.1, 0.3, entities)).astype(np.int32)
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    schema = pa.schema([(name, pa.string()) for name in ("head", "relation", "tail")])
    with csv.CSVWriter(path, schema, write_options=options) as writer:
        for start in range(0, facts, 500_000):
            number = np.arange(start, min(start + 500_000, facts))
            in_tree = number < entities
            heads = np.where(in_tree, number, random.integers(entities, size=len(number)))
            kinds = np.where(
                in_tree, 0, random.integers(1, max(2, relations), len(number)) % relations
            )
            near = (parents[heads] + random.integers(1, 1000, len(number))) % entities
            columns = (
                (prefix, heads),
                ("relation_", kinds),
                (prefix, np.where(in_tree, parents[heads], near)),
            )
            texts = [
                pc.binary_join_element_wise(p, pa.array(n).cast(pa.string()), "")
                for p, n in columns
            ]
            writer.write(pa.record_batch(texts, schema=schema))


def write_hub(path: Path, spokes: int) -> None:
    """A hierarchy, every entity of which also belongs to one hub."""
    write_hierarchy(path, spokes, 2 * spokes, 5)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"entity_{number}\tmember_of\thub\n" for number in range(spokes))
