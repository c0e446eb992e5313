"""The manual's examples print what it shows, its links lead somewhere, and its lists are whole."""

import re
import runpy
from pathlib import Path

import pytest

import neurorl as nrl
from neurorl.engine.catalogue import catalogue

ROOT = Path(__file__).parent.parent
REMAKE = runpy.run_path(ROOT / "docs/remake.py")


def words(text):
    """Without the numbers, whose last digits differ between machines."""
    return re.sub(r"[=<]|-?\d[\d.,]*(e[-+]\d+)?", " ", text).split()


@pytest.mark.parametrize("page", REMAKE["PAGES"], ids=lambda page: page.stem)
def test_examples_run_and_links_resolve(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []
    monkeypatch.chdir(tmp_path)
    assert words(REMAKE["remade"](page, draws=False)) == words(text), "Run `make examples`."


def test_the_reference_names_every_learner_and_task():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    names = [*catalogue("neurorl.learners", nrl.Learner), *catalogue("neurorl.tasks", nrl.Task)]
    assert [name for name in names if f"`{name}`" not in text] == []
