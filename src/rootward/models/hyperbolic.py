"""Hyperbolic models: s = −d(query, exp₀(e_t))² + head_bias[h] + tail_bias[t].

Parameters live in the tangent space at the origin, so no Riemannian optimiser is needed.

RotH, RefH and AttH: Chami et al., Low-Dimensional Hyperbolic Knowledge Graph Embeddings (ACL 2020).
MuRP: Balažević, Allen and Hospedales, Multi-relational Poincaré Graph Embeddings (NeurIPS 2019).
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from rootward.geometry.hyperboloid import Point, expmap, mobius_add
from rootward.kernels.comparisons import Comparison, Hyperbolic, Query
from rootward.models import maps
from rootward.models.base import Parameter, Rows, constant
from rootward.models.maps import MappedModel

# Keeps 1/c finite if a relation's curvature is driven to nothing.
_MIN_CURVATURE = 1e-6


class HyperbolicModel(MappedModel):
    """query = exp₀(F e_h) ⊕ exp₀(r), where c = softplus(raw_curvature) unless it is fixed."""

    space = (
        "the tangent space at the origin: exp₀ at a relation's curvature gives the Poincaré ball"
    )

    def fixed_curvature(self) -> float | None:
        return self.settings.curvature

    def parameters(self) -> dict[str, Parameter]:
        parameters = super().parameters()
        if self.fixed_curvature() is None:
            parameters["raw_curvature"] = Parameter("direction", 1, constant(1))
        return parameters

    def root_c(self, relation: Rows) -> Tensor:
        if (fixed := self.fixed_curvature()) is None:
            return softplus(relation["raw_curvature"]).clamp_min(_MIN_CURVATURE).sqrt()
        return torch.full_like(relation["translation"][..., :1], fixed**0.5)

    def mapped(self, anchor: Rows, relation: Rows, root_c: Tensor) -> Point:
        return expmap(self.map.apply(anchor["entity"], relation), root_c)

    def squared_distance(self, anchor: Rows, relation: Rows) -> Comparison:
        root_c = self.root_c(relation)
        mapped = self.mapped(anchor, relation, root_c)
        return Hyperbolic(mobius_add(mapped, expmap(relation["translation"], root_c)), root_c)

    def nearness(self, entity: Rows, relation: Rows) -> Query:
        root_c = self.root_c(relation)
        return Query(((-1.0, Hyperbolic(expmap(entity["entity"], root_c), root_c)),))


class RefH(HyperbolicModel):
    name, map = "refh", maps.REFLECTION


class AttH(HyperbolicModel):
    name, map = "atth", maps.ATTENTION


class RotH(HyperbolicModel):
    """query = Rot(exp₀(e_h) ⊕ exp₀(translation_before)) ⊕ exp₀(r)

    The first translation is in the authors' program and not in their paper.
    """

    name, map = "roth", maps.ROTATION

    def parameters(self) -> dict[str, Parameter]:
        parameters = super().parameters()
        if self.settings.translation_before:
            parameters["translation_before"] = parameters["translation"]
        return parameters

    def mapped(self, anchor: Rows, relation: Rows, root_c: Tensor) -> Point:
        point = expmap(anchor["entity"], root_c)
        if self.settings.translation_before:
            point = mobius_add(point, expmap(relation["translation_before"], root_c))
        return Point(self.map.apply(point.space, relation), point.height)


class MuRP(HyperbolicModel):
    """d(exp₀(relation_scale ∘ e_h), exp₀(e_t) ⊕ exp₀(r)), at c = 1"""

    name, map = "murp", maps.SCALING

    def fixed_curvature(self) -> float:
        return self.settings.curvature or 1.0

    def squared_distance(self, anchor: Rows, relation: Rows) -> Comparison:
        root_c = self.root_c(relation)
        shift = expmap(relation["translation"], root_c)
        return Hyperbolic(self.mapped(anchor, relation, root_c), root_c, shift)
