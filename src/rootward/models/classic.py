"""The papers' other baselines.

TransE: Bordes et al., Translating Embeddings for Modeling Multi-relational Data (NeurIPS 2013).
DistMult: Yang et al., Embedding Entities and Relations for Learning and Inference (ICLR 2015).
ComplEx with N3: Lacroix, Usunier and Obozinski, Canonical Tensor Decomposition for Knowledge Base
Completion (ICML 2018).
"""

from torch import Tensor

from rootward.geometry.givens import moduli, multiply, unzip
from rootward.kernels.comparisons import Euclidean, Inner, Manhattan, Query
from rootward.models.base import COMPLEX_SPACE, Model, Parameter, Rows, normal, signed
from rootward.models.polar import MarginModel


class TransE(MarginModel):
    """s = γ − ‖e_h + translation − e_t‖"""

    name = "transe"

    def parameters(self) -> dict[str, Parameter]:
        return {
            "entity": self.values("entity", self.dim),
            "translation": self.values("relation", self.dim),
        }

    def query(self, anchor: Rows, relation: Rows) -> Query:
        norm = Manhattan if self.settings.norm == 1 else Euclidean
        distance = norm(anchor["entity"] + signed(relation, "translation"))
        return Query(((-1.0, distance),), self.settings.margin)


class DistMult(Model):
    """s = ⟨e_h∘relation, e_t⟩, with a relation vector for each direction."""

    name, family = "distmult", "bilinear"
    numbers_per_coordinate = 1

    def parameters(self) -> dict[str, Parameter]:
        width, small = self.numbers_per_coordinate * self.dim, normal(self.settings.initial_scale)
        return {
            "entity": Parameter("entity", width, small),
            "relation": Parameter("direction", width, small, self.settings.map_rate),
        }

    def query(self, anchor: Rows, relation: Rows) -> Query:
        return Query(((1.0, Inner(anchor["entity"] * relation["relation"])),))

    def relation_query(self, anchor: Rows, answer: Rows) -> Query:
        return Query(((1.0, Inner(anchor["entity"] * answer["entity"])),))

    def penalty(self, anchor: Rows, relation: Rows, answer: Rows) -> Tensor:
        """N3: Σ |x|³ over the fact's three vectors."""
        a, b, c = map(self.sizes, (anchor["entity"], relation["relation"], answer["entity"]))
        return (a * a * a + b * b * b + c * c * c).sum(-1, keepdim=True)

    def sizes(self, vector: Tensor) -> Tensor:
        return vector.abs()


class ComplEx(DistMult):
    """s = Re⟨e_h∘relation, conj(e_t)⟩, over `dim` complex coordinates."""

    name, space = "complex", COMPLEX_SPACE
    numbers_per_coordinate = 2

    def query(self, anchor: Rows, relation: Rows) -> Query:
        return Query(((1.0, Inner(multiply(anchor["entity"], *unzip(relation["relation"])))),))

    def relation_query(self, anchor: Rows, answer: Rows) -> Query:
        """Re⟨h∘r, conj(t)⟩ is the real inner product of r with conj(h)∘t."""
        real, imaginary = unzip(anchor["entity"])
        return Query(((1.0, Inner(multiply(answer["entity"], real, -imaginary))),))

    def sizes(self, vector: Tensor) -> Tensor:
        return moduli(vector)
