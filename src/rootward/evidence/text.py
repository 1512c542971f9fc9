"""Entities' names, synonyms and definitions as sparse matrices, with a row for each entity."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from rootward.evidence import tokens
from rootward.evidence.arrays import Array, Arrays
from rootward.evidence.tokens import Words
from rootward.graph.text import TEXT
from rootward.graph.vocabulary import Vocabulary

Matrices = dict[str, sparse.csr_array]

MOST_ENTITIES = 2_000_000
_LONGEST_MENTION = 6  # words
_SYNONYM = 0.7  # a synonym's weight, beside the name's 1


class _Tokenised:
    """A *label* is a name or a synonym. The names are the first labels, one for each entity."""

    def __init__(self, entities: Vocabulary) -> None:
        self.size, labels = len(entities), tokens.names_of(entities).cast(TEXT)
        self.owners = np.arange(self.size)  # of each label
        self.characters = tokens.character_runs(labels)
        if entities.synonyms is not None:
            labels = pa.concat_arrays([labels, pc.list_flatten(entities.synonyms).cast(TEXT)])
            self.owners = np.append(self.owners, pc.list_parent_indices(entities.synonyms))
        self.labels = tokens.words_of(labels)
        self.phrases = tokens.whole_rows(self.labels.rows, self.labels.stems)
        self.definitions = tokens.words_of(tokens.definitions_of(entities))

    def families(self) -> dict[str, tuple[Array, Array]]:
        """For each kind of token, the entity and the hash of each occurrence."""
        labels, definitions = self.labels, self.definitions
        rows = np.concatenate((self.owners[labels.rows], definitions.rows))
        return {
            "words": (rows, np.concatenate((labels.stems, definitions.stems))),
            "prefixes": (rows, np.concatenate((labels.prefixes, definitions.prefixes))),
            "characters": self.characters,
            "phrases": (self.owners[self.phrases[0]], self.phrases[1]),
        }

    def spellings(self, words: "_Family") -> Arrays:
        """The first spelling of each word, in UTF-8, laid end to end."""
        both = self.labels, self.definitions
        firsts = pc.index_in(words.hashes, pa.array(np.concatenate([w.stems for w in both])))
        chosen = pa.concat_arrays([w.spellings for w in both]).take(firsts)
        starts = np.append(0, np.cumsum(pc.binary_length(chosen))).astype(np.int64)
        data = np.frombuffer("".join(chosen.to_pylist()).encode(), np.uint8).copy()
        return {"starts": starts, "bytes": data}


class _Family(NamedTuple):
    """The known tokens of one kind."""

    hashes: Array  # in rising order; a token's place is its column
    counts: Array  # of the training entities that have it
    entities: Array  # (1,): the number of training entities

    def columns(self, hashes: Array) -> Array:
        """Each token's column, or −1."""
        if 8 * len(hashes) < len(self.hashes):  # too few to pay for a hash table
            places = np.searchsorted(self.hashes[:-1], hashes)
            return np.where(self.hashes[places] == hashes, places, -1)
        return np.asarray(pc.index_in(hashes, pa.array(self.hashes)).fill_null(-1))

    def rarity(self, columns: Array) -> Array:
        """Inverse document frequency, from 0 to 1."""
        counts, total = np.append(self.counts, 0)[columns], self.entities[0] + 2
        return np.asarray(np.log(total / (counts + 1)) / np.log(total))


