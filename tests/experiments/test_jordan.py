"""The stored scores of Jordan et al.'s benchmark: ours to reproduce, and close to theirs."""

import importlib
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import neurorl as nrl

ROOT = Path(__file__).parents[2]


@pytest.fixture
def stored():
    return pd.read_csv(ROOT / "figures" / "jordan2020_scores.csv", index_col=["task", "run"])


def test_the_file_gives_the_stored_scores(stored):
    plan = tomllib.loads((ROOT / "tasks" / "jordan2020.toml").read_text())
    assert set(stored.index.unique("task")) == set(plan["tasks"]) and stored.shape[1] == 11
    plan["tasks"] = {name: plan["tasks"][name] for name in ("cart-pole", "chain 10")}
    plan["learners"] = {name: plan["learners"][name] for name in ("Sarsa-s", "NAC-TD")}
    scores = nrl.run_experiment(plan | {"runs": 3}).scores
    remade = scores.pivot(index=["task", "run"], columns="algorithm", values="score")
    assert_allclose(remade, stored.loc[remade.index, remade.columns], rtol=1e-6)


def test_means_are_within_three_standard_errors_of_the_published_ones(stored, reference):
    published = pd.read_csv(reference / "golden" / "jordan2020_published.csv")
    tasks = published["env"].str.lower().str.removesuffix(" deterministic")
    names = published["alg"].str.replace("(λ)", "").str.replace("parl2", "Parl2")
    theirs = published["mean"].set_axis([tasks.str.replace(" stochastic", ", slippery"), names])
    ours = stored.groupby("task")
    z = (ours.mean() - theirs.unstack()) / ours.sem()
    n_close = np.count_nonzero(z.abs() <= 3)
    print(z.round(1).to_string(), f"\n{n_close} of {z.size} are within 3 standard errors")
    assert z.size == 165 and n_close >= 0.95 * 165


def test_parl2_leads_and_q_parl2_is_near_the_bottom_on_pinball(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "figures")
    found = importlib.import_module("jordan2020").measure()
    assert set(found["ranking"].nlargest(2, "estimate").index) == {"Sarsa-Parl2", "Q-Parl2"}
    assert found["ranks"].filter(like="pinball", axis=0)["Q-Parl2"].mean() >= 8
