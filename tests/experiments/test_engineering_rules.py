"""Each rule beside a plain version with dense arrays, on the same steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import neurorl as nrl

TASK = nrl.task("gridworld", size=3, slip=0.2, max_steps=15)
WAYS, END = ["up", "down", "left", "right"], 9
P = {"alpha": 0.3, "beta": 1.5, "gamma": 0.9, "lam": 0.7, "eta": 0.4}


def played(name, *names, **settings):
    """The simulation, and its steps as (state, action, reward, next state, next action or None)."""
    rule = nrl.learner(name, **settings)
    sim = nrl.simulate(TASK, rule, {k: P[k] for k in names}, n_trials=30, rng=0)
    t = sim.trials
    actions = [WAYS.index(x) for x in t["choice"]]
    upcoming = [a if n > 1 else None for a, n in zip(actions[1:], t["step"][1:], strict=True)]
    following = t["next_state"].fillna(END).astype(int)
    return sim, list(
        zip(t["state"], actions, t["reward"], following, [*upcoming, None], strict=True)
    )


def agrees(sim, errors, log_p):
    assert_allclose(sim.steps["rpe"], errors, atol=1e-10)
    assert_allclose(sim.steps["log_p"], log_p, atol=1e-10)


def test_expected_sarsa():
    sim, steps = played("expected_sarsa", "alpha", "beta", "gamma")
    q, errors = np.zeros((10, 4)), []
    for s, a, r, s2, _ in steps:
        errors.append(r + 0.9 * softmax(1.5 * q[s2]) @ q[s2] - q[s, a])
        q[s, a] += 0.3 * errors[-1]
    assert_allclose(sim.steps["rpe"], errors, atol=1e-10)


@pytest.mark.parametrize("adapts", [False, True])
def test_policy_gradient(adapts):
    names = ["eta", "gamma", "lam", *["alpha"] * (not adapts)]
    sim, steps = played("policy_gradient" + "_parl2" * adapts, *names)
    v, h, trace_v, trace_h = np.zeros(10), np.zeros((10, 4)), np.zeros(10), np.zeros((10, 4))
    errors, log_p, rate = [], [], 1.0 if adapts else 0.3
    for s, a, r, s2, a2 in steps:
        policy = softmax(h[s])
        errors.append(r + 0.9 * v[s2] - v[s])
        log_p.append(np.log(policy[a]))
        trace_v[s] += 1
        trace_h[s] += np.eye(4)[a] - policy
        if adapts and 0.9 * trace_v[s2] < trace_v[s]:
            rate = min(rate, 1 / (trace_v[s] - 0.9 * trace_v[s2]))
        error = errors[-1] - 0.01 * log_p[-1] * adapts
        v, h = v + rate * error * trace_v, h + 0.4 * error * trace_h
        trace_v, trace_h = (x * 0.63 * (a2 is not None) for x in (trace_v, trace_h))
    agrees(sim, errors, log_p)


@pytest.mark.parametrize("name", ["sarsa_parl2", "q_parl2"])
def test_parl2(name):
    sim, steps = played(name, "beta", "gamma", "lam")
    q, trace, rate, errors = np.zeros((10, 4)), np.zeros((10, 4)), 1.0, []
    for s, a, r, s2, a2 in steps:
        ahead = q[s2].argmax() if a2 is None else a2
        errors.append(r + 0.9 * (q[s2].max() if name[0] == "q" else q[s2, ahead]) - q[s, a])
        trace[s, a] += 1
        if 0.9 * trace[s2, ahead] < trace[s, a]:
            rate = min(rate, 1 / (trace[s, a] - 0.9 * trace[s2, ahead]))
        q, trace = q + rate * errors[-1] * trace, trace * 0.63 * (a2 is not None)
    assert_allclose(sim.steps["rpe"], errors, atol=1e-10)
    assert rate < 1 and sim.memory[0]["rate"] == pytest.approx(rate)


def test_a2c_applies_the_advantages_of_all_actors_at_once():
    sim, steps = played("a2c", "alpha", "eta", "gamma", "lam", n_actors=3)
    v, h, errors, log_p, waiting = np.zeros(10), np.zeros((10, 4)), [], [], []
    for s, a, r, s2, a2 in steps:
        errors.append(r + 0.9 * v[s2] - v[s])
        log_p.append(np.log(softmax(h[s])[a]))
        waiting.append((s, a, errors[-1], a2 is None))
        if sum(last for *_, last in waiting) == 3:
            visits, policy, advantage = np.bincount([x[0] for x in waiting]), softmax(h, axis=1), 0
            for s, a, error, last in reversed(waiting):
                advantage = error + 0.63 * advantage * (not last)
                v[s] += 0.3 * advantage / visits[s]
                h[s] += 0.4 * advantage * (np.eye(4)[a] - policy[s]) / visits[s]
            waiting = []
    agrees(sim, errors, log_p)


def test_replay_bootstraps_from_a_lagging_target():
    sim, steps = played("replay_q", "alpha", "beta", "gamma", capacity=1, batch=2, period=7)
    q, target, errors = np.zeros((10, 4)), np.zeros(10), []
    for n, (s, a, r, s2, _) in enumerate(steps, 1):
        errors.append(r + 0.9 * target[s2] - q[s, a])
        q[s, a] += (1 - 0.7**3) * errors[-1]  # a buffer of one replays this very step
        target = target if n % 7 else q.max(axis=1)
    assert_allclose(sim.steps["rpe"], errors, atol=1e-10)


def test_receding_horizon_plans_exactly_that_far():
    sim, steps = played("receding_horizon", "alpha", "beta", "gamma", horizon=3)
    counts, rewards, v, log_p = np.zeros((10, 4, 10)), np.zeros((10, 4)), np.zeros(10), []

    def action_values():
        return rewards + 0.9 * counts @ v / counts.sum(axis=2).clip(min=1)

    for s, a, r, s2, _ in steps:
        within_one = (counts[s].sum(axis=0) > 0) | (np.arange(10) == s)
        for reached in within_one | (counts[within_one].sum(axis=(0, 1)) > 0), within_one:
            v = np.where(reached, action_values().max(axis=1), v)
        log_p.append(np.log(softmax(1.5 * action_values()[s])[a]))
        rewards[s, a] += (0.3 if counts[s, a].any() else 1) * (r - rewards[s, a])
        counts[s, a, s2] += 1
        v[s] = action_values()[s].max()
    assert_allclose(sim.steps["log_p"], log_p, atol=1e-10)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("dyna_q", {"n_planning": 20}), ("replay_q", {"batch": 20, "capacity": 30_000})],
)
def test_remembered_steps_bring_the_values_to_those_of_the_counted_model(name, settings):
    params = {"alpha": 0.005, "gamma": 0.9, "beta": 0}
    sim = nrl.simulate(TASK, nrl.learner(name, **settings), params, n_trials=2000, rng=0)
    t, counts = sim.trials, np.zeros((9, 4, 10))
    following = t["next_state"].fillna(END).astype(int)
    np.add.at(counts, (t["state"], [WAYS.index(x) for x in t["choice"]], following), 1)
    chances = counts / counts.sum(axis=2, keepdims=True).clip(min=1)
    counted = nrl.task("mdp", transitions=chances, rewards=-np.ones((9, 4)), terminal=[8])
    assert_allclose(sim.memory[0]["q"][:8], counted.solve(0.9).q[:8], atol=0.12)


def test_dyna_without_planning_is_q_learning():
    errors = [
        played(name, "alpha", "beta", "gamma", **settings)[0].steps["rpe"]
        for name, settings in [("dyna_q", {"n_planning": 0}), ("q_learning", {})]
    ]
    assert_allclose(*errors)


def test_the_apprentice_learns_the_best_action_and_its_value():
    task = nrl.task("gridworld", size=3)
    memory = nrl.simulate(task, "expert_iteration", {"alpha": 0.3}, n_trials=200, rng=0).memory[0]
    exact = task.solve()
    assert exact.advantage[0, memory["prior"][0].argmax()] == 0 and memory["prior"][0].max() > 0.45
    assert memory["v"][0] == pytest.approx(exact.v[0], abs=0.3)
    trials = nrl.simulate(task, "oracle", n_trials=2).trials
    with pytest.raises(ValueError, match="expert_iteration"):
        nrl.fit(trials, "expert_iteration", task=task)


def test_a_fit_does_not_know_what_dyna_imagined_and_says_so():
    truth = {"alpha": 0.3, "gamma": 0.9, "beta": 2.0}
    trials = nrl.simulate(TASK, "dyna_q", truth, n_sessions=8, n_trials=60, rng=0).trials
    found = nrl.fit(trials, "dyna_q", task=TASK, rng=0).table.iloc[0]
    assert "random numbers" in found["note"] and found.filter(like="_se").isna().all()
    at_optimum = nrl.replay(trials, "dyna_q", found, task=TASK)["log_p"].sum()
    assert found["loglik"] == pytest.approx(at_optimum)
    assert at_optimum >= nrl.replay(trials, "dyna_q", truth, task=TASK)["log_p"].sum()


def test_planted_parameters_are_recovered_in_a_maze():
    name, truth = "a2c", {"alpha": 0.3, "gamma": 0.9, "eta": 0.8}
    trials = nrl.simulate(TASK, name, truth, n_sessions=8, n_trials=60, rng=0).trials
    found = nrl.fit(trials, name, task=TASK, rng=0).table.iloc[0]
    for key, planted in truth.items():
        assert abs(found[key] - planted) < 4 * found[f"{key}_se"] < 2 * planted
    at_optimum = nrl.replay(trials, name, found, task=TASK)["log_p"].sum()
    assert found["loglik"] == pytest.approx(at_optimum)
    assert at_optimum >= nrl.replay(trials, name, truth, task=TASK)["log_p"].sum()


@pytest.mark.parametrize("name", ["policy_gradient", "nac_td"])
def test_a_fit_of_an_actor_with_traces_ends_at_a_peak_of_the_replayed_likelihood(name):
    held, truth = {"alpha": 0.3, "gamma": 0.9, "lam": 0.5}, {"eta": 0.1}
    held |= {"alpha_advantage": 0.1} if name == "nac_td" else {}
    trials = nrl.simulate(TASK, name, held | truth, n_trials=40, rng=0).trials
    found = nrl.fit(trials, name, task=TASK, fixed=held, rng=0).table.iloc[0]
    below, at, above = (
        nrl.replay(trials, name, held | {"eta": x * found["eta"]}, task=TASK)["log_p"].sum()
        for x in (0.99, 1, 1.01)
    )
    assert found["loglik"] == pytest.approx(at) and at > max(below, above)
