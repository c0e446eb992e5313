import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def golden(reference):
    """A peer's input and output, such as golden("walker", "scipy")."""

    def load(name, peer):
        folder = reference / "golden"
        expected = json.loads((folder / f"{name}.{peer}.json").read_text())
        return pd.read_csv(folder / f"{name}.csv"), expected

    return load


@pytest.fixture(scope="session")
def runs():
    """A table from {algorithm: [each task's scores]}."""

    def make(cells):
        rows = [
            (name, f"t{task}", run, float(score))
            for name, tasks in cells.items()
            for task, scores in enumerate(tasks)
            for run, score in enumerate(scores)
        ]
        return pd.DataFrame(rows, columns=["algorithm", "task", "run", "score"])

    return make


@pytest.fixture
def seeds(runs):
    """Three algorithms a step apart, with 8 runs on each of 3 tasks."""
    rng = np.random.default_rng(0)
    return runs({name: rng.normal(k, 0.3, (3, 8)) for k, name in enumerate("abc")})


@pytest.fixture
def animals():
    """Six animals that differ far more than the models do."""
    rng = np.random.default_rng(0)
    base = rng.normal(0.3, 0.1, 6)
    better = base + rng.normal(0.03, 0.005, 6)
    cells = {
        ("choices", "sarsa"): better,
        ("choices", "q_learning"): better + rng.normal(0, 1e-7, 6),
        ("choices", "state"): base,
        ("da", "actor_critic:value"): base + 1e-8,
        ("da", "reward"): base,
        ("da", "sarsa:rpe"): better,
        ("da", "sarsa:mixture"): better + np.array([1, -1, 1, -1, 1, -2]) / 1000,
    }
    return pd.concat(
        [
            pd.DataFrame(
                {"model": model, "subject": range(6), "target": target, "score": x, "n": 900}
            )
            for (target, model), x in cells.items()
        ],
        ignore_index=True,
    )
