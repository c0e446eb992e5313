import pytest

RULE = '''
import neurorl as nrl
from neurorl import best, n_features, value

BONUS = 0.01


def noise(m):
    return BONUS * nrl.normal(m.rng)


class Noisy(nrl.Learner):
    """Q-learning with noise. With `growth` above 1 its values explode."""

    parameters = {"growth": nrl.Parameter(1.0, high=10.0, free=False)}

    def preference(p, m, state, action):
        return p.beta * m.q[state, action]

    def learn(p, m, step):
        prediction = m.q[step.state, step.action]
        ahead = best(m.q, step.next_state, step.next_options) * n_features(step.state)
        rpe = step.reward + p.gamma * value(ahead) - prediction + noise(m)
        nrl.update(p, m.q, step, rpe)
        m.q[step.state, step.action] *= p.growth
        return prediction, rpe
'''


@pytest.fixture
def rule(tmp_path):
    """A user's own rule, as an experiment names it."""
    (tmp_path / "mine.py").write_text(RULE)
    return f"{tmp_path / 'mine.py'}:Noisy"


@pytest.fixture
def small():
    """An experiment that takes a few milliseconds."""
    return {
        "runs": 6,
        "steps": 1200,
        "points": 4,
        "tasks": {"gridworld": {"size": 3, "slip": 0.3, "max_steps": 30}},
        "learners": {name: {"alpha": 0.3, "epsilon": 0.2} for name in ("sarsa", "q_learning")},
    }
