"""What the Euclidean and hyperbolic models share: a linear map F, a translation and two biases."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from torch import Tensor

from rootward.geometry.givens import attend, reflect, rotate
from rootward.kernels.comparisons import Comparison, Query
from rootward.models.base import Model, Parameter, Rows, constant, normal, uniform


class Map(NamedTuple):
    parameters: tuple[str, ...]
    apply: Callable[[Tensor, Rows], Tensor]


ROTATION = Map(("rotation_angle",), lambda x, r: rotate(x, r["rotation_angle"]))
REFLECTION = Map(("reflection_angle",), lambda x, r: reflect(x, r["reflection_angle"]))
ATTENTION = Map(
    ("rotation_angle", "reflection_angle", "attention"),
    lambda x, r: attend(x, r["rotation_angle"], r["reflection_angle"], r["attention"]),
)
SCALING = Map(("relation_scale",), lambda x, r: r["relation_scale"] * x)


class MappedModel(Model):
    """s = margin − distance² + head_bias[h] + tail_bias[t], with parameters for each direction."""

    family = "mapped"
    map: ClassVar[Map]

    def parameters(self) -> dict[str, Parameter]:
        small, bias_rate = normal(self.settings.initial_scale), self.settings.bias_rate
        pairs = 0 if self.map is SCALING else self.pairs()
        angles = Parameter("direction", pairs, uniform(math.pi), self.settings.map_rate)
        of_maps = {
            "rotation_angle": angles,
            "reflection_angle": angles,
            "attention": Parameter("direction", self.dim, small, self.settings.map_rate),
            "relation_scale": Parameter("direction", self.dim, uniform(1), self.settings.map_rate),
        }
        return {
            "entity": Parameter("entity", self.dim, small),
            "head_bias": Parameter("entity", 1, constant(0), bias_rate),
            "tail_bias": Parameter("entity", 1, constant(0), bias_rate),
            "translation": Parameter("direction", self.dim, small),
        } | {name: of_maps[name] for name in self.map.parameters}

    @abstractmethod
    def squared_distance(self, anchor: Rows, relation: Rows) -> Comparison: ...

    def query(self, anchor: Rows, relation: Rows) -> Query:
        distance = self.squared_distance(anchor, relation)
        return Query(((-1.0, distance),), anchor["head_bias"] + self.settings.margin)
