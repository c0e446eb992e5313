"""Stored runs outlive an upgrade, and an edited experiment never takes them."""

import logging
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neurorl as nrl
from neurorl.experiments import identity, running

STORED = Path(__file__).parent / "format-1"  # as neurorl 0.1.0 wrote it
EDITS = [
    lambda spec: spec["learners"]["sarsa"].update(alpha=0.31),
    lambda spec: spec["learners"]["q_learning"].update(learner="sarsa"),
    lambda spec: spec["tasks"]["cliff"].update(slip=0.1),
    lambda spec: spec["learners"].pop("sarsa"),
    lambda spec: spec.update(runs=7),
    lambda spec: spec.update(evaluation={"episodes": 3}),
]
ENVIRONMENT = """
import sys, logging, gymnasium, neurorl as nrl
logging.basicConfig(format="%(message)s"); logging.getLogger("neurorl").setLevel("INFO")
def payment(action):
    return {} * action
class Lever(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, dict()
    def step(self, action):
        return 0, payment(action), True, False, dict()
gymnasium.register("Lever-v0", Lever, max_episode_steps=5)
tasks = dict(own=dict(task="gym", env="Lever-v0"), car=dict(task="gym", env="MountainCar-v0"))
spec = dict(runs=2, steps=200, points=1, tasks=tasks, learners=["sarsa"])
nrl.run_experiment(spec | dict(evaluation=dict(episodes=1)), progress=sys.argv[1])
"""


@pytest.fixture
def stored(tmp_path):
    shutil.copytree(STORED / "progress", tmp_path / "progress")
    return tomllib.loads((STORED / "experiment.toml").read_text()), tmp_path / "progress"


def test_format_1_resumes_with_its_runs(stored, caplog, monkeypatch):
    spec, folder = stored
    before = {path.name: path.read_bytes() for path in folder.glob("*.npz")}
    with caplog.at_level(logging.INFO, "neurorl"):
        scores = nrl.run_experiment(spec, progress=folder).scores
    assert_frame_equal(scores, pd.read_csv(STORED / "scores.csv"))
    assert "Reused 12 runs" in caplog.text
    assert {path.name: path.read_bytes() for path in folder.glob("*.npz")} == before
    monkeypatch.setattr(running.Job, "perform", None)  # from now on, nothing is run to check them
    assert_frame_equal(nrl.run_experiment(spec, progress=folder).scores, scores)


@pytest.mark.parametrize("name", ["binned", "uncentred"])
def test_format_1_keeps_the_defaults_that_it_began_with(name, tmp_path, caplog):
    old = shutil.copytree(STORED / name, tmp_path / name)
    scores = pd.read_csv(old / "scores.csv")
    for _ in ("converts the folder", "opens what was converted"):
        caplog.clear()
        with caplog.at_level(logging.INFO, "neurorl"):
            result = nrl.run_experiment(old / "experiment.toml", progress=old / "progress")
        assert_frame_equal(result.scores, scores)
        assert "Reused 13 runs" in caplog.text  # the learner's 3, and 10 of random choice
    anew = nrl.run_experiment(old / "experiment.toml", progress=old / "progress", overwrite=True)
    assert not anew.scores["score"].equals(result.scores["score"])


@pytest.mark.parametrize("edit", EDITS)
def test_format_1_refuses_an_edited_experiment_and_stays_as_it_was(stored, edit):
    spec, folder = stored
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    edit(spec)
    with pytest.raises(ValueError, match="a different experiment"):
        nrl.run_experiment(spec, progress=folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before


def test_a_later_release_checks_one_batch_and_reuses_the_rest(small, tmp_path, monkeypatch):
    monkeypatch.setattr(running, "_MOST_RUNS_IN_A_BATCH", 2)
    first, performed, perform = (
        nrl.run_experiment(small, progress=tmp_path),
        [],
        running.Job.perform,
    )
    monkeypatch.setattr(identity, "release", lambda: "later")
    monkeypatch.setattr(identity, "parts", lambda experiment: {"all": "different"})
    monkeypatch.setattr(running.Job, "perform", lambda job: performed.append(job) or perform(job))
    with pytest.raises(ValueError, match="changed: seed"):
        nrl.run_experiment(small | {"seed": 5}, progress=tmp_path)
    assert_frame_equal(nrl.run_experiment(small, progress=tmp_path).runs, first.runs)
    assert [job.runs for job in performed] == [range(2)] * len(small["learners"])


def test_a_stepped_environment_resumes_until_its_code_changes(tmp_path):
    def run(payment):
        (tmp_path / "program.py").write_text(ENVIRONMENT.format(payment))
        command = [sys.executable, tmp_path / "program.py", tmp_path / "progress"]
        return subprocess.run(command, capture_output=True, text=True).stderr

    assert "Error" not in run(1.0)
    assert "Reused 24 runs" in run(1.0)
    assert "what has changed: tasks.own." in run(2.0)
