"""What a model is: its parameters, and a map from (anchor, relation) to a query.

The *anchor* is the entity that a query gives: the head when it asks for tails, and the tail when it
asks for heads. A relation r has two *directed* forms, 2r for tails and 2r + 1 for heads.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeGuard

import torch
from torch import Generator, Tensor

from rootward.errors import SettingsError
from rootward.geometry.hyperboloid import inner, length
from rootward.kernels.comparisons import Candidates, Euclidean, Query
from rootward.settings import Settings

# Parameters by name, each (..., width).
Rows = dict[str, Tensor]
Kind = Literal["entity", "relation", "direction", "model"]
COMPLEX_SPACE = "complex space: a real and an imaginary part for each coordinate in turn"
Initialiser = Callable[[Tensor, Generator], Tensor]


@dataclass(frozen=True)
class Parameter:
    """A table of learned numbers.

    Attributes:
        per: What has a row: each `entity`, each `relation`, each `direction` (a relation has one
            for tail queries and one for head queries), or the `model` as a whole.
        width: The numbers in a row.
        initialise: Fills a table in place, given a random generator, and returns it.
        rate: A factor of the learning rate.
    """

    per: Kind
    width: int
    initialise: Initialiser
    rate: float = 1.0


def constant(value: float) -> Initialiser:
    """Start every number at one value.

    Args:
        value: That value.

    Returns:
        An `initialise` for a `Parameter`.
    """
    return lambda table, _: table.fill_(value)


def normal(deviation: float) -> Initialiser:
    """Start from the normal distribution with mean 0.

    Args:
        deviation: Its standard deviation.

    Returns:
        An `initialise` for a `Parameter`.
    """
    return lambda table, generator: table.normal_(0, deviation, generator=generator)


def uniform(bound: float) -> Initialiser:
    """Start from a uniform distribution.

    Args:
        bound: The numbers lie between −bound and bound.

    Returns:
        An `initialise` for a `Parameter`.
    """
    return lambda table, generator: table.uniform_(-bound, bound, generator=generator)


class Model(ABC):
    """A scoring formula. It holds no weights: each method gets the rows that it needs.

    A subclass defines `parameters` and `query`. Its methods get tensors of the shape (rows, width),
    and must treat each row alone. docs/own-models.md has examples.

    Attributes:
        name: By default the class's own name.
        family: Whose recipe gives the default settings: `mapped`, `margin` or `bilinear`.
        space: What an exported vector is, in words.
    """

    name: ClassVar[str]
    family: ClassVar[str] = "mapped"
    space: ClassVar[str] = "Euclidean space"

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "name" not in vars(cls):  # an inherited name would pass for the parent's formula
            cls.name = cls.__name__

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.dim = settings.dim

    @abstractmethod
    def parameters(self) -> dict[str, Parameter]:
        """Declare the tables to learn.

        Returns:
            A `Parameter` for each name.
        """

    @abstractmethod
    def query(self, anchor: Rows, relation: Rows) -> Query:
        """The query's side of the score.

        Args:
            anchor: The given entity's rows, by parameter name.
            relation: The rows of every parameter that is not an entity's. Where parameters are per
                relation, it also holds `for_heads`, which is 1 for a head query and else 0.

        Returns:
            Weighted comparisons with the candidates' vectors, and a bias.
        """

    def candidates(self, entity: Rows) -> Candidates:
        """The candidates' side of the score.

        Args:
            entity: The candidates' rows, by parameter name.

        Returns:
            A vector for each of the query's comparisons, and a bias. By default they are `entity`,
            and `tail_bias` if there is one.
        """
        return Candidates((entity["entity"],), entity.get("tail_bias", 0.0))

    def penalty(self, anchor: Rows, relation: Rows, answer: Rows) -> Tensor:
        """What the setting `regularisation` multiplies.

        Args:
            anchor: The given entity's rows.
            relation: The relation's rows, as in `query`.
            answer: The true answer's rows.

        Returns:
            A shape (rows, 1). By default ‖e‖² of both entities.
        """
        head, tail = (self.candidates(entity).vectors[0] for entity in (anchor, answer))
        return inner(head, head) + inner(tail, tail)

    def nearness(self, entity: Rows, relation: Rows) -> Query:
        """How near an entity is to the candidates, with no relation applied. `similar` uses it.

        Args:
            entity: The entity's rows.
            relation: The other parameters, each as its mean over the relations.

        Returns:
            A query whose score is minus the distance. By default that is the Euclidean one.
        """
        return Query([(-1.0, Euclidean(vector)) for vector in self.candidates(entity).vectors])

    def level(self, entity: Rows) -> Tensor:
        """The entities' learned levels. The papers expect general entities near the origin.

        Args:
            entity: The entities' rows.

        Returns:
            A shape (rows, 1). By default the distance from the origin.
        """
        return length(torch.cat(self.candidates(entity).vectors, -1))

    def pairs(self) -> int:
        """For a formula on coordinate pairs. An odd `dim` is refused.

        Returns:
            The number of pairs.
        """
        if self.dim % 2:
            raise SettingsError(
                f"{self.name} uses coordinate pairs, so dim must be even: use {self.dim + 1}."
            )
        return self.dim // 2


class PredictsRelations(Protocol):
    """A model whose score is also a comparison with the direction's row, its only other table."""

    def relation_query(self, anchor: Rows, answer: Rows) -> Query: ...


def predicts_relations(model: Model) -> TypeGuard[PredictsRelations]:
    """An inherited `relation_query` does not count once a subclass has changed the score."""
    parts = {"relation_query", "parameters", "query", "candidates"}
    latest = next(kind for kind in type(model).__mro__ if parts & vars(kind).keys())
    return "relation_query" in vars(latest)


def signed(relation: Rows, name: str) -> Tensor:
    """A parameter, negated for a head query."""
    return relation[name] * (1 - 2 * relation["for_heads"])


def anchor_and_answer(relation: Rows, of_head: Tensor, of_tail: Tensor) -> tuple[Tensor, Tensor]:
    """The head's and the tail's values as (anchor's, answer's): swapped for a head query."""
    swap = relation["for_heads"] * (of_tail - of_head)
    return of_head + swap, of_tail - swap
