"""The `roles` option: what the user says that relations mean."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from rootward.errors import InputError
from rootward.graph.graph import Graph
from rootward.graph.roles import Role

GivenRoles = Mapping[str, str | Iterable[str]]

_FLAGS = ("transitive", "symmetric", "functional", "inherited")
_WORDS: dict[str, dict[str, Any]] = {
    "is_a": {"hierarchy": "is_a", "upward": True},
    "has_subclass": {"hierarchy": "is_a", "upward": False},
    "part_of": {"hierarchy": "part_of", "upward": True},
    "has_part": {"hierarchy": "part_of", "upward": False},
    "broader": {"hierarchy": "broader", "upward": True},
    "narrower": {"hierarchy": "broader", "upward": False},
    "not_hierarchy": {"hierarchy": False},
    **{flag: {flag: True} for flag in _FLAGS},
    **{f"not_{flag}": {flag: False} for flag in _FLAGS},
}
_INVERSE = "inverse:"


def with_roles(graph: Graph, roles: GivenRoles) -> Graph:
    """The graph with these roles: for a relation's id or name, a list or a comma-separated text."""
    if not isinstance(roles, Mapping):
        raise InputError("Give roles as a mapping, such as {'broader_term': 'is_a'}.")
    given = dict(graph.given_roles)
    for relation, words in roles.items():
        (id_,) = graph.relations.ids_of([graph.relations.find(relation)])
        stated = _parse(graph, relation, words)
        declared = graph.declared_roles.get(id_, Role())
        if any(getattr(declared.over(Role(**stated)), k) != v for k, v in stated.items()):
            raise InputError(
                f"The source declares {relation} to be {', '.join(role_words(declared))}, and a "
                "role cannot overrule that. Change the declaration, or leave the role out."
            )
        if stated.get("hierarchy"):
            stated.setdefault("transitive", True)
        given[id_] = Role(**stated).over(given.get(id_, Role()))
    return replace(graph, given_roles=given)


def role_words(role: Role) -> list[str]:
    """What holds of a relation, in the words that `with_roles` takes."""
    words = [word for word, stated in _WORDS.items() if stated.items() <= vars(role).items()]
    return words + ([_INVERSE + role.inverse] if role.inverse else [])


def _parse(graph: Graph, relation: str, words: Any) -> dict[str, Any]:
    if not isinstance(words, Iterable) or isinstance(words, str):
        words = str(words).split(",")
    stated: dict[str, Any] = {}
    for word in (str(word).strip() for word in words):
        if word.startswith(_INVERSE):
            inverse = graph.relations.find(word.removeprefix(_INVERSE))
            meaning: dict[str, Any] | None = {"inverse": graph.relations.ids_of([inverse])[0]}
        else:
            meaning = _WORDS.get(word.lower().replace("-", "_"))
        if meaning is None:
            raise InputError(
                f"There is no role {word!r}. The roles are {', '.join(_WORDS)} and "
                f"{_INVERSE}RELATION."
            )
        if any(stated.setdefault(key, value) != value for key, value in meaning.items()):
            raise InputError(f"The role {word} conflicts with another one given for {relation}.")
    if stated.get("hierarchy") and stated.get("symmetric"):
        raise InputError(f"{relation} cannot be both a hierarchy and symmetric.")
    return stated
