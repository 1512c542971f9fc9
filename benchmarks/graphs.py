"""Generated graphs, of any size."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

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


_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]


def _word(number: int) -> str:
    """A made-up word of three syllables or more, different for each number."""
    syllables = []
    while number or len(syllables) < 3:
        number, last = divmod(number, len(_SYLLABLES))
        syllables.append(_SYLLABLES[last])
    return "".join(syllables)


def _ontology_facts(terms: int, relations: int, hub: bool) -> list[list[tuple[str, int]]]:
    """Each term's (relation, tail) pairs, its first parent first.

    Siblings mostly agree on their other facts, so the structure alone predicts those.
    """
    random = np.random.default_rng(0)
    parents = (np.arange(terms) * random.uniform(0.1, 0.3, terms)).astype(int)
    family_tails = random.integers(terms, size=terms)
    family_relations = random.integers(relations, size=terms)
    facts: list[list[tuple[str, int]]] = [[]]
    for term, (second, part, other) in enumerate(random.random((terms - 1, 3)), start=1):
        parent = parents[term]
        pairs = [("is_a", parent)]
        if second < 0.15 and parent:
            pairs.append(("is_a", parent - 1))
        if part < 0.7 and (whole := family_tails[parent] % (parent + 1)) != parent:
            pairs.append(("part_of", whole))
        if other < 0.7 and family_tails[parent] != term:
            pairs.append((f"relation_{family_relations[parent]}", family_tails[parent]))
        if hub and term > 1:
            pairs.append(("member_of", 1))
        facts.append(pairs)
    return facts


def write_ontology(
    path: Path,
    terms: int,
    definition_words: int = 15,
    relations: int = 3,
    hub: bool = False,
    names: Literal["distinct", "identical", "none"] = "distinct",
) -> None:
    """An OBO file from which a ranker and a placer can learn.

    A term's id is `T:` and its number in seven digits. Its name is a word of its own and its
    parent's word. Half of the definitions name the parent; their other words follow Zipf's law.

    Args:
        relations: How many there are besides `is_a` and `part_of`.
        hub: Whether every term is also a `member_of` term 1.
        names: With "identical", all terms have one name and only the definitions differ. With
            "none", there is no text.
    """
    random, facts = np.random.default_rng(1), _ontology_facts(terms, relations, hub)
    words = np.array([_word(number) for number in range(2 * terms)], object)
    own_names = [
        f"{words[term]} {words[pairs[0][1]] if pairs else 'root'}"
        for term, pairs in enumerate(facts)
    ]
    with path.open("w", encoding="utf-8") as file:
        file.write("format-version: 1.2\n")
        for term, pairs in enumerate(facts):
            lines = ["", "[Term]", f"id: T:{term:07}"]
            if names != "none":
                kind = own_names[pairs[0][1]] if pairs and random.random() < 0.5 else "thing"
                filler = " ".join(words[terms + random.zipf(1.2, definition_words) % terms])
                name = own_names[term] if names == "distinct" else "unnamed term"
                lines += [f"name: {name}", f'def: "A {kind} that is {words[term]}, {filler}." []']
            for relation, tail in pairs:
                tag = "is_a:" if relation == "is_a" else f"relationship: {relation}"
                lines.append(f"{tag} T:{tail:07}")
            file.write("\n".join(lines) + "\n")


# Each is called with the path of an `.obo` file and a number of terms.
ONTOLOGIES: dict[str, Callable[[Path, int], None]] = {
    "long_definitions": partial(write_ontology, definition_words=150),
    "hub": partial(write_ontology, hub=True),
    "many_relations": partial(write_ontology, relations=1000),
    "no_names": partial(write_ontology, names="none"),
    "identical_names": partial(write_ontology, names="identical"),
}
