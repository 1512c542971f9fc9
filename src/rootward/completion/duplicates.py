"""New ids and terms that look like other spellings of existing ones."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from rootward.graph.vocabulary import Vocabulary

# From these lengths on, one typo and two are allowed for. Shorter texts must match exactly.
_LENGTHS_FOR_TYPOS = (4, 12)
_TILE_PAIRS = 1 << 24
_SHORTEST_DEFINITION, _SHORTEST_MISSPELT = 30, 6  # letters, for a match to count
SAME_NAME = "the same name"
_OF, _PLURAL = re.compile(r" of (?:the |an? )?"), re.compile(r"(?<=[a-z]{4})(?:ies|es|e|s|y)\b")
_WORD, _NOT_A_LETTER = re.compile(r"[^\W_]+|[+<>']"), re.compile(r"[\W_]+")


def near_duplicates(vocabulary: Vocabulary, first_new: int) -> dict[int, int]:
    """For each id from `first_new` on that resembles an earlier one, the number of that one.

    Letter case, punctuation and leading zeros are ignored. A new id may also be a typo or two from
    an id, name or synonym, unless their numbers differ: PO:0025035 is no typo of PO:0025034. A new
    id's name must match exactly.
    """
    if first_new == len(vocabulary):
        return {}
    texts = _texts(vocabulary)
    new = texts[(texts["owner"] >= first_new) & (texts["column"] != "synonyms")]
    texts = texts[texts["digits"].isin(new["digits"])]
    keys, owners, lengths = (texts[name].to_numpy() for name in ("key", "owner", "length"))
    alike, found = texts.groupby("digits").indices, dict[int, int]()
    by_shape: Any = new.groupby(["digits", "length", "typos"])
    for (digits, length, typos), group in by_shape:
        places = alike[digits]
        places = places[np.abs(lengths[places] - length) <= typos]
        for owner, other in _matches(group, keys[places].tolist(), owners[places], int(typos)):
            found.setdefault(owner, other)
    return dict(sorted(found.items()))


def _matches(
    new: pd.DataFrame, keys: list[str], owners: np.ndarray, typos: int
) -> Iterator[tuple[int, int]]:
    """The owner of each new key with that of the closest earlier key, if within `typos` edits."""
    if not typos:
        first = pd.Series(owners).groupby(np.array(keys, object)).min()[new["key"]]
        pairs = zip(new["owner"].tolist(), first.tolist(), strict=True)
        yield from ((owner, other) for owner, other in pairs if other < owner)
        return
    step = max(1, _TILE_PAIRS // len(keys))
    for top in range(0, len(new), step):
        tile = new.iloc[top : top + step]
        numbers = tile["owner"].to_numpy()
        edits = cdist(
            tile["key"].tolist(), keys, scorer=OSA.distance, score_cutoff=typos, dtype=np.uint8
        )
        edits[owners >= numbers[:, None]] = typos + 1
        close = edits.min(1) <= typos
        yield from zip(
            numbers[close].tolist(), owners[edits.argmin(1)[close]].tolist(), strict=True
        )


def _texts(vocabulary: Vocabulary) -> pd.DataFrame:
    """A row for each id, name and synonym, with the number of its owner."""
    tables = []
    for name in ("id_column", "names", "synonyms"):
        if (column := getattr(vocabulary, name)) is None:
            continue
        owners = np.arange(len(column))
        if name == "synonyms":
            column, owners = pc.list_flatten(column), pc.list_parent_indices(column).to_numpy()
        keys = pc.utf8_trim(_replaced(pc.utf8_lower(column), r"[^\pL\pM\pN]+", " "), " ")
        keys = _replaced(keys, r"(^|\D)0+(\d)", r"\1\2")
        # An IRI's namespace says nothing about how likely a typo is.
        local = pc.utf8_length(_replaced(column, r"^.*[/#]", "")).fill_null(0).to_numpy()
        table = {
            "key": keys,
            "digits": pc.utf8_trim(_replaced(keys, r"\D+", " "), " "),
            "length": pc.utf8_length(keys).fill_null(0),
            "typos": np.searchsorted(_LENGTHS_FOR_TYPOS, local, "right") * (name == "id_column"),
            "owner": owners,
        }
        tables.append(pa.table(table).to_pandas().query("length > 0").assign(column=name))
    texts: pd.DataFrame = pd.concat(tables, ignore_index=True)
    return texts


def _replaced(texts: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return pc.replace_substring_regex(texts, pattern, replacement)


def same_terms(
    terms: Vocabulary, entities: Vocabulary, candidates: NDArray[np.int32], may_be_misspelt: Any
) -> dict[int, tuple[int, str]]:
    """For each term that seems to exist among its row of candidates: that entity, and why.

    A typo counts only in a term that `may_be_misspelt`, because it has a word that no entity has.
    "Abaxial side" is no typo of "adaxial side".
    """
    listed = np.unique(candidates[candidates >= 0])
    theirs = dict(zip(listed.tolist(), _wordings(entities.take(listed)), strict=True))
    found = {}
    for row, own in enumerate(_wordings(terms)):
        others = {entity: theirs[entity] for entity in candidates[row].tolist() if entity >= 0}
        if match := _best_match(own, others, may_be_misspelt[row]):
            found[row] = match
    return found


class _Wording(NamedTuple):
    name: str
    labels: dict[str, list[str]]  # the name and the synonyms, each with its words
    definition: str


def _wordings(vocabulary: Vocabulary) -> Iterator[_Wording]:
    """Each text without its spaces, so that "non-vascular" is "nonvascular"."""
    columns = (
        [None] * len(vocabulary) if column is None else column.to_pylist()
        for column in (vocabulary.synonyms, vocabulary.definitions)
    )
    names = vocabulary.labels_of(range(len(vocabulary)))
    for name, synonyms, definition in zip(names, *columns, strict=True):
        labels = {"".join(words): words for words in map(_words, (name, *(synonyms or ())))}
        yield _Wording(next(iter(labels)), labels, _NOT_A_LETTER.sub("", definition or "").lower())


def _words(label: str) -> list[str]:
    """Without case or plurals, and with "cortex of the root" as "root cortex"."""
    parts = reversed(_OF.split(label.casefold(), maxsplit=1))
    return _WORD.findall(_PLURAL.sub("", " ".join(parts)))


def _is_typo(own: list[str], theirs: list[str]) -> bool:
    """One edit, inside one long word. Short words and first letters tell real terms apart."""
    pairs = [(a, b) for a, b in zip_longest(own, theirs, fillvalue="") if a != b]
    if len(pairs) != 1:
        return False
    ((a, b),) = pairs
    is_long = min(len(a), len(b)) >= _SHORTEST_MISSPELT and (a + b).isalpha()
    return is_long and a[0] == b[0] and OSA.distance(a, b) == 1


def _best_match(
    own: _Wording, others: dict[int, _Wording], may_be_misspelt: bool
) -> tuple[int, str] | None:
    # A definition that several entities share is boilerplate, and so is a short one.
    definitions = [other.definition for other in others.values()]
    is_long = len(own.definition) >= _SHORTEST_DEFINITION
    is_distinctive = is_long and definitions.count(own.definition) == 1
    # So is a synonym that several have, as the name of a database's feature may be.
    counts = Counter(label for other in others.values() for label in other.labels)
    labels = {label for label in own.labels if counts[label] == 1 or label == own.name}
    words = own.labels[own.name] if may_be_misspelt else []
    signs: dict[str, Callable[[_Wording], bool]] = {
        SAME_NAME: lambda other: other.name == own.name != "",
        "a name or synonym in common": lambda other: any(labels.intersection(other.labels)),
        "the same definition": lambda other: is_distinctive and other.definition == own.definition,
        "names one letter apart": lambda other: any(
            _is_typo(words, label) for label in other.labels.values()
        ),
    }
    matches = ((n, sign) for sign, shows in signs.items() for n, w in others.items() if shows(w))
    return next(matches, None)
