"""Networks with attributes on their nodes and edges: GraphML, SIF and NetworkX graphs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa

from rootward.errors import InputError
from rootward.graph.read_report import ReadReport
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.fact_tables import read_table
from rootward.graph.readers.files import File
from rootward.graph.readers.grids import cell_text, python_table
from rootward.graph.readers.headers import relation_attribute
from rootward.graph.readers.options import ReadOptions
from rootward.graph.readers.term_tables import terms_from, terms_in_records
from rootward.graph.roles import Role
from rootward.graph.text import TEXT

Record = Mapping[str, Any]


def read_network(
    nodes: Sequence[Record],
    links: Sequence[Record],
    options: ReadOptions,
    where: str,
    format: str,
    undirected: Sequence[bool] = (),
) -> Edges:
    """Each node has an id. Where links have a source and a target, those are their ends."""
    keys = list(dict.fromkeys(key for link in links for key in link))
    if not options.columns and {"source", "target"} <= set(keys):
        relation = relation_attribute([str(key) for key in keys])
        options = replace(options, columns=("source", *filter(None, [relation]), "target"))
    edges = read_table(python_table(links, where, format), options)
    edges.reading.unit = "edges"
    edges.declared.entities = terms_in_records(nodes)
    if links and undirected and all(undirected):
        edges.declared.roles |= dict.fromkeys(edges.relations.to_pylist(), Role(symmetric=True))
    return edges


def read_networkx(graph: Any, options: ReadOptions) -> Edges:
    nodes = [{**data, "id": _node_id(node)} for node, data in graph.nodes(data=True)]
    links = []
    multi = {"keys": True} if graph.is_multigraph() else {}
    for source, target, *key, data in graph.edges(data=True, **multi):
        link = {**data, "source": _node_id(source), "target": _node_id(target)}
        if key and isinstance(key[0], str) and not relation_attribute(list(map(str, data))):
            link["relation"] = key[0]
        links.append(link)
    return read_network(
        nodes, links, options, "the NetworkX graph", "in memory", [not graph.is_directed()]
    )


def _node_id(node: Any) -> str:
    return str(node) if isinstance(node, tuple) else cell_text(node)


def read_graphml(xml: str, where: str, options: ReadOptions) -> Edges:
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise InputError(f"{where} is not valid GraphML: {error}") from None
    if root.find(".//{*}hyperedge") is not None:
        raise InputError(f"{where} has hyperedges, which are not supported. Use plain edges.")
    keys = {key.get("id"): key for key in root.findall("{*}key")}

    def attributes(element: ElementTree.Element, kind: str) -> dict[str, Any]:
        defaults = {
            key.get("attr.name", ""): key.findtext("{*}default")
            for key in keys.values()
            if key.get("for") in (kind, "all") and key.find("{*}default") is not None
        }
        for data in element.findall("{*}data"):
            key = keys.get(data.get("key"))
            if (drawn := data.find(f".//{{*}}{kind.title()}Label")) is not None:  # by yEd
                defaults["label"] = drawn.text
            elif key is not None and "attr.name" in key.attrib:
                defaults[key.attrib["attr.name"]] = data.text
        return defaults

    nodes, links, undirected = [], [], []
    for graph in root.findall(".//{*}graph"):
        directed = "false" if graph.get("edgedefault") == "undirected" else "true"
        for node in graph.findall("{*}node"):
            nodes.append(attributes(node, "node") | {"id": node.get("id")})
        for edge in graph.findall("{*}edge"):
            ends = {end: edge.get(end) for end in ("source", "target")}
            links.append(attributes(edge, "edge") | ends)
            undirected.append(edge.get("directed", directed) == "false")
    return read_network(nodes, links, options, where, "GraphML", undirected)


def read_sif(file: File) -> Edges:
    """Each line has a node, and then a relation and any number of further nodes."""
    text, facts, nodes = file.text(), [], []
    reading = ReadReport(file.where, "SIF", "interactions")
    separator = "\t" if "\t" in text else None  # with tabs, SIF allows spaces in names
    for line, content in enumerate(text.split("\n"), 1):
        cells = [cell for cell in content.split(separator) if cell.strip()]
        if len(cells) == 2:
            reading.leave_out("incomplete", [line])
        nodes += cells[:1]
        facts += [(cells[0], cells[1], tail) for tail in cells[2:]]
    reading.rows = len(facts) + sum(reading.left_out.values())
    edges = Edges.from_facts(facts, reading)
    edges.declared.entities = terms_from({"ids": pa.array(nodes, TEXT)})
    return edges
