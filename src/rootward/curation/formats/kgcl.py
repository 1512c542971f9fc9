"""KGCL, the Knowledge Graph Change Language: its commands as text, or its data model as JSON."""

import json
import re
from collections.abc import Iterator

from rootward.curation.changes import Changes
from rootward.curation.formats.vocabulary import curie
from rootward.errors import InputError
from rootward.graph import iris

_COMMANDS = {
    "NodeCreation": "create node {about_node} {name}",
    "NewTextDefinition": "add definition {new_value} to {about_node}",
    "NewSynonym": "create synonym {new_value} for {about_node}",
    "EdgeCreation": "create edge {subject} {predicate} {object}",
    "EdgeDeletion": "delete edge {subject} {predicate} {object}",
}
# The grammar's texts stand in single quotes, on one line, and have no escapes.
_UNQUOTABLE = re.compile("['\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")

Change = tuple[str, dict[str, str]]


class UnquotableError(InputError):
    """A text can be written as KGCL's JSON, but not in its commands."""


def write(changes: Changes, suffix: str) -> bytes:
    if suffix != ".json":
        return "".join(f"{_command(kind, slots)}\n" for kind, slots in _changes(changes)).encode()
    objects = [
        {"@type": kind, "id": f"change:{number}", **slots}
        for number, (kind, slots) in enumerate(_changes(changes), 1)
    ]
    return (json.dumps(objects, indent=1) + "\n").encode()


def _changes(changes: Changes) -> Iterator[Change]:
    form = changes.source_form()

    def entity(id_: str) -> str:
        return curie(form.iri(id_)) or id_ if form.language in ("owl", "rdf") else id_

    def relation(id_: str) -> str:
        """Without an xref, an OBO file's relation keeps its own id."""
        return curie(form.iri(id_)) or id_

    for id_, name, definition, synonyms in changes.new_terms:
        about = {"about_node": entity(id_)}
        yield "NodeCreation", about | {"name": name or id_}
        if definition:
            yield "NewTextDefinition", about | {"new_value": definition}
        for synonym in synonyms:
            yield "NewSynonym", about | {"new_value": synonym}
    for kind, facts in (("EdgeCreation", changes.additions), ("EdgeDeletion", changes.removals)):
        for head, link, tail in facts:
            ends = {"subject": entity(head), "predicate": relation(link), "object": entity(tail)}
            yield kind, ends


def _command(kind: str, slots: dict[str, str]) -> str:
    words = {}
    for slot, text in slots.items():
        # A table's id with a space in it can only stand as a label.
        if slot in ("name", "new_value") or len(text.split()) > 1 or text[0] in "'\"<":
            if _UNQUOTABLE.search(text) or (kind, slot) == ("NodeCreation", "about_node"):
                raise UnquotableError(
                    f"KGCL's commands cannot hold {text!r:.80}: a text has no apostrophe or line "
                    "break there, and a new id no space. Name the file .json, for KGCL's JSON, "
                    "which oaklib applies with --changes-format json."
                )
            words[slot] = f"'{text}'"
        else:
            words[slot] = f"<{text}>" if iris.is_iri(text) else text
    return _COMMANDS[kind].format(**words)
