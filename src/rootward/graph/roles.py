"""What a relation means: whether it is a hierarchy, transitive, symmetric or functional."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal
from weakref import WeakKeyDictionary

from rootward.graph import well_known
from rootward.graph.mirrors import near_certain, rules_of
from rootward.graph.transitivity import shown_transitive

if TYPE_CHECKING:
    from rootward.graph.graph import Graph

HierarchyKind = Literal["is_a", "part_of", "broader"]


@dataclass(frozen=True)
class Role:
    """One relation's meaning. None stands for what is not stated."""

    hierarchy: HierarchyKind | Literal[False] | None = None  # False states that it is none
    upward: bool = True  # in a hierarchy, whether the head is the child
    transitive: bool | None = None
    symmetric: bool | None = None
    functional: bool | None = None  # a head has at most one tail
    inverse: str | None = None  # the id of the inverse relation
    # A fact says "every head has this relation to some tail", as between an ontology's classes.
    # It then holds of the head's subclasses, and of the tail's superclasses.
    inherited: bool | None = None
    associative: bool | None = None  # as skos:related: never links a concept to its ancestor

    def over(self, other: "Role") -> "Role":
        """This role, with what it leaves open taken from the other."""
        names = [name for name, value in vars(self).items() if value is None]
        if self.hierarchy is None:
            names.append("upward")
        return replace(self, **{name: getattr(other, name) for name in names})


_RESOLVED: "WeakKeyDictionary[Graph, list[Role]]" = WeakKeyDictionary()


def roles_of(graph: "Graph") -> list[Role]:
    """Each relation's role, by relation number. The result is cached for the graph.

    Each property comes from the first that states it: the source's declarations, the user's
    option, the well-known vocabularies, and last what `graph.train` shows. The facts can show a
    relation to be transitive, symmetric or another's inverse, and nothing else.
    """
    if graph not in _RESOLVED:
        ids = graph.relations.ids.to_pylist()
        pairs = zip(stated_roles(graph), _shown_roles(graph, ids), strict=True)
        _RESOLVED[graph] = [stated.over(shown) for stated, shown in pairs]
    return _RESOLVED[graph]


def stated_roles(graph: "Graph") -> list[Role]:
    """As `roles_of`, without what the facts show."""
    ids, unstated = graph.relations.ids.to_pylist(), Role()
    declared, given = (
        _with_inverses(dict(roles)) for roles in (graph.declared_roles, graph.given_roles)
    )
    roles = {}
    vocabulary = well_known.properties(graph.relations, is_table=graph.source_language is None)
    for id_, properties in zip(ids, vocabulary, strict=True):
        role = declared.get(id_, unstated).over(given.get(id_, unstated))
        known = Role(inherited=id_ in graph.restrictions or None).over(Role(**properties))
        # "Not a hierarchy" means that the relation only shares its name with a well-known one.
        roles[id_] = role if role.hierarchy is False and known.hierarchy else role.over(known)
    roles = _with_inverses(roles)
    return [roles[id_] for id_ in ids]


def _with_inverses(roles: dict[str, Role]) -> dict[str, Role]:
    """The inverse of a transitive relation is transitive, and that of a hierarchy points down."""
    for id_, role in list(roles.items()):
        if role.inverse == id_:
            roles[id_] = replace(role, inverse=None, symmetric=True)
        elif role.inverse is not None:
            other = roles.get(role.inverse, Role())
            if other.hierarchy is False and role.hierarchy:
                roles[id_] = replace(role, inverse=None)
                continue
            upward = not (role.hierarchy and role.upward)
            turned = Role(role.hierarchy or None, upward, role.transitive, inverse=id_)
            roles[role.inverse] = other.over(turned)
    return roles


def _shown_roles(graph: "Graph", ids: list[str]) -> list[Role]:
    shown: list[dict[str, Any]] = [
        {"transitive": bool(transitive), "symmetric": False}
        for transitive in shown_transitive(graph.train, len(graph.entities), len(ids))
    ]
    flipped = {rule[:2] for rule in near_certain(rules_of(graph)) if rule.flipped}
    for premise, conclusion in sorted(flipped):
        if premise == conclusion:
            shown[premise]["symmetric"] = True
        elif (conclusion, premise) in flipped:
            shown[premise].setdefault("inverse", ids[conclusion])
    return [Role(**properties) for properties in shown]
