import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import neurorl as nrl

MIXED = nrl.task(
    "pavlovian",
    cues=[{"A": 0.8, "B": 0.3, None: 1}, {"A&X": 1, "B": 0.5, "X & B": 0.5}],
    phases=60,
    delay={"A": 0.3, "B": 0.6, "A&X": 0.3},
    magnitude={"B": 2},
    duration=1.2,
)


def serial_compound_td(trials, alpha, gamma, lam, n_ticks=12):
    weights, found = np.zeros((3, n_ticks)), []
    for row in trials.fillna({"cue": ""}).itertuples():
        x = np.zeros((n_ticks + 2, 3, n_ticks))
        for cue in np.flatnonzero([name in row.cue for name in "ABX"]):
            x[1:-1, cue] = np.eye(n_ticks)
        trace = np.zeros_like(weights)
        for t in range(n_ticks + 1):
            reward = row.reward * (t == round(row.delay * 10))
            found.append(reward + np.sum(weights * (gamma * x[t + 1] - x[t])))
            trace = gamma * lam * trace + x[t]
            weights += alpha * found[-1] * trace
    return found


@pytest.mark.parametrize("lam", [0, 0.7])
def test_pavlovian_td_equals_a_plain_serial_compound_also_through_csv(lam, tmp_path):
    params = {"alpha": 0.2, "gamma": 0.9, "lam": lam}
    sim = nrl.simulate(MIXED, "td", params, n_trials=120, rng=0)
    assert_allclose(sim.steps["rpe"], serial_compound_td(sim.trials, **params), atol=1e-12)
    sim.trials.to_csv(tmp_path / "trials.csv", index=False)
    trials = nrl.read_trials(tmp_path / "trials.csv")
    steps = nrl.replay(trials, "td", params, task=nrl.task("pavlovian", duration=1.2))
    assert_allclose(steps["rpe"], sim.steps["rpe"], atol=1e-12)


def test_phases_hold_their_own_cues_delays_and_magnitudes():
    trials = nrl.simulate(MIXED, "td", n_trials=200, rng=0).trials.fillna({"cue": "none"})
    assert set(trials["cue"][:60]) == {"A", "B", "none"}
    assert set(trials["cue"][60:]) == {"A&X", "B", "X & B"}
    assert set(trials.query("cue == 'B'")[["delay", "reward"]].itertuples(False, None)) == {
        (0.6, 0),
        (0.6, 2),
    }


def test_an_omission_with_no_delay_falls_at_the_cues_usual_time():
    sim = nrl.simulate(MIXED, "td", n_trials=120, rng=0)
    blank = sim.trials.assign(delay=sim.trials["delay"].where(sim.trials["reward"] > 0))
    assert_array_equal(nrl.replay(blank, "td", task=MIXED)["event"], sim.steps["event"])
    without = nrl.replay(sim.trials.drop(columns="delay"), "td", task=MIXED)
    assert_allclose(without["rpe"], sim.steps["rpe"])


def test_a_task_read_from_a_table_simulates_that_tables_payoffs():
    table = pd.DataFrame({"cue": ["tone", "tone", None], "reward": [3, 0, 1], "delay": [2, 2, 1]})
    trials = nrl.simulate(nrl.task("pavlovian").for_table(table), "td", rng=0).trials
    found = trials.fillna({"cue": "none"})[["cue", "reward", "delay"]].itertuples(False, None)
    assert set(found) == {("tone", 3, 2), ("tone", 0, 2), ("none", 1, 1)}


def test_labels_with_a_plus_are_single_cues():
    trials = pd.DataFrame({"cue": ["CS+1"] * 30 + ["CS+2"], "reward": 1.0, "delay": 0.1})
    cue = nrl.replay(trials, "td", task="pavlovian").query("event == 'cue'")["rpe"]
    assert cue.iloc[-2] > 0.9 and cue.iloc[-1] == 0


def test_without_choices_parameters_are_fitted_to_the_signal():
    task, planted = nrl.task("pavlovian", cues={"A": 0.8, "B": 0.4}), {"alpha": 0.3, "gamma": 0.95}
    sim = nrl.simulate(task, "td", planted, n_subjects=3, n_sessions=5, n_trials=300, rng=0)
    signals = {"da_cue": "cue", "da_outcome": "outcome"}
    fit = nrl.fit(nrl.record(sim, rng=1), "td", task="pavlovian", signals=signals, readout="rpe")
    assert_allclose(fit.table["alpha"], 0.3, atol=0.05)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nrl.task("pavlovian", cues=["A", "B"]), "probability of reward"),
        (lambda: nrl.task("pavlovian", cues={"A": 80}), "between 0 and 1"),
        (lambda: nrl.task("pavlovian", delay={"a": 2}), "Did you mean 'A'"),
        (lambda: nrl.task("pavlovian", delay=1500), "in seconds"),
        (lambda: nrl.task("pavlovian", cues=[{"A": 1}, {"A": 0}], phases=[5, 5]), "but the last"),
        (lambda: nrl.task("go_nogo", criterion=21), "window"),
    ],
)
def test_bad_options_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_odors_reverse_a_fixed_number_of_trials_after_each_criterion():
    task = nrl.task("go_nogo", overtraining=7, n_reversals=2)
    trials = nrl.simulate(task, "q_learning", {"alpha": 0.4, "beta": 6}, n_trials=600, rng=0).trials
    assert list(trials["reversals"].unique()) == [0, 1, 2]
    for reversals, stage in trials.groupby("reversals"):
        assert_array_equal(stage["learnt"], (stage["correct"].rolling(20).sum() >= 18).cummax())
        assert reversals == 2 or stage["learnt"].sum() == 1 + 7
        sweet, went = stage["odor"] == "AB"[reversals % 2], stage["choice"] == "go"
        assert_array_equal(stage["reward"], np.where(sweet, 1, -1) * went)
        assert_array_equal(stage["correct"], sweet == went)


@pytest.mark.parametrize("kappa", [0, 0.4, 1])
def test_a_critic_of_strength_kappa_is_one_that_learns_at_kappa_times_alpha(kappa):
    params = {"alpha": 0.2 * kappa, "eta": 0.2, "bias": 0.5}
    sim = nrl.simulate("go_nogo", "actor_critic", params, rng=0)
    values, expected = {"A": 0.0, "B": 0.0}, []
    for row in sim.trials.itertuples():
        expected.append(row.reward - kappa * values[row.odor])
        values[row.odor] += 0.2 * expected[-1]
    assert_allclose(sim.steps.query("event == 'outcome'")["rpe"], expected, atol=1e-12)
    steps = nrl.replay(sim.trials, "actor_critic", params, task="go_nogo")
    assert_allclose(steps["log_p"], sim.steps["log_p"])
