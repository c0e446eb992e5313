"""Published data sets, against values that were computed without neurorl."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import neurorl as nrl


@pytest.fixture
def lak(reference):
    columns = {"subject": "animal", "choice": "action", "state": "stimulus", "reward": "outcome"}
    return nrl.read_trials(reference / "data/lak2020_vta/Lak20_dopamine_data.csv", columns)


def test_lak_choices(lak):
    expected = [-1710.128, -1646.185, -825.094, -1874.319, -832.874]
    assert_allclose(nrl.fit(lak, "q_learning").table["loglik"], expected, atol=0.01)


@pytest.mark.parametrize(
    ("fit_to", "expected"), [("choices", [0.348, 0.117, 0.362]), ("both", [0.348, 0.364, 0.363])]
)
def test_lak_outcome_signal(lak, fit_to, expected):
    options = {"fit_to": fit_to, "scale": "total", "habits": False, "regularise": False}
    scores = nrl.cross_validate(
        lak, "q_learning", signals={"outcomeresponse": "outcome"}, **options
    )
    means = scores.query("target != 'choices'").groupby("model")["score"].mean()
    assert_allclose(means[["reward", "q_learning:rpe", "q_learning:mixture"]], expected, atol=0.02)


def test_lak_outcome_response_subtracts_an_expectation(lak):
    result = nrl.analyse(lak, "q_learning", signals={"outcomeresponse": "outcome"}, readout="rpe")
    signal, choices = result.conclusions.itertuples()
    # With each stimulus and choice's mean reward, plain regressions give 0.21 to 0.45.
    assert signal.rpe == "yes" and 0.21 < signal.rpe_effect < 0.45 and signal.rpe_n_alone == 5
    assert 0 < choices.ceiling_share < 1


def test_kool_sarsa_replays_the_authors_likelihoods_and_fits_no_worse(reference):
    folder = reference / "data/kool2016_two_step"
    trials = nrl.read_trials(folder / "trials.csv")
    theirs = pd.read_csv(folder / "reference_fits.csv").rename(columns={"lambda": "lam"})
    theirs = theirs.query("model == 'mf' and has_stick == 0 and has_resp_stick == 0")
    theirs = theirs.sort_values("subject")[["subject", "alpha", "beta", "lam", "loglik"]]
    steps = nrl.replay(trials, "sarsa", theirs, task="two_step")
    assert len(theirs) == 197
    assert_allclose(steps.groupby("subject")["log_p"].sum(), theirs["loglik"], atol=1e-6, rtol=0)

    ours = nrl.fit(trials, "sarsa", task="two_step").table
    assert np.all(ours["loglik"].to_numpy() >= theirs["loglik"] - 1e-6)
    prior = stats.gamma(4.82, scale=0.88)
    ours = nrl.fit(trials, "sarsa", task="two_step", priors={"beta": prior}).table
    posteriors = [x["loglik"].to_numpy() + prior.logpdf(x["beta"]) for x in (ours, theirs)]
    assert np.all(posteriors[0] >= posteriors[1] - 1e-6)
