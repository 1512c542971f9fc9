"""Columns of text, as Arrow arrays."""

import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
TEXT_LIST = pa.large_list(TEXT)
_SPACE = " \t\r\n\u00a0\ufeff"
_ESCAPED_FORMULA = re.compile(r"'+\s*(=|@|[-+](?!\d+(\.\d+)?$))")


def nfc(text: str) -> str:
    """In Unicode's composed form, so that é is one character however it was typed."""
    return unicodedata.normalize("NFC", text)


def normalised(texts: pa.Array) -> pa.Array:
    """Without surrounding space, and in Unicode's composed form (NFC)."""
    return all_nfc(pc.utf8_trim(texts, _SPACE))


def all_nfc(texts: pa.Array) -> pa.Array:
    non_ascii = pc.invert(pc.string_is_ascii(texts)).fill_null(False)
    composed = [nfc(text) for text in texts.filter(non_ascii).to_pylist()]
    return pc.replace_with_mask(texts, non_ascii, pa.array(composed, TEXT)) if composed else texts


def empty_as_null(texts: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(texts, ""), None, texts)


def split_lists(texts: pa.Array, separator: str) -> pa.Array:
    """Each cell's parts between matches of a regular expression; null where it has none."""
    lists = pc.split_pattern_regex(texts, separator)
    parts = normalised(pc.list_flatten(lists))
    kept = np.asarray(pc.not_equal(parts, ""))
    counts = np.bincount(np.asarray(pc.list_parent_indices(lists))[kept], minlength=len(texts))
    offsets = np.append(0, counts.cumsum())
    return pa.LargeListArray.from_arrays(offsets, parts.filter(kept), mask=pa.array(counts == 0))


def escape_formula(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{value}" if isinstance(value, str) and _ESCAPED_FORMULA.match(f"'{value}") else value


def unescape_formulas(texts: pa.Array) -> pa.Array:
    """The inverse of `escape_formula`."""
    marked = pc.starts_with(texts, "'").fill_null(False)
    if not marked.true_count:
        return texts
    plain = [
        text[1:] if _ESCAPED_FORMULA.match(text) else text
        for text in texts.filter(marked).to_pylist()
    ]
    return pc.replace_with_mask(texts, marked, pa.array(plain, TEXT))
