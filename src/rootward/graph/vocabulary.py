"""A graph's entities or relations: their ids, numbered from 0, and the text that describes them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from rootward.errors import InputError, UnknownNameError
from rootward.graph.facts import spread
from rootward.graph.ids import Ids
from rootward.graph.iris import OBO, obo_id, obo_iri
from rootward.graph.text import TEXT, TEXT_LIST, all_nfc, nfc, normalised, unescape_formulas

# What `Vocabulary.lookup` gives for a text that stands for no one id.
UNKNOWN, AMBIGUOUS, OBSOLETE = -1, -2, -3

COLUMNS = {
    "names": TEXT,
    "definitions": TEXT,
    "synonyms": TEXT_LIST,
    "types": TEXT_LIST,
    "former_ids": TEXT_LIST,
    "iris": TEXT,
}

# Where a text is looked for, in order: the column, and how the text is spelled for it.
_SEARCHES = (
    ("id_column", "as given"),
    ("id_column", "normalised"),
    ("iris", "normalised"),
    ("id_column", "OBO IRI"),
    ("iris", "OBO IRI"),
    ("id_column", "OBO id"),
    ("former_ids", "normalised"),
    ("names", "normalised"),
    ("names", "lower case"),
    ("synonyms", "normalised"),
    ("synonyms", "lower case"),
    ("id_column", "unescaped"),
)
_SHORTLIST = 200
_FEW = 16
_MOST_LISTED = 20


@dataclass(frozen=True)
class Vocabulary:
    kind: Literal["entity", "relation"]
    id_column: pa.Array  # for the library; `ids` is the same for users
    # Each of these has a row for each id, null where the id has none. None means that no id has.
    names: pa.Array | None = None
    definitions: pa.Array | None = None
    synonyms: pa.Array | None = None  # lists of text
    types: pa.Array | None = None  # lists of text
    former_ids: pa.Array | None = None  # lists of text
    iris: pa.Array | None = None  # as the source states them, where the id is not the IRI itself
    # The ids of obsolete terms, which have no number, each with the ids that replaced it.
    obsolete: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def ids(self) -> Ids:
        """The ids in the order of their numbers, as a sequence of strings."""
        return Ids(self.id_column)

    def __len__(self) -> int:
        return len(self.id_column)

    @property
    def columns(self) -> dict[str, pa.Array]:
        """Those of the optional columns that it has."""
        return {name: column for name in COLUMNS if (column := getattr(self, name)) is not None}

    def described_by(self, other: "Vocabulary", *, overwrite: bool = True) -> "Vocabulary":
        """With the text that `other` has for the same ids.

        Where both have a value, `overwrite` says whether the other's is taken.
        """
        columns: dict[str, Any] = {}
        places = pc.index_in(self.id_column, other.id_column) if other.columns else None
        for name, column in other.columns.items():
            found, own = column.take(places), getattr(self, name)
            if found.null_count < len(found):
                choices = (found, own) if overwrite else (own, found)
                columns[name] = found if own is None else pc.coalesce(*choices)
        return replace(self, **columns, obsolete={**other.obsolete, **self.obsolete})

    def with_ids(self, ids: pa.Array) -> "Vocabulary":
        """With these new ids after its own."""
        columns: dict[str, Any] = {
            name: pa.concat_arrays([column, pa.nulls(len(ids), column.type)])
            for name, column in self.columns.items()
        }
        ids = pa.concat_arrays([self.id_column, ids.cast(self.id_column.type)])
        return replace(self, id_column=ids, **columns)

    @classmethod
    def joined(cls, parts: Sequence["Vocabulary"]) -> "Vocabulary":
        """The parts' ids one after another, with their text."""
        whole = cls(parts[0].kind, pa.concat_arrays([part.id_column for part in parts]))
        for part in parts:
            whole = whole.described_by(part, overwrite=False)
        return whole

    def take(self, numbers: Any) -> "Vocabulary":
        """These ids, with their text."""
        numbers = np.asarray(numbers, np.int64)
        columns: dict[str, Any] = {
            name: column.take(numbers) for name, column in self.columns.items()
        }
        return replace(self, id_column=self.id_column.take(numbers), **columns)

    def ids_of(self, numbers: Any) -> list[str]:
        return _texts(self.id_column, numbers)

    def labels_of(self, numbers: Any) -> list[str]:
        """Names, and ids where there are none."""
        if self.names is None:
            return self.ids_of(numbers)
        if None not in (names := _texts(self.names, numbers)):
            return names
        return [name or id_ for name, id_ in zip(names, self.ids_of(numbers), strict=True)]

    def numbers_of(self, ids: Iterable[str]) -> NDArray[np.int64]:
        """The number of each exact id, or −1. Unlike `lookup`, only its first call scans them."""
        return np.array([self.ids.index(id_) if id_ in self.ids else -1 for id_ in ids], np.int64)

    def label_of(self, id_: str) -> str:
        """An id's name. Without one, or if it is unknown, the id itself."""
        return self.labels_of([self.ids.index(id_)])[0] if id_ in self.ids else id_

    def lookup(self, texts: pa.Array | Sequence[str]) -> NDArray[np.int64]:
        """Each text's number, or else UNKNOWN (−1), AMBIGUOUS (−2) or OBSOLETE (−3).

        The first of these that matches decides: id, IRI, former id, name, name in any letter case,
        synonym. Surrounding space and the Unicode form of accents do not matter.
        """
        # A repeated text is searched for once, since it may be the name of many ids.
        encoded = _as_array(texts).dictionary_encode("encode")
        texts = encoded.dictionary
        found = np.full(len(texts), UNKNOWN)
        for places, numbers in self._matches(texts):
            found[places] = numbers
            found[places[found[places] != numbers]] = AMBIGUOUS
        if self.obsolete and len(missing := np.flatnonzero(found == UNKNOWN)):
            obsolete = [self._obsolete_id(text) for text in texts.take(missing).to_pylist()]
            found[missing[[id_ is not None for id_ in obsolete]]] = OBSOLETE
        return np.asarray(found[encoded.indices.to_numpy()])

    def find_all(self, texts: pa.Array | Sequence[str]) -> NDArray[np.int64]:
        """As `lookup`, but a text that stands for no one id raises UnknownNameError."""
        texts = _as_array(texts)
        found = self.lookup(texts)
        for place in np.flatnonzero(found < 0)[:1]:
            raise UnknownNameError(self._why_not_found(texts[place].as_py(), found[place]))
        return found

    def find(self, text: str) -> int:
        """The number of one id, name or synonym."""
        return int(self.find_all([text])[0])

    def _matches(self, texts: pa.Array) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """Pairs of a place in `texts` and a number, from the first search that matches the text."""
        open_ = np.arange(len(texts))
        for name, spelling in _SEARCHES:
            if len(open_) and getattr(self, name) is not None:
                column, owners = self._searchable(name, spelling)
                places, rows = _equal_pairs(_spelled(texts.take(open_), spelling), column)
                yield open_[places], rows if owners is None else owners[rows]
                open_ = np.delete(open_, places)

    def _searchable(self, name: str, spelling: str) -> tuple[pa.Array, NDArray[np.int64] | None]:
        """A column's texts; and for a column of lists, the number that each belongs to."""
        if spelling == "as given":
            return getattr(self, name), None
        if (key := (name, spelling == "lower case")) not in self._searched:
            column, owners = getattr(self, name), None
            if COLUMNS.get(name) == TEXT_LIST:
                column, owners = pc.list_flatten(column), pc.list_parent_indices(column).to_numpy()
            # IRIs, and the text of a model in format 1, are stored as their source spelled them.
            self._searched[key] = _spelled(column, spelling) if key[1] else all_nfc(column), owners
        return self._searched[key]

    @cached_property
    def _searched(self) -> dict[tuple[str, bool], tuple[pa.Array, NDArray[np.int64] | None]]:
        return {}

    def _obsolete_id(self, text: str) -> str | None:
        text = nfc(text.strip())
        spellings = text, obo_iri(text), obo_id(text)
        return next((id_ for id_ in spellings if id_ in self.obsolete), None)

    def _why_not_found(self, text: str, outcome: int) -> str:
        if outcome == AMBIGUOUS:
            matches = np.unique(np.concatenate([n for _, n in self._matches(_as_array([text]))]))
            return (
                f"{len(matches)} of the graph's ids have the name {text!r}. Give one of them: "
                + self._describe(matches[:_MOST_LISTED])
            )
        if id_ := self._obsolete_id(text):
            successors = self.obsolete[id_]
            described = " and ".join(
                self._describe([number]) if number >= 0 else successor
                for successor, number in zip(successors, self.lookup(successors), strict=True)
            )
            advice = f"{described} replaced it." if successors else "Its source names no successor."
            return f"The {self.kind} {text!r} is obsolete. {advice}"
        closest = self._closest(text)
        hint = f" The closest: {self._describe(closest)}" if closest else ""
        return f"The graph has no {self.kind} {text!r}.{hint}"

    def _closest(self, text: str) -> list[int]:
        text = text.lower()
        fragments = sorted({text[start : start + 3] for start in range(max(1, len(text) - 2))})
        shortlist: dict[str, int] = {}
        for column in (self.id_column, self.names):
            if column is not None:
                lower = pc.utf8_lower(column).fill_null("")
                # Most fragments in common first, and of those the nearest in length.
                distance = np.abs(pc.utf8_length(lower).to_numpy() - len(text)) / 1000
                for fragment in fragments[:: 1 + len(fragments) // 24]:
                    distance -= np.asarray(pc.match_substring(lower, fragment))
                best = np.argsort(distance, kind="stable")[:_SHORTLIST]
                shortlist |= zip(lower.take(best).to_pylist(), best.tolist(), strict=True)
        close = get_close_matches(text, shortlist, n=5, cutoff=0.5)
        close += sorted((other for other in shortlist if text in other), key=len)
        if not close and len(self) <= _MOST_LISTED:
            return list(range(len(self)))
        return list(dict.fromkeys(shortlist[other] for other in close))[:5]

    def _describe(self, numbers: Any) -> str:
        pairs = zip(self.ids_of(numbers), self.labels_of(numbers), strict=True)
        return ", ".join(id_ if id_ == name else f"{id_} ({name})" for id_, name in pairs)


def _as_array(texts: pa.Array | Sequence[str]) -> pa.Array:
    if isinstance(texts, pa.Array):
        return texts.cast(TEXT)
    for text in texts:
        if not isinstance(text, str):
            raise InputError(f"Ids are text, so that 007 and 7 differ: write {text!r} in quotes.")
    try:
        return pa.array(texts, TEXT)
    except UnicodeError as error:
        raise InputError(f"{error.args[1]!a} is not valid Unicode text.") from None


def _spelled(texts: pa.Array, spelling: str) -> pa.Array:
    if spelling == "as given":
        return texts
    texts = normalised(texts)
    if spelling == "OBO IRI":
        return pc.replace_substring_regex(texts, r"^(\w+):(\w+)$", OBO + r"\1_\2")
    if spelling == "OBO id":
        return pa.array(map(obo_id, texts.to_pylist()), TEXT)
    if spelling == "unescaped":
        return unescape_formulas(texts)
    if spelling == "lower case":
        return pc.utf8_lower(pc.replace_substring(texts, "\u00a0", " "))  # a no-break space
    return texts


def _equal_pairs(texts: pa.Array, column: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Every (place in texts, row of column) that are equal. Only `texts` go into a hash table."""
    if len(texts) == 1:
        rows = np.asarray(pc.indices_nonzero(pc.equal(column, texts[0])), np.int64)
        return np.zeros_like(rows), rows
    encoded = texts.dictionary_encode()
    row_codes = pc.index_in(column, encoded.dictionary).fill_null(-1).to_numpy()
    rows = np.flatnonzero(row_codes >= 0)
    rows = rows[np.argsort(row_codes[rows], kind="stable")]
    codes = encoded.indices.to_numpy()
    places, matches = spread(*(row_codes[rows].searchsorted(codes, s) for s in ("left", "right")))
    return places, rows[matches]


def _texts(column: pa.Array, numbers: Any) -> list[Any]:
    """Arrow's `take` has a fixed cost of some tens of rows, and an answer's reason needs a few."""
    numbers = np.asarray(numbers, np.int64)
    if len(numbers) > _FEW:
        return list(column.take(numbers).to_pylist())
    return [column[number].as_py() for number in numbers.tolist()]
