"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import neurorl as nrl
from neurorl.engine.catalogue import catalogue

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    text, scope = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(compile(example, page.name, "exec"), scope)
    plt.close("all")


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    learners, tasks = (
        catalogue("neurorl.learners", nrl.Learner),
        catalogue("neurorl.tasks", nrl.Task),
    )
    assert [x for x in [*nrl.__all__, *learners, *tasks] if not re.search(rf"`{x}\b", text)] == []
