"""The report in Chromium."""

import re

import numpy as np
import pytest
from helpers import write_splits
from playwright.sync_api import expect

import rootward
from rootward.report import page as report_page
from rootward.report.terms import Terms, own_levels


@pytest.fixture(scope="module")
def report(plant_model, tmp_path_factory):
    plant_model.report(path := tmp_path_factory.mktemp("report") / "plants.html")
    return path


def inside(page, expression, argument=None):
    """Evaluates an expression among the page's `terms` and `disk`, once the disk is redrawn."""
    return page.evaluate(
        f"""async (argument) => {{
          const {{ terms, disk }} = await import("rootward/report.js");
          await new Promise(requestAnimationFrame);
          return {expression};
        }}""",
        argument,
    )


def disk_box(page):
    page.locator("#disk").scroll_into_view_if_needed()
    return page.locator("#disk").bounding_box()


def labels_on_page(page):
    """The name and the middle of each label on the disk."""
    box = disk_box(page)
    labels = inside(
        page, "disk.labels.map((l) => [terms.names[l.term], l.left + l.width/2, l.top])"
    )
    return [(name, box["x"] + x, box["y"] + top + 8) for name, x, top in labels]


def test_it_opens_with_the_name_the_metrics_and_the_pictures(open_page, report, plant_model):
    page = open_page(report)
    expect(page.locator("h1")).to_have_text("plants (1).obo")
    assert f"{plant_model.record['test']['mrr']:.3f}" in page.inner_text("#metrics")
    assert (
        page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 4
    )
    assert all(page.locator("#pictures figcaption").all_inner_texts())
    expect(page.locator("#relations tr", has_text="has_part")).to_contain_text(
        re.compile("few|not")
    )
    page.click("#relations button:text-is('Relation')")
    expect(page.locator("#relations tbody th").first).to_contain_text("develops_from")

    example = page.locator("#examples a").first
    example.click()
    expect(page.locator(".term h3")).to_have_text(example.inner_text())
    expect(page.locator(".term h3")).to_be_in_viewport()


def test_a_rate_of_too_few_facts_is_marked_and_never_sorts_first(open_page, sample_model, tmp_path):
    sample_model.report(path := tmp_path / "sample.html")
    page = open_page(path)
    few = [
        own for own in sample_model.record["test"]["by_relation"].values() if own["queries"] < 40
    ]
    expect(page.locator("#relations .tag", has_text="too few to tell")).to_have_count(len(few))
    page.click("#relations button:text-is('First guess')")
    expect(page.locator("#relations tbody th").first).to_have_text("borders")


def test_searching_and_browsing_by_keyboard(open_page, report):
    page = open_page(report)
    name, options = page.locator(".term h3"), page.get_by_role("option")
    page.get_by_role("combobox").press_sequentially("organ")
    expect(options.locator(".name")).to_have_text(["organ", "floral organ"])
    page.keyboard.press("Escape")
    expect(options).to_have_count(0)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(name).to_have_text("floral organ")
    for key in ("Tab", "Tab", "Enter"):  # past its parent, to its child
        page.keyboard.press(key)
    expect(name).to_have_text("petal")
    expect(page.locator(".parents a")).to_have_text(["floral organ", "plant"])
    expect(page.locator(".wholes a")).to_have_text(["flower"])
    expect(page.locator(".paths > li")).to_have_text(["plantpetal", "plantorganfloral organpetal"])
    page.go_back()
    expect(name).to_have_text("floral organ")


def test_long_lists_can_be_read_to_their_end(open_page, report):
    page = open_page(report, "#term=T%3A2")
    page.click(".children button")
    expect(page.locator(".children a")).to_have_count(499)
    page.get_by_role("combobox").fill("leaf")
    expect(page.locator(".found")).to_have_text("498 found")
    for count in (400, 498):
        page.get_by_role("option").last.scroll_into_view_if_needed()
        expect(page.get_by_role("option")).to_have_count(count)
    page.get_by_role("option").last.click()
    expect(page.locator(".term h3")).to_have_text(re.compile(r"leaf \d{3}"))


def test_the_page_and_python_give_the_same_answers(open_page, report, plant_model):
    page, graph = open_page(report), plant_model.graph
    terms = Terms(graph, own_levels(plant_model._trained))
    ids = [f"T:{n}" for n in range(1, 8)] + ["L:2", "L:77", "L:499"]
    assert inside(page, "Promise.all(argument.map((id) => terms.term(id)))", ids) == [
        terms.describe(graph.entities.find(id_)) for id_ in ids
    ]
    queries = ["leaf 1", "ORGAN", "blüten", "blutenblatt", "t:4", "l", "<b>", "_", "nothing"]
    assert inside(page, "Promise.all(argument.map((text) => terms.search(text, 30)))", queries) == [
        terms.search(text, 30) for text in queries
    ]
    assert inside(page, "terms.overview()") == terms.overview()


def test_users_text_stays_text(open_page, report):
    page = open_page(report, "#term=T%3A3")
    expect(page.locator(".definition")).to_contain_text("</script><img src=x")
    page.get_by_role("combobox").fill("<b>")
    page.get_by_role("option").click()
    expect(page.locator(".term h3")).to_contain_text('<b>bud</b> & "shoot"')
    assert page.locator("#terms img, .term h3 *").count() == 0
    assert page.title() == "plants (1).obo: Rootward report"


def test_a_term_without_facts_has_no_level(open_page, report):
    page = open_page(report, "#term=T%3A7")
    expect(page.locator(".term")).to_contain_text("the model learned no vector for this term")
    expect(page.locator("#selected")).to_contain_text("is not in this hierarchy")


