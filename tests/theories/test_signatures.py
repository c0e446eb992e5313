"""The published signature of each theory, on schedules made without our simulator."""

import numpy as np
import pandas as pd
import pytest
import schedules
from numpy.testing import assert_allclose
from scipy import integrate, stats

import neurorl as nrl
from neurorl.learners.confidence import belief_beyond

SEEDS = range(10)
EVERY_TICK = nrl.task("events", every_tick=True)


def tau(gamma):
    return -0.2 / np.log(gamma)


def errors(table, learner, params=None, task="events"):
    return nrl.replay(table, learner, params, task=task)


def ratios(design, changes, cue, learner, params):
    """The trained cue's last 300 responses, as a share of the unchanged condition's."""

    def late(change, seed):
        steps = errors(design(change, np.random.default_rng(seed)), learner, params)
        return steps["rpe"][steps["event"] == cue][-300:].mean()

    responses = np.array([[late(x, seed) for x in [None, *changes]] for seed in SEEDS])
    return (responses[:, 1:] / responses[:, :1]).mean(axis=0)


@pytest.mark.parametrize(
    ("learner", "params", "expected"),
    [
        ("td_csc", {"alpha": 0.1, "tau": tau(0.925)}, [1.01, 1.01]),
        ("td_context", {}, [0.72, 0.94]),
        ("anccr", {"timescale": 52, "k": 0.01}, [0.42, 0.42]),
    ],
)
def test_uncued_and_cued_rewards(learner, params, expected):
    measured = ratios(schedules.qian, ["uncued", "cued"], "a", learner, params)
    assert_allclose(measured, expected, atol=0.12)


@pytest.mark.parametrize(
    ("learner", "params", "expected"),
    [("td_csc", {}, [0.08, 1.05, 0.01]), ("anccr", {"timescale": 86.4}, [0.81, 0.12, 0.52])],
)
def test_longer_delay_background_rewards_and_extinction(learner, params, expected):
    changes = ["delay", "background", "extinction"]
    assert_allclose(
        ratios(schedules.jeong, changes, "cs_plus", learner, params), expected, atol=0.12
    )


def test_trials_to_learn_fall_in_proportion_to_the_interval():
    alpha, waits = 1 - (1 - 4e-5) ** 300, np.array([30, 60, 300, 600])
    params = {"alpha": alpha, "k": 4e-5 / alpha, "timescale": 30, "spacing": 1}
    params |= {"threshold": 0.4, "alpha_reward": 1}

    def trials_to_learn(wait, seed):
        table = schedules.burke(wait, np.random.default_rng(seed))
        steps = errors(table, nrl.learner("anccr", min_rate=1e-6), params)
        return np.argmax(steps["contingency"][::2] > 0.4) + 1

    counts = [np.mean([trials_to_learn(wait, seed) for seed in SEEDS]) for wait in waits]
    assert_allclose(counts, [173, 83, 17, 9], rtol=0.1)
    assert -1.1 < np.polyfit(np.log(waits + 4.25), np.log(counts), 1)[0] < -0.9


def test_the_rate_of_td_scales_with_the_interval():
    onsets = 120.0 * np.arange(1, 6)
    table = schedules.table_of(cue=onsets, reward=onsets + 1)
    steps = errors(table, nrl.learner("td_csc", span=1.0), {"alpha": 0.1, "spacing": 1})
    assert_allclose(steps["rpe"][1::2], (0.9**2) ** np.arange(5))


def test_random_rewards_grow_under_anccr_and_stay_under_td():
    tables = [schedules.random_rewards(np.random.default_rng(seed)) for seed in SEEDS]

    def first_and_last(learner, params=None):
        rpe = np.mean([errors(table, learner, params)["rpe"] for table in tables], axis=0)
        return rpe[:3].mean(), rpe[-200:].mean()

    anccr = nrl.learner("anccr", alpha_boost=0.23)  # the authors' rate for this experiment
    assert_allclose(first_and_last(anccr, {"timescale": 14.4, "k": 1}), [0.1, 1], atol=0.15)
    for learner in (nrl.learner("td_csc", until_next_event=True), "td_microstimulus"):
        assert_allclose(first_and_last(learner), 1, atol=0.15)


