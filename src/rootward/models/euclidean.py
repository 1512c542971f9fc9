"""Euclidean models: s = −‖F e_h + r − e_t‖² + head_bias[h] + tail_bias[t].

RotE, RefE and AttE: Chami et al., Low-Dimensional Hyperbolic Knowledge Graph Embeddings (ACL 2020).
MuRE: Balažević, Allen and Hospedales, Multi-relational Poincaré Graph Embeddings (NeurIPS 2019).
"""

from rootward.kernels.comparisons import Comparison, Euclidean
from rootward.models import maps
from rootward.models.base import Rows
from rootward.models.maps import MappedModel


class EuclideanModel(MappedModel):
    def squared_distance(self, anchor: Rows, relation: Rows) -> Comparison:
        moved = self.map.apply(anchor["entity"], relation) + relation["translation"]
        return Euclidean(moved, squared=True)


class RotE(EuclideanModel):
    name, map = "rote", maps.ROTATION


class RefE(EuclideanModel):
    name, map = "refe", maps.REFLECTION


class AttE(EuclideanModel):
    name, map = "atte", maps.ATTENTION


class MuRE(EuclideanModel):
    name, map = "mure", maps.SCALING
