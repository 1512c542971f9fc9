"""From entities' text to tokens: words, runs of words, and runs of characters, each as a hash."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rootward.evidence.arrays import Array, places_in_runs
from rootward.graph.text import TEXT
from rootward.graph.vocabulary import Vocabulary

_MOST_CHARACTERS = 1000  # of a definition
_MOST_NAME_CHARACTERS = 200
# These scripts put no spaces between words, so each character counts as one.
_UNSPACED = r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\pM*)"
# Common English endings. Other languages meet through their runs of characters and their prefixes.
_ENDING = r"^(\D{3,}?)s*(?:ies|es|ed|ing|e|y|s)$"
# English words that end a noun phrase. In other languages, a definition is one long phrase.
_ARTICLES = "a an the any some"
_FUNCTION_WORDS = (
    "about are as at be between by can for from has have in into is of on that to used where which "
    "who whose with within without"
)
_NOUN = r"^\D{3,}$"
_PREFIX = 5
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Words(NamedTuple):
    """The words of some texts, in order."""

    rows: Array  # the text that each is in
    stems: Array  # hashes
    prefixes: Array  # hashes of their first letters
    spellings: pa.Array

    @property
    def positions(self) -> Array:
        return places_in_runs(self.rows)

    def phrase_ends(self) -> Array:
        """For the last word of a noun phrase, that phrase's number in its text, from 1; else 0."""
        is_content = ~self._among(f"{_FUNCTION_WORDS} {_ARTICLES}")
        goes_on = np.append(is_content[1:] & (np.diff(self.rows) == 0), False)[: len(self.rows)]
        counts = np.cumsum(is_last := is_content & ~goes_on)
        return np.asarray(
            is_last * (counts - (counts - is_last)[self.rows.searchsorted(self.rows)])
        )

    def are_modifiers(self) -> Array:
        """Whether each word is followed by a noun of its phrase, as "digit" is in "digit tendon".

        A number or a letter is no noun, so "digit" is the head of "digit 3".
        """
        is_content = ~self._among(f"{_FUNCTION_WORDS} {_ARTICLES}")
        is_noun = is_content & np.asarray(pc.match_substring_regex(self.spellings, _NOUN))
        nouns, phrases = np.cumsum(is_noun), np.cumsum(~is_content | (self.positions == 0))
        return np.asarray(nouns[np.searchsorted(phrases, phrases, "right") - 1] > nouns)

    def follow_of(self) -> Array:
        """Whether each word comes after "of", or after "of" and an article."""
        follows = np.roll(self._among("of"), 1)
        return np.asarray(follows | np.roll(follows & self._among(_ARTICLES), 1))

    def _among(self, words: str) -> Array:
        return np.asarray(pc.is_in(self.spellings, pa.array(words.split(), TEXT)))


def names_of(entities: Vocabulary) -> pa.Array:
    """Each entity's name; or else the words of its id, less any that hold a digit."""
    names = entities.names
    if names is not None and not names.null_count:
        return names
    ids = pc.replace_substring_regex(entities.id_column, r"^[a-z]+://.*[/#]|^[A-Za-z]+:(\S)", r"\1")
    ids = pc.replace_substring_regex(ids, r"\pL*\pN[\pL\pN]*", " ")
    ids = pc.replace_substring_regex(ids, r"(\p{Ll})(\p{Lu})", r"\1 \2")
    return ids if names is None else pc.coalesce(names, ids)


def definitions_of(entities: Vocabulary) -> pa.Array:
    """Without the ids that they cite, such as PO:0006001."""
    if entities.definitions is None:
        return pa.array([], TEXT)
    return pc.replace_substring_regex(entities.definitions, r"\b[A-Za-z]+:\d{3,}\b", "")


def _normalised(texts: pa.Array, most: int) -> pa.Array:
    """Lower case, with one space between words and none around them."""
    texts = pc.utf8_slice_codeunits(texts.cast(TEXT).fill_null(""), 0, most)
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKC"))
    others = r"[^a-z0-9]+" if _is_ascii(texts) else r"[^\pL\pM\pN]+"
    return pc.utf8_trim(pc.replace_substring_regex(texts, others, " "), " ")


def _is_ascii(texts: pa.Array) -> bool:
    """A Unicode class takes milliseconds to compile, which is most of the cost of one new term."""
    return not pc.string_is_ascii(texts).false_count


def words_of(texts: pa.Array) -> Words:
    spaced = _normalised(texts, _MOST_CHARACTERS)
    if not _is_ascii(spaced):
        spaced = pc.replace_substring_regex(spaced, _UNSPACED, r" \1 ")
    lists = pc.split_pattern(spaced, " ")
    is_word = pc.not_equal(spellings := pc.list_flatten(lists), "")
    spellings = spellings.filter(is_word)
    coded = spellings.dictionary_encode()
    stems = pc.replace_substring_regex(coded.dictionary, _ENDING, r"\1")
    prefixes, places = pc.utf8_slice_codeunits(stems, 0, _PREFIX), np.asarray(coded.indices)
    rows = np.asarray(pc.list_parent_indices(lists).filter(is_word))
    return Words(rows, _hashes(stems)[places], _hashes(prefixes)[places], spellings)


def character_runs(names: pa.Array) -> tuple[Array, Array]:
    """(rows, hashes) of every 3 and 4 characters in a row, with a space around each name."""
    cleaned = _normalised(names, _MOST_NAME_CHARACTERS).to_pylist()
    rows, codes = _code_points([f" {name} " for name in cleaned])
    found = [(rows[starts], hashes) for size, starts, hashes in runs(rows, codes, 4) if size > 2]
    return np.concatenate([rows for rows, _ in found]), np.concatenate([h for _, h in found])


def runs(rows: Array, hashes: Array, longest: int) -> Iterator[tuple[int, Array, Array]]:
    """For each length from 1: (length, starts, hashes) of the runs that lie within one row."""
    starts, combined = np.arange(len(rows)), np.zeros(len(rows), np.uint64)
    for length in range(1, longest + 1):
        inside = rows[np.minimum(starts + length - 1, len(rows) - 1)] == rows[starts]
        inside &= starts + length <= len(rows)
        starts = starts[inside]
        combined = combined[inside] * _MULTIPLIER + hashes[starts + length - 1]
        yield length, starts, combined


def whole_rows(rows: Array, hashes: Array) -> tuple[Array, Array]:
    """(rows, hashes) with one hash for each row, the same that `runs` gives for all of it."""
    present, starts = np.unique(rows, return_index=True)
    from_end = np.searchsorted(rows, rows, "right") - 1 - np.arange(len(rows))
    return present, np.add.reduceat(hashes * _MULTIPLIER ** from_end.astype(np.uint64), starts)


def _code_points(texts: list[str]) -> tuple[Array, Array]:
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32).astype(np.uint64)
    return np.repeat(np.arange(len(texts)), list(map(len, texts))), codes


def _hashes(words: pa.Array) -> Array:
    """The same on every machine and in every run. No word may be empty."""
    hashes = whole_rows(*_code_points(words.to_pylist()))[1] * _MULTIPLIER
    return hashes ^ (hashes >> np.uint64(29))
