"""The scoring formulas, by name."""

from rootward.models.base import Model
from rootward.models.classic import ComplEx, DistMult, TransE
from rootward.models.euclidean import AttE, MuRE, RefE, RotE
from rootward.models.hyperbolic import AttH, MuRP, RefH, RotH
from rootward.models.polar import HAKE, ModE, PRotatE, RotatE

MODELS: dict[str, type[Model]] = {
    model.name: model
    for family in (
        (HAKE, ModE, RotatE, PRotatE),
        (RotH, RefH, AttH, MuRP),
        (RotE, RefE, AttE, MuRE),
        (TransE, DistMult, ComplEx),
    )
    for model in family
}
