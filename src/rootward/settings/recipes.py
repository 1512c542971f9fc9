"""Recipes: the values for whatever settings a user leaves out. The numbers are in recipes.toml."""

import math
import tomllib
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple

from rootward.errors import SettingsError
from rootward.settings.schema import Settings

_SMALL = 50_000  # facts


class Shape(NamedTuple):
    """The size of a graph's training facts, from which a recipe derives its values."""

    entities: int
    relations: int
    facts: int
    benchmark: str | None = None  # its name, if the facts are a known benchmark's

    @property
    def is_sparse(self) -> bool:
        return self.facts < 8 * self.entities


@cache
def _recipes() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("recipes.toml").read_text("utf-8"))


def default_model(shape: Shape) -> tuple[str, str]:
    """A model's name, and the reason for it."""
    density = f"{shape.facts / shape.entities:.1f} facts per entity"
    if shape.is_sparse:
        return "roth", f"with {density} the graph is sparse, and there rotations generalise best"
    return "atth", f"with {density} there is enough to learn rotations and reflections together"


def complete(given: Settings, family: str, shape: Shape) -> Settings:
    """Fill in the settings that were not given from the recipe. The model must be given."""
    model, user = given.model, given.given()

    def layers(recipes: Iterable[str], graphs: Iterable[str | None]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for recipe, graph, name in product(recipes, graphs, ("all", family, model)):
            tables = _recipes()[recipe].get(graph, {})
            for table in (dict(tables[key]) for key in tables if name in key.split()):
                dim = (found | user).get("dim", 0)
                at_dim = table.pop("at_dim", {}).get(str(dim), {})
                if table.pop("from_dim", 0) <= dim:
                    found |= table | at_dim
        return {name: None if value == "none" else value for name, value in found.items()}

    if given.recipe == "paper":
        covered = [name for name in " ".join(_recipes()["paper"]["any"]).split() if name != "all"]
        if model not in covered:
            raise SettingsError(
                f"The authors' settings for {model} are not on record. The paper recipe is for "
                f"{', '.join(covered)}. Use --recipe best."
            )
        values = layers(["paper"], ["any", shape.benchmark]) | user
        steps = values.pop("steps", 0)
        values.setdefault("epochs", math.ceil(steps * values["batch_size"] / (2 * shape.facts)))
        return Settings(**values)

    size = "small" if shape.facts < _SMALL else None
    graphs = "any", "sparse" if shape.is_sparse else "dense", size, shape.benchmark
    values = layers(["fast", "best"] if given.recipe == "best" else ["fast"], graphs)
    return Settings(**_derive(values | user, shape))


def _derive(values: dict[str, Any], shape: Shape) -> dict[str, Any]:
    """Derive the batch size, epochs and rates that were not set, from the graph and `dim`."""
    examples, effort = 2 * shape.facts, values.pop("effort", 1.0)
    # A power of two that gives an epoch about twenty steps.
    values.setdefault("batch_size", min(1024, max(128, 2 ** round(math.log2(examples / 20)))))
    # Sparse graphs need more epochs, so that each entity gets enough updates.
    per_entity = examples / shape.entities
    epochs = max(8.0, 80 / math.sqrt(per_entity), 1500 * values["batch_size"] / examples)
    values.setdefault("epochs", round(effort * min(epochs, 400)))
    # Adam moves every coordinate alike, so a longer vector needs shorter steps.
    rate, power = values.pop("rate_at_32"), values.pop("rate_power")
    values.setdefault("learning_rate", round(rate * (32 / values["dim"]) ** power, 6))
    # A bias or a modulus does not shrink with `dim`, so its rate undoes that scaling.
    for kind in ("bias", "map"):
        if f"{kind}_rate_at_32" in values:
            rate, power = values.pop(f"{kind}_rate_at_32"), values.pop(f"{kind}_power")
            values.setdefault(f"{kind}_rate", round(rate * (values["dim"] / 32) ** power, 6))
    return values
