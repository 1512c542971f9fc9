"""A graph's entities as the term browser shows them: their text, their links and their paths.

`Terms.overview`, `search` and `describe` return the JSON values of a term source, which
static/browser.js specifies. `Terms.embedded` returns the data from which static/embedded.js gives
the same answers without a server.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.completion.entities import learned_levels
from rootward.errors import SettingsError
from rootward.graph.facts import Integers, Triples
from rootward.graph.graph import Graph
from rootward.report.taxonomy import Links, Taxonomy
from rootward.trained import Trained, TrainingRecord

MOST_PATHS = 20
_MOST_ROOTS = 500
_MOST_STARTING_TERMS = 12
# The columns of a Vocabulary that are searched, in order of precedence.
_SEARCHED = ("names", "id_column", "synonyms", "former_ids")


class Terms:
    """Searches and describes the entities of a graph.

    `levels` has each entity's learned level, or NaN where the entity has no vector of its own.
    """

    def __init__(self, graph: Graph, levels: NDArray[np.floating] | None = None) -> None:
        self.graph, self.taxonomy = graph, Taxonomy(graph)
        size = len(graph.entities)
        self.levels = np.full(size, np.nan) if levels is None else levels.astype(float).round(4)
        self._degrees = np.bincount(graph.triples[:, 0::2].ravel(), minlength=size)

    def overview(self) -> dict[str, Any]:
        """Where to start: the roots, the largest branches, and the terms with the most facts."""
        return self._overview(np.arange(len(self.graph.entities)))

    def search(self, text: str, limit: int) -> dict[str, Any]:
        """The first `limit` terms with a name, id, synonym or former id that has all the words.

        Exact matches come first, then names before ids before synonyms, then texts that start with
        the query, then the shortest.
        """
        owners, fields, texts, folded = self._searched_texts
        if not (words := _fold(pa.array([text]))[0].as_py().split()):
            return {"total": 0, "terms": []}
        found = np.arange(len(texts))
        for word in dict.fromkeys(words):
            found = found[np.asarray(pc.match_substring(folded.take(found), word))]
        matched, query = folded.take(found), " ".join(words)
        partial = len(_SEARCHED) + 2 * fields[found] + ~np.asarray(pc.starts_with(matched, query))
        quality = np.where(np.asarray(pc.equal(matched, query)), fields[found], partial)
        found = found[np.lexsort((owners[found], np.asarray(pc.utf8_length(matched)), quality))]
        best_of_each = np.sort(np.unique(owners[found], return_index=True)[1])
        shown = found[best_of_each[:limit]]
        terms = self._references(owners[shown])
        definitions = self.graph.entities.definitions
        for term, entity, match in zip(terms, owners[shown], texts.take(shown), strict=True):
            term["match"] = None if match.as_py() in (term["id"], term["name"]) else match.as_py()
            term["definition"] = None if definitions is None else definitions[entity].as_py()
        return {"total": len(best_of_each), "terms": terms}

    def describe(self, entity: int) -> dict[str, Any]:
        """One term with its text, its links and its paths from the roots."""
        paths = list(islice(self._paths(entity), MOST_PATHS + 1))
        return self._references([entity])[0] | {
            **{key: column[0] for key, column in self._details(np.array([entity])).items()},
            "links": [group for group in self._link_groups(entity) if group["terms"]],
            "paths": [self._references(path) for path in paths[:MOST_PATHS]],
            "more_paths": len(paths) > MOST_PATHS,
        }

    def select(self, most: int) -> Integers:
        """Up to `most` entities: the top of the hierarchy first, then those with the most facts."""
        return np.sort(np.lexsort((-self._degrees, self.taxonomy.greatest_depths))[:most])

    def embedded(self, entities: Integers, most_facts: int) -> dict[str, Any]:
        """These entities in columns, with their hierarchy and up to `most_facts` other facts.

        Links and facts are flat lists of places in those columns.
        """
        vocabulary, relations, taxonomy = self.graph.entities, self.graph.relations, self.taxonomy
        place = np.full(len(vocabulary), -1)
        place[entities] = np.arange(len(entities))

        def among(rows: Links | Triples) -> Integers:
            placed = rows.astype(np.int64)
            placed[:, [0, -1]] = place[rows[:, [0, -1]]]
            return np.asarray(placed[(placed >= 0).all(1)])

        facts = among(taxonomy.other_facts)
        busiest = np.argsort(-self._degrees[entities][facts[:, 0::2]].min(1), kind="stable")
        return {
            "id": vocabulary.ids_of(entities),
            "name": None if vocabulary.names is None else vocabulary.labels_of(entities),
            "details": self._details(entities),
            "overview": self._overview(entities),
            "hierarchies": [
                {
                    "up": hierarchy.up,
                    "down": hierarchy.down,
                    "relation": hierarchy.label,
                    "links": among(hierarchy.links).ravel().tolist(),
                }
                for hierarchy in taxonomy.hierarchies
            ],
            "upward": among(taxonomy.upward).ravel().tolist(),
            "relations": relations.labels_of(np.arange(len(relations))),
            "facts": facts[np.sort(busiest[:most_facts])].ravel().tolist(),
            "all_facts": len(facts) <= most_facts,
            "most_paths": MOST_PATHS,
        }

    def _references(self, entities: Any) -> list[dict[str, Any]]:
        ids, names = self.graph.entities.ids_of(entities), self.graph.entities.labels_of(entities)
        return [{"id": id_, "name": name} for id_, name in zip(ids, names, strict=True)]

    def _overview(self, entities: Integers) -> dict[str, Any]:
        def largest(among: Integers, sizes: Integers, most: int) -> list[dict[str, Any]]:
            return self._references(among[np.argsort(-sizes[among], kind="stable")[:most]])

        depths, sizes = self.taxonomy.depths[entities], self.taxonomy.sizes
        roots, branches = entities[depths == 0], entities[(depths > 0) & (sizes[entities] > 1)]
        return {
            "root_count": len(roots),
            "roots": largest(roots, sizes, _MOST_ROOTS),
            "branches": largest(branches, sizes, _MOST_STARTING_TERMS),
            "hubs": largest(entities, self._degrees, _MOST_STARTING_TERMS),
        }

    def _details(self, entities: Integers) -> dict[str, list[Any]]:
        """A column for each detail that any entity of the graph has."""
        vocabulary = self.graph.entities
        texts = {
            "definition": vocabulary.definitions,
            "synonyms": vocabulary.synonyms,
            "types": vocabulary.types,
            "former_ids": vocabulary.former_ids,
        }
        numbers = {
            "depth": (self.taxonomy.depths, pa.int64()),
            "greatest_depth": (self.taxonomy.greatest_depths, pa.int64()),
            "level": (self.levels, pa.float64()),
            "level_percentile": (self._level_percentiles, pa.int64()),
        }
        columns = {key: text.take(entities) for key, text in texts.items() if text is not None}
        for key, (values, type_) in numbers.items():
            if not np.isnan(values).all():
                columns[key] = pa.array(values[entities], type_, from_pandas=True)
        return {key: column.to_pylist() for key, column in columns.items()}

    @cached_property
    def _level_percentiles(self) -> NDArray[np.float64]:
        """The percentage of the learned levels that lie below each one."""
        learned = np.sort(self.levels[~np.isnan(self.levels)])
        below = 100 * np.searchsorted(learned, self.levels) // max(1, len(learned))
        return np.where(np.isnan(self.levels), np.nan, below)

    def _link_groups(self, entity: int) -> Iterator[dict[str, Any]]:
        def group(kind: str, relation: str, others: NDArray[np.integer]) -> dict[str, Any]:
            return {"kind": kind, "relation": relation, "terms": self._references(np.sort(others))}

        for hierarchy in self.taxonomy.hierarchies:
            children, parents = hierarchy.links.T
            yield group(hierarchy.up, hierarchy.label, parents[children == entity])
            yield group(hierarchy.down, hierarchy.label, children[parents == entity])
        facts = self.taxonomy.other_facts
        for kind, own, other in (("outgoing", 0, 2), ("incoming", 2, 0)):
            found = facts[facts[:, own] == entity]
            for relation in np.unique(found[:, 1]):
                (label,) = self.graph.relations.labels_of([relation])
                yield group(kind, label, found[found[:, 1] == relation, other])

    def _paths(self, entity: int) -> Iterator[list[int]]:
        """Each path from a root down to the entity, by a depth-first walk upwards."""
        unfinished = [[entity]]
        while unfinished:
            path = unfinished.pop()
            if parents := self.taxonomy.parents_of(path[0]).tolist():
                unfinished += [[parent, *path] for parent in reversed(parents)]
            elif len(path) > 1:
                yield path

    @cached_property
    def _searched_texts(self) -> tuple[Integers, Integers, pa.Array, pa.Array]:
        """A row for each text: its entity, its place in `_SEARCHED`, itself and its folded form."""
        owners, fields, texts = [], [], []
        for field, name in enumerate(_SEARCHED):
            if (column := getattr(self.graph.entities, name)) is None:
                continue
            is_list = name in ("synonyms", "former_ids")
            rows = pc.list_parent_indices(column) if is_list else np.flatnonzero(column.is_valid())
            owners.append(np.asarray(rows, np.int64))
            fields.append(np.full(len(rows), field))
            texts.append((column.flatten() if is_list else column.drop_null()).cast("large_string"))
        every_text = pa.concat_arrays(texts)
        return np.concatenate(owners), np.concatenate(fields), every_text, _fold(every_text)


def graph_name(record: TrainingRecord) -> str:
    """The name of the file that the graph was read from, or of the folder that held its splits."""
    # An older record has the source only at the start of its first reading.
    source = record.source or next(iter(record.readings), "The graph").partition(" (")[0]
    return PurePath(source).parent.name or PurePath(source).name


def own_levels(trained: Trained) -> NDArray[np.float64] | None:
    """Each entity's learned level, NaN without a vector of its own; None for a model without."""
    try:
        return np.where(trained.has_own_vector, learned_levels(trained.embedding), np.nan)
    except SettingsError:
        return None


def _fold(texts: pa.Array) -> pa.Array:
    """Lower case without accents, with one space for each run of spaces and underscores."""
    unaccented = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}", "")
    spaced = pc.replace_substring_regex(pc.utf8_lower(unaccented), r"[\s_]+", " ")
    return pc.utf8_trim(spaced, " ")
