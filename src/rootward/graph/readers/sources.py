"""The entry points: from a path, a benchmark's name or a Python object to facts and terms."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from rootward.errors import InputError
from rootward.graph import benchmarks
from rootward.graph.given_roles import GivenRoles, with_roles
from rootward.graph.graph import Graph
from rootward.graph.readers import files, formats, term_tables
from rootward.graph.readers.assembling import assemble
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.folders import SPLIT_WORDS, read_folder
from rootward.graph.readers.headers import is_header, taxonomy_columns
from rootward.graph.readers.options import ReadOptions, Source
from rootward.graph.readers.table import Table
from rootward.graph.vocabulary import Vocabulary

_TABLE_FORMATS = {".tsv", ".csv", ".txt", ".json", ".jsonl", *files.PARQUET, *files.SPREADSHEETS}


def read_graph(
    source: "Source | None" = None,
    *,
    names: "Source | None" = None,
    roles: GivenRoles | None = None,
    **options: Any,
) -> Graph:
    """Read a graph. `Graph.readings` of the result says what was read, and what was left out.

    Args:
        source: A file, folder, archive or benchmark's name; a DataFrame, an Arrow table, a list of
            triples or of dicts, or a NetworkX graph; or a dict of any of these with the keys
            train, valid and test. The default is the bundled sample.
        names: A table with the columns id, name, definition, synonyms and type, or some of them;
            or a mapping of ids to names.
        roles: What relations mean, as in `{"sub_category": "is_a", "near": "symmetric"}`.
        **options: `columns`, `header`, `separator`, `encoding` and `sheet`, for a table that
            could be read in several ways.

    Returns:
        The graph. It has `valid` and `test` facts only if the source came split.
    """
    how = ReadOptions.from_keywords(options)
    source = benchmarks.SAMPLE if source is None else source
    if (
        isinstance(source, str)
        and source.lower() in benchmarks.BENCHMARKS
        and not Path(source).exists()
    ):
        source = benchmarks.fetch(source.lower())
    graph = assemble(_read_splits(source, how))
    if names is not None:
        graph = add_names(graph, names, how, add_entities=not graph.is_split)
    return graph if roles is None else with_roles(graph, roles)


def read_edges(source: Source, options: ReadOptions, *, may_be_new: bool = True) -> Edges:
    """The facts of a source that has no splits, in their order and with their repeats."""
    splits = _read_splits(source, options, may_be_new)
    if len(splits) > 1:
        raise InputError(f"Give one set of facts, and not the splits {', '.join(splits)}.")
    return splits["train"]


def _read_splits(source: Any, options: ReadOptions, may_be_new: bool = True) -> dict[str, Edges]:
    if isinstance(source, Mapping) and any(source.keys() & words for words in SPLIT_WORDS.values()):
        return _read_given_splits(source, options)
    if not isinstance(source, str | os.PathLike):
        with _explained("the source"):
            return {"train": formats.read_object(source, options, may_be_new=may_be_new)}
    with _explained(source):
        if (path := _existing(source)).is_dir():
            return read_folder(path, str(path), options)
        if files.is_archive(path):
            with files.unpacked(path) as folder:
                return read_folder(folder, path.name, options)
        with files.opened(path, path.name, options.encoding) as file:
            return {"train": formats.read_file(file, options, may_be_new=may_be_new)}


def _read_given_splits(parts: Mapping[str, Any], options: ReadOptions) -> dict[str, Edges]:
    split_of = {word: split for split, words in SPLIT_WORDS.items() for word in words}
    named = [split_of.get(key, "") for key in parts]
    if "" in named or "train" not in named or len(set(named)) < len(named):
        raise InputError(
            f"Splits are called train, valid and test, and train is needed. These are "
            f"{', '.join(map(str, parts))}."
        )
    splits = {}
    for split, part in zip(named, parts.values(), strict=True):
        splits[split] = read_edges(part, options, may_be_new=split == "train")
        if not isinstance(part, str | os.PathLike):
            splits[split].reading.source += f" for {split}"
    return splits


def add_names(
    graph: Graph, names: Source, how: ReadOptions, *, add_entities: bool = False
) -> Graph:
    """The graph with the text from a table of terms, or from a mapping of ids to names."""
    if (listed := term_tables.from_mapping(names)) is not None:
        return term_tables.with_terms(graph, listed, "the names", 0 if add_entities else None)
    with open_table(names, ReadOptions(encoding=how.encoding)) as table:
        listed = term_tables.terms_of(table, need_ids=True)
    prefixed = term_tables.in_space(listed.id_column, term_tables.id_space_of(table))
    if prefixed is not listed.id_column and pc.is_in(prefixed, graph.entities.id_column).true_count:
        listed = replace(listed, id_column=prefixed)
    # A first row that names none of the graph's ids may be a header of unusual names.
    first_new = 0 if table.has_header is not None or term_tables.find_term_header(table) else 1
    return term_tables.with_terms(graph, listed, table.where, first_new if add_entities else None)


def read_terms(source: Source, options: ReadOptions) -> Vocabulary:
    """A table with the columns id, name, definition, synonyms and type, or some of them.

    The result has a row for each term, in the table's order. A term without an id has its name as
    its id.
    """
    with open_table(source, options) as table:
        return term_tables.terms_of(table, need_ids=False)


def lists_terms(source: Source, options: ReadOptions) -> bool:
    """Whether it is a table whose header says that it holds terms, and no facts or parents."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).expanduser()
        if not (path.is_file() and files.format_of(path) in _TABLE_FORMATS):
            return False
    if isinstance(source, Iterator) or options.columns or options.header is False:
        return False
    with suppress(InputError), open_table(source, options) as table:
        if header := term_tables.find_term_header(table):
            cells = next(cells for line, cells in table.preview if line == header[0])
            is_plain = bool({"name", "definition"} & {cell.strip().lower() for cell in cells})
            return is_plain and not (is_header(cells) or taxonomy_columns(cells))
    return False


@contextmanager
def open_table(source: Source, options: ReadOptions) -> Iterator[Table]:
    if not isinstance(source, str | os.PathLike):
        yield formats.object_table(source, options)
        return
    path = _existing(source)
    with _explained(source), files.opened(path, path.name, options.encoding) as file:
        yield formats.file_table(file, options)


def _existing(source: str | os.PathLike[str]) -> Path:
    if (path := Path(source).expanduser()).exists():
        return path
    beside = [str(other) for other in path.parent.glob("*")]
    close = get_close_matches(str(path), beside, 1)
    close += get_close_matches(str(path).lower(), benchmarks.BENCHMARKS, 1)
    hint = f"Did you mean {' or '.join(close)}?" if close else "Check the path."
    if not close and not path.suffix and len(path.parts) == 1:
        hint = f"The benchmarks that can be named are {', '.join(benchmarks.BENCHMARKS)}."
    raise InputError(f"There is no file or folder {path}. {hint}")


@contextmanager
def _explained(source: object) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError as error:
        raise InputError(f"{source} holds {error.object!a:.80}, which is not Unicode.") from None
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror or error}.") from None
