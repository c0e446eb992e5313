"""Synthetic Q-learners on a reversing two-armed bandit, made without the package."""

import numpy as np
import pandas as pd
from scipy import signal, stats
from scipy.special import expit

import neurorl as nrl


def play(rng, shape, alpha, beta, stickiness=0.0, epsilon=0.0, q0=0.0, **columns):
    """Each parameter and column broadcasts to `shape`: subjects x trials.

    The table has the true `rpe` too, and the `gap` between the two logits.
    """
    alpha, beta, stickiness, epsilon = (
        np.broadcast_to(x, shape) for x in (alpha, beta, stickiness, epsilon)
    )
    everyone, q, last = np.arange(shape[0]), np.zeros((shape[0], 2)) + q0, np.zeros(shape[0])
    choice, (reward, rpe, gap) = np.zeros(shape, int), np.zeros((3, *shape))
    for t, (u, v) in enumerate(rng.random((shape[1], 2, shape[0]))):
        gap[:, t] = beta[:, t] * (q[:, 1] - q[:, 0]) + stickiness[:, t] * last
        choice[:, t] = c = 1 * (u < (1 - epsilon[:, t]) * expit(gap[:, t]) + epsilon[:, t] / 2)
        reward[:, t] = v < np.where(c == t // 50 % 2, 0.8, 0.2)
        rpe[:, t] = reward[:, t] - q[everyone, c]
        q[everyone, c] += alpha[:, t] * rpe[:, t]
        last = 2.0 * c - 1
    subject, trial = np.indices(shape) + 1
    made = {"subject": subject, "trial": trial, "choice": choice, "reward": reward}
    made |= {"rpe": rpe, "gap": gap, **columns}
    return pd.DataFrame({name: np.broadcast_to(x, shape).ravel() for name, x in made.items()})


def animals(rng, n, alpha_sd=0.3, beta_sd=0.3):
    """The logit of each one's alpha, and its beta, as columns."""
    return rng.normal(-0.7, alpha_sd, (n, 1)), np.exp(rng.normal(np.log(4), beta_sd, (n, 1)))


def two_groups(rng, n_each, n_trials, **change):
    """In which those with `drug` have these values."""
    (z, beta), drug = animals(rng, 2 * n_each), np.arange(2 * n_each)[:, None] >= n_each
    values = {"alpha": expit(z + drug * change.pop("logit_alpha", 0))}
    values["beta"] = beta * np.exp(drug * change.pop("log_beta", 0))
    values |= {name: drug * x for name, x in change.items()}
    return play(rng, (2 * n_each, n_trials), **values, drug=drug)


def laser_study(rng, factor=1.0, stickiness=0.0, lag=0, shape=(12, 1000)):
    """A laser on 20% of trials multiplies alpha, and adds to the stickiness `lag` trials later.

    Gives the trials, and the animals' mean effect on the logit of alpha.
    """
    (z, beta), laser = animals(rng, shape[0]), rng.random(shape) < 0.2
    alpha, sticky = expit(z) * np.where(laser, factor, 1), stickiness * np.roll(laser, lag, 1)
    everyone = expit(rng.normal(-0.7, 0.3, 10_000))
    effect = np.mean(np.log(factor * (1 - everyone) / (1 - factor * everyone)))
    return play(rng, shape, alpha, beta, sticky, laser=laser), effect


def slow_noise(rng, shape, correlation):
    """Of unit variance, with this correlation between one trial and the next."""
    noise = rng.standard_normal((*shape[:-1], shape[-1] + 100))
    return signal.lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], noise)[..., 100:]


def neurons(rng, trials, responses, correlation=0.0, shared=0.5):
    """A row for each trial and neuron, from neurons x rows of `responses` without noise.

    The noise has an SD of 0.5, and an animal's neurons share this part of its variance.
    """
    common, *own = slow_noise(rng, (1 + len(responses), len(trials)), correlation)
    rates = responses + 0.5 * (np.sqrt(shared) * common + np.sqrt(1 - shared) * np.array(own))
    tables = [trials.assign(neuron=k, rate=rate) for k, rate in enumerate(rates)]
    return pd.concat(tables, ignore_index=True)


def calibration_ranks(rng, n_subjects, model, n_trials=60, thin=1):
    """Draw a group from its prior and sample its posterior. Gives the truth's quantiles there.

    `model` is "choices" or "five" (parameters). Or their RPE is recorded too: as a "signal" in
    white noise, in "slow" noise, or by ten "neurons" that share most of theirs. In an "even"
    signal the expectation has the same SD in every subject, so that its size says nothing of alpha.
    """
    links = {"alpha": expit, "beta": np.exp}
    means = {"alpha": stats.norm(-0.5, 0.7), "beta": stats.norm(1.2, 0.4)}
    if model == "five":
        links |= {"stickiness": np.array, "epsilon": expit, "q0": np.array}
        means |= {"stickiness": stats.norm(0, 0.5), "epsilon": stats.norm(-2.5, 0.7)}
        means["q0"] = stats.norm(0.3, 0.3)
    sd, values, truth = stats.halfnorm(0, 0.5), {}, {}
    for name, prior in means.items():
        group = prior.rvs(random_state=rng), sd.rvs(random_state=rng)
        values[name] = links[name](rng.normal(*group, (n_subjects, 1)))
        truth |= {f"{name}_mean": group[0], f"{name}_sd": group[1], name: values[name][0, 0]}
    trials = play(rng, (n_subjects, n_trials), **values)
    options = {"free": list(means), "group_priors": {k: (x, sd) for k, x in means.items()}}
    if model == "even":
        expected = trials["reward"] - trials["rpe"]
        size = expected.groupby(trials["subject"]).transform("std").replace(0, 1)
        trials["rpe"] = trials["reward"] - 0.25 * expected / size
    if model in ("signal", "slow", "neurons", "even"):
        responses = np.tile(trials["rpe"], (10 if model == "neurons" else 1, 1))
        trials = neurons(rng, trials, responses, 0.8 * (model == "slow"), shared=0.8)
        options |= {"signals": {"rate": "outcome"}, "unit": "neuron"}
    draws = nrl.sample(trials, "sarsa", chains=1, draws=400, thin=thin, rng=rng, **options).draws
    return {name: np.mean(np.atleast_3d(draws[name])[0, :, 0] < x) for name, x in truth.items()}