@dataclass
class Text:
    """The matrices of a graph's entities, and the statistics that encode any others alike.

    | Matrix | Columns | A row holds |
    | --- | --- | --- |
    | characters; words | runs of characters; words | TF-IDF of the name; of all text |
    | name, name prefixes | words; their prefixes | the name's IDF weights, which add up to 1 |
    | labels, label prefixes | the same | 1 for each in the name or a synonym |
    | definition, definition prefixes | the same | 1 for each in the definition |
    | opening | words | those of the definition, weighted less as it goes on |
    | first, last | words | 1 for that word of the name |
    | called | phrases | the entity's name and synonyms |
    | mentions, full mentions | phrases | labels in the definition; those not inside another |
    | genus | words | 1 for the last word of the definition's first noun phrase |
    | head mentions | phrases | mentions that end a noun phrase, the first of them most |
    | mentions after of | phrases | as the whole does in "part of a leaf" |
    | contains, ends with | phrases | others' labels in the name; at its end. By length |
    | modifiers, heads | phrases | those in the name that a noun follows; that none follows |
    """

    families: dict[str, _Family]
    matrices: Matrices
    spellings: Arrays

    @classmethod
    def fit(cls, entities: Vocabulary, is_training: Array) -> Self:
        """Only the entities that `is_training` marks count in the statistics."""
        tokenised, families = _Tokenised(entities), {}
        for name, (rows, hashes) in tokenised.families().items():
            family = _Family(np.sort(pc.unique(hashes)), np.empty(0), np.array([is_training.sum()]))
            has = _matrix(rows, family.columns(hashes), 1, (len(entities), len(family.hashes)))
            families[name] = family._replace(counts=is_training @ has.sign())
        return cls(families, _encode(tokenised, families), tokenised.spellings(families["words"]))

    def encode(self, entities: Vocabulary) -> Matrices:
        """The matrices of any entities, such as new terms. Unknown tokens match nothing."""
        return _encode(_Tokenised(entities), self.families)

    @cached_property
    def sizes(self) -> Array:
        """(entities, 2): the logarithms of 1 + the words in the name, and in the definition."""
        return lengths(self.matrices)

    def spelling(self, word: int) -> str:
        """How a column of the matrices of words is written. Forms of one word share a column."""
        start, stop = self.spellings["starts"][word : word + 2]
        return bytes(self.spellings["bytes"][start:stop]).decode()

    def arrays(self) -> Arrays:
        arrays = {f"{n}.{k}": v for n, f in self.families.items() for k, v in f._asdict().items()}
        arrays |= {f"spellings.{name}": array for name, array in self.spellings.items()}
        for name, matrix in self.matrices.items():
            parts = matrix.data, matrix.indices, matrix.indptr, np.array(matrix.shape)
            arrays |= {f"{name}.{k}": v for k, v in zip(_MATRIX_PARTS, parts, strict=True)}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        def having(part: str) -> list[str]:
            return [key.removesuffix(f".{part}") for key in arrays if key.endswith(f".{part}")]

        families = {
            n: _Family(*(arrays[f"{n}.{k}"] for k in _Family._fields)) for n in having("hashes")
        }
        matrices = {}
        for name in having("shape"):
            data, indices, starts, shape = (arrays[f"{name}.{k}"] for k in _MATRIX_PARTS)
            matrices[name] = sparse.csr_array((data, indices, starts), tuple(shape.tolist()))
            matrices[name].check_format()  # the kernels trust every index
        return cls(families, matrices, {k: arrays[f"spellings.{k}"] for k in ("starts", "bytes")})


_MATRIX_PARTS = "data", "indices", "indptr", "shape"


def has_words(entities: Vocabulary) -> bool:
    """Whether a sample of the entities differ in their words, as ids such as `gene_17` do not."""
    if entities.definitions is not None:
        return True
    sample = np.unique(np.linspace(0, len(entities) - 1, 1000).astype(int))
    words = tokens.words_of(tokens.names_of(entities.take(sample)))
    return bool(
        len(np.unique(tokens.whole_rows(words.rows, words.stems)[1])) > 1 + len(sample) / 20
    )


def lengths(matrices: Matrices) -> Array:
    counts = [np.diff(matrices[name].indptr) for name in ("name", "definition")]
    return np.asarray(np.log1p(np.column_stack(counts)), np.float32)


