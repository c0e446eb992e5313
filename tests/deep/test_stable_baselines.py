"""Stable-Baselines3's algorithms in experiments. `make test-deep` runs these."""

import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neurorl as nrl

pytest.importorskip("stable_baselines3")
EXAMPLE = Path(__file__).parents[2] / "tasks" / "deep" / "cart_pole.toml"
CHAIN = {"chain": {"size": 4, "max_steps": 20}}
SMALLER = {"15_000": "700", "points = 5": "points = 2", "trials = 6": "trials = 2"}
SMALLER |= {"runs = 2\n": "runs = 1\n", "runs = 20": "runs = 10"}


def test_the_example_is_killed_and_resumes_to_the_same_table(tmp_path):
    text = EXAMPLE.read_text(encoding="utf-8")
    for old, new in SMALLER.items():
        assert old in text
        text = text.replace(old, new)
    file = tmp_path / "small.toml"
    file.write_text(text, encoding="utf-8")
    command = [sys.executable, "-m", "neurorl", "simulate", file, "--out", tmp_path, "--jobs", "1"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and len([*tmp_path.glob("progress/*.npz")]) < 7:
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "scores.csv").exists()
    resumed = subprocess.run(command, capture_output=True, text=True)
    assert "Reused" in resumed.stderr and "by AdaStop" in resumed.stdout
    whole = nrl.run_experiment(file)
    assert not whole.scores["failed"].any() and set(whole.runs["n_steps"]) == {700}
    assert_frame_equal(pd.read_csv(tmp_path / "scores.csv"), whole.scores, rtol=1e-14)


def test_each_learns_a_chain_within_a_budget_that_its_actors_share():
    learners = {
        "sb3_dqn": {"learning_rate": 0.01, "target_update_interval": 20},
        "sb3_a2c": {"learning_rate": 0.01, "n_actors": 3},
        "sb3_ppo": {"learning_rate": 0.01, "n_steps": 128, "n_epochs": 4},
    }
    spec = {"runs": 1, "steps": 1000, "points": 2, "tasks": CHAIN, "learners": learners}
    runs = nrl.run_experiment(spec).runs
    assert runs["score"].tolist() == [-2] * 3  # the oracle's
    assert runs["n_steps"].tolist() == [1000, 990, 896]  # whole rollouts


def test_a_population_of_sac_on_continuous_actions():
    sac = {"learning_rate": {"low": 1e-4, "high": 1e-2, "scale": "log"}, "net_arch": [8]}
    spec = {"runs": 1, "steps": 120, "points": 3, "evaluation": {"episodes": 1}}
    spec |= {"tuning": {"method": "population", "population": 2}}
    spec["tasks"] = {"gym": {"env": "Pendulum-v1", "max_steps": 10}}
    result = nrl.run_experiment(spec | {"learners": {"sb3_sac": sac | {"learning_starts": 10}}})
    assert result.runs[["failure", "n_steps"]].values.tolist() == [["", 120]]
    assert result.curves["score"].is_unique and len(result.schedules) == 3


def test_a_round_carries_on_from_a_copy_of_the_last():
    import gymnasium

    from neurorl.experiments.deep import Deep

    env = gymnasium.make("CartPole-v1")
    env.budget, env.watch = 400, lambda policy: None
    first = Deep("DQN")(env, 200, 0, learning_rate=0.01, exploration_fraction=1.0)
    second = Deep("DQN")(env, 100, 1, first, learning_rate=0.0, exploration_fraction=1.0)
    old, new = (x.model.q_net.state_dict() for x in (first, second))
    assert all(old[name].equal(new[name]) for name in old)
    assert [x.model.replay_buffer.size() for x in (first, second)] == [200, 300]
    assert second.model.exploration_rate == pytest.approx(1 - 0.95 * 300 / 400)


@pytest.mark.parametrize(
    ("learners", "message"),
    [
        ({"sb3_sac": {}}, "SAC cannot run on chain"),
        ({"sb3_ppo": {}}, "A rollout takes 2,048 steps"),
        ({"sb3_dqn": {"learning_rat": 0.1}}, "Did you mean 'learning_rate'"),
        ({"sb3_td3": {}}, "Choose from: sb3_dqn"),
        ({"sb3_a2c": {"n_actors": 0}}, "n_actors must be"),
    ],
)
def test_mistakes_are_refused_before_any_work(learners, message):
    with pytest.raises(ValueError, match=message):
        nrl.run_experiment({"steps": 1000, "tasks": CHAIN, "learners": learners})
