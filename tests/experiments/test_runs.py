import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal

import neurorl as nrl
from neurorl.experiments import running

EXPLORING = {"alpha": 0.5, "epsilon": 0.1}


def test_on_the_deterministic_gridworld_every_learner_reaches_the_oracle():
    # Values start at 0, above every true one, so greedy learners explore by themselves.
    valued = "sarsa expected_sarsa q_learning replay_q dyna_q receding_horizon expert_iteration"
    learners = {name: {"alpha": 0.2, "epsilon": 0} for name in valued.split()}
    learners |= {name: {"epsilon": 0} for name in ("sarsa_parl2", "q_parl2")}
    learners |= {name: {"alpha": 0.5} for name in ("actor_critic", "a2c", "policy_gradient")}
    learners |= {"policy_gradient_parl2": {"eta": 0.03}, "oracle": {}}
    spec = {"runs": 5, "steps": 20_000, "points": 1, "tasks": ["gridworld"], "learners": learners}
    result = nrl.run_experiment(spec)
    assert result.baselines["oracle"].item() == -8
    assert set(result.scores["score"]) == {-8}


@pytest.mark.parametrize(
    ("env", "alpha", "steps", "episodes"),
    [
        ("FrozenLake-v1", 0.01, 2_000_000, 2000),
        ("CliffWalking-v1", 0.5, 50_000, 1),
        ("Taxi-v4", 0.5, 500_000, 2000),
    ],
)
def test_q_learning_comes_within_five_percent_on_gymnasium(env, alpha, steps, episodes):
    spec = {
        **{"runs": 5, "steps": steps, "points": 1, "evaluation": {"episodes": episodes}},
        "tasks": {"gym": {"env": env}},
        "learners": {"q_learning": {"alpha": alpha, "gamma": 0.99, "epsilon": 0.3}},
    }
    (row,) = nrl.run_experiment(spec).overview().itertuples()
    assert row.score == pytest.approx(row.oracle, rel=0.05)


def test_on_the_cliff_sarsa_earns_more_and_q_learning_walks_less():
    learners = {name: {"alpha": 0.1, "epsilon": 0.1} for name in ("sarsa", "q_learning")}
    spec = {"steps": 30_000, "score": "training", "tasks": ["cliff"], "learners": learners}
    result = nrl.run_experiment(spec)
    assert result.comparison.pair("sarsa", "q_learning")["better"] == "sarsa"
    paths = result.runs.groupby("algorithm")["evaluation"]
    assert paths.min()["q_learning"] == -13 > paths.max()["sarsa"]


def test_evaluation_never_touches_training(small):
    usual = nrl.run_experiment(small)
    often = nrl.run_experiment(small | {"points": 60})
    never = nrl.run_experiment(small | {"score": "training", "evaluation": {"episodes": 0}})
    assert_frame_equal(usual.runs, often.runs)
    assert_series_equal(usual.runs["training"], never.runs["training"])
    assert set(usual.runs["n_steps"]) == {1200}
    assert_allclose(usual.curves.query("step == 1200")["score"], usual.scores["score"])


def test_evaluation_is_greedy_unless_told_otherwise(small):
    small |= {"tasks": {"gridworld": {"size": 3}}}
    own = nrl.run_experiment(small | {"evaluation": {"policy": "own", "episodes": 100}})
    assert nrl.run_experiment(small).scores.query("algorithm != 'sarsa'")["score"].eq(-4).all()
    assert own.scores["score"].lt(-4.3).all()


def test_evaluation_meets_the_slip_that_training_drew(small):
    small |= {"runs": 30, "tasks": {"gridworld": {"size": 2, "slip": [0, 0.7]}}}
    runs = nrl.run_experiment(
        small | {"learners": ["oracle"], "evaluation": {"episodes": 300}}
    ).runs
    assert runs["training"].corr(runs["evaluation"]) > 0.95


