"""The rival learners, against plain Python, finite differences and results on paper."""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from finite_differences import assert_gradients_agree
from numpy.testing import assert_allclose
from scipy.special import expit, log_expit, log_softmax, logit
from scipy.stats import expectile

import neurorl as nrl

SHARED = {"alpha": 0.4, "beta": 2.5, "gamma": 0.9}
RIVALS = {
    "hybrid": {"w": 0.6, "lam": 0.5},
    "choice_kernel": {"alpha_c": 0.3, "beta_c": 1.2},
    "pearce_hall": {"eta": 0.25},
    "hidden_state": {"hazard": 0.1, "reliability": 0.75},
    "successor": {"alpha_sr": 0.2},
    "distributional": {"optimism": 0.4},
}
BANDIT = nrl.task("bandit", n_arms=3, n_states=2)


def task_for(learner):
    return BANDIT if learner == "hidden_state" else nrl.task("two_step")


# Each reference takes one session of trials, and gives (rpe, log_p) for every step.
def two_step_paths(trials):
    """States are 0 (start), 1 (first stage), 2, 3 (second stage) and 4 (the end)."""
    for row in trials.itertuples():
        pairs = [(0, 0), (1, row.choice), (2 + row.state2, row.choice2), (4, 0)]
        yield [(*pairs[k], row.reward * (k == 2), *pairs[k + 1]) for k in range(3)]


def scored(logits, state, action):
    return log_softmax(logits)[action] if state else np.nan


def plain_hybrid(trials, alpha, beta, gamma, w, lam):
    q, counts = np.zeros((5, 2)), np.zeros((2, 2))
    for path in two_step_paths(trials):
        same = {1: 0.7, 0: 0.5, -1: 0.3}[np.sign(2 * np.trace(counts) - counts.sum())]
        planned = gamma * np.array([[same, 1 - same], [1 - same, same]]) @ q[2:4].max(axis=1)
        net = q.copy()
        net[1] = w * planned + (1 - w) * q[1]
        for k, (s, a, r, s2, a2) in enumerate(path):
            rpe = r + gamma * q[s2, a2] - q[s, a]
            for j in range(k + 1):
                q[path[j][:2]] += alpha * rpe * (gamma * lam) ** (k - j)
            yield rpe, scored(beta * net[s], s, a)
        counts[path[1][1], path[2][0] - 2] += 1


def plain_choice_kernel(trials, alpha, beta, gamma, alpha_c, beta_c):
    q, c = np.zeros((2, 5, 2))
    for path in two_step_paths(trials):
        for s, a, r, s2, _ in path:
            rpe = r + gamma * q[s2].max() - q[s, a]
            yield rpe, scored(beta * q[s] + beta_c * c[s], s, a)
            q[s, a] += alpha * rpe
            c[s] += alpha_c * (np.eye(2)[a] - c[s])


def plain_pearce_hall(trials, alpha, beta, gamma, eta):
    q, associability = np.zeros((5, 2)), np.ones((5, 2))
    for path in two_step_paths(trials):
        for s, a, r, s2, _ in path:
            rpe = r + gamma * q[s2].max() - q[s, a]
            yield rpe, scored(beta * q[s], s, a)
            q[s, a] += alpha * associability[s, a] * rpe
            associability[s, a] += eta * (abs(rpe) - associability[s, a])


def plain_successor(trials, alpha, beta, gamma, alpha_sr):
    occupancy, u = np.eye(10), np.zeros(10)
    for path in two_step_paths(trials):
        before = (occupancy @ u).reshape(5, 2)
        for s, a, r, s2, a2 in path:
            i, j, q = 2 * s + a, 2 * s2 + a2, occupancy @ u
            yield r + gamma * q[j] - q[i], scored(beta * before[s], s, a)
            occupancy[i] += alpha_sr * (np.eye(10)[i] + gamma * occupancy[j] - occupancy[i])
            u[i] += alpha * (r - u[i])


def plain_distributional(trials, alpha, beta, gamma, optimism):
    z, tau = np.zeros((5, 2, 5)), expit(logit([0.1, 0.3, 0.5, 0.7, 0.9]) + optimism)
    for path in two_step_paths(trials):
        for s, a, r, s2, _ in path:
            errors = r + gamma * z[s2, z[s2].mean(axis=1).argmax(), :, None] - z[s, a]
            yield errors.mean(), scored(beta * z[s].mean(axis=1), s, a)
            z[s, a] += (2 * alpha * np.where(errors > 0, tau, 1 - tau) * errors).mean(axis=0)


