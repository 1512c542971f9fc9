import re
from pathlib import Path

import pytest

import rootward
from rootward.models import MODELS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_python_examples_run(page, tmp_path, monkeypatch):
    text, names = page.read_text("utf-8"), {}
    for target, _, heading in re.findall(r"\]\((?!http)([^)#]*)(#([^)]*))?\)", text):
        path = page.parent / target if target else page
        assert path.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w-]", "", t.lower().replace(" ", "-")) for t in titles]
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    if "Householder" in names:
        monkeypatch.setitem(MODELS, "householder", names["Householder"])
        assert rootward.train(model="householder", progress=False).record["test"]["mrr"] > 0.25


def test_every_setting_and_model_is_described():
    for page, names in (("settings.md", rootward.Settings.model_fields), ("models.md", MODELS)):
        text = (ROOT / "docs" / page).read_text("utf-8")
        assert [name for name in names if f"`{name}`" not in text] == []
