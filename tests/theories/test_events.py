"""The tasks `events` and `graded`: what they read, what they refuse, and what they draw."""

import numpy as np
import pandas as pd
import pytest
import schedules
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.data.dataset import make_dataset
from neurorl.tasks.event_designs import DESIGNS

THEORIES = ["anccr", "td_csc", "td_context", "td_microstimulus", "td_belief"]


def rpe(table, learner="anccr", params=None, task="events", **options):
    return nrl.replay(table, learner, params, task=task, **options)["rpe"].to_numpy()


@pytest.fixture
def table():
    return schedules.jeong(None, np.random.default_rng(0), n=30)


@pytest.mark.parametrize("learner", THEORIES)
def test_labels_the_clock_and_rows_without_events_change_nothing(table, learner):
    plain = rpe(table, learner)
    names = {"cs_plus": "z", "cs_minus": "y", "reward": "a"}
    other = table.assign(event=table["event"].map(names), reward=table["reward"].replace(0, np.nan))
    assert_allclose(rpe(other.assign(trial=1), learner), plain)
    assert_allclose(rpe(table.assign(time=table["time"] + 1e5), learner), plain, atol=1e-8)
    ticks = nrl.replay(table, learner, task=nrl.task("events", every_tick=True))
    assert_allclose(ticks.dropna(subset="event")["rpe"], plain)
    assert (np.diff(np.ceil(ticks["time"] / 0.2 - 1e-6)) == 1).all()


@given(st.lists(st.floats(0, 60), min_size=1, max_size=40, unique=True))
def test_samples_at_any_times_lose_no_error(samples):
    events = schedules.table_of(cue=[0.0, 20.03, 40.11], reward=[1.0, 21.03, 60.0])
    mixed = pd.concat([events, pd.DataFrame({"time": samples})]).sort_values("time", kind="stable")
    every = rpe(events, "td_microstimulus", task=nrl.task("events", every_tick=True))
    assert rpe(mixed, "td_microstimulus").sum() == pytest.approx(every.sum())


def test_learning_carries_over_sessions_and_no_time_passes_between_them(table):
    twice = pd.concat([table.assign(session=1), table.assign(session=2)])
    n, later = len(table), twice.assign(time=twice["time"] + 1e4 * twice["session"])
    for learner in ("anccr", "td_context"):
        assert_allclose(rpe(twice, learner, carry_over=False)[n:], rpe(table, learner))
        assert not np.allclose(rpe(twice, learner)[n:], rpe(table, learner))
        assert_allclose(rpe(later, learner), rpe(twice, learner), atol=1e-8)


def test_a_formula_moves_a_rate_from_event_to_event():
    onsets = 10.0 * np.arange(1, 5)
    table = schedules.table_of(cue=onsets, reward=onsets + 1).assign(laser=[0, 0, 1, 1, 0, 0, 0, 0])
    params = {"alpha": 0.2, "alpha:laser": np.log(4)}  # odds of 1 to 4 become even
    errors = rpe(table, nrl.learner("td_csc", span=1.0), params, vary={"alpha": "laser"})
    assert_allclose(errors[1::2], [1, 0.8, 0.4, 0.32])


def test_two_cues_at_once_share_the_prediction_in_either_order():
    onsets = 10.0 * np.arange(1, 201)
    table = schedules.table_of(x=onsets, a=onsets, reward=onsets + 1)
    for order in (["a", "x", "reward"], ["x", "a", "reward"]):
        with pytest.warns(UserWarning, match=f"share a time.*order {order[0]}, {order[1]} and"):
            errors = rpe(table, "td_csc", {"alpha": 0.2}, nrl.task("events", order=order))
        assert_allclose(errors[-3:], [0.95**5 / 2, 0.95**5 / 2, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.iloc[[0, 2, 1, 3, 4]], r"goes back within a session, in row 1\b"),
        (lambda x: x.iloc[[0, 1, 1, 2, 3, 4, 5, 6]], "same event comes twice"),
        (lambda x: x.assign(time=x["time"] * 1000), "times in seconds"),
        (lambda x: x.assign(time=x["time"].mask(x.index == 3)), "'time' is empty in row 3"),
        (lambda x: x.assign(reward=0), "No event has a reward"),
        (lambda x: x.assign(reward=x["reward"].mask(x["reward"].cumsum() == 1)), "Give its size"),
        (lambda x: x.drop(columns="time"), "no column 'time'"),
    ],
)
def test_a_bad_table_is_refused(table, spoil, message):
    with pytest.raises(ValueError, match=message):
        rpe(spoil(table))


