"""Ontologies in the OBO flat file format, 1.2 and 1.4.

Published files often break the format's grammar in a name, a date or a qualifier, and a parser of
the whole grammar then refuses them. So each line is read by itself, and only those that state a
fact must be well formed.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rootward.errors import InputError
from rootward.graph import iris
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.ontology import Ontology
from rootward.graph.text import nfc

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_LEADING_QUOTE = re.compile(r'"((?:[^"\\]|\\.)*)')
# What may follow a value: {name="value", …} and ! comment.
_TRAILER = re.compile(rf'\s(?:\{{(\s*[^\s=}}]+\s*=(?:{_QUOTED}|[^"}}])*)\}}\s*)?(?:!.*)?$')
_QUALIFIER = re.compile(rf"([^\s=,]+)\s*=\s*({_QUOTED}|[^,\s]*)")
_ID_CLAUSE = re.compile(rf'((?:[^!{{\\]|\\.)*)(?:\{{((?:{_QUOTED}|[^"}}])*))?')
_ESCAPES = {"n": "\n", "t": "\t", "W": " "}

_SYNONYMS = {"synonym", "exact_synonym", "narrow_synonym", "broad_synonym", "related_synonym"}
_CHARACTERISTICS = {
    "is_transitive": "transitive",
    "is_symmetric": "symmetric",
    "is_functional": "functional",
}
# The numbers of ids that each clause with a fact may have.
_FACT_TAGS = {
    "is_a": (1,),
    "instance_of": (1,),
    "equivalent_to": (1,),
    "relationship": (2,),
    "intersection_of": (1, 2),
}
_NOT_FACTS = {"disjoint_from": "disjointness", "union_of": "unions"}
_BUILT_IN = {
    "is_a": iris.SUBCLASS,
    "instance_of": iris.TYPE,
    "equivalent_to": f"{iris.OWL}equivalentClass",
}


class _Clause(NamedTuple):
    line: int
    tag: str
    value: str


def read_obo(lines: Iterable[str], where: str) -> Edges:
    ontology, stanzas = Ontology(), _stanzas(lines)
    _, header = next(stanzas)
    annotations = set()  # relations that hold notes about a term, and no facts
    instances, class_level = set(), set()
    for kind, clauses in stanzas:
        id_ = next((_ids(c.value)[0][0] for c in clauses if c.tag == "id" and c.value), None)
        if id_ is None and clauses:
            raise InputError(f"{where}, line {clauses[0].line}: this [{kind}] has no id.")
        if id_ is None:
            continue
        if kind != "Typedef":
            ontology.terms.add(id_)
        if kind == "Instance":
            instances.add(id_)
        for clause in clauses:
            _read_text(ontology, id_, clause)
            if kind == "Instance" and clause.tag == "property_value" and '"' not in clause.value:
                _read_fact(ontology, id_, clause._replace(tag="relationship"), where)
            elif kind != "Typedef":
                _read_fact(ontology, id_, clause, where)
            elif clause.tag == "is_metadata_tag" and _is_true(clause):
                annotations.add(id_)
            elif clause.tag == "is_class_level" and _is_true(clause):
                class_level.add(id_)
            else:
                _read_role(ontology, id_, clause)
    stated = len(ontology.facts)
    ontology.facts = [fact for fact in ontology.facts if fact[1] not in annotations]
    ontology.left_out["annotations"] += stated - len(ontology.facts)
    of_classes = {relation for head, relation, _ in ontology.facts if head not in instances}
    for relation in sorted(of_classes - _BUILT_IN.keys()):
        if relation in class_level:
            ontology.declared.restrictions[relation] = "hasValue"
        else:
            ontology.declare_restriction(relation)
    _apply_header(ontology, header)
    declare_obo(ontology)
    return ontology.edges(where, "OBO", "clauses")


def declare_obo(ontology: Ontology) -> None:
    """The language, and the IRIs of the relations that it has built in."""
    ontology.declared.language = "obo"
    ontology.text["iris"] |= _BUILT_IN


def _stanzas(lines: Iterable[str]) -> Iterator[tuple[str, list[_Clause]]]:
    """Each stanza's kind and clauses, starting with the header's."""
    kind, clauses = "", list[_Clause]()
    for number, line in enumerate((nfc(line.strip()) for line in lines), 1):
        if line.startswith("["):
            yield kind, clauses
            kind, clauses = line[1:].partition("]")[0], []
        elif ":" in line and not line.startswith("!"):
            tag, _, value = line.partition(":")
            clauses.append(_Clause(number, tag.rstrip(), value.lstrip()))
    yield kind, clauses


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), text) if "\\" in text else text


def _ids(value: str) -> tuple[list[str], dict[str, str]]:
    """A clause's ids, and its qualifiers."""
    match = _ID_CLAUSE.match(value)
    ids, qualifiers = match.groups("") if match else ("", "")
    pairs = _QUALIFIER.findall(qualifiers)
    return [_unescaped(id_) for id_ in ids.split()] or [""], {k: v.strip('"') for k, v in pairs}


