import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import neurorl as nrl

GREEDY_Q = nrl.learner("q_learning", policy="greedy")
POLE = {"bins": [1, 1, 6, 12], "low": [-2.4, -3, -0.21, -2], "high": [2.4, 3, 0.21, 2]}


def test_exact_values_are_those_on_paper():
    v, q, advantage = nrl.task("chain", size=4).solve(gamma=0.5)
    assert_allclose(v, [-1.5, -1, 0, 0])
    assert_allclose(q[:3], [[-1.75, -1.5], [-1.75, -1], [-1.5, 0]])
    assert_allclose(advantage[:3], [[-0.25, 0], [-0.75, 0], [-1.5, 0]])
    assert nrl.task("gridworld", size=10).expected_return() == -18
    assert nrl.task("gridworld", layout=["S#G", "..."]).expected_return() == -4
    assert nrl.task("cliff").expected_return() == -13
    # A walk that is reflected at 0 takes n(n + 1) steps to reach n. The last one is free.
    walk = nrl.task("chain", size=5, max_steps=10_000)
    assert walk.expected_return(random=True) == pytest.approx(-19)
    # On two states each try fails with probability `slip`, drawn here from 0 to 0.5.
    drawn = nrl.task("chain", size=2, slip=[0, 0.5])
    assert drawn.expected_return() == pytest.approx(1 - 2 * np.log(2), abs=1e-6)


@given(st.integers(0, 10**6), st.integers(1, 6), st.integers(1, 4), st.floats(0, 0.95))
def test_solutions_satisfy_bellman_and_a_linear_solve(seed, n, n_actions, gamma):
    rng = np.random.default_rng(seed)
    table, rewards = rng.dirichlet([0.3] * (n + 1), (n, n_actions)), rng.normal(size=(n, n_actions))
    task = nrl.task("mdp", transitions=table, rewards=rewards)
    v, q, _ = task.solve(gamma)
    chosen = np.arange(n), q.argmax(axis=1)
    exact = np.linalg.solve(np.eye(n) - gamma * table[chosen][:, :n], rewards[chosen])
    assert_allclose(v, exact, atol=1e-10)
    assert_allclose(q, rewards + gamma * table[..., :n] @ exact, atol=1e-10)
    assert_allclose(task.transitions(), table)


def test_the_slippery_cliff_is_gymnasiums():
    ours = nrl.task("cliff", slip=2 / 3).solve(0.9).v
    theirs = nrl.task("gym", env="CliffWalking-v1", is_slippery=True).solve(0.9).v
    assert_allclose(ours[:37], theirs[:37])


def test_steps_are_drawn_with_the_published_probabilities():
    task = nrl.task("gridworld", size=2, slip=0.4)
    assert_allclose(task.transitions()[0, 3], [0.4, 0.6, 0, 0, 0])  # right: stay, up, left
    trials = nrl.simulate(task, GREEDY_Q, {"epsilon": 1}, n_trials=20_000, rng=0).trials
    counts = np.zeros((4, 4, 5))
    actions = trials["choice"].map({"up": 0, "down": 1, "left": 2, "right": 3}).astype(int)
    np.add.at(counts, (trials["state"], actions, trials["next_state"].fillna(4).astype(int)), 1)
    shares = counts[:3] / counts[:3].sum(axis=2, keepdims=True)
    assert_allclose(shares, task.transitions()[:3], atol=0.02)


def test_each_session_draws_its_own_slip():
    task = nrl.task("gridworld", size=2, slip=[0, 0.8])
    returns = nrl.simulate(task, "oracle", n_sessions=300, n_trials=100, rng=0).returns
    means = returns.groupby("session")["reward"].mean()
    assert means.max() > -2.1 and means.min() < -5
    assert means.mean() == pytest.approx(task.expected_return(), abs=4 * means.sem())