def _matrix(
    rows: Array, columns: Array, weights: Array | float, shape: tuple[int, int]
) -> sparse.csr_array:
    """Of a token that a row has twice, the higher weight counts. Column −1 is left out."""
    known = columns >= 0
    keys = rows[known].astype(np.int64) * shape[1] + columns[known]
    order = np.argsort(keys, kind="stable")
    keys, values = keys[order], np.broadcast_to(weights, len(known))[known][order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    data = np.maximum.reduceat(values, firsts).astype(np.float32)
    starts = np.searchsorted(keys[firsts], np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
    indices = (keys[firsts] % max(1, shape[1])).astype(np.int32)
    return sparse.csr_array((data, indices, starts), shape)


def _encode(tokenised: _Tokenised, families: dict[str, _Family]) -> Matrices:
    size, labels, definitions = tokenised.size, tokenised.labels, tokenised.definitions
    owners, in_name, matrices = tokenised.owners[labels.rows], labels.rows < size, Matrices()

    def add(name: str, kind: str, rows: Array, columns: Array, weights: Array | float) -> None:
        matrices[name] = _matrix(rows, columns, weights, (size, len(families[kind].hashes)))

    def add_scaled(
        name: str, kind: str, rows: Array, columns: Array, weights: Array, norm: int
    ) -> None:
        """Each row gets length 1. Unknown tokens count in the length, and are then left out."""
        add(name, kind, rows, columns, weights)
        matrix, unknown = matrices[name], columns < 0
        totals = matrix.power(norm).sum(1) + np.bincount(
            rows[unknown], weights[unknown] ** norm, size
        )
        matrix.data /= np.maximum(totals ** (1 / norm), 1e-9).repeat(np.diff(matrix.indptr))

    rows, hashes = tokenised.characters
    columns = families["characters"].columns(hashes)
    add_scaled("characters", "characters", rows, columns, families["characters"].rarity(columns), 2)

    for kind, field, suffix in (("prefixes", "prefixes", " prefixes"), ("words", "stems", "")):
        family = families[kind]
        of_labels = family.columns(getattr(labels, field))
        of_definitions = family.columns(getattr(definitions, field))
        rarity = family.rarity(of_labels)
        add_scaled(f"name{suffix}", kind, owners[in_name], of_labels[in_name], rarity[in_name], 1)
        add("label prefixes" if suffix else "labels", kind, owners, of_labels, 1)
        add(f"definition{suffix}", kind, definitions.rows, of_definitions, 1)

    # From here on the tokens are words. A word's weight in `opening` falls with the rare words that
    # come before it.
    steps = family.rarity(of_definitions)
    before = np.cumsum(steps) - steps
    opening = 1 / (1 + before - before[np.searchsorted(definitions.rows, definitions.rows)])
    add("opening", "words", definitions.rows, of_definitions, opening)
    weights = rarity * np.where(in_name, 1.5, 1), steps * (0.5 + opening)
    rows, columns = np.append(owners, definitions.rows), np.append(of_labels, of_definitions)
    add_scaled("words", "words", rows, columns, np.concatenate(weights), 2)
    positions, counts = labels.positions, np.bincount(labels.rows, minlength=size)[labels.rows]
    for name, chosen in (("first", positions == 0), ("last", positions == counts - 1)):
        add(name, "words", owners[chosen & in_name], of_labels[chosen & in_name], 1)

    phrases = families["phrases"]
    rows, columns = tokenised.phrases[0], phrases.columns(tokenised.phrases[1])
    # A label that several entities share says less of each.
    sharing = np.maximum(np.append(phrases.counts, 0)[columns], 1) ** -0.25
    of_label = np.where(rows < size, 1, _SYNONYM) * sharing
    add("called", "phrases", tokenised.owners[rows], columns, of_label)

    starts, stops, columns = _mentions(definitions, phrases)
    rows, earliness = definitions.rows[starts], opening[starts]
    add("mentions", "phrases", rows, columns, earliness)
    # A mention is full unless it lies inside an earlier or longer one.
    full = stops > np.maximum.accumulate(np.append(0, stops))[:-1]
    add("full mentions", "phrases", rows[full], columns[full], earliness[full])
    ends = definitions.phrase_ends()
    add("genus", "words", definitions.rows[ends == 1], of_definitions[ends == 1], 1)
    last = np.flatnonzero(ends[stops - 1])
    add("head mentions", "phrases", rows[last], columns[last], ends[stops[last] - 1] ** -2.0)
    after = full & definitions.follow_of()[starts] & (definitions.positions[starts] > 0)
    add("mentions after of", "phrases", rows[after], columns[after], earliness[after])

    starts, stops, columns = _mentions(labels, phrases)
    shares = (stops - starts) / counts[starts]
    columns[shares == 1] = -1  # a label does not contain itself
    shares *= np.where(in_name[starts], 1, _SYNONYM)
    add("contains", "phrases", owners[starts], columns, shares)
    at_end = positions[stops - 1] == counts[starts] - 1
    add("ends with", "phrases", owners[starts[at_end]], columns[at_end], shares[at_end])
    modifies = labels.are_modifiers()[stops - 1]
    is_head = ~modifies & ~labels.follow_of()[starts]
    for name, has_role in (("modifiers", modifies), ("heads", is_head)):
        chosen = has_role & in_name[starts]
        add(name, "phrases", owners[starts[chosen]], columns[chosen], 1)
    return matrices


def _mentions(words: Words, phrases: _Family) -> tuple[Array, Array, Array]:
    """(starts, stops, columns) of the runs of words that are labels: by start, longest first."""
    found = []
    for length, starts, hashes in tokens.runs(words.rows, words.stems, _LONGEST_MENTION):
        is_label = (columns := phrases.columns(hashes)) >= 0
        found.append((starts[is_label], starts[is_label] + length, columns[is_label]))
    starts, stops, columns = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(starts * (_LONGEST_MENTION + 1) + starts - stops)
    return starts[order], stops[order], columns[order]