def test_the_response_rises_with_the_interval_under_td_as_under_anccr():
    table = schedules.random_rewards(np.random.default_rng(0))
    interval = table["time"].diff()

    def correlation(learner, params=None):
        return errors(table, learner, params)["rpe"][interval > 3].corr(interval)

    assert correlation(nrl.learner("td_csc", until_next_event=True)) > 0.2
    assert correlation("td_microstimulus") > 0.6
    assert correlation("anccr", {"timescale": 14.4, "k": 1}) > 0.4


@pytest.mark.parametrize(("chance", "sign"), [(1.0, -1), (0.9, 1)])
def test_belief_states_reverse_the_effect_of_delay(chance, sign):
    table = schedules.starkweather(chance, np.random.default_rng(0))
    steps = errors(table, "td_belief", task=EVERY_TICK)
    steps = steps.assign(before=steps["rpe"].shift()).query("event == 'reward'")
    steps = steps.assign(delay=table["delay"][table["reward"] > 0].to_numpy())
    late = steps[int(0.4 * len(steps)) :].groupby("delay")[["rpe", "before"]].mean()
    assert np.sign(np.polyfit(late.index, late["rpe"], 1)[0]) == sign
    assert chance == 1 or late["before"][2.8] < -0.15


def last_trial(n_ticks, period, learner, params, n_trials):
    onsets = 0.2 * period * np.arange(1, n_trials + 1)
    table = schedules.table_of(cue=onsets, reward=onsets + 0.2 * n_ticks)
    return errors(table, learner, params, EVERY_TICK)["rpe"].to_numpy()[-n_ticks - 1 :]


def test_forgetting_makes_a_ramp():
    params, learner = {"alpha": 0.6, "tau": tau(0.8 ** (1 / 6))}, nrl.learner("td_csc", span=1.2)
    ramp = last_trial(6, 7, learner, params | {"decay": -np.log(0.75) / 1.4}, 100)
    assert_allclose(ramp, [0.072, 0.040, 0.062, 0.096, 0.149, 0.230, 0.357], atol=5e-4)
    assert np.all(np.diff(ramp[1:]) > 0)
    assert_allclose(last_trial(6, 7, learner, params, 100)[1:], 0, atol=1e-12)


def test_uncertainty_makes_a_ramp_only_with_its_correction():
    ramp = last_trial(48, 60, "td_uncertainty", {}, 1000)
    assert_allclose(ramp[[20, 30, 40]], [0.0025, 0.0073, 0.0208], atol=5e-5)
    flat = last_trial(48, 60, nrl.learner("td_uncertainty", corrects=False), {}, 1000)
    assert_allclose(flat[1:], 0, atol=1e-6)


@pytest.mark.parametrize("delay", [0.6, 1.6, 3.8, 9.4])
def test_exponentially_distributed_rates_discount_hyperbolically(delay):
    at_cue = last_trial(round(delay / 0.2), 80, "td_timescales", {"alpha": 1, "tau": 4}, 80)[0]
    assert at_cue == pytest.approx(1 / (1 + delay / 4), abs=0.005)


def test_an_omission_dips_for_one_tick_or_for_long():
    onsets = 30.0 * np.arange(1, 302)
    table = schedules.table_of(cue=onsets, reward=np.append(onsets[:-1] + 2, onsets[-1] + 20))

    def dip(learner, params):
        steps = errors(table, learner, params, EVERY_TICK)
        return steps["rpe"][steps["time"].between(onsets[-1] + 1, onsets[-1] + 10)]

    sharp, shallow = dip("td_csc", {"alpha": 0.2}), dip("td_microstimulus", {})
    assert sharp.min() == pytest.approx(-1) and (sharp < -0.01).sum() == 1
    assert shallow.min() > -0.3 and (shallow < -0.01).sum() > 5


def test_backward_blocking():
    table = pd.DataFrame({"cue": ["A&B"] * 10 + ["B"], "reward": 1.0})
    blocked = pd.concat([table[:10], table[:10].assign(cue="A"), table[10:]], ignore_index=True)
    task = nrl.task("pavlovian", delay=0.1, duration=0)
    values = [
        nrl.replay(x, "kalman", {"gamma": 0}, task=task).query("event == 'outcome'")["prediction"]
        for x in (table, blocked)
    ]
    assert_allclose([x.iloc[-1] for x in values], [0.483, 0.116], atol=5e-4)


