"""Each learner against the output of its authors' own code, on synthetic inputs."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad

import neurorl as nrl
from neurorl.observations.reaction_times import wiener_density

TICK = 0.2


@pytest.fixture
def golden(reference):
    return lambda name: pd.read_csv(reference / "golden/theories" / f"{name}.csv")


def assert_matches(ours, theirs):
    assert_allclose(ours, theirs, rtol=0, atol=1e-9)


def tau(gamma):
    return -TICK / np.log(gamma)


def by_tick(codes, kinds):
    """A table with a row for each tick."""
    event = pd.Series(codes).map(kinds)
    return pd.DataFrame({"time": TICK * np.arange(1, len(event) + 1), "event": event})


@pytest.mark.filterwarnings("ignore:.*min_rate")
@pytest.mark.parametrize(
    "name", ["random_rewards", "conditioning", "omission", "serial", "spacing_60", "spacing_600"]
)
def test_anccr(golden, reference, name):
    table = golden(f"anccr_{name}").rename(columns={"magnitude": "reward"})
    every = json.loads((reference / "golden/theories/anccr_parameters.json").read_text())
    theirs = every[f"anccr_{name}.csv"]
    params = {key: theirs[key] for key in ("alpha", "k", "w", "threshold")}
    params |= {"timescale": theirs["T"], "alpha_reward": theirs["alpha_r"]}
    settings = {"min_rate": theirs["min_rate"]}
    if isinstance(rate := theirs["alpha"], dict):
        params["alpha"] = rate["min"]
        settings |= {
            "alpha_boost": rate["init"] - rate["min"],
            "boost_events": 1 / rate["exponent"],
        }
    learner = nrl.learner("anccr", **settings)
    # The default order of the kinds must be the authors' too.
    for task in (nrl.task("events", order=theirs["order"]), "events"):
        steps = nrl.replay(table, learner, params, task=task)
        assert_matches(steps["rpe"], table["dopamine"])
    first = table["event"] == theirs["order"][0]
    assert_matches(steps["contingency"][first], table["net"][first])


@pytest.mark.parametrize("wait", [60, 600])
def test_anccr_with_one_rate_for_each_unit_of_time(golden, wait):
    table = golden(f"anccr_spacing_{wait}").rename(columns={"magnitude": "reward"})
    alpha = 1 - (1 - 4e-5) ** (60 / TICK)
    params = {"alpha": alpha, "k": 4e-5 / alpha, "timescale": 30, "spacing": 1}
    params |= {"threshold": 0.4, "alpha_reward": 1}
    table = table.assign(reward_interval=wait + 4.25)
    steps = nrl.replay(table, nrl.learner("anccr", min_rate=1e-6), params, task="events")
    assert_matches(steps["rpe"], table["dopamine"])


def test_microstimuli(golden):
    theirs = golden("microstimulus")
    table = by_tick(theirs["event"], {1: "cue", 2: "reward"})
    steps = nrl.replay(table, "td_microstimulus", task="events")
    assert_matches(steps["rpe"], theirs["rpe"])
    # The ticks between events are run whether or not the table lists them.
    sparse = nrl.replay(table.dropna(), "td_microstimulus", task="events")
    assert_matches(sparse["rpe"], theirs["rpe"][theirs["event"] > 0])


def test_cue_context(golden):
    theirs = golden("cue_context")
    table = by_tick(theirs["event"], {2: "reward", 3: "a", 4: "b"})
    table["context"] = theirs["phase"].shift(-1).ffill()  # their features are a tick behind ours
    steps = nrl.replay(table, nrl.learner("td_context", span=4.0), task="events")
    assert_matches(steps["rpe"][:-1], theirs["rpe"][:-1])


@pytest.mark.parametrize("percent", [100, 90])
def test_belief_states(golden, percent):
    theirs, model = golden(f"belief_{percent}"), golden(f"belief_{percent}_model")
    hazard = model.query("p_reward == 1").set_index("state")["transition"]
    chances = percent / 100 * hazard * (1 - hazard).cumprod().shift(fill_value=1)
    delays = {"cue": dict(zip(TICK * hazard.index, chances, strict=True))}
    learner = nrl.learner("td_belief", delays=delays, trial_interval=65 * TICK)
    table = by_tick(theirs["observation"], {2: "cue", 3: "reward"})
    assert_matches(nrl.replay(table, learner, task="events")["rpe"], theirs["rpe"])


def test_ramp_from_forgetting(golden):
    theirs = golden("forgetting_ramp").set_index("trial")
    table = by_tick(np.tile(np.arange(7), 100), {0: "cue", 6: "reward"})
    params = {"alpha": 0.6, "tau": tau(0.8 ** (1 / 6)), "decay": -np.log(0.75) / (7 * TICK)}
    steps = nrl.replay(table, nrl.learner("td_csc", span=6 * TICK), params, task="events")
    assert_matches(steps["rpe"].to_numpy().reshape(100, 7)[theirs.index - 1], theirs)


@pytest.mark.parametrize("corrects", [True, False])
def test_ramp_from_uncertainty(golden, corrects):
    theirs = golden("uncertainty_ramp")["rpe_corrected" if corrects else "rpe_uncorrected"]
    table = by_tick(np.tile(np.arange(60), 1000), {0: "cue", 48: "reward"})
    steps = nrl.replay(table, nrl.learner("td_uncertainty", corrects=corrects), task="events")
    assert_matches(steps["rpe"][-59:-9], theirs)


def test_confidence_with_four_weights(golden):
    theirs = golden("confidence")
    right = theirs["choice"] > 0
    correct = np.sign(theirs["stimulus"]) == theirs["choice"]
    table = pd.DataFrame(
        {
            "stimulus": theirs["stimulus"] + 0.18 * theirs["noise"],
            "choice": theirs["choice"],
            "reward": correct * (1.0 + (right == theirs["big_side"])),
        }
    )
    learner = nrl.learner("confidence", four_weights=True, sees_percept=True)
    params = {"alpha": 0.35, "sigma": 0.18, "v_start": 1}
    steps = nrl.replay(table, learner, params, task="graded").query("event == 'outcome'")
    assert_matches(steps["prediction"], theirs["q_right"].where(right, theirs["q_left"]))
    assert ((steps["log_p"] > np.log(0.5)).to_numpy()).all()  # each choice was the larger value


class Features(nrl.Task):
    """Each row lists its features and the next row's, and is a trial of one step."""

    states, n_features, n_active = ["any"], 4, 4
    columns = {"x": nrl.Column(size=4), "next": nrl.Column(size=4), "reward": nrl.Column()}

    def begin(t, trial):
        for k in range(4):
            t.features[k], t.weights[k] = k, trial.x[k]
        return 0

    def respond(t, trial, state, action):
        for k in range(4):
            t.weights[k] = trial.next[k]
        return 0, trial.reward, 0


