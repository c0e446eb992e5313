"""The continuous tasks against Gymnasium's physics and geometry, and Gymnasium's own tasks."""

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control import AcrobotEnv, CartPoleEnv, MountainCarEnv
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TimeLimit
from matplotlib.path import Path
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.tasks.as_gymnasium import make_environment


def walk(task, actions, session=0):
    """Each step as (observation, action, next observation, reward, terminated, truncated)."""
    env, steps, ended = make_environment(task, session), [], True
    for action in actions:
        before = env.reset()[0] if ended else steps[-1][2]
        steps.append((before, action, *env.step(action)[:4]))
        ended = any(steps[-1][4:])
    return steps


def random_actions(n_actions, hold, n=600):
    return np.random.default_rng(0).integers(n_actions, size=n // hold).repeat(hold).tolist()


@pytest.mark.parametrize(
    ("name", "options", "peer", "tolerance"),
    [
        ("mountain_car", {"force": 0.001}, MountainCarEnv, 1e-12),
        # Gymnasium's has no friction.
        ("cart_pole", {"pole_mass": 0.1, "half_length": 0.5, "cart_mass": 1}, CartPoleEnv, 5e-5),
    ],
)
def test_steps_are_gymnasiums(name, options, peer, tolerance):
    task, env = nrl.task(name, **options, **({"gravity": 9.8} if "cart" in name else {})), peer()
    for before, action, after, reward, terminated, _ in walk(
        task, random_actions(task.n_actions, 30)
    ):
        env.reset()
        env.state = before
        assert env.step(action)[1:3] == (reward, terminated)
        assert_allclose(
            after[: 1 if terminated else None],
            env.state[: 1 if terminated else None],
            atol=tolerance,
        )


def test_the_acrobot_has_gymnasiums_dynamics_under_the_authors_integrator():
    task, slope = (
        nrl.task("acrobot", mass=1, length=1, gravity=9.8, max_steps=40),
        AcrobotEnv()._dsdt,
    )
    steps = walk(task, random_actions(3, 5, 80))
    for before, action, after, *_ in steps:
        s = np.append(before, action - 1)
        for _ in range(10):
            k = [np.array(slope(s))]
            for _ in range(3):
                k.append(np.array(slope(s + 0.01 * k[-1])))
            s = s + 0.02 * np.dot([1, 2, 2, 1], k) / 6
        assert_allclose([*np.exp(1j * after[:2]), *after[2:]], [*np.exp(1j * s[:2]), *s[2:4]])
    assert [step[3] for step in steps[:40]] == [-0.1] * 39 + [0]


def test_a_pinball_rolls_and_bounces_as_on_paper():
    exact = {"ball_radius": 0.02, "force": 0.2, "noise": 0, "friction": 0.01}
    steps = walk(nrl.task("pinball", **exact), [3, 0] + [4] * 40)  # up, right, and let it roll
    assert_allclose(steps[0][2], [0.2, 0.9 + 0.2 * 0.02, 0, 0.2 * 0.99])
    assert [step[3] for step in steps[:3]] == [-5, -5, -1]
    assert 0.97 - 0.004 < max(step[2][1] for step in steps) < 0.9702
    assert_allclose(steps[-1][2][2:], [0.2 * 0.99**41, -0.2 * 0.99**42])


@pytest.mark.parametrize("layout", ["box", "medium", "single"])
def test_a_pinball_stays_out_of_the_obstacles(layout):
    task = nrl.task("pinball", layout=layout)
    places = np.array([step[2][:2] for step in walk(task, random_actions(5, 4, 4000))])
    assert np.ptp(places, axis=0).min() > 0.5
    for polygon in task.polygons:
        corners = np.array(polygon.split(), float).reshape(-1, 2)
        assert not Path(corners).contains_points(places).any()


def test_constants_hold_for_a_session_and_differ_between_them():
    task = nrl.task("mountain_car", max_steps=1)
    speeds = np.array([[step[2][1] for step in walk(task, [2] * 3, k)] for k in range(100)])
    forces = speeds + 0.0025 * np.cos(-1.5)
    assert np.ptp(forces, axis=1).max() == 0
    assert 0.0008 < forces.min() < 0.00085 and 0.00115 < forces.max() < 0.0012


def test_gymnasiums_continuous_observations_get_features_and_are_learnt():
    acrobot = nrl.task("gym", env="Acrobot-v1")
    assert (len(acrobot.states), acrobot.n_dimensions) == (1, 6)
    spec = {"runs": 3, "steps": 6000, "points": 1, "tasks": {"gym": {"env": "CartPole-v1"}}}
    spec["learners"] = {"sarsa": {"alpha": 0.3, "gamma": 0.99, "lam": 0.9, "epsilon": 0.05}}
    result = nrl.run_experiment(spec | {"evaluation": {"episodes": 3}})
    assert result.scores["score"].mean() > 3 * result.baselines["random"].item()
    assert "Some observations have no bounds" in result.cautions[0]


class Costly(FrozenLakeEnv):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, -1.0, *rest


class Elsewhere(FrozenLakeEnv):
    def reset(self, *, seed=None, options=None):
        _, info = super().reset(seed=seed)
        self.s = 14
        return 14, info


def test_an_environment_is_played_as_it_behaves_and_not_as_its_parents_table_says():
    costly, elsewhere = (
        nrl.simulate(nrl.task("gym", env=x), "random", n_trials=20, rng=0).trials
        for x in (Costly, Elsewhere)
    )
    assert set(costly["reward"]) == {-1} and set(elsewhere.query("step == 1")["state"]) == {14}
    for inner in (FrozenLakeEnv, lambda: TimeLimit(gymnasium.make("FrozenLake-v1"), 5)):
        task = nrl.task("gym", env=lambda inner=inner: TimeLimit(inner(), 20))
        assert task.max_steps == (20 if inner is FrozenLakeEnv else 5) and hasattr(task, "solve")


class Masked(gymnasium.Env):
    """The mask changes at every step, while the observation never does."""

    action_space = gymnasium.spaces.Discrete(3)

    def __init__(self, where, space):
        self.where, self.observation_space, self.still = where, space, space.sample()
        if where == "method":
            self.action_masks = lambda: self.mask

    def show(self):
        self.mask = self.np_random.permutation([1, 0, self.np_random.integers(2)])
        return self.still, {"action_mask": self.mask} if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.show()

    def step(self, action):
        reward = 1 / self.mask.sum() if self.mask[action] else -100.0
        observation, info = self.show()
        return observation, reward, False, False, info


@pytest.mark.parametrize(
    ("where", "space"),
    [("info", gymnasium.spaces.Discrete(2)), ("method", gymnasium.spaces.Box(0, 1))],
)
def test_action_masks_are_obeyed(where, space):
    options = {"env": Masked, "where": where, "space": space, "max_steps": 4}
    steps = nrl.simulate(nrl.task("gym", **options), "sarsa", {"beta": 0}, rng=0).steps
    assert set(steps["reward"]) == {0.5, 1} and set(steps["action"]) == {0, 1, 2}
    assert_allclose(np.exp(steps["log_p"].fillna(0)), steps["reward"])
    ignoring = nrl.simulate(nrl.task("gym", **options, masks=False), "sarsa", rng=0)
    assert -100 in set(ignoring.trials["reward"])


def test_taxis_masks_are_obeyed_on_request():
    sim = nrl.simulate(nrl.task("gym", env="Taxi-v4", masks=True), "sarsa", n_trials=3, rng=0)
    assert -10 not in set(sim.trials["reward"])
