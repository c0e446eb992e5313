"""The fits that need no learner: against plain least squares, and on data without an effect."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.signal import lfilter

import neurorl as nrl
from neurorl.plots.recordings import plot_weights
from neurorl.recordings import permutation_test, regress


def design(n_subjects, n_sessions, n_trials):
    levels = [range(n_subjects), range(n_sessions), range(n_trials)]
    return pd.MultiIndex.from_product(levels, names=["subject", "session", "trial"]).to_frame(False)


def test_weights_and_tests_are_those_of_plain_least_squares():
    rng, trials = np.random.default_rng(0), design(4, 2, 45)
    trials[["a", "b"]] = rng.normal(size=(len(trials), 2))
    traces = rng.normal(size=(len(trials), 3)) + np.outer(trials["a"], [0, 1, 2])
    shuffled = rng.permutation(len(trials))
    found = regress(trials.iloc[shuffled], traces[shuffled], ["a", "b"], time=[0, 0.1, 0.2])

    drift = np.kron(np.eye(2), np.vander(np.linspace(-1, 1, 45), 4))  # degree √(45 / 5)
    weights = [
        np.linalg.lstsq(np.hstack([rows[["a", "b"]], drift]), traces[rows.index])[0][:2].ravel()
        for _, rows in trials.groupby("subject")
    ]
    test = stats.ttest_1samp(weights, 0)
    assert_allclose(found.weights["weight"], np.ravel(weights))
    assert_allclose(
        found.summary[["t", "p", "low", "high"]].T, [*test, *test.confidence_interval()]
    )
    assert found.clusters["mass"][0] == pytest.approx(test.statistic[1:3].sum())
    assert "from 0.1 to 0.2 s" in repr(found)
    assert plot_weights(found).get_legend_handles_labels()[1] == ["a", "b"]


def test_rows_sorted_by_condition_get_no_drift_terms():
    trials = design(3, 1, 40).eval("cue = trial < 20").eval("y = (1 + subject) * cue")
    found = regress(trials.drop(columns="trial"), "y", "cue")
    assert_allclose(found.weights["weight"], [1, 2, 3])
    assert found.summary["p_adjusted"].equals(found.summary["p"])
    assert "drift is not fitted" in repr(found)


def test_a_subject_that_cannot_be_fitted_is_named_and_left_out():
    trials = design(3, 1, 40).eval("x = (trial % 2) * (subject > 0)").eval("y = subject * x")
    trials.loc[50, "y"] = np.nan
    found = regress(trials, "y", "x")
    assert_allclose(found.weights[["subject", "weight"]], [[1, 1], [2, 2]])
    assert "subject 0" in repr(found) and "1 of 120 trials" in repr(found)
    with pytest.raises(ValueError, match="different orders"):
        regress(trials[::-1], trials[["y"]], "x")


def test_the_family_wise_error_is_five_percent_with_five_animals():
    rng, trials = np.random.default_rng(1), design(5, 1, 4).drop(columns="trial")
    trials["x"], smallest = np.tile([0, 1], 10), []
    for _ in range(400):
        traces = lfilter([1], [1, -0.8], rng.normal(size=(20, 40)))
        found = regress(trials, traces, "x", n_resamples=199, rng=rng)
        p = found.summary["p"], found.summary["p_adjusted"], found.clusters["p_adjusted"]
        smallest.append([min(x, default=1) for x in p])
    pointwise, single, cluster = np.mean(np.array(smallest) <= 0.05, axis=0)
    assert pointwise > 0.5 and 0.02 <= single <= 0.08 and 0.02 <= cluster <= 0.08


def slow_noise(rng, shape):
    slow = lfilter([np.sqrt(1 - 0.98**2)], [1, -0.98], rng.normal(size=(shape[0], 300 + shape[1])))
    return (slow[:, 300:] + rng.normal(size=shape)).ravel()


def test_the_permutation_null_holds_under_drift_where_pearson_does_not():
    n_sets, rng = 400, np.random.default_rng(2)
    task = nrl.task("bandit", schedule="drifting")
    sim = nrl.simulate(task, "q_learning", {"alpha": 0.2}, n_subjects=n_sets, n_sessions=8, rng=rng)
    trials = sim.steps.query("event == 'outcome'")[["subject", "session", "trial", "prediction"]]
    trials["y"], p = slow_noise(rng, (8 * n_sets, 200)), []
    for _, rows in trials.groupby("subject"):
        ours = permutation_test(rows, "y", "prediction", n_permutations=199, rng=rng)["p"].item()
        p.append([ours, stats.pearsonr(rows["y"], rows["prediction"]).pvalue])
    permuted, naive = np.mean(np.array(p) <= 0.05, axis=0)
    assert 0.02 <= permuted <= 0.08 and naive > 0.25


def test_the_permutation_test_finds_an_effect_and_drops_a_stub_of_a_session():
    rng, trials = np.random.default_rng(3), design(3, 4, 100)
    trials["x"], trials["reward"] = slow_noise(rng, (12, 100)), rng.integers(2, size=1200)
    trials["y"] = 9 * trials["reward"] - trials["x"] + slow_noise(rng, (12, 100))
    found = permutation_test(trials[:-90], "y", "x", covariates=["reward"]).iloc[0]
    assert found["p"] < 0.01 and found["correlation"] < -0.6
    assert found[["n_sessions", "n_trials", "shuffled"]].tolist() == [11, 100, "within subjects"]
    with pytest.raises(ValueError, match="needs 4 to"):
        permutation_test(trials[:300], "y", "x")
