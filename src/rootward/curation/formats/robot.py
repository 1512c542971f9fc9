"""A template for `robot template`: a row for each new term, and one for each added fact."""

import csv
import io

from rootward.curation.changes import Changes
from rootward.curation.formats.vocabulary import curie, text_properties
from rootward.errors import InputError
from rootward.graph.facts import Fact
from rootward.graph.iris import OWL, SUBCLASS, TYPE
from rootward.graph.source_form import SourceForm
from rootward.graph.text import escape_formula

_SEPARATORS = {".tsv": "\t", ".tab": "\t", ".csv": ","}
_AXIOMS = {SUBCLASS: "SC %", f"{OWL}equivalentClass": "EC %", TYPE: "TI %", f"{OWL}sameAs": "SI %"}
_QUANTIFIERS = {"someValuesFrom": "some", "hasValue": "value"}

Column = tuple[str, str]  # a heading for people, and ROBOT's template string
_ID, _TYPE, _IN_WORDS = ("id", "ID"), ("type", "TYPE"), ("in words", "")


def write(changes: Changes, suffix: str) -> bytes:
    if suffix not in _SEPARATORS:
        raise InputError("ROBOT reads a template only from a file that ends in .tsv or .csv.")
    form = changes.source_form()
    classes = _classes(changes, form)
    rows = _term_rows(changes, form, classes)
    rows += [_fact_row(changes, form, classes, fact) for fact in changes.additions]
    columns = [*dict.fromkeys([_ID, _TYPE, *(c for row in rows for c in row if c != _IN_WORDS)])]
    columns.append(_IN_WORDS)
    writer = csv.writer(text := io.StringIO(), delimiter=_SEPARATORS[suffix], lineterminator="\n")
    body = ([row.get(column, "") for column in columns] for row in rows)
    for cells in (*zip(*columns, strict=True), *body):
        # ROBOT's parser, opencsv, takes a backslash for an escape.
        writer.writerow(cell.replace("\\", "\\\\") for cell in cells)
    return text.getvalue().encode()


def _classes(changes: Changes, form: SourceForm) -> set[str]:
    """The ends of the additions that are classes. Outside an ontology, `subClassOf` shows them."""
    facts = changes.additions
    if form.language in ("obo", "owl"):
        return {id_ for fact in facts for id_ in fact[::2] if not form.is_individual(id_)}
    return {id_ for fact in facts if form.iri(fact[1]) == SUBCLASS for id_ in fact[::2]}


def _term_rows(changes: Changes, form: SourceForm, classes: set[str]) -> list[dict[Column, str]]:
    tag = changes.graph.language_tag
    template = f"AL {{}}@{tag}" if tag else "A {}"
    name, definition, synonym = (template.format(_name(iri)) for iri in text_properties(changes))
    columns = (
        ("name", "LABEL" if name == "A rdfs:label" else name),
        ("definition", definition),
        ("synonyms", f"{synonym} SPLIT=|"),
    )
    rows = []
    for term in changes.new_terms:
        texts = term.name, term.definition, "|".join(term.synonyms)
        for text in texts:
            if (
                escape_formula(text) != text
            ):  # ROBOT would keep an escaping apostrophe as part of the text
                raise InputError(
                    f"A spreadsheet that opens the template would run {text!r:.80} as a formula. "
                    "Write these changes as kgcl or rdf."
                )
        kind = "skos:Concept" if changes.is_thesaurus else "individual"
        kind = "class" if term.id in classes else kind
        subject = {_ID: _name(form.iri(term.id)), _TYPE: kind}
        rows.append(subject | dict(zip(columns, texts, strict=True)))
    return rows


def _fact_row(
    changes: Changes, form: SourceForm, classes: set[str], fact: Fact
) -> dict[Column, str]:
    head, relation, tail = fact
    iri, label = form.iri(relation), changes.relation_label(relation)
    is_class, value = head in classes, _name(form.iri(tail))
    if restriction := form.restriction_of(fact):
        # In a class expression, a property without a CURIE must go by its label.
        template = f"SC {curie(iri) or _quoted(label)} {_QUANTIFIERS[restriction]} %"
    elif form.is_individual(head):
        template = _AXIOMS.get(iri, f"I {_name(iri)}")
    else:
        template = _AXIOMS[iri] if is_class and iri in _AXIOMS else f"AI {_name(iri)}"
    if "%" in template and "#" in value:  # where it would start a comment
        value = _quoted(changes.entity_label(tail))
    return {
        _ID: _name(form.iri(head)),
        _TYPE: "class" if is_class else "individual",
        (escape_formula(label), template): value,
        _IN_WORDS: escape_formula(" ".join(changes.describe(fact).split())),
    }


def _name(iri: str) -> str:
    return curie(iri) or iri


def _quoted(label: str) -> str:
    return "'" + label.replace("'", "\\'") + "'"