def _text(value: str) -> str:
    return _unescaped(_TRAILER.sub("", value) if "!" in value or "{" in value else value)


def _quoted(value: str) -> str:
    return _unescaped(match[1]) if (match := _LEADING_QUOTE.match(value)) else _text(value)


def _is_true(clause: _Clause) -> bool:
    return clause.value.lower().startswith("true")


def _read_text(ontology: Ontology, id_: str, clause: _Clause) -> None:
    _, tag, value = clause
    if tag == "name":
        ontology.describe(id_, "names", _text(value))
    elif tag == "def":
        ontology.describe(id_, "definitions", _quoted(value))
    elif tag in _SYNONYMS:
        ontology.describe(id_, "synonyms", _quoted(value))
    elif tag == "namespace":
        ontology.describe(id_, "types", _text(value))
    elif tag == "alt_id":
        ontology.describe(id_, "former_ids", _ids(value)[0][0])
    elif tag == "is_obsolete" and _is_true(clause):
        ontology.obsolete.add(id_)
    elif tag == "replaced_by":
        ontology.replacements[id_].append(_ids(value)[0][0])


def _read_fact(ontology: Ontology, id_: str, clause: _Clause, where: str) -> None:
    if clause.tag in _NOT_FACTS:
        ontology.left_out[_NOT_FACTS[clause.tag]] += 1
    if clause.tag not in _FACT_TAGS:
        return
    ids, qualifiers = _ids(clause.value)
    if len(ids) > max(_FACT_TAGS[clause.tag]):
        ontology.left_out["malformed"] += 1
        return
    if len(ids) not in _FACT_TAGS[clause.tag] or not ids[0]:
        needs = "a relation and a term" if clause.tag == "relationship" else "one term"
        raise InputError(
            f"{where}, line {clause.line} is not valid OBO: {clause.tag} needs {needs}."
        )
    implied = "is_a" if clause.tag == "intersection_of" else clause.tag
    fact = id_, ids[0] if len(ids) == 2 else implied, ids[-1]
    at_least = qualifiers.get("cardinality", qualifiers.get("minCardinality"))
    if "gci_relation" in qualifiers or "gci_filler" in qualifiers:
        ontology.left_out["conditional"] += 1
    elif "0" in (qualifiers.get("cardinality"), qualifiers.get("maxCardinality")):
        ontology.negatives.append(fact)
    elif at_least == "0" or (
        not at_least
        and clause.tag != "intersection_of"
        and qualifiers.get("all_some") != "true"
        and ("maxCardinality" in qualifiers or qualifiers.get("all_only") == "true")
    ):
        ontology.left_out["restrictions that state no fact"] += 1
    else:
        ontology.facts.append(fact)
        if clause.tag == "intersection_of":
            ontology.declared.defining_facts.append(fact)


def _read_role(ontology: Ontology, id_: str, clause: _Clause) -> None:
    if clause.tag in _CHARACTERISTICS:
        ontology.declare(id_, **{_CHARACTERISTICS[clause.tag]: _is_true(clause)})
    elif clause.tag == "inverse_of":
        ontology.declare_inverses(id_, _ids(clause.value)[0][0])
    elif clause.tag == "xref" and ":" not in id_:
        # An id without a prefix is shorthand for its cross-reference, by preference BFO's or RO's.
        xref, known = _ids(clause.value)[0][0], ontology.text["iris"]
        if ":" in xref and not known.get(id_, "").startswith(("BFO:", "RO:")):
            known[id_] = xref if xref.startswith(("BFO:", "RO:")) else known.get(id_, xref)


def _apply_header(ontology: Ontology, header: list[_Clause]) -> None:
    """Give terms the default namespace, and every id its IRI."""
    prefixes = dict(iris.STANDARD_PREFIXES)
    base = f"{iris.OBO}TEMP#"  # the format's own choice, where the header names no ontology
    for _, tag, value in header:
        if tag == "default-namespace":
            for id_ in ontology.terms - ontology.text["types"].keys():
                ontology.describe(id_, "types", _text(value))
        elif tag == "idspace" and len(words := value.split()) > 1:
            prefixes[words[0]] = words[1]
        elif tag == "ontology":
            base = f"{value}#" if iris.is_iri(value) else f"{iris.OBO}{_text(value)}#"
    known = ontology.text["iris"]
    for id_ in ontology.terms.union(*ontology.facts, *ontology.negatives):
        prefix, colon, local = (full := known.get(id_, id_)).partition(":")
        if not colon:
            known[id_] = base + id_
        elif not iris.is_iri(full):
            known[id_] = prefixes[prefix] + local if prefix in prefixes else iris.obo_iri(full)
