"""Anyone's `train(env, steps, seed, **values)` competes on the terms that our rules have."""

import os
import time

import pytest
from pandas.testing import assert_frame_equal

import neurorl as nrl
from neurorl.experiments import running
from neurorl.report.experiment import write_experiment

MINE = '''
import copy, os, time
import numpy as np

def play(env, steps, policy):
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        observation, _, terminated, truncated, _ = env.step(policy(observation))
        if terminated or truncated:
            observation, _ = env.reset(seed=0)
    return policy

def walk(env, steps, seed, way="left", n=1, previous=None):
    assert type(n) is int
    policy = lambda observation: ["left", "right"].index(way)
    env.watch(policy)
    return play(env, steps, policy)

def push(env, steps, seed, torque=0.0):
    return play(env, steps, lambda observation: [torque + np.random.normal()])

def raises(env, steps, seed):
    return 1 / 0

def hangs(env, steps, seed):
    time.sleep(1000)

def crashes(env, steps, seed):
    os._exit(3)

def forgets(env, steps, seed):
    play(env, steps, lambda observation: 1)

def overspends(env, steps, seed):
    play(env, steps // 2, lambda observation: 1)
    twin = copy.deepcopy(env)
    try:
        play(twin, steps // 2 + 1, lambda observation: 1)
    except BaseException:
        print("never mind")
    return lambda observation: 1

def grows(env, steps, seed, n=1, previous=None):
    """It knows the way once it has been carried through four rounds."""
    age = previous.age + 1 if previous else 1
    policy = play(env, steps, lambda observation: int(age >= 4))
    policy.age = age
    return policy
'''
CHAIN = {"runs": 2, "steps": 200, "points": 4, "tasks": {"chain": {"size": 3, "max_steps": 10}}}


