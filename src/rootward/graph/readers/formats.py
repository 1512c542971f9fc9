"""From a file or a Python object to the reader of its format."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from rootward.errors import InputError
from rootward.graph.readers import grids, limits, networks
from rootward.graph.readers.delimited import DelimitedTable
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.fact_tables import read_table
from rootward.graph.readers.files import PARQUET, SPREADSHEETS, File
from rootward.graph.readers.obo import read_obo
from rootward.graph.readers.obographs import read_obographs
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.table import Table

_RDF = {".ttl", ".nt", ".nq", ".trig", ".n3", ".jsonld"}
# These suffixes name a language or XML, and so leave the syntax open.
_MARKUP = {".owl", ".rdf", ".rdfs", ".xml", ".skos", ".ofn", ".owx", ".graphml"}
_JSON_LINES = {".jsonl", ".ndjson"}
_UNSUPPORTED = {
    "OWL Manchester syntax": ".omn",
    "GML": ".gml",
    "GEXF": ".gexf",
    "Graphviz DOT": ".dot .gv",
    "Pajek": ".net",
    "Matrix Market": ".mtx",
    "HDT": ".hdt",
    "TriX": ".trix",
    "Cypher": ".cypher .cql",
    "YAML": ".yaml .yml",
    "HTML": ".html .htm",
    "an SQL database": ".sql .db .sqlite .sqlite3 .duckdb",
    "a Python pickle": ".pkl .pickle .gpickle .pt .pth",
    "an array file": ".npy .npz .h5 .hdf5 .mat .arrow .feather .rds .rdata",
    "a document": ".pdf .doc .docx .odt .numbers",
    "a 7z or RAR archive": ".7z .rar",
}
_XML_ROOT = re.compile(
    r"(?s)(?:\s++|<!--.*?-->|<\?.*?\?>|<!DOCTYPE[^\[>]*+(?:\[.*?\])?\s*>)*+<([\w:.-]+)(\s[^>]*)?>"
)
_FIRST_KEYWORD = re.compile(r"(?:\s++|#.*+)*+(?:Prefix|Ontology)\s*([(:])")
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str)


def read_file(file: File, options: ReadOptions, **table_options: bool) -> Edges:
    if file.format == ".json" and isinstance(document := _json(file.text(), file.where), dict):
        if "graphs" in document:
            options.refuse_unused(file.where)
            return read_obographs(document, file.where)
        links = document.get("edges", document.get("links"))
        if isinstance(links, list) and "@context" not in document:
            return _read_node_link(document, links, file.where, options)
        if not any(key.startswith("@") for key in document):
            raise _unsupported(file.where, "JSON that is not JSON-LD, OBO Graphs, KGX or rows")
    if file.format == ".json" and re.search(r'"@(context|id|graph)"\s*:', file.text()):
        file = file._replace(format=".jsonld")
    if file.format in _MARKUP:
        return _read_markup(file, options)
    if file.format not in {".obo", ".sif", *_RDF}:
        return read_table(file_table(file, options), options, **table_options)
    options.refuse_unused(file.where)
    if file.format == ".obo":
        return read_obo(file.lines(), file.where)
    if file.format == ".sif":
        return networks.read_sif(file)
    return _read_rdf(file.text(), file.format, file.where)


def _read_node_link(
    document: dict[str, Any], links: list[Any], where: str, options: ReadOptions
) -> Edges:
    """KGX's JSON, and the node-link JSON of NetworkX and D3."""
    options.refuse_unused(where, "columns")
    nodes = document.get("nodes", [])
    if not isinstance(nodes, list) or not all(isinstance(item, dict) for item in nodes + links):
        raise InputError(f"Each of the nodes and edges of {where} must be a JSON object.")
    undirected = [document.get("directed") is False]
    return networks.read_network(nodes, links, options, where, "JSON", undirected)


