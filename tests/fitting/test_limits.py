"""Sizes far past real use are refused before any work, and continuous columns are no states."""

import numpy as np
import pandas as pd
import pytest

import neurorl as nrl
from neurorl.engine import rollout, tape


def choices(n_sessions, n_trials, **columns):
    rng, n = np.random.default_rng(0), n_sessions * n_trials
    table = {"session": np.arange(n) // n_trials, "choice": rng.integers(2, size=n)}
    return pd.DataFrame({**table, "reward": rng.integers(2, size=n), **columns})


def rounded(n, digits):
    return np.random.default_rng(1).normal(size=n).round(digits)


def test_a_continuous_state_is_refused_however_long_the_table():
    with pytest.raises(ValueError, match=r"limit is 1,000.*continuous.*--states"):
        nrl.fit(choices(1, 100_000, state=rounded(100_000, 3)), "sarsa")


def test_states_must_recur_before_learning_restarts():
    trials = choices(100, 100, state=np.arange(10_000) % 50)
    with pytest.raises(ValueError, match=r"50 distinct values, each met 2\.0 times"):
        nrl.replay(trials, "sarsa")
    carried = nrl.replay(trials, "sarsa", carry_over=True)
    declared = nrl.replay(trials, "sarsa", task=nrl.task("bandit", n_states=50))
    assert carried["state"].nunique() == declared["state"].nunique() == 51


def test_continuous_cues_and_steps_are_refused_too():
    with pytest.raises(ValueError, match="continuous"):
        nrl.fit(choices(1, 900, cue=rounded(900, 2), cue2=np.nan), "sarsa", task="cue_choice")
    steps = choices(1, 9000, state=rounded(9000, 3), event="outcome", trial=range(9000))
    with pytest.raises(ValueError, match="continuous"):
        nrl.fit(steps.rename(columns={"choice": "action"}), "sarsa")


@pytest.mark.parametrize(
    "call",
    [
        lambda: nrl.simulate("predator_prey", "modular", n_trials=10**7),
        lambda: nrl.simulate("bandit", "sarsa", n_trials=10**9, keep_steps=False),
        lambda: nrl.simulate("bandit", "sarsa", n_subjects=10**8, n_trials=1),
        lambda: nrl.replay(choices(1, 300_000, cue="A", delay=99.0), "td", task="pavlovian"),
        lambda: nrl.fit(choices(1, 50), "sarsa", n_starts=10**9),
        lambda: nrl.recover(n_datasets=10**9),
        lambda: nrl.task("bandit", n_arms=10**9),
        lambda: nrl.run_experiment(
            {"runs": 10**5, "steps": 10**10, "tasks": ["chain"], "learners": ["sarsa"]}
        ),
    ],
)
def test_what_is_too_large_is_refused_with_its_limit(call):
    with pytest.raises(ValueError, match=r"(limit|at most).* \d"):
        call()


def test_episodes_of_unknown_length_stop_at_the_limit(monkeypatch):
    monkeypatch.setattr(tape, "MAX_STEPS", 1000)
    monkeypatch.setattr(rollout, "_LARGEST_PIECE", 300)
    assert len(nrl.simulate("chain", "oracle", n_trials=100, rng=0).steps) == 900
    with pytest.raises(ValueError, match="keep_steps=False"):
        nrl.simulate("chain", "oracle", n_trials=200, rng=0)
