"""`sample`, against quadrature, calibration and ArviZ."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_bandit import animals, calibration_ranks, laser_study, play, slow_noise
from scipy import signal, special, stats

import neurorl as nrl
from neurorl.fitting.sampler.convergence import diagnose

pytestmark = pytest.mark.filterwarnings("ignore:The chains have NOT", "ignore::FutureWarning")


def small_group(n_subjects=5, n_trials=40):
    rng = np.random.default_rng(0)
    return play(rng, (n_subjects, n_trials), special.expit(animals(rng, n_subjects, 1.0)[0]), 4.0)


def assert_agrees(posterior, name, mean, sd, subject=None):
    rows = posterior.summary.query("parameter == @name")
    row = rows.iloc[0 if subject is None else subject]
    assert row["mean"] == pytest.approx(mean, abs=4 * sd / np.sqrt(row["ess_bulk"]))
    assert row["sd"] == pytest.approx(sd, rel=0.06)


def by_quadrature(logliks, z, mean_prior, sd_prior):
    """From subjects x z: the weights of a grid of means x SDs, and those of each subject's z."""
    means, sds = np.linspace(-5, 5, 101), np.linspace(0.02, 4, 100)
    groups = stats.norm.pdf(z, means[:, None, None], sds[:, None])
    likelihoods = np.exp(logliks - logliks.max(axis=1, keepdims=True))
    evidence = groups @ likelihoods.T + 1e-60
    weights = evidence.prod(axis=2) * mean_prior.pdf(means)[:, None] * sd_prior.pdf(sds)
    own = likelihoods * np.einsum("mdz,mds->sz", groups, weights[..., None] / evidence)
    return moments(means, weights.sum(axis=1)), moments(sds, weights.sum(axis=0)), own


def moments(x, weights):
    mean = np.average(x, weights=weights)
    return mean, np.sqrt(np.average((x - mean) ** 2, weights=weights))


def test_the_posterior_is_that_of_quadrature():
    trials, z = small_group(), np.linspace(-14, 14, 1401)
    logliks = np.zeros((5, len(z)))
    for loglik, (_, own) in zip(logliks, trials.groupby("subject"), strict=True):
        q = np.zeros((2, len(z)))
        for choice, reward in zip(own["choice"], own["reward"], strict=True):
            loglik += special.log_expit(4 * (q[choice] - q[1 - choice]))
            q[choice] += special.expit(z) * (reward - q[choice])
    priors = stats.norm(0.5, 1.2), stats.gamma(2, scale=0.3)
    mean, sd, own = by_quadrature(logliks, z, *priors)
    posterior = nrl.sample(
        trials, "sarsa", fixed={"beta": 4}, group_priors={"alpha": priors}, draws=5000
    )
    assert_agrees(posterior, "alpha_mean", *mean)
    assert_agrees(posterior, "alpha_sd", *sd)
    for k, weights in enumerate(own):
        assert_agrees(posterior, "alpha", *moments(special.expit(z), weights), k)


