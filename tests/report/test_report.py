import io
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import rootward
from rootward.errors import InputError
from rootward.models import MODELS
from rootward.report import page as report_page
from rootward.report.plots import KINDS
from rootward.report.style import render

NAMES = {
    "World": "$x_{$ <b>世界</b>",
    "Africa": "</script><img src=x onerror='document.title=1'>",
    "borders": "_<i>$next$</i>",
}
CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)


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
    options = (
        {"root": "World", "relation": "part_of"}
        if kind == "disk"
        else {"head": "World", "tail": "Asia"}
    )
    figure = model.plot(kind, beside=model, **options)
    render(figure, image := io.BytesIO(), "svg")
    assert all(axes.get_xlabel() and axes.get_title() for axes in figure.axes[:2])
    if kind not in ("levels", "training"):
        name = "$x_{$ &lt;b&gt;世界" if kind in ("disk", "polar") else "_&lt;i&gt;$next$"
        assert name in image.getvalue().decode()


def test_a_histogram_counts_the_relations_own_moduli(models):
    model = models["hake"]
    moduli = model._trained.embedding.weights["relation_modulus"][
        model.graph.relations.find("part_of")
    ].abs()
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


@pytest.mark.parametrize("name", [name for name in MODELS if name[:3] not in ("ref", "att")])
def test_every_family_gets_a_report_even_of_one_fact(name, tmp_path):
    rootward.train([("a", "r", "b")], model=name, dim=2, epochs=1, progress=False).report(
        tmp_path / "r.html"
    )
    assert "There are no metrics" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_in_a_browser(models, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "MOST_ENTITIES", 300)
    models["atth"].report(path := tmp_path / "report.html")
    with sync_playwright() as playwright:
        page, problems = (
            playwright.chromium.launch(executable_path=CHROMIUM).new_page(offline=True),
            [],
        )
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(path.as_uri())
        assert page.title().startswith("Rootward")
        assert "the 300 entities with the most facts" in page.inner_text("body")
        assert f"{models['atth'].record['test']['mrr']:.3f}" in page.inner_text("#metrics")
        assert (
            page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        )

        first = page.locator("#relations tbody td").first
        for expected in ("part_of", NAMES["borders"]):
            page.click("#relations th:has-text('Facts')")
            expect(first).to_have_text(expected)

        page.fill("#search", "onerror")
        expect(page.locator("#found")).to_have_text("1 found")
        page.locator("#disk").scroll_into_view_if_needed()
        data, box = (
            page.evaluate("JSON.parse(entities.textContent)"),
            page.locator("#disk").bounding_box(),
        )
        africa, scale = data["id"].index("Africa"), 0.48 * (box["width"] - 2)
        x = box["x"] + box["width"] / 2 + data["x"][africa] * scale
        y = box["y"] + box["width"] / 2 - data["y"][africa] * scale
        page.mouse.move(x, y)
        page.mouse.wheel(0, -800)
        page.mouse.down()
        page.mouse.move(x + 40, y - 30)
        page.mouse.up()
        page.mouse.move(x + 40.1, y - 30)
        expect(page.locator("#tip")).to_contain_text(NAMES["Africa"])
        assert problems == []


def test_a_notebook_is_given_the_picture(sample_model):
    assert sample_model.plot("training")._repr_png_().startswith(b"\x89PNG")
