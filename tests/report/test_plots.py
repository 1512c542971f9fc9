import io

import numpy as np
import pytest
from helpers import write_splits

import rootward
from rootward.errors import ArgumentError, InputError
from rootward.report.plots import KINDS
from rootward.report.style import render

NAMES = {
    "World": "$x_{$ <b>世界</b>",
    "Africa": "</script><img src=x onerror='document.title=1'>",
    "borders": "_<i>$next$</i>",
}


def trained(name):
    return rootward.train(
        rootward.read_graph(names=NAMES), model=name, dim=8, epochs=3, progress=False
    )


@pytest.fixture(scope="module")
def models():
    return {name: trained(name) for name in ("hake", "atth")}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_draws_names_as_text(models, kind):
    model = models["hake" if kind in ("moduli", "phases", "polar") else "atth"]
    options = {
        "disk": {"root": "World", "relation": "part_of"},
        "polar": {"head": "World", "tail": "Asia"},
    }.get(kind, {})
    figure = model.plot(kind, beside=model, **options)
    render(figure, image := io.BytesIO(), "svg")
    assert all(axes.get_xlabel() and axes.get_title() for axes in figure.axes[:2])
    if kind not in ("levels", "training"):
        name = "$x_{$ &lt;b&gt;世界" if kind in ("disk", "polar") else "_&lt;i&gt;$next$"
        assert name in image.getvalue().decode()


def test_a_histogram_counts_the_relations_own_moduli(models):
    model = models["hake"]
    moduli = np.abs(model.weights["relation_modulus"][model.graph.relations.find("part_of")])
    bars = [
        bar for bar in model.plot("moduli", relation="part_of").axes[0].patches if bar.get_height()
    ]
    assert sum(bar.get_height() for bar in bars) == 8
    assert (bars[0].get_x(), bars[-1].get_x() + bars[-1].get_width()) == pytest.approx(
        (float(moduli.min()), float(moduli.max()))
    )


def test_a_kind_that_does_not_suit_says_so(models):
    with pytest.raises(InputError, match="hake has no attention"):
        models["hake"].plot("attention")
    with pytest.raises(InputError, match="The kinds are"):
        models["hake"].plot("pie")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("training", {"relation": "part_of"}, "takes no relation"),
        ("moduli", {"root": "World"}, "takes no root"),
        ("disk", {"head": "World", "tail": "Asia"}, "takes no head"),
        ("polar", {"head": "World", "tail": "Asia", "relation": "part_of"}, "not both"),
        ("levels", {"relation": ["part_of", "borders"]}, "takes one relation"),
    ],
)
def test_an_option_that_a_kind_does_not_use_is_refused(models, kind, options, message):
    with pytest.raises(ArgumentError, match=message):
        models["hake"].plot(kind, **options)


def test_an_entity_without_a_vector_is_not_drawn(tmp_path):
    train = [("b", "is_a", "a"), ("c", "is_a", "a"), ("d", "is_a", "b"), ("d", "is_a", "c")]
    folder = write_splits(tmp_path / "graph", train=train, test=[("unseen", "is_a", "d")])
    model = rootward.train(folder, model="hake", dim=4, epochs=1, progress=False)
    axes = model.plot("disk", root="a").axes[0]
    links, dots = axes.collections
    assert len(dots.get_offsets()) == 4
    assert len(links.get_segments()) == 4  # d has both of its parents
    assert np.array_equal(model.plot("levels").axes[0].get_xticks(), [0, 1, 2])
    with pytest.raises(InputError, match="'unseen' has no vector"):
        model.plot("polar", head="unseen", tail="d")


def test_a_notebook_is_given_the_picture(sample_model):
    assert sample_model.plot("training")._repr_png_().startswith(b"\x89PNG")
