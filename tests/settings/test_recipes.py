import pytest

from rootward import Settings
from rootward.errors import SettingsError
from rootward.models import MODELS
from rootward.settings.recipes import Shape, complete

WN18RR = Shape(40_559, 11, 86_835, "wn18rr")
FB15K237 = Shape(14_505, 237, 272_115, "fb15k-237")


def filled(shape, model, **given):
    return complete(Settings(model=model, **given), MODELS[model].family, shape)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [Shape(2, 1, 1), WN18RR, FB15K237, Shape(10**7, 1000, 10**8)])
def test_what_a_user_gives_wins_and_a_name_changes_nothing(model, shape):
    given = {"dim": 10, "epochs": 7, "learning_rate": 0.3, "anchor_handicap": None, "margin": 0}
    assert filled(shape, model, **given).model_dump(include=set(given)) == given
    assert filled(shape, model) == filled(shape._replace(benchmark=None), model)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("shape", [Shape(2, 1, 1), WN18RR, FB15K237, Shape(10**7, 1000, 10**8)])
def test_best_works_harder_than_fast(model, shape):
    fast, best = (filled(shape, model, recipe=recipe) for recipe in ("fast", "best"))
    assert best.epochs * best.dim * best.negatives > fast.epochs * fast.dim * fast.negatives


def test_a_benchmarks_own_values_go_to_no_other_graph():
    alike = WN18RR._replace(benchmark=None)
    assert filled(WN18RR, "hake", recipe="best").dim == 500
    assert filled(alike, "hake", recipe="best").dim == 256
    short = {"recipe": "best", "dim": 8}
    assert filled(WN18RR, "roth", **short) == filled(alike, "roth", **short)
    assert filled(WN18RR, "refh", recipe="best") == filled(alike, "refh", recipe="best")
    assert filled(WN18RR, "roth", recipe="best").regularisation
    assert not filled(WN18RR, "roth", recipe="best", dim=64).regularisation


@pytest.mark.parametrize(("model", "factor"), [("roth", "bias_rate"), ("hake", "map_rate")])
def test_biases_and_moduli_learn_as_fast_at_any_dim(model, factor):
    short, long = (filled(WN18RR, model, dim=dim) for dim in (32, 500))
    assert long.learning_rate < short.learning_rate / 5
    assert long.learning_rate * getattr(long, factor) == pytest.approx(
        short.learning_rate * getattr(short, factor), rel=0.01
    )


def test_the_paper_recipe_is_the_authors():
    for shape, steps, expected in (
        (WN18RR, 80_000, (500, 1024, 6)),
        (FB15K237, 100_000, (1000, 256, 9)),
    ):
        hake = filled(shape, "hake", recipe="paper")
        assert (hake.dim, hake.negatives, hake.margin, hake.group_size) == (*expected, 1)
        assert hake.epochs * 2 * shape.facts / hake.batch_size == pytest.approx(steps, rel=0.01)
    assert filled(Shape(135, 46, 5216, "umls"), "roth", recipe="paper").loss == "logistic"
    assert filled(FB15K237, "roth", recipe="paper").optimiser == "adagrad"
    assert filled(Shape(123_143, 37, 1_079_040, "yago3-10"), "hake", recipe="paper").margin == 24
    with pytest.raises(SettingsError, match="not on record"):
        filled(FB15K237, "murp", recipe="paper")


@pytest.mark.parametrize("shape", [WN18RR, FB15K237], ids=["wn18rr", "fb15k-237"])
@pytest.mark.parametrize("model", ["rote", "refh", "refe", "atth", "atte"])
def test_under_the_paper_recipe_only_the_formula_differs(model, shape):
    roth = filled(shape, "roth", recipe="paper")
    assert filled(shape, model, recipe="paper") == roth.changed(model=model)
    assert roth.corrupt_anchors == (shape is WN18RR)