def test_the_volatile_filter_without_volatility_is_the_kalman_filter():
    table = pd.DataFrame({"choice": 0, "reward": np.random.default_rng(0).normal(size=50)})
    volatile = nrl.replay(table, "volatile_kalman", {"volatility_rate": 0, "v0": 0.1, "noise": 2})
    plain = nrl.replay(table, "kalman", {"diffusion": 0.05, "prior_variance": 1})
    assert_allclose(volatile[["rpe", "gain"]][1::2], plain[["rpe", "gain"]][1::2], atol=1e-12)


def test_the_gain_is_higher_in_volatile_blocks():
    rng, block = np.random.default_rng(0), np.arange(400) // 100 % 2
    reward = np.where(block, np.arange(400) // 5 % 2, 1) + rng.normal(0, 0.1, 400)
    gain = nrl.replay(pd.DataFrame({"choice": 0, "reward": reward}), "volatile_kalman")["gain"][
        1::2
    ]
    assert gain[block == 1].mean() > gain[block == 0].mean() + 0.05


def test_the_action_error_fades_with_repetition_and_ignores_reward():
    rewards = np.random.default_rng(0).integers(2, size=12)
    table = pd.DataFrame({"state": [0] * 11 + [1], "choice": [1] * 10 + [0, 1], "reward": rewards})
    task = nrl.task("bandit", n_states=2)
    steps = nrl.replay(table, nrl.learner("action_error", contralateral=1), task=task)
    assert_allclose(steps["action_error"][1::2], [*0.99 ** np.arange(10), 0, 1])


def test_salience_is_positive_for_shocks_and_omissions():
    table = pd.DataFrame({"choice": 0, "reward": [1.0, 0.0, -2.0]})
    steps = nrl.replay(table, "salience", {"alpha": 0.5, "exposures": 2})
    assert_allclose(steps["surprise"][1::2], [1, 0.5, 2.25])
    assert_allclose(steps["intensity"][1::2], [1, 0, 2])
    assert_allclose(steps["novelty"][::2], np.exp(-np.arange(3) / 2))
    with pytest.warns(UserWarning, match="nearly the same"):
        nrl.replay(table[:1], "salience")


def test_the_reward_rate_is_a_leaky_sum_and_its_error_falls_with_the_interval():
    table = schedules.random_rewards(np.random.default_rng(0))
    steps, time = errors(table, "reward_rate", {"tau": 50}), table["time"].to_numpy()
    assert steps["reward_rate"].iloc[-1] == pytest.approx(np.exp((time - time[-1]) / 50).sum() / 50)
    assert steps["rpe"].corr(table["time"].diff()) < -0.5


@pytest.mark.parametrize(
    ("mean", "boundary", "expected"),
    [(0, 0, 0.75), (1, 0, 0.84348581), (-1, 0, 0.68114777), (1, 0.5, 0.89547180)],
)
def test_expected_confidence(mean, boundary, expected):
    ours = belief_beyond(mean, boundary)
    assert ours / stats.norm.cdf(mean - boundary) == pytest.approx(expected, abs=1e-8)
    exact = integrate.quad(lambda u: stats.norm.cdf(u) * stats.norm.pdf(u - mean), boundary, np.inf)
    assert ours == pytest.approx(exact[0], abs=1e-8)


def test_signatures_of_confidence():
    task = nrl.task("graded", payoffs=(1, 1), stimuli=(-0.4, -0.2, -0.05, 0.05, 0.2, 0.4))
    sim = nrl.simulate(task, "confidence", {"alpha": 0.3, "lapse": 0}, n_trials=100_000, rng=0)
    outcomes = sim.steps.query("event == 'outcome'").reset_index()
    trials = sim.trials.join(outcomes[["prediction", "rpe"]])
    trials["strength"], trials["stays"] = trials["stimulus"].abs(), trials["choice"].diff(-1) == 0
    correct = trials.query("reward > 0").groupby("strength")[["prediction", "rpe", "stays"]].mean()
    wrong = trials.query("reward == 0").groupby("strength")["prediction"].mean()
    assert correct["prediction"].is_monotonic_increasing and wrong.is_monotonic_decreasing
    assert correct["rpe"].is_monotonic_decreasing
    assert correct["stays"].iloc[0] > correct["stays"].iloc[-1]
