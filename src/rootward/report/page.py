"""The report: one HTML file, with nothing to fetch."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rootward.completion.examples import held_out_examples
from rootward.errors import InputError, SettingsError
from rootward.graph.facts import Integers
from rootward.graph.structure import describe
from rootward.progress import count
from rootward.report import assets
from rootward.report.layout import spread_angles
from rootward.report.plots import KINDS, Choice, plot
from rootward.report.style import render
from rootward.report.terms import Terms, graph_name, own_levels
from rootward.report.verdict import ENOUGH_FACTS, percent, verdict_on
from rootward.storage.atomic import new_file, refuse_existing
from rootward.storage.tables import records
from rootward.trained import Trained

MOST_TERMS = 50_000
MOST_FACTS = 500_000  # outside the hierarchy
_EXAMPLES = 12
_MODULES = ("browser", "disk", "dom", "embedded", "gestures", "report", "sorting")


def write_report(trained: Trained, path: Path, overwrite: bool) -> None:
    refuse_existing(path, overwrite)
    graph = trained.graph
    terms = Terms(graph, own_levels(trained))
    shown = terms.select(MOST_TERMS)
    template = _environment().get_template("report.html")
    page = template.render(
        graph_name=graph_name(trained.record),
        model_name=type(trained.embedding.model).__name__,
        graph=graph,
        settings=trained.settings.model_dump(),
        record=trained.record.as_dict(),
        verdict=verdict_on(trained),
        enough_facts=ENOUGH_FACTS,
        structure=describe(graph),
        examples=records(held_out_examples(trained, _EXAMPLES)) if len(graph.test) else [],
        pictures=list(_pictures(trained)),
        data={"terms": terms.embedded(shown, MOST_FACTS), "disk": _disk_layout(terms, shown)},
        most_facts=MOST_FACTS,
        is_inferred=terms.taxonomy.is_inferred,
        level_correlation=_level_correlation(terms),
        stylesheet=assets.stylesheet("style.css", "report.css"),
        import_map=assets.import_map(*(f"{name}.js" for name in _MODULES)),
    )
    with new_file(path, overwrite) as draft:
        draft.write_text(page, "utf-8")


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {"percent": percent, "counted": count, "breakable": _breakable}
    return environment


def _breakable(name: str) -> Markup:
    """Escaped, with a possible line break after each underscore."""
    return Markup("_<wbr>").join(name.split("_"))


def _pictures(trained: Trained) -> Iterator[dict[str, str]]:
    """Each plot that suits this model and graph. The page has a disk of its own."""
    for name, kind in KINDS.items():
        if name != "disk":
            with suppress(InputError, SettingsError):
                render(plot(name, [trained], Choice()), image := io.BytesIO(), "svg")
                url = assets.data_url(image.getvalue(), "image/svg+xml")
                yield {"name": name, "explanation": kind.explanation, "url": url}


def _disk_layout(terms: Terms, shown: Integers) -> dict[str, Any] | None:
    """Each shown term's angle, and the size of its subtree. None without a hierarchy."""
    taxonomy = terms.taxonomy
    drawn = shown[~np.isnan(taxonomy.depths[shown])]
    if not len(drawn):
        return None
    place = np.full(len(taxonomy.depths) + 1, -1)  # the last is for the parent −1
    place[drawn] = np.arange(len(drawn))
    angles = np.zeros(len(taxonomy.depths))
    angles[drawn] = spread_angles(place[taxonomy.deepest_parents[drawn]])
    return {
        "angle": angles[shown].round(5).tolist(),
        "size": taxonomy.sizes[shown].tolist(),
        "drawn": len(drawn),
    }


def _level_correlation(terms: Terms) -> float | None:
    """Spearman's correlation of learned level and true depth, where both vary."""
    correlation = pd.DataFrame({0: terms.levels, 1: terms.taxonomy.depths}).corr("spearman")[0][1]
    return None if np.isnan(correlation) else float(correlation)
