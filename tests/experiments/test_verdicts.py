"""Nothing is called best that fails often, or that has learnt nothing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import neurorl as nrl
from neurorl.experiments import chance


@pytest.mark.parametrize("n_runs", [10, 50])  # with 10, no single task is significant
def test_one_that_wins_most_runs_but_often_fails_is_not_best(n_runs):
    noise = np.random.default_rng(0).normal(0, 0.003, (2, n_runs, 8))
    works = np.arange(n_runs)[:, None] >= 0.3 * n_runs
    verdict = nrl.compare({"a": works * (0.92 + noise[0]), "b": 0.9 + noise[1]}).verdict
    assert "no algorithm is clearly best" in verdict and " is best" not in verdict
    assert "its runs beat a rival's 70% of the time" in verdict
    assert "b has the higher mean score on 8 of 8 tasks" in verdict
    assert "a is best" in nrl.compare({"a": 0.92 + noise[0], "b": 0.9 + noise[1]}).verdict


@pytest.mark.parametrize("tasks", [["car"], ["car", "hill"]])
@pytest.mark.parametrize("spread", [0.0, 0.5])
def test_half_a_point_in_two_hundred_does_not_beat_random(small, tasks, spread):
    keys = pd.MultiIndex.from_product([tasks, ["a", "b"], range(20)])
    runs = keys.to_frame(index=False, name=["task", "algorithm", "run"]).assign(diverged=False)
    runs["score"] = -200 + (runs["algorithm"] == "b") * (0.5 + spread * (-1.0) ** runs["run"])
    baselines = pd.DataFrame({"task": tasks, "random": -200.0, "oracle": np.nan, "random_se": 0.0})
    result = nrl.run_experiment(small | {"points": 1})
    comparison = replace(result, runs=runs, baselines=baselines).comparison
    assert comparison.verdict.startswith("Neither a nor b clearly beats random choice on car")
    assert " is best" not in comparison.verdict
    if len(tasks) > 1:
        means = comparison.summary.query("statistic == 'mean'")["estimate"]
        assert means.tolist() == pytest.approx([0, 0.5 / 200])


def test_a_learner_at_chance_is_named_beside_one_that_learns(small):
    small |= {"learners": ["oracle", "random"], "score": "training"}
    verdict = nrl.run_experiment(small).comparison.verdict
    assert verdict.startswith("gridworld: oracle is best")
    assert "random is not shown to beat random choice on gridworld" in verdict


def test_chance_is_seldom_beaten_by_chance():
    rng, wrong = np.random.default_rng(0), 0
    for _ in range(200):
        scores = pd.DataFrame(
            {"task": "t", "algorithm": [*"abc"] * 10, "score": rng.normal(size=30)}
        )
        drawn = rng.normal(size=10)
        row = {"task": "t", "random": drawn.mean(), "oracle": np.nan}
        baselines = pd.DataFrame([row | {"random_se": drawn.std(ddof=1) / 10**0.5}])
        wrong += chance.beats_random(scores, baselines).any()
    assert wrong <= 0.05 * 200