@pytest.mark.parametrize("options", [{"slip": 0.2, "max_steps": 12}, None])
def test_replay_repeats_a_simulation_also_where_trials_are_cut_short(options):
    task = (
        nrl.task("gridworld", **options) if options else nrl.task("gym", env="CartPole-v1", **POLE)
    )
    params = {"alpha": 0.3, "gamma": 0.9, "epsilon": 0.2}
    sim = nrl.simulate(task, GREEDY_Q, params, n_trials=40, n_sessions=2, rng=0)
    steps = nrl.replay(sim.trials, GREEDY_Q, params, task=task)
    assert_allclose(steps[["rpe", "log_p"]], sim.steps[["rpe", "log_p"]])
    with pytest.raises(ValueError, match="Check for missing rows"):
        nrl.replay(sim.trials.query("step != 3"), GREEDY_Q, params, task=task)


def test_a_stepped_environment_earns_what_its_table_says():
    exact = nrl.task("gym", env="FrozenLake-v1")
    stepped = nrl.task("gym", env="FrozenLake-v1", stepped=True)
    assert not hasattr(stepped, "solve") and stepped.max_steps == exact.max_steps == 100
    lengths = [
        nrl.simulate(task, GREEDY_Q, {"epsilon": 1}, n_trials=2000, rng=0).returns["n_steps"]
        for task in (exact, stepped)
    ]
    assert abs(lengths[0].mean() - lengths[1].mean()) < 4 * np.hypot(*(x.sem() for x in lengths))


def test_a_table_that_the_environment_does_not_follow_is_not_used():
    def doubled():
        return gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), lambda r: 2 * r)

    assert not hasattr(nrl.task("gym", env="Taxi-v4", fickle_passenger=True), "solve")
    sim = nrl.simulate(nrl.task("gym", env=doubled), GREEDY_Q, n_trials=1, rng=0)
    assert set(sim.trials["reward"]) == {-2, -20}


def test_observations_fall_in_their_bins():
    pole = nrl.task("gym", env="CartPole-v1", **POLE)
    assert len(pole.states) == 72
    assert pole.binning(np.array([0, 0, -9, -9])) == 0
    assert pole.binning(np.array([0, 0, 0.01, np.inf])) == 3 * 12 + 11
    cards = nrl.task("gym", env="Blackjack-v1")
    assert len(cards.states) == 32 * 11 * 2 and cards.binning((20, 3, 1)) == (20 * 11 + 3) * 2 + 1


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_an_environments_exception_comes_out_of_the_compiled_loop(error):
    class Failing(gymnasium.Wrapper):
        def step(self, action):
            raise error("from the environment")

    task = nrl.task("gym", env=lambda: Failing(gymnasium.make("FrozenLake-v1")))
    with pytest.raises(error, match="from the environment"):
        nrl.simulate(task, GREEDY_Q)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("mdp", {"transitions": [[[0.5, 0.4]]], "rewards": [[0]]}, r"\[0, 0\].*sum to 0.9"),
        ("mdp", {"transitions": [[[1.5, -0.5]]], "rewards": [[0]]}, "least is -0.5"),
        (
            "mdp",
            {"transitions": [[[0, 1]], [[0, 0]]], "rewards": [[0], [0]]},
            "list it in terminal",
        ),
        ("mdp", {"transitions": [[[1]]], "rewards": [0, 1]}, "rewards must have the shape"),
        ("mdp", {"transitions": [[[1]]], "rewards": [[np.nan]]}, "finite"),
        ("mdp", {"transitions": [[[1]]], "rewards": [[0]], "start": 1}, "from 0 to 0"),
        ("gridworld", {"layout": ["S.", "G"]}, "equal length"),
        ("gridworld", {"size": 10**5}, "the limit for tables"),
        ("chain", {"slip": 2}, "slip"),
        ("gym", {"env": "FrozenLak-v1"}, "FrozenLake"),
        ("gym", {"env": "FrozenLake-v1", "is_slipery": True}, "Did you mean 'is_slippery'"),
        ("gym", {"env": "CartPole-v1", "bins": 10}, r"dimensions \[1, 3\] have no bounds"),
        ("gym", {"env": "Pendulum-v1"}, "discrete actions"),
        ("gym", {"env": "CartPole-v1", **POLE, "bins": 100}, "the limit for tables"),
    ],
)
def test_a_wrong_task_is_refused(name, options, message):
    with pytest.raises(ValueError, match=message):
        nrl.task(name, **options)
