from pathlib import Path

import rootward

ROOT = Path(__file__).parents[2]


def test_every_place_gives_the_same_version(run):
    version = rootward.__version__
    assert run("--version") == (0, f"rootward {version}\n", "")
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {version}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
