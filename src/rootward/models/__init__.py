"""The scoring formulas, by name."""

from difflib import get_close_matches

from rootward.errors import SettingsError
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


def model_class(name: str) -> type[Model]:
    if name not in MODELS:
        close = "".join(
            f" Did you mean {other}?" for other in get_close_matches(name.lower(), MODELS, 1)
        )
        raise SettingsError(
            f"There is no model {name!r}.{close} The models are {', '.join(MODELS)}."
        )
    return MODELS[name]