def plain_hidden_state(trials, alpha, beta, gamma, hazard, reliability):
    pays = np.where(np.eye(3), reliability, 1 - reliability)  # action x hidden state
    moves = np.where(np.eye(3), 1 - hazard, hazard / 2)
    beliefs, start, size = defaultdict(lambda: np.ones(3) / 3), 0.0, 0.0
    for row in trials.itertuples():
        chances = pays @ beliefs[row.state]
        yield (rpe := gamma * size * chances.max() - start), np.nan
        start += alpha * rpe
        yield row.reward - size * chances[row.choice], log_softmax(beta * chances)[row.choice]
        joint = beliefs[row.state] * (pays if row.reward else 1 - pays)[row.choice]
        beliefs[row.state], size = moves @ (joint / joint.sum()), max(size, row.reward)


@pytest.mark.parametrize("learner", RIVALS)
def test_simulation_and_replay_agree_with_plain_python(learner):
    params, task = SHARED | RIVALS[learner], task_for(learner)
    sim = nrl.simulate(task, learner, params, n_sessions=3, n_trials=80, rng=0)
    plain = globals()[f"plain_{learner}"]
    expected = [x for _, rows in sim.trials.groupby("session") for x in plain(rows, **params)]
    assert_allclose(sim.steps[["rpe", "log_p"]], expected, atol=1e-12)
    pd.testing.assert_frame_equal(nrl.replay(sim.trials, learner, params, task=task), sim.steps)


@pytest.mark.parametrize("learner", RIVALS)
def test_gradients_agree_with_finite_differences(learner):
    params, task = SHARED | RIVALS[learner], task_for(learner)
    assert_gradients_agree(task, learner, params)


@pytest.mark.parametrize("learner", RIVALS)
def test_the_unit_of_reward_only_scales_the_errors(learner):
    params, task = SHARED | RIVALS[learner], task_for(learner)
    sim = nrl.simulate(task, learner, params, n_trials=60, rng=2)
    params["beta"] /= 1 if learner == "hidden_state" else 8
    steps = nrl.replay(
        sim.trials.assign(reward=8 * sim.trials["reward"]), learner, params, task=task
    )
    assert_allclose(steps[["rpe", "log_p"]] / [8, 1], sim.steps[["rpe", "log_p"]], atol=1e-12)


def test_distributional_channels_settle_at_the_expectiles():
    rewards = np.tile([0.0, 0.0, 1.0, 5.0], 5000)
    trials = pd.DataFrame({"choice": 0, "reward": rewards})
    last = nrl.replay(trials, "distributional", {"alpha": 0.002}).iloc[-1]
    learnt = [5 - last[f"channel_rpe_{k}"] for k in range(5)]
    assert_allclose(learnt, [expectile(rewards, x) for x in (0.1, 0.3, 0.5, 0.7, 0.9)], atol=0.01)


def test_a_planner_credits_a_rare_win_to_the_other_choice():
    trials = pd.DataFrame({"choice": [0, 0, 1], "state2": [1, 0, 1], "choice2": 0, "reward": 1})
    learner, params = nrl.learner("hybrid", knows_transitions=True), {"alpha": 1, "beta": 1, "w": 1}
    steps = nrl.replay(trials, learner, params, task="two_step").query("trial == 2")
    assert_allclose(steps["log_p"].iloc[1], log_expit(0.3 - 0.7))
    assert_allclose(steps["net_rpe"].iloc[1:], [0 - 0.3, 1])


@pytest.mark.parametrize(("learner", "task"), [("hybrid", "bandit"), ("hidden_state", "two_step")])
def test_a_task_that_the_rule_cannot_describe_is_refused(learner, task):
    with pytest.raises(ValueError, match=task):
        nrl.simulate(task, learner)


def test_hybrid_replays_all_twelve_of_kools_models(reference):
    folder = reference / "data/kool2016_two_step"
    trials, fits = pd.read_csv(folder / "trials.csv"), pd.read_csv(folder / "reference_fits.csv")
    done = trials.dropna(subset=["choice", "choice2"])
    key = done["choice"] == done["stim_left"]
    same_key = (2.0 * (key == key.groupby(done["subject"]).shift()) - 1).to_numpy()
    same_key = np.where(done["subject"].duplicated(), same_key, 0)
    for (model, *_), stored in fits.groupby(["model", "has_stick", "has_resp_stick"]):
        stored = stored.fillna({"w": float(model == "mb")}).fillna(0).set_index("subject")
        params = stored.assign(lam=stored["lambda"], stickiness=stored.eval("beta * stickiness"))
        steps = nrl.replay(trials, "hybrid", params.reset_index(), task="two_step")
        first, second = (
            steps.query("event == @x")["log_p"].to_numpy() for x in ("state2", "outcome")
        )
        # Their bonus for repeating a key teaches nothing, so it can be added to the logits here.
        bonus = stored.eval("beta * response_stickiness")[done["subject"]].to_numpy() * same_key
        first = log_expit(logit(np.exp(first)) + bonus)
        total = pd.Series(first + second).groupby(done["subject"].to_numpy()).sum()
        assert_allclose(total, stored["loglik"], atol=1e-6, rtol=0)
