"""Folders of files: given splits, tables of nodes and edges, and lists that number the ids."""

import re
from dataclasses import replace
from pathlib import Path

import pyarrow.compute as pc

from rootward.errors import InputError
from rootward.graph.readers import files
from rootward.graph.readers.edges import Edges, join
from rootward.graph.readers.formats import file_table, read_file
from rootward.graph.readers.headers import id_space
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.table import whole_columns
from rootward.graph.readers.term_tables import id_space_of, in_space, terms_from, terms_of
from rootward.graph.vocabulary import Vocabulary

SPLIT_WORDS = {
    "train": {"train", "training"},
    "valid": {"valid", "validation", "val", "dev"},
    "test": {"test", "testing"},
}
_NODE_WORDS = {"nodes", "node", "vertices"}
_EDGE_WORDS = {"edges", "edge", "relationships", "rels"}
# Lists of numbers and ids: which vocabulary each is for, and its columns of numbers and of ids.
_NUMBERINGS = {
    "entities.dict": ("entities", (0, 1)),
    "relations.dict": ("relations", (0, 1)),
    "entity2id.txt": ("entities", (1, 0)),
    "relation2id.txt": ("relations", (1, 0)),
}


def read_folder(folder: Path, where: str, options: ReadOptions) -> dict[str, Edges]:
    """Each split's facts. A lone file, or tables of nodes and edges, are one split."""
    paths = _files_in(folder)
    data = [path for path in paths if _may_hold_facts(path)]

    def read(path: Path, **table_options: bool) -> Edges:
        with files.opened(path, f"{where}/{path.name}", options.encoding) as file:
            return read_file(file, options, **table_options)

    headers = {path: _first_line(path) for path in data}
    nodes = [p for p in data if _is_node_table(p, headers[p])] if len(data) > 1 else []
    others = [path for path in data if path not in nodes]
    links = [p for p in others if _words(p) & _EDGE_WORDS or ":START_ID" in headers[p]]
    spaces = {id_space(cell) for line in headers.values() for cell in re.split("[,;\t]", line)}
    id_spaces = len(spaces - {""}) > 1
    if "train" in (chosen := _split_files(others, where)):
        splits = {s: read(path, may_be_new=s == "train") for s, path in chosen.items()}
    elif len(others) == 1 or links:
        first, *rest = (read(path, id_spaces=id_spaces) for path in links or others)
        splits = {"train": _as_one(first, rest)}
        tables = [_read_nodes(path, where, options, id_spaces) for path in nodes]
        first.declared.entities = Vocabulary.joined([first.declared.entities, *tables])
    else:
        raise InputError(
            f"{where} has no train file. Give one file of facts, or a folder or archive with files "
            "named like train.tsv, valid.tsv and test.tsv, or like nodes.tsv and edges.tsv."
        )
    is_openke = "train" in chosen and "2id" in chosen["train"].name
    for path in paths:
        if path.name in _NUMBERINGS and ("2id" in path.name) == is_openke:
            _apply_numbering(path, splits["train"], options)
    return splits


def _files_in(folder: Path) -> list[Path]:
    """The folder's own files if they hold a training split, and otherwise its subfolders' too."""
    own, nested = (
        [p for p in sorted(folder.glob(glob)) if p.is_file() and not files.is_hidden(p.parts[-2:])]
        for glob in ("*", "*/*")
    )
    return own if any(_split_of(path) == "train" for path in own) else own + nested


def _may_hold_facts(path: Path) -> bool:
    return not (
        files.format_of(path) in (".md", ".dict", ".py", ".pickle")
        or path.name in _NUMBERINGS
        or re.match("readme|licen[cs]e", path.name.lower())
    )


def _words(path: Path) -> set[str]:
    return set(re.split(r"[^a-z0-9]+", path.name.lower().replace("2id", "")))


def _first_line(path: Path) -> str:
    """Of a CSV or TSV file, where Neo4j says what the file holds."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(1 << 16)


def _is_node_table(path: Path, header: str) -> bool:
    if _split_of(path):
        return False
    is_named_so = _words(path) & _NODE_WORDS and not _words(path) & _EDGE_WORDS
    return bool(is_named_so or re.search(r":ID\b", header))


def _split_of(path: Path) -> str | None:
    return next((split for split, names in SPLIT_WORDS.items() if _words(path) & names), None)


def _split_files(paths: list[Path], where: str) -> dict[str, Path]:
    found = {}
    for split, words in SPLIT_WORDS.items():
        matches = [path for path in paths if _split_of(path) == split]
        for stems in (words, {f"{word}2id" for word in words}):  # the plainest name wins
            matches = [p for p in matches if p.name.lower().split(".")[0] in stems] or matches
        if len(matches) > 1:
            names = " and ".join(path.name for path in matches)
            raise InputError(f"{where} has several {split} files: {names}. Keep one of them there.")
        if matches:
            found[split] = matches[0]
    return found


def _as_one(first: Edges, rest: list[Edges]) -> Edges:
    for other in rest:
        first.reading.absorb(other.reading)
        first.declared.roles |= other.declared.roles
    return replace(join([first, *rest]), declared=first.declared)


def _read_nodes(path: Path, where: str, options: ReadOptions, id_spaces: bool) -> Vocabulary:
    with files.opened(path, f"{where}/{path.name}", options.encoding) as file:
        table = file_table(file, ReadOptions(encoding=options.encoding))
        terms = terms_of(table, need_ids=table.width > 1)
    space = id_space_of(table) if id_spaces else ""
    return replace(terms, id_column=in_space(terms.id_column, space))


def _apply_numbering(path: Path, train: Edges, options: ReadOptions) -> None:
    """The facts hold either the listed ids or, with those ids as their names, the numbers."""
    kind, columns = _NUMBERINGS[path.name]
    with files.opened(path, path.name, options.encoding) as file:
        table = file_table(file, ReadOptions(encoding=options.encoding))
        if table.width < 2:
            raise InputError(f"{path.name} needs two columns, with a tab between them.")
        numbers, ids = whole_columns(table, 1, columns)
    # OpenKE's first line is a count.
    is_entry = pc.and_(pc.not_equal(numbers, ""), pc.not_equal(ids, ""))
    terms = terms_from({"ids": numbers.filter(is_entry), "names": ids.filter(is_entry)})
    used = getattr(train.without_unused(), kind)
    if pc.is_in(used, terms.id_column).false_count or not pc.is_in(used, terms.names).false_count:
        terms = Vocabulary("entity", terms.names)
    setattr(train.declared, kind, Vocabulary.joined([getattr(train.declared, kind), terms]))
