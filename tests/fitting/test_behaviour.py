"""Licks, latencies and diffusion, on data made without the package."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_behaviour import CONDITIONING, conditioned, diffusing_learners
from scipy import integrate, special, stats

import neurorl as nrl
from neurorl.fitting.likelihood import Likelihood
from neurorl.observations.reaction_times import Diffusion, wiener_density

LICKS, RT = {"licks": ("counts", "cue")}, {"rt": ("diffusion", "cue")}


@pytest.fixture(scope="module")
def timed():
    """With a start that is nearer one bound."""
    return diffusing_learners(np.random.default_rng(0), (12, 500), start=0.65)


@pytest.mark.parametrize(
    "shape", [lambda v: 1 + 8 * special.expit(6 * (v - 0.4)), lambda v: 1 + 8 * v]
)
def test_licks_alone_recover_the_learning_rate(shape):
    rng = np.random.default_rng(0)
    trials = conditioned(rng)
    mean = shape(trials["value"]) * np.exp(0.5 - trials["trial"] / 400)  # with satiety
    trials["licks"] = rng.negative_binomial(8, 8 / (8 + mean))
    table = nrl.fit(trials, "td", behaviour=LICKS, **CONDITIONING).table
    assert table["alpha"].median() == pytest.approx(0.15, rel=0.2)
    assert table["licks_dispersion"].median() == pytest.approx(1 / 8, rel=0.3)


def test_each_term_has_its_plain_likelihood_and_the_right_gradient(timed):
    rng = np.random.default_rng(0)
    trials = conditioned(rng, n_subjects=1, n_trials=100)
    trials = trials.assign(licks=rng.poisson(4, 100), rt=rng.lognormal(-0.5, 0.5, 100))
    mean = 1 + 6 * special.expit(4 * (trials["value"] - 0.3))
    counts = stats.nbinom.logpmf(trials["licks"], 5, 5 / (5 + mean)).sum()
    density = stats.lognorm.pdf(trials["rt"], 0.4, 0.25, 0.6 * np.exp(-0.5 * trials["value"]))
    latency = np.log(0.98 * density + 0.02 / trials["rt"].max()).sum()
    cases = [
        (
            nrl.fit(trials, "td", behaviour=LICKS, **CONDITIONING),
            [0.15, 1, 6, 4, 0.3, 0, 0.2],
            counts,
        ),
        (
            nrl.fit(trials, "td", behaviour={"rt": ("latency", "cue")}, **CONDITIONING),
            [0.15, 0.6, 0.5, 0.4, 0.25],
            latency,
        ),
        (nrl.fit(timed[:100], "sarsa", behaviour=RT), [0.3, 3, 0.4, 1.5, 0.2, 0.6], None),
        (nrl.fit(timed[:100], "sarsa", behaviour=RT), [0.3, 3, 0, 1.5, 0.2, 0.5], None),
    ]
    for fit, values, expected in cases:
        subject, plain = fit.subjects[0], Likelihood(fit.spec, gradient=False)
        loglik, gradient, _ = Likelihood(fit.spec).evaluate(subject, np.array(values))
        assert expected is None or loglik == pytest.approx(expected)
        steps = 1e-6 * np.eye(len(values))
        above, below = (
            [plain.evaluate(subject, values + x)[0] for x in s] for s in (steps, -steps)
        )
        assert_allclose(gradient, np.subtract(above, below) / 2e-6, rtol=1e-4, atol=1e-4)


def test_the_diffusion_density_matches_the_golden_values(reference):
    golden = pd.read_csv(reference / "golden/theories/wiener.csv")
    ours = [wiener_density(*row) for row in golden[["t", "drift", "bound", "start"]].to_numpy()]
    assert_allclose(ours, golden["density_lower"], rtol=1e-8, atol=1e-11)


@pytest.mark.parametrize(("drift", "bound"), [(0.7, 1.2), (-2.0, 2.5)])
@pytest.mark.parametrize("start", [0.5, 0.3, 0.8])
def test_the_diffusion_has_its_known_choices_and_times(drift, bound, start):
    def passed_by(t):
        return integrate.quad(wiener_density, 0, t, (-drift, bound, 1 - start))[0]

    upper = (1 - np.exp(-2 * drift * bound * start)) / (1 - np.exp(-2 * drift * bound))
    assert passed_by(30) == pytest.approx(upper)
    drive = np.tile([special.expit(bound * drift + special.logit(start)), True], (20_000, 1))
    times = Diffusion("rt").draw(drive, None, [bound, 0, start], np.random.default_rng(0))
    if start == 0.5:
        assert times.mean() == pytest.approx(bound / (2 * drift) * np.tanh(bound * drift / 2), 0.02)
    shares = [0.05, 0.5, 0.95]
    assert_allclose([passed_by(t) / upper for t in np.quantile(times, shares)], shares, atol=0.01)


def test_a_diffusion_is_recovered_despite_stray_times_and_a_favoured_side(timed):
    trials = timed.assign(rt=timed["rt"].mask(timed["trial"] % 100 == 1, 0.01))
    trials.loc[7, "rt"] = 0
    with pytest.warns(UserWarning, match="is 0 in 1 trial"):
        table = nrl.fit(trials, "sarsa", behaviour=RT).table
    names = ["alpha", "beta", "rt_bound", "rt_non_decision", "rt_start"]
    assert_allclose(table[names].mean(), [0.3, 4, 1.6, 0.25, 0.65], rtol=0.1)
    assert (table["beta_se"] < nrl.fit(timed, "sarsa", free=["bias"]).table["beta_se"]).all()
    assert "bias" not in nrl.fit(timed[:100], "sarsa", behaviour=RT, fixed={"bias": 0}).free


def test_a_time_whose_choice_is_held_out_is_left_out_too(timed):
    trials, values = timed[:100], np.array([0.3, 3, 0.4, 1.5, 0.2, 0.6])
    is_kept = (np.arange(100) % 5 > 0) | (trials["rt"] == trials["rt"].max())
    whole = nrl.fit(trials, "sarsa", behaviour=RT)
    part = nrl.fit(trials.assign(kept=is_kept), "sarsa", behaviour=RT, scored="kept")
    fold = replace(whole.subjects[0], counted=part.subjects[0].counted)
    ours, expected = (Likelihood(whole.spec).evaluate(x, values) for x in (fold, part.subjects[0]))
    assert ours[0] == pytest.approx(expected[0])


def test_timeouts_are_censored():
    rng = np.random.default_rng(0)
    trials = conditioned(rng)
    trials["rt"] = np.minimum(0.1 + rng.lognormal(0.5 - trials["value"], 0.5), 1.6)
    with pytest.warns(UserWarning, match="taken as timeouts"):
        table = nrl.fit(trials, "td", behaviour={"rt": ("latency", "cue")}, **CONDITIONING).table
    assert_allclose(table[["alpha", "rt_gain", "rt_sd"]].median(), [0.15, 1, 0.5], rtol=0.25)


@pytest.mark.parametrize(
    ("behaviour", "change", "message"),
    [
        (RT, lambda rt: 1000 * rt, "milliseconds"),
        (RT, lambda rt: rt - 1, "negative"),
        ({"rt": ("counts", "cue")}, lambda rt: rt, "whole counts"),
        ({"rt": ("diffusion", "outcome")}, lambda rt: rt, "No free choice follows"),
        ({"rt": "diffusion"}, lambda rt: rt, "kind and event"),
    ],
)
def test_bad_behaviour_is_named(timed, behaviour, change, message):
    with pytest.raises(ValueError, match=message):
        nrl.fit(timed.assign(rt=change(timed["rt"])), "sarsa", behaviour=behaviour)


def test_simulated_behaviour_is_fitted_back():
    behaviour = RT | LICKS | {"wait": ("latency", "outcome", "rpe")}
    true = {"alpha": 0.3, "beta": 4, "rt_bound": 2, "rt_start": 0.4, "bias": -0.4}
    true |= {"licks_dispersion": 0.3, "wait_gain": -0.5}
    sim = nrl.simulate("bandit", "sarsa", true, n_trials=2000, behaviour=behaviour, rng=0)
    row = nrl.fit(sim.trials, "sarsa", behaviour=behaviour).table.iloc[0]
    for name, value in true.items():
        assert row[name] == pytest.approx(value, abs=4 * row[f"{name}_se"])


def test_licks_get_a_conclusion_that_satiety_alone_does_not_earn():
    rng = np.random.default_rng(0)
    trials = conditioned(rng, n_subjects=18)
    trials["subject"], trials["session"] = divmod(trials["subject"], 3)
    satiety = np.exp(-trials["trial"] / 200)
    answers = [
        nrl.analyse(trials.assign(licks=rng.poisson(mean)), behaviour=LICKS, **CONDITIONING)
        .conclusions.set_index("target")
        .loc["licks", "learns"]
        for mean in ((1 + 8 * trials["value"]) * satiety, 5 * satiety)
    ]
    assert answers[0] == "yes" != answers[1]


def test_brief_sessions_of_true_learners_do_not_earn_a_no(timed):
    trials = timed.assign(subject=timed.index // 100, trial=timed.index)[timed["trial"] < 100]
    scores = nrl.cross_validate(trials, "sarsa", behaviour=RT, habits=False)
    assert nrl.compare(scores).conclusions.set_index("target")["learns"]["rt"] != "no"
