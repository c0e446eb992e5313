import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from scipy import stats

import neurorl as nrl
from neurorl.experiments.ranges import Range
from neurorl.experiments.running import Job

ALPHA = {"low": 0.001, "high": 1.0, "scale": "log"}
EPSILON = {"low": 0.0, "high": 1.0}


@pytest.fixture
def ranged(small):
    learners = {
        "sarsa": {"alpha": ALPHA | {"start": 0.002}, "epsilon": EPSILON | {"start": 0.9}},
        "q_learning": {"alpha": 0.3, "epsilon": {"values": [0.05, 0.3, 0.9]}},
    }
    return small | {"learners": learners, "score": "training", "evaluation": {"episodes": 0}}


@given(st.sampled_from(["linear", "log", "log-complement"]), st.floats(0, 1))
def test_a_place_in_a_range_maps_there_and_back(scale, place):
    span = Range(low=0.01, high=0.999, scale=scale)
    assert span.holds(span.at(place))
    assert span.place(span.at(place)) == pytest.approx(place, abs=1e-8)


@pytest.mark.parametrize("method", ["grid", "random", "bayesian"])
def test_tuning_is_equal_starts_where_told_and_scores_on_fresh_seeds(method, ranged, monkeypatch):
    seeds, perform = {}, Job.perform

    def spy(job):
        seeds.setdefault((job.purpose[0], job.algorithm.name), []).extend(map(job.seeds, job.runs))
        return perform(job)

    monkeypatch.setattr(Job, "perform", spy)
    result = nrl.run_experiment(ranged | {"tuning": {"method": method, "trials": 12, "runs": 3}})
    assert seeds["tuning", "sarsa"] == seeds["tuning", "q_learning"]
    assert len(set(seeds["tuning", "sarsa"])) == 36
    assert not set(np.ravel(seeds["tuning", "sarsa"])) & set(np.ravel(seeds["final", "sarsa"]))

    trials, final = (x.query("algorithm == 'sarsa'") for x in (result.tuning, result.runs))
    assert trials.iloc[0][["alpha", "epsilon"]].tolist() == [0.002, 0.9]
    best = trials.groupby(["alpha", "epsilon"])["score"].mean().idxmax()
    assert set(zip(final["alpha"], final["epsilon"], strict=True)) == {best}
    assert final["score"].mean() > trials["score"].iloc[0] + 5
    assert "epsilon = 0.05 for q_learning" in result.comparison.verdict
    if method == "grid":
        assert set(trials["epsilon"][1:]) == {0, 0.5, 1} and trials["alpha"][1:].nunique() == 3


def test_two_tuned_copies_are_rarely_called_different(ranged):
    copies = {name: {"learner": "q_learning", "alpha": ALPHA, "epsilon": 0.1} for name in "ab"}
    # Each task has seeds of its own, so each is an independent experiment.
    tasks = {str(k): {"task": "gridworld", **ranged["tasks"]["gridworld"]} for k in range(60)}
    ranged |= {"learners": copies, "tasks": tasks, "steps": 300, "runs": 10}
    result = nrl.run_experiment(ranged | {"tuning": {"method": "random", "trials": 3, "runs": 2}})
    p = nrl.evaluation.pairwise(result.scores)["p"]
    assert (p < 0.05).sum() <= stats.binom.ppf(0.999, 60, 0.05)
    assert stats.kstest(p, "uniform").pvalue > 0.001


def test_sensitivity_flags_a_best_value_at_the_edge_and_no_other(ranged):
    ranged["learners"] = {
        "narrow": {"learner": "sarsa", "alpha": 0.3, "epsilon": {"low": 0.3, "high": 1.0}},
        "wide": {"learner": "sarsa", "q0": {"low": -100, "high": 100}, "epsilon": 0.05},
    }
    result = nrl.run_experiment(ranged | {"sensitivity": {"levels": 5, "runs": 20}})
    narrow, wide = result.regions.itertuples()
    assert (narrow.best, narrow.low, narrow.high, narrow.at_edge) == (0.3, 0.3, 0.3, True)
    assert -100 < wide.best <= wide.high < 100 and not wide.at_edge
    assert "epsilon = 0.3 for narrow" in result.comparison.verdict
    assert len(result.sensitivity) == 2 * 5 * 20


def test_a_complete_algorithm_draws_its_values_in_each_run(ranged):
    gamma = {"low": 0.95, "high": 0.9999, "scale": "log-complement"}
    ranged["learners"] = {"sarsa": {"alpha": ALPHA, "gamma": gamma, "epsilon": EPSILON}}
    runs = nrl.run_experiment(ranged | {"runs": 400, "tuning": {"method": "draw"}}).runs
    assert stats.kstest(runs["alpha"], stats.loguniform(0.001, 1).cdf).pvalue > 0.001
    assert stats.kstest(1 - runs["gamma"], stats.loguniform(1e-4, 0.05).cdf).pvalue > 0.001
    assert abs(runs["alpha"].corr(runs["epsilon"], "spearman")) < 0.2
    drawn = runs.iloc[2][["alpha", "gamma", "epsilon"]].to_dict()
    fixed = nrl.run_experiment(ranged | {"learners": {"sarsa": drawn}}).runs
    assert fixed["score"][2] == runs["score"][2]


def test_a_setting_can_be_tuned_too(ranged):
    ranged["learners"] = {"dyna_q": {"epsilon": 0.1, "n_planning": {"low": 0, "high": 20}}}
    result = nrl.run_experiment(ranged | {"steps": 300, "tuning": {"method": "grid", "trials": 4}})
    assert result.tuning["n_planning"].tolist() == [10, 0, 10, 20]
    assert result.runs["n_planning"].min() >= 10


def test_a_population_shares_one_budget_and_learns_its_schedule(ranged):
    ranged |= {"steps": 24_000, "points": 20, "runs": 12, "tuning": {"method": "population"}}
    ranged["learners"]["q_learning"] = {"epsilon": 0.1}
    result = nrl.run_experiment(ranged)
    assert set(result.runs["n_steps"]) == {24_000}
    assert set(result.schedules["algorithm"]) == {"sarsa"}
    epsilon = result.schedules.query("parameter == 'epsilon'").pivot(
        index="step", columns="run", values="value"
    )
    assert epsilon.iloc[-1].tolist() == result.runs["epsilon"][:12].tolist()
    # Exploring costs reward, so every winner ends in the lower half of what members draw from.
    assert epsilon.iloc[-1].max() < 0.5 and epsilon.stack().between(0, 1).all()
    assert (epsilon.nunique() > 1).any()
    curve = result.curves.query("algorithm == 'sarsa'").groupby("step")["score"].mean()
    assert curve.iloc[-1] > curve.iloc[0] + 3
    assert_frame_equal(result.schedules, nrl.run_experiment(ranged, n_jobs=2).schedules)