def _read_markup(file: File, options: ReadOptions) -> Edges:
    text = file.xml()
    root, keyword = _XML_ROOT.match(text), _FIRST_KEYWORD.match(text)
    tag, attributes = (root[1].rpartition(":")[2], root[2] or "") if root else ("", "")
    if root and tag in ("RDF", "Ontology") and "/>" not in root[0] and f"</{root[1]}" not in text:
        raise InputError(f"{file.where} is cut short: it has no </{root[1]}>. Get it again.")
    if tag == "graphml":
        options.refuse_unused(file.where, "columns")
        return networks.read_graphml(text, file.where, options)
    options.refuse_unused(file.where)
    if keyword and keyword[1] == ":":
        raise _unsupported(file.where, "OWL Manchester syntax")
    if keyword or file.format == ".ofn":
        return _read_rdf(text, "ofn", file.where)
    if tag == "Ontology" and "rdf:about" not in attributes:
        return _read_rdf(text, "owx", file.where)
    if tag == "RDF" or "rdf-syntax-ns" in attributes:
        return _read_rdf(text, ".rdf", file.where)
    if attributes or (root and ":" not in root[1]):  # a Turtle file may start with <urn:x>
        raise _unsupported(file.where, f"XML with the root <{tag}>")
    return _read_rdf(text, ".ttl", file.where)


def _read_rdf(text: str, syntax: str, where: str) -> Edges:
    from rootward.graph.readers.rdf import SYNTAXES, parse_owl, parse_rdf
    from rootward.graph.readers.rdf_meaning import interpret

    return interpret((parse_rdf if syntax in SYNTAXES else parse_owl)(text, syntax, where), where)


def file_table(file: File, options: ReadOptions) -> Table:
    for name, suffixes in _UNSUPPORTED.items():
        if file.format in suffixes.split():
            raise _unsupported(file.where, name)
    if file.format in SPREADSHEETS:
        options.refuse_unused(file.where, "columns", "header", "sheet")
        return grids.spreadsheet_table(file, options.sheet)
    if file.format not in {".json", *PARQUET, *_JSON_LINES}:
        options.refuse_unused(file.where, "columns", "header", "separator")
        return DelimitedTable(file, options)
    options.refuse_unused(file.where, "columns", "header")
    if file.format in PARQUET:
        return grids.parquet_table(file)
    if file.format == ".json":
        if not isinstance(rows := _json(file.text(), file.where), list):
            raise InputError(f"{file.where} must hold a JSON list of rows.")
        return grids.python_table(rows, file.where, "JSON")
    lines = enumerate(map(str.rstrip, file.lines()), 1)
    rows = [_json(text, file.where, line) for line, text in lines if text]
    return grids.python_table(rows, file.where, "JSON Lines")


def _json(text: str, where: str, first_line: int = 1) -> Any:
    """Numbers stay the text that they are written as, since they may be ids."""
    if text.count("[") + text.count("{") > limits.MAX_NESTING:
        limits.refuse_deep_nesting(text, "json", where)
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        hint = " If each line is a JSON value, name the file .jsonl." * (error.msg == "Extra data")
        line = first_line + error.lineno - 1
        raise InputError(f"{where}, line {line} is not valid JSON: {error.msg}.{hint}") from None


def _unsupported(where: str, name: str) -> InputError:
    return InputError(
        f"{where} is {name}, a format that is not supported. Save it as a table (TSV, CSV, "
        "Parquet), as RDF/XML or Turtle, as OBO or as GraphML."
    )


def read_object(source: Any, options: ReadOptions, **table_options: bool) -> Edges:
    if hasattr(source, "is_directed") and hasattr(source, "is_multigraph"):
        options.refuse_unused("a NetworkX graph", "columns")
        return networks.read_networkx(source, options)
    return read_table(object_table(source, options), options, **table_options)


def object_table(source: Any, options: ReadOptions) -> Table:
    options.refuse_unused("a table in memory", "columns", "header")
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        return grids.frame_table(source)
    if hasattr(source, "__arrow_c_stream__") and hasattr(source, "columns"):
        return grids.ColumnsTable(pa.table(source), "the table", "in memory")
    if isinstance(source, Mapping):
        return grids.dict_table(source, "the dict", "in memory")
    if isinstance(source, Iterable):
        return grids.python_table(source)
    raise InputError(f"Give a path, a DataFrame or a list of triples, not {type(source).__name__}.")
