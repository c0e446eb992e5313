"""Units within animals, covariates, regressors, and the same from the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from plain_bandit import laser_study, neurons, play

import neurorl as nrl

RATE = {"signals": {"rate": "outcome"}, "readout": "rpe"}


def with_gains(rng, gains, n_trials=200):
    """Animals x neurons of gains on the RPE."""
    trials = play(rng, (len(gains), n_trials), 0.3, 4.0)
    return neurons(rng, trials, gains.T.repeat(n_trials, axis=1) * trials["rpe"].to_numpy())


def test_each_unit_has_its_own_weights_and_the_animal_is_what_counts():
    gains = np.tile([1.0, 2.0, 3.0], (4, 1))
    trials = with_gains(np.random.default_rng(0), gains)
    analysis = nrl.analyse(trials, "sarsa", **RATE, unit="neuron", habits=False)
    weights = analysis.fits["sarsa:rpe"].signals.pivot(index="subject", columns="neuron")
    assert_allclose(weights["reward_weight"], gains, atol=0.35)
    assert analysis.conclusions["n_animals"].tolist() == [4, 4]
    assert analysis.conclusions["rpe"][0] == "yes"
    assert sorted(analysis.scores["subject"].unique()) == [1, 2, 3, 4]


def test_units_of_opposite_sign_do_not_cancel_in_silence():
    trials = with_gains(np.random.default_rng(0), np.tile([2.0, -2.0], (4, 1)))
    usual, turned = (
        nrl.analyse(trials, "sarsa", **RATE, unit="neuron", habits=False, sign=sign)
        for sign in ("positive", "any")
    )
    assert "4 fell as reward rose" in usual.verdict and "sign='any'" in usual.verdict
    assert turned.conclusions["rpe"][0] == "yes"


def test_copies_of_a_neuron_add_no_evidence():
    one = with_gains(np.random.default_rng(0), np.full((4, 1), 0.2))
    copies = pd.concat(one.assign(neuron=k) for k in range(3))
    columns = ["rpe_p", "learns_p", "learns_effect", "learns_low"]
    plain, pooled = (
        nrl.analyse(x, "sarsa", **RATE, habits=False, unit=unit).conclusions[columns]
        for x, unit in [(one, None), (copies, "neuron")]
    )
    assert_allclose(pooled, plain, rtol=1e-6)


def test_a_unit_that_missed_trials_still_learns_from_them():
    trials = with_gains(np.random.default_rng(0), np.ones((1, 2)))
    late = (trials["neuron"] == 1) & (trials["trial"] <= 80)
    dropped, emptied = trials[~late], trials.assign(rate=trials["rate"].mask(late))
    first, second = (nrl.fit(x, "sarsa", **RATE, unit="neuron").table for x in (dropped, emptied))
    pd.testing.assert_frame_equal(first, second)
    with pytest.raises(ValueError, match="disagree on 'choice'"):
        nrl.fit(trials.assign(choice=trials["neuron"]), "sarsa", **RATE, unit="neuron")
    with pytest.raises(ValueError, match="no independent sample"):
        nrl.fit(trials, "sarsa", **RATE, unit="neuron", hierarchical=True)


def test_a_model_of_the_group_counts_animals_and_not_their_neurons():
    trials = laser_study(np.random.default_rng(0), 0.5, shape=(4, 300))[0]
    one = neurons(np.random.default_rng(1), trials, trials["rpe"].to_numpy()[None])
    copies = pd.concat(one.assign(neuron=k, rate=one["rate"] * (k - 1.5)) for k in range(4))
    options = {"signals": {"rate": "outcome"}, "fit_to": "signals", "fixed": {"beta": 4}}
    plain, pooled = (
        nrl.sample(x, "sarsa", **options, vary={"alpha": "laser"}, unit=unit, thin=2)
        for x, unit in [(one, None), (copies, "neuron")]
    )
    assert pooled.subjects == [1, 2, 3, 4]
    assert_allclose(pooled.group["sd"], plain.group["sd"], rtol=0.15)
    plain, pooled = (
        nrl.fit(x, "sarsa", **options, vary={"alpha": "laser"}, unit=unit).effects
        for x, unit in [(one, None), (copies, "neuron")]
    )
    assert_allclose(pooled[["low", "high"]], plain[["low", "high"]], atol=0.1)
    tests = nrl.contrast(copies, "sarsa", "laser", **options, unit="neuron")
    assert_allclose(tests["p"], pooled["p"], rtol=1e-3)
    with pytest.raises(ValueError, match="disagree on 'neuron'"):
        nrl.contrast(copies, "sarsa", "neuron", **options, unit="neuron")


def test_each_unit_keeps_its_own_covariate_and_its_own_rows():
    rng = np.random.default_rng(0)
    trials = with_gains(rng, np.ones((2, 2))).assign(baseline=rng.normal(size=800))
    trials = trials.assign(rate=trials["rate"] + 2 * trials["baseline"]).iloc[:29:-1]
    fit = nrl.fit(trials, "sarsa", **RATE, unit="neuron", covariates=["baseline"])
    assert_allclose(fit.covariates.query("covariate == 'baseline'")["weight"], 2, atol=0.15)
    rows = fit.regressors()
    pd.testing.assert_frame_equal(rows[trials.columns], trials)
    assert rows["outcome_rpe"].corr(rows["rpe"]) > 0.98


def test_covariates_report_their_weights_and_skip_empty_cells():
    rng = np.random.default_rng(0)
    trials = play(rng, (2, 600), 0.3, 4.0, rt=rng.random((2, 600)), room=[[1], [2]])
    trials["side"] = rng.choice(["left", "right"], 1200)
    trials["rate"] = rng.normal(trials.eval("rpe + 2 * rt") - (trials["side"] == "right"), 0.1)
    trials.loc[:49, "rt"] = np.nan
    with pytest.warns(UserWarning, match="rt is empty in 50 rows"):
        fit = nrl.fit(trials, "sarsa", **RATE, covariates=["rt", "C(side)", "room"])
    weights = fit.covariates.pivot(index="subject", columns="covariate", values="weight")
    assert_allclose(weights[["rt", "C(side)[T.right]"]], [[2, -1]] * 2, atol=0.06)
    assert weights["room"].isna().all()
    assert fit.signals["n"].tolist() == [550, 600]


@pytest.mark.filterwarnings("ignore:Column .trial. falls")
def test_regressors_are_on_the_users_own_rows():
    trials = pd.DataFrame({"trial": [4, 1, 2, 3], "choice": ["R", "L", None, "L"]}, [7, 7, 8, 9])
    trials["reward"] = 1.0
    table = nrl.fit(trials, "q_learning", fixed={"alpha": 0.5, "beta": 2}).regressors()
    pd.testing.assert_frame_equal(table[trials.columns], trials)
    assert_allclose(table["outcome_rpe"], [1, 1, np.nan, 0.5])
    assert_allclose(table["cue_value"], [0.75, 0, np.nan, 0.5])
    assert_allclose(table["choice_value_L"], [0.75, 0, np.nan, 0.5])
    assert_allclose(table["choice_value_R"], [0, 0, np.nan, 0])


def test_an_effect_is_recovered_and_cross_validated():
    design = {"vary": {"alpha": "laser"}, "columns": {"laser": lambda x: x["trial"] % 2}}
    recovery = nrl.recover("bandit", "sarsa", n_trials=3000, n_datasets=1, **design)
    assert recovery.summary.set_index("parameter")["correlation"]["alpha:laser"] > 0.7
    trials = laser_study(np.random.default_rng(0), 0.1, shape=(4, 1000))[0]
    plain, varied = (
        nrl.cross_validate(trials, "sarsa", vary=x, habits=False).query("model == 'sarsa'")
        for x in (None, design["vary"])
    )
    assert varied["score"].mean() > plain["score"].mean()


def test_the_command_line_takes_formulas_and_samples(command, tmp_path):
    trials = laser_study(np.random.default_rng(0), 0.3, shape=(6, 400))[0]
    trials.drop(columns=["rpe", "gap"]).to_csv(tmp_path / "t.csv", index=False)
    common = ["fit", tmp_path / "t.csv", "--learner", "sarsa", "--jobs", 1, "--out", tmp_path / "o"]
    code, out, _ = command(*common, "--vary", "alpha=laser", "--posterior", "--draws", 500)
    assert code == 0 and "The chains converged" in out
    ours = nrl.sample(trials, "sarsa", vary={"alpha": "laser"}, draws=500)
    assert_allclose(pd.read_csv(tmp_path / "o/effects.csv")["low"], ours.effects["low"], 1e-5)
    assert np.load(tmp_path / "o/draws.npz")["sarsa/alpha"].shape == (4, 500, 6)
    touch = f"alpha=I(open({str(tmp_path / 'ran')!r}, 'w'))"
    code, _, errors = command(*common, "--vary", touch)
    assert code != 0 and "runs no code" in errors and not (tmp_path / "ran").exists()