def test_the_disk_draws_every_link_outwards(open_page, report, plant_model):
    page, graph = open_page(report), plant_model.graph
    children, parents = np.array(inside(page, "disk.links")).T
    is_a = graph.triples[graph.triples[:, 1] == graph.relations.find("is_a")]
    assert sorted(zip(children, parents, strict=True)) == sorted(map(tuple, is_a[:, 0::2]))
    radius = np.array(inside(page, "disk.x.map((x, term) => Math.hypot(x, disk.y[term]))"))
    assert (radius[children] > radius[parents] + 0.01).all()


def test_clicking_a_label_selects_its_term_and_reset_undoes_everything(open_page, report):
    page = open_page(report)
    labels = labels_on_page(page)
    for place in (0, len(labels) // 2, -1):
        name, x, y = labels_on_page(page)[place]
        page.mouse.click(x, y)
        expect(page.locator(".term h3")).to_have_text(name)
        page.click("#reset")

    page.get_by_role("combobox").fill("petal")
    page.keyboard.press("Enter")
    page.click("#zoom-in")
    page.click("#reset")
    expect(page.get_by_role("combobox")).to_have_value("")
    expect(page.locator(".found")).to_be_empty()
    expect(page.locator(".term h3")).to_have_text("Where to start")
    assert inside(page, "[disk.view, disk.selected]") == [{"x": 0, "y": 0, "zoom": 1}, -1]
    assert "#" not in page.url


def test_the_wheel_scrolls_the_page_and_keys_move_the_disk(open_page, report):
    page = open_page(report)
    page.hover("#disk")
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    assert (zoom := inside(page, "disk.view.zoom")) > 1
    before = page.evaluate("scrollY")
    page.mouse.wheel(0, 100)
    page.wait_for_function(f"() => scrollY > {before}")
    assert inside(page, "disk.view.zoom") == zoom
    page.press("#disk", "+")
    page.press("#disk", "ArrowRight")
    view = inside(page, "disk.view")
    assert view["zoom"] > zoom
    assert view["x"] > 0.02


def test_on_a_phone(open_page, report):
    page = open_page(report, "#term=T%3A6", phone=True)  # the term with a very long name
    assert page.evaluate("[document.documentElement.scrollWidth, innerWidth]") == [390, 390]
    assert page.locator("#examples td").first.bounding_box()["width"] > 300

    name, x, y = labels_on_page(page)[1]
    top = disk_box(page)["y"]
    page.touchscreen.tap(x, y)
    expect(page.locator(".term h3")).to_have_text(name)
    assert page.locator("#disk").bounding_box()["y"] == pytest.approx(top, abs=2)

    session = page.context.new_cdp_session(page)

    def drag(*fingers):
        """Each finger goes from one offset from the disk's middle to another."""
        box = disk_box(page)
        middle = np.array([box["x"], box["y"]]) + box["width"] / 2
        for step, points in enumerate(middle + np.linspace(*zip(*fingers, strict=True), 6)):
            touches = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points.tolist())]
            kind = "touchMove" if step else "touchStart"
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    zoom = inside(page, "disk.view.zoom")
    drag(((0, -30), (0, -90)), ((0, 30), (0, 90)))
    assert inside(page, "disk.view.zoom") == pytest.approx(3 * zoom, rel=0.05)
    before = page.evaluate("scrollY")
    drag(((0, 60), (0, -90)))
    page.wait_for_function(f"() => scrollY > {before} + 50")


def test_a_graph_past_the_limits_says_so(open_page, sample_model, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "KINDS", {})
    monkeypatch.setattr(report_page, "MOST_TERMS", 100)
    monkeypatch.setattr(report_page, "MOST_FACTS", 50)
    sample_model.report(path := tmp_path / "cut.html")
    page = open_page(path, "#term=Tuvalu")
    expect(page.locator("#limit")).to_contain_text("holds 100 of its 340 terms")
    expect(page.locator("#limit")).to_contain_text("it holds the 50 between")
    expect(page.locator(".term")).to_contain_text("There is no term Tuvalu here")
    page.locator(".term a", has_text="World").click()
    expect(page.locator(".parts a")).to_have_count(5)


def test_a_graph_without_a_hierarchy_has_a_browser_and_no_disk(open_page, tmp_path):
    facts = [("ann", "likes", "tea"), ("bob", "likes", "tea")]
    rootward.train(facts, model="roth", dim=2, epochs=1, progress=False).report(tmp_path / "r.html")
    page = open_page(tmp_path / "r.html")
    assert page.locator("#disk").count() == 0
    page.locator(".term a", has_text="tea").click()
    expect(page.locator(".incoming a")).to_have_text(["ann", "bob"])


def test_a_large_disk_is_redrawn_once_it_stops_moving(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(report_page, "KINDS", {})
    facts = [(f"t{n}", "is_a", f"t{n // 5}") for n in range(1, 7000)]
    graph = write_splits(tmp_path / "graph", train=facts, test=[("t9", "is_a", "t2")])
    rootward.train(graph, model="roth", dim=2, epochs=1, progress=False).report(tmp_path / "r.html")
    page = open_page(tmp_path / "r.html")
    labels = """async () => {
      const { disk } = await import("rootward/report.js");
      const countAfter = (wait) => new Promise(wait).then(() => disk.labels.length);
      await countAfter((done) => setTimeout(done, 100));
      await countAfter(requestAnimationFrame);
      disk.pan(5, 5);
      const moving = await countAfter(requestAnimationFrame);
      await countAfter((done) => setTimeout(done, 300));
      return [moving, await countAfter(requestAnimationFrame)];
    }"""
    while_moving, afterwards = page.evaluate(labels)
    assert while_moving == 0 < afterwards