def test_two_modes_get_their_shares_or_the_run_says_that_it_has_not_converged():
    class Mirrored(nrl.Learner):
        parameters = {"k": nrl.Parameter(0.0, -5, 5, limits=(-np.inf, np.inf))}

        def preference(p, m, state, action):
            return p.k * p.k * action

        def learn(p, m, step):
            return 0.0, 0.0

    choices = np.tile(np.arange(300) % 10 > 0, 4)
    trials = pd.DataFrame({"subject": np.arange(1200) // 300, "choice": 1 * choices, "reward": 0})
    assert not nrl.sample(trials, Mirrored, thin=1).converged  # the group is on either side of 0
    priors = {"k": (stats.norm(0, 0.01), stats.uniform(1, 1))}  # now each subject is, by itself
    k = nrl.sample(trials, Mirrored, group_priors=priors).draws["k"]
    assert_allclose(np.abs(k).mean(), np.sqrt(np.log(9)), atol=0.03)
    assert_allclose((k > 0).mean(axis=(0, 1)), 0.5, atol=0.12)


def test_ranks_of_the_truth_are_uniform():
    rng = np.random.default_rng(0)
    ranks = pd.DataFrame([calibration_ranks(rng, 6, "choices", 30) for _ in range(40)])
    assert min(stats.kstest(ranks[name], "uniform").pvalue for name in ranks) > 0.01 / 6


def test_a_signal_in_slow_noise_invents_no_spread_between_subjects():
    rng = np.random.default_rng(0)
    trials = play(rng, (100, 100), 0.3, 4.0)
    trials["da"] = trials["rpe"] + 0.5 * slow_noise(rng, (len(trials),), 0.8)
    options = {"signals": {"da": "outcome"}, "fixed": {"beta": 4}, "chains": 1, "thin": 1}
    posterior = nrl.sample(trials, "sarsa", **options, draws=400)
    assert np.quantile(posterior.draws["alpha_sd"], 0.025) < 0.1
    assert "has the power 0." in repr(posterior)


def test_a_large_group_with_little_spread_mixes():
    trials = play(np.random.default_rng(0), (300, 60), 0.3, 4.0)
    posterior = nrl.sample(trials, "sarsa", chains=1, thin=1)
    assert posterior.group["ess_bulk"].min() > 100


def test_effects_within_and_between_animals():
    trials, true = laser_study(np.random.default_rng(0), 0.5, shape=(12, 500))
    trials["genotype"] = np.where(trials["subject"] % 2, "ko", "wt")
    posterior = nrl.sample(trials, "sarsa", vary={"alpha": "laser", "beta": "genotype"}, draws=400)
    laser, genotype = posterior.effects.itertuples()
    assert laser.low < true < laser.high < 0
    assert genotype.term == "genotype[T.wt]" and genotype.low < 0 < genotype.high


def test_equal_seeds_give_equal_draws_on_any_number_of_workers():
    first, second, other = (
        nrl.sample(small_group(), "sarsa", draws=50, thin=1, n_jobs=n_jobs, rng=seed).draws["beta"]
        for n_jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)


def test_a_short_run_says_first_that_it_has_not_converged():
    with pytest.warns(UserWarning, match="NOT converged"):
        posterior = nrl.sample(small_group(), "sarsa", draws=20)
    assert not posterior.converged and repr(posterior).startswith("The chains have NOT converged")


def test_an_empty_subject_keeps_its_place_and_bounds_hold():
    trials = small_group().astype({"choice": float})
    trials.loc[trials["subject"] == 2, "choice"] = np.nan
    posterior = nrl.sample(trials, "sarsa", bounds={"beta": (1, 3)}, draws=300)
    beta = posterior.draws["beta"]
    assert np.isnan(beta).all(axis=(0, 1)).tolist() == [False, True, False, False, False]
    assert 1 < np.nanmin(beta) < np.nanmax(beta) < 3
    assert "Subject 2 could not be fitted" in repr(posterior)


def test_a_predictive_check_shows_what_the_model_lacks():
    trials = play(np.random.default_rng(0), (8, 200), 0.3, 2.0, stickiness=1.5)
    posterior = nrl.sample(trials, "sarsa", draws=200)
    row = posterior.check(10).set_index("condition").loc["unrewarded"]
    assert row["animals"] > row["high"] > row["low"]
    assert posterior.plot().shape == (2, 3)


def test_diagnostics_and_export_agree_with_arviz():
    with warnings.catch_warnings(action="ignore"):
        arviz = pytest.importorskip("arviz")
    rng = np.random.default_rng(0)
    noise = rng.standard_t(3, (4, 600, 3))
    draws = np.dstack(
        [signal.lfilter([1], [1, -r], noise[..., k]) for k, r in enumerate([0, 0.7, 0.9])]
    )
    draws[0, :, 1] += 2
    draws[..., 2] = draws[..., 2].round()
    for k, row in diagnose(draws).iterrows():
        assert row["r_hat"] == pytest.approx(arviz.rhat(draws[..., k]), rel=1e-6)
        for kind in ("bulk", "tail"):
            assert row[f"ess_{kind}"] == pytest.approx(arviz.ess(draws[..., k], method=kind), 0.05)
    exported = nrl.sample(small_group(), "sarsa", draws=20, thin=1).to_arviz().posterior
    assert exported["alpha"].dims == ("chain", "draw", "subject")


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"alhpa": (None, None)}, "Did you mean 'alpha'"),
        ({"alpha": stats.norm(0, 1)}, "needs a pair"),
        ({"alpha": (stats.beta(2, 2), None)}, "must be like stats.norm"),
        ({"alpha": (None, stats.norm(0, 1))}, "no negative values"),
    ],
)
def test_a_bad_prior_is_named(priors, message):
    with pytest.raises(ValueError, match=message):
        nrl.sample(small_group(), "sarsa", group_priors=priors)