def test_an_unknown_kind_is_named(table):
    table.loc[table["reward"].idxmax(), "event"] = "rewrad"
    with pytest.raises(ValueError, match=r"Unknown kind of event 'rewrad'.*Did you mean 'reward'"):
        rpe(table, task=nrl.task("events", order=["cs_plus", "cs_minus", "reward"]))
    with pytest.warns(UserWarning, match="'rewrad' is only in row.*Did you mean 'reward'"):
        rpe(table, "td_csc")
    with pytest.raises(ValueError, match="Unknown event 'tone'"):
        nrl.fit(table.assign(da=1.0), "td_csc", task="events", signals={"da": "tone"})


def test_a_learner_on_the_wrong_task_says_so():
    trials = pd.DataFrame({"choice": [0, 1], "reward": 1.0})
    for learner, task in [("anccr", "events"), ("td_csc", "events"), ("confidence", "graded")]:
        with pytest.raises(ValueError, match=f"task='{task}'"):
            nrl.replay(trials, learner)


def test_a_diverging_learner_warns_and_gives_no_numbers():
    table = schedules.random_rewards(np.random.default_rng(0), 200)
    with pytest.warns(UserWarning, match="td_microstimulus diverges for subject 1"):
        errors = rpe(table, "td_microstimulus", {"alpha": 1})
    assert np.isnan(errors[-1]) and np.nanmax(np.abs(errors)) <= 1000
    table["da"] = np.random.default_rng(1).normal(size=200)
    fit = nrl.fit(
        table,
        "td_microstimulus",
        task="events",
        signals={"da": "reward"},
        fixed={"alpha": 1, "lam": 1},
        bounds={"tau": (50, 100)},
    )
    assert "not finite" in fit.table["note"][0] and np.isnan(fit.table["tau"][0])


def test_the_delays_that_a_table_shows_leave_out_chance():
    task = make_dataset(schedules.qian("uncued", np.random.default_rng(0)), nrl.task("events")).task
    assert task.kinds == ["a", "b", "reward"]
    assert task.delays.shape[1] > 18 and np.flatnonzero(task.delays.any(axis=0)).tolist() == [18]
    assert_allclose(task.delays.sum(axis=1), [0.75, 0, 0], atol=0.03)


@pytest.mark.parametrize("design", DESIGNS)
def test_each_design_pays_as_it_says_and_replays_as_it_ran(design):
    task = nrl.task("events", design=design, phases=1)
    sim = nrl.simulate(task, "anccr", n_sessions=2, n_trials=2000, rng=0)
    assert_allclose(rpe(sim.trials, task=nrl.task("events", order=task.kinds)), sim.steps["rpe"])
    last, expected = sim.trials.query("session == 2"), task.plan[-1].reward_interval()
    if np.isnan(expected):
        assert last["reward"].sum() == 0
    else:
        assert last["time"].max() / last["reward"].sum() == pytest.approx(expected, rel=0.08)


