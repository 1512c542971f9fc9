"""Which settings have no effect on a run, so that a user who gives one can be told."""

from collections.abc import Mapping
from typing import Any

import torch

from rootward.errors import SettingsError
from rootward.models.base import Model, predicts_relations
from rootward.models.embedding import Embedding
from rootward.settings import Settings

# Only a model's own code reads these.
_MODEL_SETTINGS = (
    *("margin", "curvature", "translation_before", "parts", "mixture_bias", "norm"),
    *("modulus_weight", "phase_weight", "initial_scale"),
    *("bias_rate", "map_rate", "phase_rate", "weight_rate"),
)


class _ReadLog:
    """Stands in for the settings, and logs which of them are read."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self.names = settings, set[str]()

    def __getattr__(self, name: str) -> Any:
        self.names.add(name)
        return getattr(self._settings, name)


def _read_by(model: Model) -> set[str]:
    """The settings that a model reads to score one query. A user's own model need declare none."""
    log: Any = _ReadLog(model.settings)
    embedding = Embedding.initial(type(model)(log), 1, 1, torch.Generator())
    formula, zero = embedding.formula, torch.zeros(1, dtype=torch.int64)
    rows = [table[ids] for table, ids in embedding.lookups(zero, zero)]
    formula.query(rows)
    formula.candidates(rows[0])
    return set(log.names)


def unused_settings(model: Model) -> dict[str, str]:
    """The settings that training this model ignores, each with the reason."""
    settings, read = model.settings, _read_by(model)
    formula = f"the model {model.name}"
    if "parts" in read and settings.parts != "both":
        formula += f" with parts={settings.parts}"
    unused = {name: formula for name in _MODEL_SETTINGS if name not in read}
    if not predicts_relations(model):
        unused["relation_prediction"] = formula
    for names, cause, is_unused in (
        (("temperature",), "loss", settings.loss != "self-adversarial"),
        (("frequent_negatives",), "loss", settings.loss != "cross-entropy"),
        (("beta1", "beta2"), "optimiser", settings.optimiser != "adam"),
        (
            ("group_size", "near_negatives", "frequent_negatives"),
            "negatives",
            settings.negatives == "all",
        ),
        (("patience", "validation_sample"), "validations", settings.validations < 2),
    ):
        if is_unused:
            unused |= dict.fromkeys(names, f"{cause}={getattr(settings, cause)}")
    return unused


def requested(values: Mapping[str, Any]) -> set[str]:
    """The names of the settings that these values ask to change from their defaults.

    A complete set asks for nothing in particular: it is a saved model's, unused fields and all.
    """
    fields = Settings.model_fields
    if values.keys() >= fields.keys():
        return set()
    parsed = Settings(**values)
    return {name for name in values if getattr(parsed, name) != fields[name].default}


def refuse_unused(names: set[str], unused: Mapping[str, str]) -> None:
    if ignored := sorted(names & unused.keys()):
        raise SettingsError(
            " ".join(f"The setting {name} has no effect with {unused[name]}." for name in ignored)
            + f" Leave {'it' if len(ignored) == 1 else 'them'} out."
        )