def test_a_run_owes_nothing_to_its_batch_its_rivals_or_the_workers(small, monkeypatch):
    small["learners"]["sarsa"] |= {"stickiness": 0.5, "lam": 0.5}
    together = nrl.run_experiment(small).runs
    monkeypatch.setattr(running, "_MOST_RUNS_IN_A_BATCH", 1)
    assert_frame_equal(together, nrl.run_experiment(small, n_jobs=2).runs)
    alone = nrl.run_experiment(
        small | {"runs": 3, "learners": {"sarsa": small["learners"]["sarsa"]}}
    )
    assert_frame_equal(together[:3], alone.runs)
    assert together["agent_seed"].is_unique and together["environment_seed"].is_unique


def test_the_agents_seed_and_the_environments_are_apart(small):
    def returns(task, learner, seed, environment_seed):
        changes = {"seed": seed, "environment_seed": environment_seed, "learners": [learner]}
        return list(nrl.run_experiment(small | changes | {"tasks": task}).runs["training"])

    # The oracle has one best action in this corridor, and the firm grid draws nothing.
    corridor = {"gridworld": {"layout": ["S..G"], "slip": 0.3}}
    assert returns(corridor, "oracle", 0, 0) == returns(corridor, "oracle", 1, 0)
    assert returns(corridor, "oracle", 0, 0) != returns(corridor, "oracle", 0, 1)
    assert returns(["gridworld"], "sarsa", 0, 0) == returns(["gridworld"], "sarsa", 0, 1)
    assert returns(["gridworld"], "sarsa", 0, 0) != returns(["gridworld"], "sarsa", 1, 0)


def test_a_budget_in_episodes_and_its_curve(small):
    del small["steps"]
    result = nrl.run_experiment(small | {"episodes": 40, "score": "training"})
    assert result.curves["step"].unique().tolist() == [10, 20, 30, 40]
    means = result.curves.groupby(["algorithm", "run"], sort=False)["score"].mean()
    assert_allclose(means, result.scores["score"])
    assert_allclose(result.runs["n_steps"], -40 * result.runs["training"])


def test_a_diverged_run_is_reported_and_scores_no_more_than_chance(small, rule):
    # Exploded values leave the first action, which here happens to be the best.
    small |= {"tasks": {"gridworld": {"layout": ["G", "S"]}}, "steps": 4000}
    small["learners"] = {
        "wild": {"learner": rule, "growth": 9.0, "q0": 5.0},
        "tame": {"learner": rule},
    }
    result = nrl.run_experiment(small)
    wild, chance = result.runs.query("algorithm == 'wild'"), result.baselines["random"].item()
    assert result.scores["diverged"].tolist() == [True] * 6 + [False] * 6
    assert wild["evaluation"].max() == -1 > chance
    assert_allclose(wild["score"], np.minimum(wild["evaluation"], chance))
    assert "6 of 6 of wild on gridworld" in result.comparison.verdict


def test_adastop_stops_early_where_it_can(small):
    learners = {"a": {"learner": "sarsa", **EXPLORING}, "b": {"learner": "sarsa", **EXPLORING}}
    small |= {"runs": 40, "adastop": {"batch": 8}, "score": "training"}
    result = nrl.run_experiment(small | {"learners": learners | {"oracle": {}}})
    assert result.scores.groupby("algorithm").size().to_dict() == {"a": 40, "b": 40, "oracle": 8}
    assert result.adastop["decision"].tolist() == ["no difference found", "smaller", "smaller"]
    assert result.comparison.verdict.startswith("On gridworld, by AdaStop: a and b cannot be told")


def test_predictions_can_be_scored_where_there_is_no_choice():
    spec = {"runs": 2, "episodes": 20, "tasks": {"pavlovian": {"tick": 0.5}}, "points": 1}
    spec |= {"evaluation": {"measure": "rpe"}, "learners": {"td": {"alpha": 0.0}}}
    result = nrl.run_experiment(spec)
    n_steps = result.runs["n_steps"][0] / 20  # one reward of 1 in each trial surprises in full
    assert_allclose(result.scores["score"], -(n_steps**-0.5))
    assert result.baselines["random"].item() == pytest.approx(-(n_steps**-0.5))