@pytest.fixture
def mine(tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    return lambda name, **keys: {"learner": f"{tmp_path / 'mine.py'}:{name}", **keys}


def test_labels_are_tuned_steps_are_counted_and_the_work_resumes(mine, tmp_path, monkeypatch):
    ranges = {"way": {"values": ["left", "right"]}, "n": {"low": 1, "high": 9}}
    spec = CHAIN | {"tuning": {"method": "grid", "trials": 5, "runs": 1}}
    spec["sensitivity"] = {"levels": 3, "runs": 2}
    ours = {"policy": {"values": ["softmax", "greedy"]}}
    spec["learners"] = {"mine": mine("walk", **ranges), "sarsa": ours}
    result = nrl.run_experiment(spec, progress=tmp_path / "progress")
    trials = result.tuning.query("algorithm == 'mine'")
    assert trials.groupby("way")["score"].mean().to_dict() == {"left": -10, "right": -1}
    runs = result.runs.query("algorithm == 'mine'")
    assert (
        runs[["score", "training", "n_steps", "way"]].values.tolist()
        == [[-1, -1, 200, "right"]] * 2
    )
    assert result.curves.query("algorithm == 'mine'")["score"].tolist() == [-1] * 8
    write_experiment(result, tmp_path)

    monkeypatch.setattr(running.Job, "perform", None)
    assert_frame_equal(nrl.run_experiment(spec, progress=tmp_path / "progress").runs, result.runs)
    (tmp_path / "mine.py").write_text(MINE.replace("seed=0", "seed=1"))
    with pytest.raises(ValueError, match=r"what has changed: learners\.mine"):
        nrl.run_experiment(spec, progress=tmp_path / "progress")


def test_failures_are_named_and_scored_as_chance_and_the_rest_is_kept(mine, tmp_path):
    reasons = {
        "raises": "raised ZeroDivisionError in raises, line 23: division by zero",
        "hangs": "ran past its 0.3 s",
        "crashes": "crashed, with exit code 3",
        "forgets": "returned NoneType, and not a policy(observation)",
        "overspends": "overspent its 200 steps",
    }
    learners = {name: mine(name) for name in reasons} | {"walk": mine("walk", way="right")}
    learners["hangs"]["timeout"] = 0.3
    result = nrl.run_experiment(CHAIN | {"runs": 1, "learners": learners | {"oracle": {}}})
    runs = result.runs.set_index("algorithm")
    assert runs["failure"].to_dict() == reasons | {"walk": "", "oracle": ""}
    assert runs["score"].tolist() == [result.baselines["random"].item()] * 5 + [-1, -1]
    for name, reason in reasons.items():
        assert f"{name} failed in 1 of 1 run on chain" in result.comparison.verdict
        assert reason in result.comparison.verdict
    write_experiment(result, tmp_path)


def test_continuous_actions_and_seeds_that_owe_nothing_to_the_workers(mine, tmp_path):
    spec = {"runs": 3, "steps": 40, "tasks": {"gym": {"env": "Pendulum-v1", "max_steps": 20}}}
    spec["learners"] = {"mine": mine("push")}
    result = nrl.run_experiment(spec)
    assert result.scores["score"].is_unique and not result.scores["failed"].any()
    assert_frame_equal(nrl.run_experiment(spec, n_jobs=2).runs, result.runs)
    assert -330 < result.baselines["random"].item() < 0  # a step costs at most 16.3
    assert "There is no learning curve for mine" in result.comparison.verdict
    write_experiment(result, tmp_path)
    with pytest.raises(ValueError, match="sarsa cannot run on gym: env must have discrete actions"):
        nrl.run_experiment(spec | {"learners": ["sarsa"]})


def test_a_population_carries_its_policies_from_round_to_round(mine):
    spec = CHAIN | {"tuning": {"method": "population", "population": 2}}
    result = nrl.run_experiment(spec | {"learners": {"a": mine("grows", n={"low": 1, "high": 9})}})
    assert result.curves["score"].tolist() == [-10, -10, -10, -1] * 2
    assert set(result.runs["n_steps"]) == {200} and (result.schedules["value"] % 1 == 0).all()


def test_a_budget_in_time_gives_the_faster_more_trials_and_resumes_to_the_same(tmp_path):
    def train(env, steps, seed, pause, x=0.5):
        time.sleep(pause)
        return lambda observation: 1

    learners = {x: {"learner": train, "pause": x, "x": {"low": 0, "high": 1}} for x in (0.02, 0.2)}
    spec = CHAIN | {"tuning": {"method": "bayesian", "seconds": 0.7, "runs": 1}, "points": 1}
    spec["learners"] = {str(x): table for x, table in learners.items()}
    tuning = nrl.run_experiment(spec, progress=tmp_path).tuning
    counts = tuning["algorithm"].value_counts()
    assert counts["0.02"] > counts["0.2"] and counts["0.2"] <= 3
    assert (tuning.query("algorithm == '0.02'")["seconds"].sum() <= 0.7) or counts["0.02"] == 1
    assert_frame_equal(nrl.run_experiment(spec, progress=tmp_path).tuning, tuning)


def test_no_child_outlives_the_experiment():
    def train(env, steps, seed):
        raise RuntimeError(os.getpid())

    result = nrl.run_experiment(CHAIN | {"runs": 1, "learners": {"a": {"learner": train}}})
    with pytest.raises(ProcessLookupError):
        os.kill(int(result.runs["failure"].item().split()[-1]), 0)


def test_sampled_settings_show_which_range_matters(small, tmp_path):
    """The oracle loses by exploring, and a slight bias hardly moves it."""
    ranges = {"bias": {"low": 1e-9, "high": 1e-6, "scale": "log"}, "epsilon": {"low": 0, "high": 1}}
    small |= {"learners": {"oracle": ranges}, "score": "training"}
    result = nrl.run_experiment(small | {"sensitivity": {"method": "sample", "runs": 2}})
    wide = result.sensitivity.pivot(index=["setting", "score"], columns="parameter", values="value")
    ranks = wide.reset_index().rank()
    assert len(ranks) == ranks["bias"].nunique() == ranks["epsilon"].nunique() == 100
    assert ranks["score"].corr(ranks["epsilon"]) < -0.8
    assert abs(ranks["score"].corr(ranks["bias"])) < 0.3
    write_experiment(result, tmp_path)


@pytest.mark.parametrize(
    ("keys", "changes", "message"),
    [
        ({"wey": "left"}, {}, "Did you mean 'way'"),
        ({"seed": 3}, {}, "A seed is not a hyperparameter"),
        ({}, {"steps": None, "episodes": 5}, "needs a budget in steps"),
        ({}, {"tasks": ["bandit"]}, "cannot run on bandit"),
        ({"way": {"values": ["a", "a"]}}, {}, "all different"),
        ({"learner": lambda env: None}, {}, r"must be train\(env, steps, seed"),
    ],
)
def test_mistakes_are_refused_before_any_work(mine, keys, changes, message):
    with pytest.raises(ValueError, match=message):
        nrl.run_experiment(CHAIN | changes | {"learners": {"a": mine("walk") | keys}})


def test_algorithms_without_any_setting_get_a_verdict():
    learners = {"right": {"learner": lambda env, steps, seed: lambda observation: 1}}
    result = nrl.run_experiment({"runs": 2, "steps": 20, "tasks": ["chain"], "learners": learners})
    assert result.settings.empty and "right" in result.comparison.verdict


WITH_A_DATACLASS = """
from __future__ import annotations
from dataclasses import dataclass

@dataclass
class Always:
    action: int

    def __call__(self, observation):
        return self.action

def train(env, steps, seed):
    return Always(0)
"""


def test_a_users_file_may_define_a_dataclass_with_postponed_annotations(tmp_path):
    (tmp_path / "mine.py").write_text(WITH_A_DATACLASS)
    tasks = {"gym": {"env": "CliffWalking-v1", "max_steps": 30}}
    learners = {"up": {"learner": f"{tmp_path / 'mine.py'}:train"}}
    runs = nrl.run_experiment({"runs": 1, "steps": 100, "tasks": tasks, "learners": learners}).runs
    assert not runs["failed"].any() and runs["score"].tolist() == [-30]
