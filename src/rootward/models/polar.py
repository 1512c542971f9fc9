"""HAKE and its relatives: s = γ − distance, with one set of parameters for both directions.

HAKE and ModE: Zhang, Cai, Zhang and Wang, Learning Hierarchy-Aware Knowledge Graph Embeddings for
Link Prediction (AAAI 2020).
RotatE and pRotatE: Sun, Deng, Nie and Tang, RotatE (ICLR 2019).
"""

import math
from typing import Literal

import torch
from torch import Tensor

from rootward.errors import SettingsError
from rootward.geometry.givens import rotate
from rootward.geometry.hyperboloid import length
from rootward.kernels.comparisons import (
    Candidates,
    Comparison,
    ComplexManhattan,
    Euclidean,
    Manhattan,
    Phase,
    Query,
)
from rootward.models.base import (
    COMPLEX_SPACE,
    Model,
    Parameter,
    Rows,
    anchor_and_answer,
    constant,
    signed,
    uniform,
)


class MarginModel(Model):
    family = "margin"

    @property
    def spread(self) -> float:
        """ρ = (γ + 2)/dim: values start within ±ρ, so that distances start near γ."""
        return (self.settings.margin + 2) / self.dim

    def values(self, per: Literal["entity", "relation"], width: int) -> Parameter:
        return Parameter(per, width, uniform(self.spread))

    def phases(self, per: Literal["entity", "relation"]) -> Parameter:
        # In radians. The authors store radians × ρ/π, which under Adam is this faster rate.
        rate = self.settings.phase_rate * math.pi / self.spread
        return Parameter(per, self.dim, uniform(math.pi), rate)


class HAKE(MarginModel):
    """s = γ − w_m·‖m_h∘(M + B) − m_t∘(1 − B)‖₂ − w_p·‖sin((p_h + relation_phase − p_t)/2)‖₁

    M = |relation_modulus|, and the mixture bias B is relation_bias clipped to [−M, 1].
    """

    name = "hake"
    space = "polar coordinates: the moduli, then the phases in radians (of the parts in use)"

    @property
    def parts(self) -> tuple[str, ...]:
        return ("modulus", "phase") if self.settings.parts == "both" else (self.settings.parts,)

    def parameters(self) -> dict[str, Parameter]:
        settings, parameters = self.settings, dict[str, Parameter]()
        if "modulus" in self.parts:
            parameters |= {
                "entity_modulus": self.values("entity", self.dim),
                "relation_modulus": Parameter("relation", self.dim, constant(1), settings.map_rate),
                "modulus_weight": Parameter("model", 1, constant(settings.modulus_weight)),
            }
            if settings.mixture_bias:
                bias = Parameter("relation", self.dim, constant(0), settings.map_rate)
                parameters["relation_bias"] = bias
        if "phase" in self.parts:
            weight = constant(settings.phase_weight * self.spread)
            parameters |= {
                "entity_phase": self.phases("entity"),
                "relation_phase": self.phases("relation"),
                "phase_weight": Parameter("model", 1, weight, settings.weight_rate),
            }
        return parameters

    def query(self, anchor: Rows, relation: Rows) -> Query:
        terms: list[tuple[Tensor, Comparison]] = []
        if "modulus" in self.parts:
            modulus = relation["relation_modulus"].abs()
            of_head, of_tail = modulus, torch.ones_like(modulus)
            if self.settings.mixture_bias:
                bias = relation["relation_bias"].clamp_max(1).clamp_min(-modulus)
                of_head, of_tail = modulus + bias, 1 - bias
            of_anchor, of_answer = anchor_and_answer(relation, of_head, of_tail)
            distance = Euclidean(anchor["entity_modulus"] * of_anchor, of_answer)
            terms.append((-relation["modulus_weight"], distance))
        if "phase" in self.parts:
            turned = anchor["entity_phase"] + signed(relation, "relation_phase")
            terms.append((-relation["phase_weight"], Phase(turned)))
        return Query(tuple(terms), self.settings.margin)

    def candidates(self, entity: Rows) -> Candidates:
        return Candidates(tuple(entity[f"entity_{part}"] for part in self.parts))

    def nearness(self, entity: Rows, relation: Rows) -> Query:
        terms: list[tuple[Tensor, Comparison]] = []
        for part in self.parts:
            comparison = Phase if part == "phase" else Euclidean
            terms.append((-relation[f"{part}_weight"], comparison(entity[f"entity_{part}"])))
        return Query(tuple(terms))

    def level(self, entity: Rows) -> Tensor:
        if "modulus" not in self.parts:
            raise SettingsError("A model with phases alone learns no levels.")
        return length(entity["entity_modulus"])


class PRotatE(HAKE):
    """HAKE's phase part alone."""

    name = "protate"

    @property
    def parts(self) -> tuple[str, ...]:
        return ("phase",)


class ModE(MarginModel):
    """s = γ − ‖e_h∘relation_scale − e_t‖. The published figures use L1, and the paper writes L2."""

    name = "mode"

    def parameters(self) -> dict[str, Parameter]:
        scale = Parameter("relation", self.dim, uniform(1), self.settings.map_rate)
        return {"entity": self.values("entity", self.dim), "relation_scale": scale}

    def query(self, anchor: Rows, relation: Rows) -> Query:
        scale = relation["relation_scale"]
        of_anchor, of_answer = anchor_and_answer(relation, scale, torch.ones_like(scale))
        norm = Manhattan if self.settings.norm == 1 else Euclidean
        return Query(((-1.0, norm(anchor["entity"] * of_anchor, of_answer)),), self.settings.margin)


class RotatE(MarginModel):
    """s = γ − Σ |h·e^{iθ} − t|, over `dim` complex coordinates."""

    name, space = "rotate", COMPLEX_SPACE

    def parameters(self) -> dict[str, Parameter]:
        entity = self.values("entity", 2 * self.dim)
        return {"entity": entity, "relation_phase": self.phases("relation")}

    def query(self, anchor: Rows, relation: Rows) -> Query:
        distance = ComplexManhattan(rotate(anchor["entity"], signed(relation, "relation_phase")))
        return Query(((-1.0, distance),), self.settings.margin)
