"""Rules on Fourier features, each beside a plain version with NumPy on the same steps."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

import neurorl as nrl
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout

POLE, MAZE = nrl.task("cart_pole", max_steps=25), nrl.task("gridworld", size=3, max_steps=15)
BASIS = {"order": 2, "axis_order": 4}  # 81 coupled features and 8 more


def fourier(observations, bounds, order, axis_order):
    n = bounds.shape[1]
    coupled = [c[::-1] for c in itertools.product(range(order + 1), repeat=n)]
    single = [j * axis for axis in np.eye(n) for j in range(order + 1, axis_order + 1)]
    z = (observations - bounds[0]) / (bounds[1] - bounds[0])
    return np.cos(np.pi * z @ np.array([*coupled, *single]).T)


def played(name, params, task=POLE, **settings):
    """The simulation, and its steps as (φ, action, reward, next φ, next action or None)."""
    sim = nrl.simulate(task, nrl.learner(name, **BASIS, **settings), params, n_trials=12, rng=0)
    tape = sim.played.tape
    if task is POLE:
        phi = fourier(tape.observation, task.bounds, **BASIS)
        assert_allclose(sim.trials.filter(like="observation"), tape.observation[:, 0])
    else:
        phi = np.eye(10)[np.c_[tape.state, tape.next_state]]
    phi[tape.next_state == len(task.states), 1] = 0
    goes_on = sim.trials["step"].to_numpy()[1:] > 1
    upcoming = [a if on else None for a, on in zip(tape.action[1:], goes_on, strict=True)]
    steps = zip(phi[:, 0], tape.action, tape.reward, phi[:, 1], [*upcoming, None], strict=True)
    return sim, list(steps)


class Echo(nrl.Task):
    """One step from a given observation, which pays 1."""

    states, columns = [0], {}

    def __init__(self, observation):
        self.observation = np.array(observation)
        self.bounds = np.outer([-1, 2], np.arange(1.0, len(observation) + 1))

    def variables(self):
        return {"observation": self.observation}

    def begin(t, trial):
        return 0

    def respond(t, trial, state, action):
        return nrl.END, 1.0, 0


@given(st.sampled_from([1, 3]), st.integers(0, 11), st.integers(0, 17), st.integers(0, 99))
def test_features_are_the_cosines_also_beyond_the_bounds(n, order, axis_order, seed):
    task = Echo(np.random.default_rng(seed).normal(0, 5, n))
    learner = nrl.learner("td", order=order, axis_order=axis_order, scaled=False)
    weights = nrl.simulate(task, learner, {"alpha": 1}, n_trials=1).memory[0]["v"]
    expected = fourier(task.observation, task.bounds, order, axis_order)
    assert_allclose(weights, np.pad(expected, (0, len(weights) - len(expected))), atol=1e-11)


@pytest.mark.parametrize("lam", [0, 0.7])
@pytest.mark.parametrize("name", ["sarsa", "q_parl2"])
def test_action_values(name, lam):
    params = {"beta": 0.5, "gamma": 0.9, "lam": lam, "q0": 2.0}
    sim, steps = played(name, params | ({"alpha": 0.3} if name == "sarsa" else {}))
    (w, trace), errors, rate = np.zeros((2, 2, 89)), [], 0.3 / 89 if name == "sarsa" else 1.0
    w[:, 0] = 2.0
    for phi, a, r, phi2, a2 in steps:
        ahead = (w @ phi2).argmax() if a2 is None else a2
        errors.append(r + 0.9 * (max(w @ phi2) if name[0] == "q" else w[ahead] @ phi2) - w[a] @ phi)
        trace[a] += phi
        if name == "q_parl2" and (h := 0.9 * trace[ahead] @ phi2 - trace[a] @ phi) < 0:
            rate = min(rate, -1 / h)
        w, trace = w + rate * errors[-1] * trace, trace * 0.9 * lam * (a2 is not None)
    assert_allclose(sim.steps["rpe"], errors, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "task"), [("policy_gradient_parl2", POLE), ("nac_td", POLE), ("nac_td", MAZE)]
)
def test_actors(name, task):
    params = {"gamma": 0.9, "lam": 0.7, "eta": 0.8}
    params |= {"alpha": 0.3, "alpha_advantage": 0.2} if name == "nac_td" else {}
    sim, steps = played(name, params, task, max_logit=0.3)
    n, n_actions = len(steps[0][0]), task.n_actions
    share, eta = (1 / n, 0.8 / n / n_actions) if task is POLE else (1, 0.8)
    (v, trace_v), (h, u, trace_h) = np.zeros((2, n)), np.zeros((3, n_actions, n))
    errors, log_p, rate = [], [], 1.0
    for phi, a, r, phi2, a2 in steps:
        policy = softmax((h @ phi).clip(-0.3, 0.3))
        score, error = np.outer(np.eye(n_actions)[a] - policy, phi), r + v @ (0.9 * phi2 - phi)
        errors.append(error)
        log_p.append(np.log(policy[a]))
        trace_v, trace_h = trace_v + phi, trace_h + score
        if name == "nac_td":
            v += 0.3 * share * error * trace_v
            u += 0.2 * share * (error - np.sum(u * score)) * trace_h
            h += eta * u / np.linalg.norm(u)
        else:
            if (overshoot := trace_v @ (0.9 * phi2 - phi)) < 0:
                rate = min(rate, -1 / overshoot)
            v += rate * (error - 0.01 * log_p[-1]) * trace_v
            h += eta * (error - 0.01 * log_p[-1]) * trace_h
        trace_v, trace_h = (x * 0.63 * (a2 is not None) for x in (trace_v, trace_h))
    assert_allclose(sim.steps[["rpe", "log_p"]], np.c_[errors, log_p], rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("task", [POLE, MAZE])
def test_ppo_climbs_the_numerical_gradient_of_its_objective(task):
    """One minibatch holds the whole buffer, so the shuffle does not matter."""
    params = {"alpha": 0.02, "gamma": 0.9, "gae": 0.7, "clip": 0.05, "entropy": 0.3}
    sim, steps = played("ppo", params, task, horizon=30, batch=64, epochs=3, scaled=False)
    weights = np.zeros((task.n_actions + 1, len(steps[0][0])))  # the last row is the critic
    mean, square, age, expected = 0, 0, 0, []
    for first in range(0, len(steps) - 29, 30):
        phi, a, r, phi2, a2 = map(np.array, zip(*steps[first : first + 30], strict=True))
        values, old = phi @ weights[-1], softmax(phi @ weights[:-1].T, axis=1)[range(30), a]
        advantage = r + 0.9 * phi2 @ weights[-1] - values
        expected += zip(advantage, np.log(old), strict=True)
        for t in range(28, -1, -1):
            advantage[t] += 0.63 * advantage[t + 1] * (a2[t] is not None)

        def objective(w, data=(phi, a, old, advantage, values)):
            phi, a, old, advantage, values = data
            policy = np.exp(phi @ w[:-1].T)
            policy /= policy.sum(axis=1, keepdims=True)
            ratio = policy[range(30), a] / old
            clipped = ratio.real.clip(0.95, 1.05) * advantage
            gain = np.where(ratio.real * advantage <= clipped, ratio * advantage, clipped)
            entropy = -(policy * np.log(policy)).sum(axis=1)
            return np.mean(gain + 0.3 * entropy - (advantage + values - phi @ w[-1]) ** 2 / 2)

        for _ in range(3):  # derivatives by the complex step
            nudges = 1e-20j * np.eye(weights.size).reshape(-1, *weights.shape)
            g = np.reshape([objective(weights + x).imag / 1e-20 for x in nudges], weights.shape)
            mean, square, age = 0.9 * mean + 0.1 * g, 0.999 * square + 0.001 * g**2, age + 1
            weights += 0.02 * (1 - 0.999**age) ** 0.5 / (1 - 0.9**age) * mean / (square**0.5 + 1e-5)
    assert len(expected) >= 90
    assert_allclose(sim.steps[["rpe", "log_p"]][: len(expected)], expected, atol=1e-7)


def test_memory_does_not_grow_with_features_times_steps():
    model = Model.of(nrl.learner("sarsa", order=9), POLE)
    Rollout(Agent(model))  # compile
    tracemalloc.start()
    rollout = Rollout(Agent(model))
    rollout.new_session()
    rollout.play(n_steps=20_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6  # the features of those steps would take 1.6e9


def test_an_experiment_varies_the_basis_only_where_there_is_one(small):
    sarsa = {
        "epsilon": 0.1,
        "alpha": 0.5,
        "continuous": {"order": {"values": [1, 2]}, "alpha": 0.2},
    }
    small |= {"learners": {"sarsa": sarsa}, "tuning": {"method": "draw"}, "runs": 12}
    small["tasks"]["cart_pole"] = {"max_steps": 25}
    result = nrl.run_experiment(small)
    orders = result.runs.groupby("task")["order"].unique()
    assert set(orders["cart_pole"]) == {1, 2} and np.isnan(orders["gridworld"]).all()
    assert result.settings.query("name == 'alpha'")["value"].tolist() == [0.5, 0.2]


def test_a_time_limit_can_end_an_episode_as_any_other_end_does():
    """With one state that pays 1 and a limit of one step, V is 1 / (1 - γ), or else 1."""
    loop = {"task": "mdp", "transitions": [[[1.0]]], "rewards": [[1.0]], "max_steps": 1}
    spec = {"runs": 1, "steps": 1, "points": 1, "tasks": {"loop": loop}}
    spec |= {"evaluation": {"measure": "rpe", "episodes": 1}}
    spec["learners"] = {"td": {"alpha": 1.0, "gamma": 0.5}}
    errors = [nrl.run_experiment(spec | {"time_limit": x}) for x in ("truncated", "terminal")]
    assert [x.scores["score"].item() for x in errors] == [-0.5, 0]


def test_what_cannot_work_on_features_is_refused():
    for name in ("dyna_q", "flat_q", "modular", "a2c"):
        with pytest.raises(ValueError, match="cart_pole"):
            nrl.simulate(POLE, name)
    with pytest.raises(ValueError, match="Choose from: fourier"):
        nrl.learner("sarsa", features="tiles")
    with pytest.raises(ValueError, match="simulated but not replayed"):
        nrl.replay(nrl.simulate(POLE, "sarsa", n_trials=2).trials, "sarsa", task=POLE)