@pytest.mark.parametrize(("name", "gamma"), [("kalman_rw", 0), ("kalman_td", 0.98)])
def test_kalman(golden, name, gamma):
    theirs = golden(name)
    x = theirs.iloc[:, : theirs.columns.get_loc("reward")].set_axis(
        range(theirs.columns.get_loc("reward")), axis=1
    )
    x = x.reindex(columns=range(4), fill_value=0)
    table = x.add_prefix("x_").join(x.shift(-1, fill_value=0).add_prefix("next_"))
    steps = nrl.replay(table.join(theirs["reward"]), "kalman", {"gamma": gamma}, task=Features)
    assert_matches(steps["rpe"], theirs["error"])


@pytest.mark.parametrize("binary", [False, True])
def test_volatile_kalman(golden, binary):
    theirs = golden("vkf").iloc[:, 4 * binary : 4 * binary + 4]
    outcome, mean, gain, volatility = theirs.to_numpy().T
    table = pd.DataFrame({"choice": 0, "reward": outcome})
    steps = nrl.replay(table, nrl.learner("volatile_kalman", binary=binary))
    steps = steps.query("event == 'outcome'")
    assert_matches(steps["prediction"], 1 / (1 + np.exp(-mean)) if binary else mean)
    assert_matches(steps["gain"], gain)
    assert_matches(steps["volatility"], volatility)


def test_the_diffusion_density(golden):
    theirs = golden("wiener")
    ours = [wiener_density(*row) for row in theirs[["t", "drift", "bound", "start"]].to_numpy()]
    assert_matches(ours, theirs["density_lower"])


@pytest.mark.parametrize(
    ("drift", "bound", "start"), [(0.8, 1.5, 0.3), (-2, 0.8, 0.5), (0, 3, 0.7)]
)
def test_the_densities_at_the_two_bounds_integrate_to_one(drift, bound, start):
    lower, upper = (drift, bound, start), (-drift, bound, 1 - start)
    assert sum(
        quad(wiener_density, 0, 60, x, limit=200)[0] for x in (lower, upper)
    ) == pytest.approx(1)
