import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import neurorl as nrl
from neurorl.plots.predator_prey import animate_episode, plot_episode, plot_module_maps

COMPASS = {"N": (0, 1), "E": (1, 0), "S": (0, -1), "W": (-1, 0)}


def objects(trials):
    """A row for each object at each step."""
    stubs = ["module", "contact", "object_x", "object_y", "next_object_x", "next_object_y"]
    long = pd.wide_to_long(trials.reset_index(), stubs, "index", "k", sep="_").reset_index()
    return long.assign(hunts=long["module"].str.startswith("predator"))


def intended(trials, size):
    moves = np.array([np.sum([COMPASS[x] for x in move], axis=0) for move in trials["choice"]])
    return (trials[["x", "y"]].to_numpy() + moves).clip(0, size - 1)


@given(st.integers(2, 7), st.integers(2, 4), st.integers(0, 2**32))
def test_without_chance_each_step_follows_the_rules(size, n_active, seed):
    options = {"n_foods": 3, "n_predators": 2, "n_active": n_active, "slip": 0, "pursuit": 1}
    task = nrl.task("predator_prey", size=size, n_steps=10, **options)
    trials = nrl.simulate(task, "random", n_trials=5, rng=seed).trials
    assert_array_equal(trials[["next_x", "next_y"]], intended(trials, size))
    x = objects(trials)
    before, after = (x[[f"{p}object_x", f"{p}object_y"]].to_numpy() for p in ("", "next_"))
    agent = x[["next_x", "next_y"]].to_numpy()
    moved = before + np.sign(agent - before) * x[["hunts"]].to_numpy()
    met = (moved == agent).all(axis=1)
    assert_array_equal(x["contact"], met)
    assert_array_equal(after[~met], moved[~met])
    assert (after != agent).any(axis=1).all() and (before != x[["x", "y"]]).any(axis=1).all()
    shares = pd.Series(np.where(x["hunts"], 0.5 * ~met, met))
    assert_allclose(shares.groupby(x["index"]).sum(), trials["reward"])
    assert (x.groupby("index")["module"].nunique() == n_active).all()


def test_chance_events_have_their_stated_rates():
    task = nrl.task("predator_prey", n_steps=5, reward_noise=0.2)
    trials = nrl.simulate(task, "random", n_trials=4000, rng=0).trials
    inner = trials[trials["x"].between(1, 3) & trials["y"].between(1, 3)]
    slipped = (inner[["next_x", "next_y"]] != intended(inner, 5)).any(axis=1)
    assert_allclose(slipped.mean(), 0.1 * 7 / 8, atol=0.012)
    x = objects(trials)
    far = x[x["hunts"] & ((x["object_x"] - x["next_x"]).abs() > 1)]
    assert_allclose((far["object_x"] != far["next_object_x"]).mean(), 0.5, atol=0.02)
    assert_allclose(x["module"].value_counts(normalize=True), 1 / 20, atol=0.007)
    shares = pd.Series(np.where(x["hunts"], 0.5 * (1 - x["contact"]), x["contact"]))
    assert_allclose((trials["reward"] - shares.groupby(x["index"]).sum()).std(), 0.2, rtol=0.03)


@pytest.fixture(scope="module")
def sim():
    task = nrl.task("predator_prey", size=7, n_foods=4, n_predators=6, n_active=2, n_steps=70)
    return nrl.simulate(task, "modular", {"beta": 5}, n_subjects=2, n_trials=40, rng=0)


def replayed(trials):
    return nrl.replay(trials, "modular", {"beta": 5}, task="predator_prey")[["rpe", "log_p"]]


def test_a_shuffled_csv_brings_its_own_grid_modules_and_episode_length(sim, tmp_path):
    sim.trials.sample(frac=1, random_state=0).to_csv(tmp_path / "steps.csv", index=False)
    assert_allclose(replayed(nrl.read_trials(tmp_path / "steps.csv")), sim.steps[["rpe", "log_p"]])


def test_positions_may_count_from_one(sim):
    places = sim.trials.filter(regex=r"(^|_)[xy](_\d)?$")
    assert_allclose(replayed(sim.trials.assign(**(places + 1))), sim.steps[["rpe", "log_p"]])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.drop(index=range(5, 15)), "differs from the previous step"),
        (lambda x: x.drop(columns="contact_1"), "no column 'contact_1'"),
        (lambda x: x.drop(columns="module_0"), "no column 'module_0'"),
        (lambda x: x.replace("food 1", "cheese"), "must begin with 'food' or 'predator'"),
        (lambda x: x.assign(module_1=x["module_0"]), "listed twice"),
        (lambda x: x.assign(module_0=x["module_0"].mask(x.index == 3, "food 9")), "within a trial"),
        (lambda x: x.assign(x=x["x"] * 100, next_x=x["next_x"] * 100), "Bin the positions"),
        (lambda x: x.assign(x=x["x"] / 2, next_x=x["next_x"] / 2), "must hold one of"),
    ],
)
def test_a_spoilt_table_is_refused_with_its_cause(sim, spoil, message):
    with pytest.raises(ValueError, match=message):
        replayed(spoil(sim.trials))


@pytest.mark.parametrize(
    "options",
    [
        {"size": 1},
        {"n_active": 21},
        {"active_predators": 5},
        {"slip": 2},
        {"reward_noise": -1},
        {"n_foods": 0, "n_predators": 0},
    ],
)
def test_an_impossible_task_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        nrl.task("predator_prey", **options)


def test_pictures_show_the_places_and_the_maps(sim, tmp_path):
    episode = sim.trials.query("subject == 1 and trial == 1").head(3)
    ax = plot_episode(episode, ax=Figure().subplots())
    agent = next(line for line in ax.lines if line.get_label() == "agent")
    assert_array_equal(agent.get_xydata(), episode[["next_x", "next_y"]].tail(1))
    animate_episode(episode, ax=Figure().subplots()).save(tmp_path / "a.gif", writer="pillow")
    assert (tmp_path / "a.gif").read_bytes().startswith(b"GIF")
    with pytest.raises(ValueError, match="one trial"):
        plot_episode(sim.trials)
    ax = plot_module_maps(sim.memory[0]["reward"], sim.task.modules, ax=Figure().subplots())
    assert len(ax.images) == 10
    assert ax.images[0].get_array().argmax() == 13 * 13 // 2
