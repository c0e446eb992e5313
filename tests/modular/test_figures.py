"""The published patterns hold in the very numbers that the figure scripts draw."""

import importlib
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

FIGURES = Path(__file__).parents[2] / "figures"


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.syspath_prepend(FIGURES)

    def run(name):
        script = importlib.import_module(name)
        found = script.measure()
        assert script.draw(found).axes
        return found

    return run


def test_schultz_errors_move_to_the_cue_are_blocked_and_follow_probability(measure):
    found, full = measure("schultz1997"), 0.98**10
    assert_allclose(found["probes"].loc[0], [0, full, full, 0, full / 2], atol=0.001)
    assert_allclose(found["probes"].loc[10], [1, 0, -1, 1, 0.5], atol=0.001)
    assert_allclose(found["cue"].mean(), full * np.linspace(0, 1, 5), atol=0.05)
    assert_allclose(found["rewarded"].mean(), [0.75, 0.5, 0.25, 0], atol=0.06)


def test_morris_only_sarsa_depends_on_the_choice(measure):
    mean = measure("morris2006")["indices"].mean()
    assert 0.85 < mean["I", "sarsa"] < 1.15
    assert abs(mean["I", "q_learning"]) < 0.1 and abs(mean["I", "actor_critic"]) < 0.1
    assert mean["L", "q_learning"] > 0.9 and 0.55 < mean["L", "actor_critic"] < 0.8
    assert (mean["matching error"] < 0.08).all()


def test_roesch_q_learning_follows_the_better_option_and_surprises_fade(measure):
    found = measure("roesch2007")
    mean = found["indices"].mean()
    for kind in ("delay", "size"):
        assert mean["I", kind, "sarsa"] > 0.7
        assert mean["I", kind, "q_learning"] < 0.25 and mean["I", kind, "actor_critic"] < 0.25
    assert mean["L", "delay", "q_learning"] > 0.93 and mean["L", "delay", "actor_critic"] < 0.9
    assert np.sign(found["ends"]["first 5"]).tolist() == [1, -1, 1, -1]
    assert (found["ends"]["last 15"].abs() < 0.02).all()


def test_bellot_errors_converge_early_and_the_mixture_and_length_are_recovered(measure):
    found = measure("bellot2012")
    assert (found["misfit"].median() < 0.04).all()
    assert (2 * found["error half-time"].median() <= found["choice half-time"].median()).all()
    mixed, pure = (found["readouts"][weight, "q_learning"] for weight in (0.5, 0.0))
    assert (mixed["Mixture"] - mixed["RPE"]).median() > 0.15
    assert 0.4 <= mixed["w"].median() <= 0.6
    assert (pure["Mixture"] - pure["RPE"]).median() < 0.02
    assert found["lengths"].median().idxmax() == 10


def test_takahashi_the_critic_reverses_first_and_its_lesion_hardens_the_actor(measure):
    runs = measure("takahashi2008")["summary"]
    assert (runs["critic flips", "Intact"] < runs["actor flips", "Intact"]).mean() >= 0.95
    medians = runs.median().unstack()
    ratio = medians["Lesioned"] / medians["Intact"]
    assert ratio["actor selectivity"] >= 1.4 and ratio["quinine"] >= 1.3
    assert abs(ratio["trials to acquire"] - 1) < 0.2


def test_rothkopf_shares_are_found_where_identifiable_and_raise_the_return(measure):
    found = measure("rothkopf2010")
    speed, late = found["speed"].median(), found["late"].mean()
    assert speed["Joint Kalman"] < 4000 and speed["Inverse variance"] < 11_000
    assert speed["Fixed rate"] >= 1.25 * speed["Inverse variance"]
    assert_allclose(found["estimates"]["Chang"][1]["Predators"].mean(), -0.5, atol=0.05)
    assert (found["schedules"]["Any 4 of 20"][0][100_000] < 0.01).all()
    assert (found["schedules"]["3 foods + 1 predator"][0][100_000] > 0.1).all()
    below = late["Known rewards"] - late
    assert late["Known rewards"] >= 0.85 and late["Inverse variance"] >= 0.84
    assert abs(below["Fixed rate"]) < 0.02 and abs(below["Inverse variance"]) < 0.02
    assert below["Chang"] >= 0.02 and below["Total to all"] >= 0.08
    assert abs(late["Flat Q"] - late["Random"]) < 0.03
    assert late["Random"] + 0.1 < found["uncentred"]["Inverse variance"].mean() < 0.75
    assert (found["in turn"][50_000] < 0.05).all()


def test_the_stored_scores_are_reproduced_and_tell_credit_rules_apart_from_1250_steps(measure):
    benchmark = runpy.run_path(str(FIGURES.parent / "benchmarks" / "credit_recovery.py"))
    stored = pd.read_csv(FIGURES / "credit_recovery.csv", index_col=["steps", "subject"]).loc[1250]
    remade = benchmark["scores"](1250, n_scored=4)
    assert_allclose(remade, stored[remade.columns][:4], atol=1e-5)
    share = measure("credit_recovery")["power"]["share"].unstack()
    assert (share.loc[1250:] >= 0.9).all(axis=None) and (share.loc[500] < 0.9).all()


def test_every_script_has_its_picture_in_the_gallery():
    gallery = (FIGURES / "README.md").read_text(encoding="utf-8")
    for script in set(FIGURES.glob("[!_]*.py")) - {FIGURES / "redraw.py"}:
        assert script.with_suffix(".png").exists() and f"({script.stem}.png)" in gallery
