"""Hierarchical fits, contrasts, recovery and predictive checks, on synthetic groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_bandit import animals, play, two_groups
from scipy import special, stats

import neurorl as nrl

NO_HABITS = dict.fromkeys(["bias", "stickiness", "epsilon", "forget", "choice_kernel"], 0.0)


def group(alpha, n_trials=100, seed=0, **options):
    rng = np.random.default_rng(seed)
    params = {"alpha": alpha, "beta": np.exp(rng.normal(np.log(4), 0.3, len(alpha)))}
    return nrl.simulate(
        "bandit", "sarsa", params, n_subjects=len(alpha), n_trials=n_trials, rng=rng, **options
    )


def test_shrinkage_cuts_the_error():
    sim = group(np.linspace(0.15, 0.6, 40))
    separate, shrunk = (
        np.sqrt(
            np.mean((nrl.fit(sim.trials, "sarsa", hierarchical=x).table - sim.params)["alpha"] ** 2)
        )
        for x in (False, True)
    )
    assert shrunk < 0.8 * separate


def test_the_groups_distribution_and_the_evidence_are_right():
    sim = group(special.expit(np.random.default_rng(1).normal(-0.8, 0.6, 300)), n_trials=300)
    fit = nrl.fit(sim.trials, "sarsa", hierarchical=True)
    assert_allclose(fit.group["mean"], [-0.8, np.log(4)], atol=0.12)
    assert_allclose(fit.group["sd"], [0.6, 0.3], rtol=0.2)

    # The evidence is the likelihood's mean over the group's distribution.
    z = np.random.default_rng(2).normal(fit.group["mean"], fit.group["sd"], (50_000, 2))
    alpha, beta, q, loglik = special.expit(z[:, 0]), np.exp(z[:, 1]), np.zeros((2, len(z))), 0
    for choice, reward in sim.trials[["choice", "reward"]][:300].astype(int).to_numpy():
        loglik += special.log_expit(beta * (q[choice] - q[1 - choice]))
        q[choice] += alpha * (reward - q[choice])
    assert fit.evidence["score"][0] == pytest.approx(
        special.logsumexp(loglik, b=1 / len(z)), abs=0.2
    )
    rival = nrl.fit(sim.trials, "actor_critic", hierarchical=True)
    selection = nrl.evaluation.model_selection(pd.concat([fit.evidence, rival.evidence]))
    assert selection.set_index("name")["protected_exceedance"]["sarsa"] > 0.99


def test_a_contrast_finds_the_parameter_that_differs_at_its_true_size():
    z = np.random.default_rng(3).normal(np.repeat([-1.3, -0.3], 100), 0.3)
    trials = group(special.expit(z)).trials.assign(drug=lambda x: x["subject"] > 100)
    found = nrl.contrast(trials, "sarsa", by="drug").set_index("parameter")
    assert found["low"]["alpha"] < -1 < found["high"]["alpha"] < -0.5
    assert found["low"]["beta"] < 0 < found["high"]["beta"]
    assert set(found["test"]) == {"welch"}


def test_contrasts_within_subjects_are_paired_and_hold_their_level():
    p = []
    for seed in range(40):
        trials = group(np.linspace(0.15, 0.6, 10), seed=seed, n_sessions=2).trials
        trials["drug"] = trials["session"]
        found = nrl.contrast(trials, "sarsa", by="drug", fixed=NO_HABITS)
        p.append(found["p"][0])
    assert set(found["test"]) == {"paired"}
    assert stats.kstest(p, "uniform").pvalue > 0.01
    with pytest.raises(ValueError, match="at least two subjects"):
        nrl.contrast(trials.assign(drug=trials["subject"] == 1), "sarsa", by="drug")


@pytest.mark.parametrize("habit", [{"stickiness": 1.0}, {"epsilon": 0.2}])
def test_a_difference_in_habit_is_found_and_not_taken_for_one_in_beta(habit):
    rng = np.random.default_rng(0)
    studies = [nrl.contrast(two_groups(rng, 12, 500, **habit), "sarsa", "drug") for _ in range(12)]
    claims = pd.concat(studies).query("p < 0.05")["parameter"].tolist()
    assert claims.count("beta") <= 2  # at a rate of 5%, 98 times in 100
    assert claims.count(*habit) >= 9


@pytest.mark.parametrize("n_subjects", [6, 20])
def test_the_errors_of_a_small_group_cover(n_subjects):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        z, beta = animals(rng, n_subjects)
        trials = play(rng, (n_subjects, 100), special.expit(z), beta)
        table = nrl.fit(trials, "sarsa", hierarchical=True).table
        covered.append(abs(table["alpha"] - special.expit(z[:, 0])) < 1.96 * table["alpha_se"])
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("unit", [1e-3, 1e3])
def test_a_hierarchical_fit_is_unchanged_by_the_unit_of_reward(unit):
    rng = np.random.default_rng(0)
    z, beta = animals(rng, 30)
    trials = play(rng, (30, 200), special.expit(z), beta, q0=0.5)
    plain, scaled = (
        nrl.fit(x, "sarsa", free=["q0"], hierarchical=True)
        for x in (trials, trials.assign(reward=unit * trials["reward"]))
    )
    units = np.array([1, 1 / unit, unit])
    assert_allclose(scaled.group["median"] / units, plain.group["median"], rtol=1e-3)
    for columns in (["alpha", "beta", "q0"], ["alpha_se", "beta_se", "q0_se"]):
        assert_allclose(scaled.table[columns] / units, plain.table[columns], rtol=2e-3)
    assert plain.group["mean"][2] == pytest.approx(0.5, abs=3 * plain.group["mean_se"][2])


def test_recovery_shows_that_signals_tell_apart_what_choices_cannot():
    design = {"n_subjects": 8, "n_trials": 400, "n_datasets": 2}
    result = nrl.recover("bandit", **design)
    assert_allclose(result.confusion["sarsa"], result.confusion["q_learning"])
    assert_allclose(result.confusion.sum(axis=1), 1)
    assert_allclose(nrl.recover("bandit", **design, snr=1).confusion, np.eye(3))
    assert result.summary.set_index(["learner", "parameter"])["correlation"]["sarsa", "alpha"] > 0.7
    assert len(result.plot()) == 8


def test_recovery_follows_the_users_own_trial_counts():
    trials = group([0.3, 0.3], n_trials=2000).trials.query("subject == 2 or trial <= 100")
    found = nrl.recover("bandit", "sarsa", {"alpha": 0.3, "beta": 4}, trials=trials).parameters
    errors = found.query("parameter == 'beta'").groupby("subject")["se"].median()
    assert errors[1] / errors[2] == pytest.approx(np.sqrt(20), rel=0.3)


@pytest.mark.parametrize("task", ["bandit", "two_step", "cue_choice", "odor_choice"])
def test_the_true_model_behaves_like_the_animals(task):
    true = {"alpha": 0.4, "beta": 4, "lam": 0, "gamma": 1}
    sim = nrl.simulate(task, "sarsa", true, n_subjects=60, n_trials=480, rng=0)
    check = nrl.fit(sim.trials, "sarsa", task=task, fixed=true).check(n_repeats=2)
    means = check.groupby(["measure", "condition"], sort=False)[["animals", "model"]].mean()
    assert_allclose(means.loc["stay", "model"], means.loc["stay", "animals"], atol=0.05)
    assert means.loc["reward", "model"].mean() == pytest.approx(
        sim.trials["reward"].mean(), abs=0.03
    )


def test_a_check_shows_what_the_model_cannot_do_and_keeps_forced_choices():
    params = {"alpha": 0.3, "beta": 1, "stickiness": 2.5}
    trials = nrl.simulate("bandit", "sarsa", params, n_subjects=10, rng=0).trials
    trials["forced"] = trials["trial"] % 10 == 0
    fit = nrl.fit(trials, "sarsa")
    stays = fit.check().query("condition == 'unrewarded'")
    repeated = (
        trials["choice"]
        .diff()
        .eq(0)[(trials["reward"].shift() == 0) & ~trials["forced"] & (trials["trial"] > 1)]
    )
    assert_allclose(stays["animals"], repeated.groupby(trials["subject"]).mean())
    assert stays["animals"].mean() > stays["model"].mean() + 0.05
    again = fit.simulate(rng=0)
    assert again["choice"][trials["forced"]].equals(trials["choice"][trials["forced"]])


def test_a_rule_that_reads_the_stimulus_plays_its_animals_own_sessions():
    trials = nrl.simulate("graded", "confidence", n_trials=1000, rng=0).trials
    played = nrl.fit(trials, "confidence", task="graded").simulate(rng=1)
    assert played["stimulus"].tolist() == trials["stimulus"].tolist()
    ours, theirs = (x.groupby("stimulus")["choice"].mean() for x in (played, trials))
    assert_allclose(ours, theirs, atol=0.15)