def test_anccr_is_recovered_without_a_gradient_and_gets_intervals():
    truth = {"timescale": 52, "alpha": 0.03, "w": 0.4}
    table = schedules.qian("uncued", np.random.default_rng(0), n=400)
    clean = rpe(table, "anccr", truth)
    table["da"] = clean + np.random.default_rng(1).normal(0, 0.5 * clean.std(), len(clean))
    options = {"task": "events", "signals": {"da": "all"}, "readout": "rpe"}
    fit = nrl.fit(table, "anccr", fixed={"k": 0.01, "threshold": 0.6}, **options)
    assert_allclose(fit.table[list(truth)].iloc[0], list(truth.values()), rtol=0.3)
    assert fit.table["alpha_se"].isna().all() and "intervals()" in fit.table["note"][0]
    intervals = fit.intervals(20).set_index("parameter")
    assert all(intervals["low"][k] < x < intervals["high"][k] for k, x in truth.items())
    assert intervals["high"]["alpha"] < 0.06
    with pytest.raises(ValueError, match="thresholds"):
        nrl.fit(table, "anccr", hierarchical=True, **options)


def test_a_stimulus_of_the_wrong_sign_or_size_is_refused():
    trials = nrl.simulate("graded", "confidence", rng=0).trials
    for factor, message in [(-1, "Reverse the sign"), (100, "Divide them"), (0, "must be signed")]:
        with pytest.raises(ValueError, match=message):
            nrl.fit(
                trials.assign(stimulus=factor * trials["stimulus"]), "confidence", task="graded"
            )


def test_confidence_is_recovered_from_mice_that_see_each_percept():
    from scipy.special import ndtr

    rng, values, rows = np.random.default_rng(0), np.full(2, 1.5), []
    for trial, stimulus in enumerate(rng.choice([-0.5, -0.2, -0.05, 0.05, 0.2, 0.5], 6000)):
        right = ndtr(stimulus / 0.25 + rng.normal())
        q = np.array([1 - right, right]) * values
        choice = q.argmax()
        reward = (choice == (stimulus > 0)) * (1.0 + (choice == trial // 100 % 2))
        values[choice] += 0.2 * (reward - q[choice])
        rows.append((stimulus, ["left", "right"][choice], 10 * reward))
    trials = pd.DataFrame(rows, columns=["stimulus", "choice", "reward"])
    found = nrl.fit(trials, "confidence", task="graded").table.iloc[0]
    for name, true in {"alpha": 0.2, "sigma": 0.25, "criterion": 0}.items():
        assert abs(found[name] - true) < 3 * found[f"{name}_se"] < 0.2


def test_confidence_on_the_mice_of_lak(reference):
    trials = pd.read_csv(reference / "data/lak2020_vta/trials.csv")
    fit = nrl.fit(trials.rename(columns={"contrast": "stimulus"}), "confidence", task="graded")
    expected = pd.read_csv(reference / "golden/theories/ours_lak_fits.csv")
    assert fit.table["loglik"].sum() >= -6454
    assert_allclose(fit.table[["alpha", "sigma"]], expected[["alpha", "sigma"]], atol=1e-3)


@pytest.mark.parametrize("learner", ["td_belief", "td_uncertainty"])
def test_each_animal_expects_its_own_schedule(learner):
    first = schedules.qian(None, np.random.default_rng(0), n=100).assign(subject="m2")
    counterbalanced = first.assign(subject="m1", event=first["event"].replace({"a": "b", "b": "a"}))
    together = nrl.replay(pd.concat([first, counterbalanced]), learner, task="events")
    for _, steps in together.groupby("subject"):
        assert_allclose(steps["rpe"], rpe(first, learner), atol=1e-12)


def test_a_rule_with_one_delay_for_each_cue_refuses_groups_whose_delays_differ():
    onset = 30.0 * np.arange(1, 41)
    groups = [
        schedules.table_of(cue=onset, reward=onset + delay).assign(subject=delay)
        for delay in (1, 3)
    ]
    with pytest.raises(ValueError, match="Give it such groups apart"):
        rpe(pd.concat(groups), "td_uncertainty")
