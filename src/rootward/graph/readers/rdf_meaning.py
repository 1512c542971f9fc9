"""What RDF, SKOS and OWL statements mean: facts, stated negatives, roles and text."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyoxigraph import Literal

from rootward.graph import iris
from rootward.graph.iris import OWL, RDFS, SKOS, SUBCLASS, TYPE
from rootward.graph.readers import rdf_terms as known
from rootward.graph.readers.class_expressions import ClassExpressions, is_blank
from rootward.graph.readers.edges import Edges
from rootward.graph.readers.ontology import Ontology
from rootward.graph.readers.rdf import Statements, Text
from rootward.graph.readers.rdf_terms import BROADER, EQUIVALENT, NARROWER


def interpret(statements: Statements, where: str) -> Edges:
    reader = _Reader(statements)
    for link in statements.links:
        reader.read(*link)
    ontology = reader.ontology
    ontology.left_out["literals"] = statements.literal_count
    counted = len(ontology.facts) + len(ontology.negatives) + ontology.left_out.total()
    # The rest declare terms, or build the class expressions whose facts have been counted.
    ontology.left_out["schema"] = len(statements.links) + statements.literal_count - counted
    reader.describe_terms()
    ontology.text["iris"] |= statements.decomposed_iris
    for tag, _ in reader.language_tags.most_common(1):
        with suppress(ValueError):  # it is empty, or malformed
            ontology.declared.language_tag = Literal("", language=tag).language
    is_thesaurus = any(fact[1] in (BROADER, NARROWER) for fact in ontology.facts)
    has_classes = reader.has_owl_classes or statements.syntax.startswith("OWL")
    is_owl = ontology.declared.restrictions or (has_classes and not is_thesaurus)
    ontology.declared.language = "owl" if is_owl else "rdf"
    return ontology.edges(where, statements.syntax, "statements")


class _Reader:
    def __init__(self, statements: Statements) -> None:
        self.ontology, self._texts = Ontology(), statements.texts
        self._expressions = ClassExpressions(statements, self.ontology)
        self._types: dict[str, list[str]] = defaultdict(list)
        self._classes_and_concepts: set[str] = set()
        self._notes: set[str] = set()  # resources that are labels or notes
        self.language_tags = Counter[str]()  # of the names that were chosen; "" for none
        for link in statements.links:
            self._read_declaration(*link)
        kinds = {kind for kinds in self._types.values() for kind in kinds}
        self.has_owl_classes = bool(kinds & {f"{OWL}Class", f"{OWL}Ontology"})
        schema_kinds = set(filter(known.NOT_SUBJECT_MATTER.fullmatch, kinds))
        self._schema = {id_ for id_, own in self._types.items() if schema_kinds.intersection(own)}
        self.ontology.terms = {
            id_
            for id_ in self.ontology.terms - self._schema
            if not is_blank(id_) and not id_.startswith(known.SCHEMA)
        }

    def _read_declaration(self, subject: str, predicate: str, value: str) -> None:
        ontology = self.ontology
        if predicate in (TYPE, SUBCLASS) and value in known.OBSOLETE_CLASSES:
            ontology.obsolete.add(subject)
        elif predicate == TYPE:
            self._types[subject].append(value)
            if value in known.CHARACTERISTICS:
                ontology.declare(subject, **known.CHARACTERISTICS[value])
            elif value in known.CLASSES or value == f"{SKOS}Concept":
                self._classes_and_concepts.add(subject)
                ontology.terms.add(subject)
            elif value == f"{OWL}NamedIndividual":
                ontology.terms.add(subject)
        elif predicate in (SUBCLASS, BROADER, NARROWER):
            self._classes_and_concepts.update((subject, value))
        elif predicate == f"{OWL}inverseOf" and not is_blank(subject) and not is_blank(value):
            ontology.declare_inverses(subject, value)
        elif predicate == f"{RDFS}subPropertyOf" and value in (BROADER, NARROWER):
            ontology.declare(subject, hierarchy="broader", upward=value == BROADER)
        elif predicate in known.REPLACED_BY:
            ontology.replacements[subject].append(value)
        elif predicate in known.TEXT_PROPERTIES:
            self._read_text_resource(subject, predicate, value)

    def _read_text_resource(self, subject: str, predicate: str, resource: str) -> None:
        """SKOS-XL's labels, and some files' definitions, are resources that hold the text."""
        holders = known.TEXT_OF_RESOURCE | ({f"{RDFS}label"} if is_blank(resource) else set())
        if texts := [text for own, text in self._texts.get(resource, ()) if own in holders]:
            self._notes.add(resource)
            self._texts[subject] += [(predicate, text) for text in texts]

    def read(self, subject: str, predicate: str, value: str) -> None:
        """File one statement between resources. What is not counted here counts as schema."""
        ontology, expressions = self.ontology, self._expressions
        if predicate == EQUIVALENT and is_blank(subject):
            subject, value = value, subject
        if predicate == TYPE and value == f"{OWL}NegativePropertyAssertion":
            expressions.deny(subject)
        elif predicate in (SUBCLASS, EQUIVALENT) and is_blank(subject):
            ontology.left_out["conditional"] += 1
        elif predicate == f"{OWL}disjointWith":
            ontology.left_out["disjointness"] += 1
        elif subject in self._schema or subject.startswith(known.SCHEMA):
            pass
        elif predicate == f"{OWL}intersectionOf" and not is_blank(subject):
            with self._defining():
                expressions.state_members(subject, value)
        elif predicate == EQUIVALENT and expressions.is_expression(value):
            with self._defining():
                expressions.state(subject, SUBCLASS, value)
        elif predicate in (SUBCLASS, TYPE) and expressions.is_expression(value):
            expressions.state(subject, predicate, value)
        elif predicate == TYPE and self._is_in_thesaurus(subject):
            if not value.startswith((SKOS, *known.SCHEMA)):  # a concept is no instance
                ontology.describe(subject, "types", value)
        elif self._is_annotation(subject, predicate):
            ontology.left_out["annotations"] += 1
        elif value.startswith(known.SCHEMA) or (
            predicate.startswith(known.SCHEMA) and predicate not in known.FACTUAL
        ):
            pass
        elif is_blank(subject) or is_blank(predicate) or is_blank(value):
            ontology.left_out["blank nodes"] += 1
        else:
            ontology.facts.append((subject, predicate, value))

    @contextmanager
    def _defining(self) -> Iterator[None]:
        """The facts that the block states are part of a logical definition."""
        before = len(self.ontology.facts)
        yield
        self.ontology.declared.defining_facts += self.ontology.facts[before:]

    def _is_in_thesaurus(self, id_: str) -> bool:
        return any(kind.startswith(SKOS) for kind in self._types.get(id_, ()))

    def _is_annotation(self, subject: str, predicate: str) -> bool:
        if predicate in known.NOTES or subject in self._notes:
            return True
        kinds = self._types.get(predicate, ())
        if f"{OWL}ObjectProperty" in kinds:
            return False
        if f"{OWL}AnnotationProperty" in kinds:  # editors declare SKOS's relations so, too
            return not predicate.startswith(SKOS) and predicate not in self.ontology.declared.roles
        if not known.EDITORIAL.match(predicate):
            return False
        # A scheme that also has a type of the file's own is part of the subject matter.
        own = {kind for kind in self._types.get(subject, ()) if not kind.startswith(known.SCHEMA)}
        return subject in self._classes_and_concepts or own == {f"{SKOS}ConceptScheme"}

    def describe_terms(self) -> None:
        ontology = self.ontology
        for id_, texts in self._texts.items():
            if not is_blank(id_):
                self._describe(id_, texts)
        for id_ in ontology.terms.union(*ontology.facts, *ontology.negatives):
            if (name := iris.local_name(id_)) != id_:
                ontology.describe(id_, "names", name)
        names = ontology.text["names"]
        for kinds in ontology.text["types"].values():
            kinds[:] = [
                names.get(kind, iris.local_name(kind)) if iris.is_iri(kind) else kind
                for kind in kinds
            ]

    def _describe(self, id_: str, texts: list[tuple[str, Text]]) -> None:
        """In English if the term has an English name, and otherwise in its name's language."""
        ontology, ranked = self.ontology, []
        for predicate, (value, tag) in texts:
            if predicate == f"{OWL}deprecated" and value.lower() in ("true", "1"):
                ontology.obsolete.add(id_)
            elif predicate in known.REPLACED_BY:
                ontology.replacements[id_].append(value)
            elif predicate in known.TEXT_PROPERTIES:
                column, rank = known.TEXT_PROPERTIES[predicate]
                language = tag.lower().partition("-")[0]
                ranked.append(("" if language == "en" else language, rank, value, column, tag))
        ranked.sort()
        own = next((language for language, _, _, column, _ in ranked if column == "names"), "")
        for language, _, value, column, tag in ranked:
            if column == "names":
                if (name := ontology.text["names"].get(id_)) is None:
                    self.language_tags[tag] += 1
                elif name != value.strip():
                    column = "synonyms"
            if column != "synonyms" or language in ("", own):
                ontology.describe(id_, column, value)
