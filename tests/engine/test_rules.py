"""Every basic learner on every basic task, against plain Python and finite differences."""

import numpy as np
import pandas as pd
import pytest
from finite_differences import assert_gradients_agree
from numpy.testing import assert_allclose
from plain_rules import plain_replay

import neurorl as nrl

OPTIONS = {"gamma": 0.85, "lam": 0.6, "q0": 0.3, "alpha_neg": 0.15, "forget": 0.1}
POLICY = {"stickiness": 0.7, "bias": -0.4, "epsilon": 0.1}
BASIC = {
    "td": {"alpha": 0.4},
    "sarsa": {"alpha": 0.4, "beta": 2.5},
    "q_learning": {"alpha": 0.4, "beta": 2.5},
    "actor_critic": {"alpha": 0.4, "beta": 1.5, "eta": 0.5, "decay": 0.1},
}
TASKS = [nrl.task("bandit", n_arms=9, n_states=2), "two_step", "cue_choice", "odor_choice"]


def every_option(learner):
    return BASIC[learner] | OPTIONS | (POLICY if learner != "td" else {})


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("learner", BASIC)
def test_simulation_and_replay_agree_with_plain_python(learner, task):
    everything = every_option(learner)
    alone = [{name: x} for name, x in everything.items() if name not in BASIC[learner]]
    for options in [{}, *alone, everything]:
        params = BASIC[learner] | {"gamma": 1.0} | options
        sim = nrl.simulate(task, learner, params, n_sessions=2, n_trials=30, rng=0)
        expected = plain_replay(sim.steps, learner, params)
        assert_allclose(sim.steps[expected.columns], expected, atol=1e-12)
        pd.testing.assert_frame_equal(nrl.replay(sim.trials, learner, params, task=task), sim.steps)


@pytest.mark.parametrize("task", TASKS, ids=str)
@pytest.mark.parametrize("learner", BASIC)
def test_gradients_agree_with_finite_differences(learner, task):
    params = every_option(learner)
    assert_gradients_agree(task, learner, params)


@pytest.mark.parametrize("task", TASKS, ids=str)
def test_a_table_of_steps_replays_like_its_trials(task):
    params = every_option("sarsa")
    steps = nrl.simulate(task, "sarsa", params, n_subjects=2, n_trials=50, rng=2).steps
    again = nrl.replay(steps, "sarsa", params)
    assert_allclose(again[["rpe", "log_p"]], steps[["rpe", "log_p"]])


def test_repeated_reward_loses_its_surprise_geometrically():
    trials = pd.DataFrame({"choice": [0] * 5, "reward": 1.0})
    steps = nrl.replay(trials, "q_learning", {"alpha": 0.25})
    assert_allclose(steps.query("event == 'outcome'")["rpe"], 0.75 ** np.arange(5))


def test_a_softmax_of_800_against_0_neither_overflows_nor_guesses():
    params = {"alpha": 1.0, "beta": 800.0}
    trials = pd.DataFrame({"choice": [0, 0, 1], "reward": 1.0})
    assert_allclose(nrl.replay(trials, "sarsa", params)["log_p"].dropna(), [np.log(0.5), 0, -800])
    task = nrl.task("bandit", probabilities=[1, 1], schedule="fixed")
    assert nrl.simulate(task, "sarsa", params, rng=0).trials["choice"].nunique() == 1


def test_the_choice_kernel_on_paper():
    trials = pd.DataFrame({"session": [1, 1, 1, 2], "choice": [1, 1, 0, 0], "reward": 0.0})
    steps = nrl.replay(trials, "sarsa", {"choice_kernel": 2.0, "choice_kernel_rate": 0.5})
    logits = np.array([0, 2 * 0.5, -2 * 0.75, 0])
    assert_allclose(steps["log_p"].dropna(), -np.log1p(np.exp(-logits)))
