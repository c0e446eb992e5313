"""Signals and held-out scores, against the formulas in plain NumPy."""

import numpy as np
import pandas as pd
import pytest
from numpy.polynomial.legendre import legvander
from numpy.testing import assert_allclose
from scipy import optimize
from studies import bandit, error, predictions

import neurorl as nrl

TRUE = {"alpha": 0.3, "beta": 4}
OUTCOME = {"da_outcome": "outcome"}
PLAIN = {"signals": OUTCOME, "scale": "total"}  # as `plain_sessions` has it
UNGUARDED = {"habits": False, "regularise": False}


def recorded(n_subjects=1, n_sessions=3, n_trials=100, readout="rpe", snr=1.0):
    sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": n_trials}
    return nrl.record(nrl.simulate("bandit", "sarsa", TRUE, **sizes, rng=0), readout, snr, rng=1)


def plain_sessions(trials, regressors):
    """Each session's design, baseline design and response without drift, and its freedom."""
    for _, rows in trials.groupby("session"):
        rows = rows.assign(previous=rows["reward"].shift(fill_value=0)).dropna(subset="da_outcome")
        x = np.interp(rows["trial"], [rows["trial"].min(), rows["trial"].max()], [-1, 1])
        drift, own = legvander(x, round(np.sqrt(len(rows) / 5))), regressors[rows.index]
        columns = np.column_stack(
            [own, own[:, :1] * drift[:, 1:3], rows["previous"], rows["da_outcome"]]
        )
        left, d = columns - drift @ np.linalg.lstsq(drift, columns)[0], len(rows) - drift.shape[1]
        yield left[:, :-1], left[:, -2:-1], left[:, -1] / np.sqrt(left[:, -1] @ left[:, -1] / d), d


def plain_regression(sessions, which):
    x, y = np.vstack([s[which] for s in sessions]), np.concatenate([s[2] for s in sessions])
    weights, rss, rank, _ = np.linalg.lstsq(x, y)
    return weights, rss[0] / (sum(s[3] for s in sessions) - rank)


def mixture(trials, params):
    steps = nrl.replay(trials, "sarsa", params)
    prediction = steps.query("event == 'outcome'")["prediction"]
    return np.column_stack([trials["reward"], prediction]), steps["log_p"].sum()


def test_a_joint_fit_maximises_the_stated_objective():
    trials = recorded()
    trials.loc[::7, "da_outcome"] = np.nan

    def objective(x):
        regressors, loglik = mixture(trials, {"alpha": x[0], "beta": x[1]})
        sessions = list(plain_sessions(trials, regressors))
        return 0.5 * sum(s[3] for s in sessions) * np.log(plain_regression(sessions, 0)[1]) - loglik

    best = optimize.minimize(objective, [0.3, 4], method="Nelder-Mead", options={"fatol": 1e-8})
    row = nrl.fit(trials, "sarsa", **PLAIN).table.iloc[0]
    assert_allclose([row["alpha"], row["beta"]], best.x, rtol=1e-3)
    assert row["n_choices"] == 300


def test_long_sessions_are_cut_into_segments_with_their_own_drift():
    trials = recorded(n_sessions=1, n_trials=5002)
    halves = trials.assign(session=1 + (trials["trial"] > 2501))
    halves.loc[2500, "reward"] = trials.loc[2500, "reward"] = 0.0  # nothing spills over the cut
    sessions = list(plain_sessions(halves, mixture(trials, TRUE)[0]))
    rss = [
        np.linalg.lstsq(
            np.vstack([s[k] for s in sessions]), np.concatenate([s[2] for s in sessions])
        )[1][0]
        for k in (0, 1)
    ]
    found = nrl.fit(trials, "sarsa", **PLAIN, fixed=TRUE).signals
    assert found["r2"][0] == pytest.approx(1 - rss[0] / rss[1])


def test_held_out_scores_follow_the_formulas():
    trials, gains, rss, choices = recorded(), 0, np.zeros(2), 0
    for held in (1, 2, 3):
        train, test = trials[trials["session"] != held], trials[trials["session"] == held]
        params = nrl.fit(train, "sarsa", **PLAIN).table
        sessions = list(plain_sessions(trials, mixture(trials, params)[0]))
        *designs, y, d = sessions.pop(held - 1)
        for which, sign in ((0, 1), (1, -1)):
            weights, variance = plain_regression(sessions, which)
            squares = np.sum((y - designs[which] @ weights) ** 2)
            gains -= sign * 0.5 * (d * np.log(variance) + squares / variance)
            rss[which] += squares
        choices += mixture(test, nrl.fit(train, "sarsa").table)[1]
    scores = nrl.cross_validate(trials, "sarsa", **PLAIN, **UNGUARDED).set_index(
        ["target", "model"]
    )
    found = scores.loc["da_outcome", "sarsa:mixture"][["score", "r2", "n"]].astype(float)
    assert_allclose(found, [gains / (3 * d), 1 - rss[0] / rss[1], 3 * d], rtol=1e-4)
    assert scores["score"]["choices", "sarsa"] == pytest.approx(choices / 300 + np.log(2), rel=1e-4)
    assert scores["score"]["da_outcome", "sarsa:value"] == pytest.approx(
        scores["score"]["da_outcome", "reward"]
    )


def test_the_fixed_policy_is_each_states_frequency():
    choices = [0, 0, 0, 1] * 20
    trials = pd.DataFrame({"session": [1] * 40 + [2] * 40, "choice": choices, "reward": 0.0})
    score = nrl.cross_validate(trials, "sarsa", **UNGUARDED).set_index("model")["score"]["state"]
    assert score == pytest.approx(0.75 * np.log(0.75) + 0.25 * np.log(0.25) + np.log(2), abs=1e-5)


@pytest.mark.parametrize(
    ("readout", "weights"), [("rpe", (5, -5)), ("value", (5, 0)), ("mixture", (5, -2.5))]
)
def test_weights_are_in_the_signals_units_whatever_its_drift(readout, weights):
    trials = recorded(readout=readout, snr=1e4)
    signal = 5 * trials["da_outcome"] + 100 * trials["session"] - (trials["trial"] / 30) ** 2
    fit = nrl.fit(trials.assign(da_outcome=signal), "sarsa", signals=OUTCOME, fixed={"alpha": 0.3})
    assert_allclose(fit.signals[["reward_weight", "prediction_weight"]].iloc[0], weights, atol=0.03)
    traces = fit.traces("da_outcome")
    assert traces["response"].corr(traces["fitted"]) > 0.999


def test_a_single_readouts_gain_is_not_negative_unless_allowed():
    trials = recorded().assign(da_outcome=lambda x: -x["da_outcome"])
    options = {"signals": OUTCOME, "readout": "rpe"}
    assert nrl.fit(trials, "sarsa", **options).signals["reward_weight"][0] == 0
    assert nrl.fit(trials, "sarsa", **options, sign="any").signals["reward_weight"][0] < -0.8


def test_a_covariate_is_regressed_out():
    trials = recorded(snr=100).assign(speed=np.random.default_rng(0).normal(size=300))
    trials["da_outcome"] += 3 * trials["speed"]
    ignored, removed = (
        nrl.fit(trials, "sarsa", signals=OUTCOME, covariates=x).signals.iloc[0]
        for x in ([], ["speed"])
    )
    assert ignored["r2"] < 0.1 < 0.8 < removed["r2"]
    assert removed["reward_weight"] == pytest.approx(1, abs=0.02)


def test_a_dead_channel_is_named_and_the_baseline_needs_no_caution():
    trials = recorded(n_subjects=5)
    assert nrl.analyse(trials, "sarsa", signals=OUTCOME, readout="rpe").comparison.notes == []
    trials.loc[trials["subject"] == 2, "da_outcome"] = 3.3
    table, alone = nrl.fit(trials, "sarsa", signals=OUTCOME).table, nrl.fit(trials, "sarsa").table
    assert table["note"].str.contains("da_outcome left out").tolist() == [0, 1, 0, 0, 0]
    assert table["alpha"][1] == pytest.approx(alone["alpha"][1], rel=1e-4)


def test_a_misspelt_option_is_named():
    with pytest.raises(TypeError, match="'signal'"):
        nrl.cross_validate(recorded(), "sarsa", signal=OUTCOME)


def test_td_is_fitted_to_signals_alone():
    sim = nrl.simulate("bandit", "td", {"alpha": 0.2}, n_sessions=5, rng=0)
    row = nrl.fit(nrl.record(sim, snr=4, rng=1), "td", signals=OUTCOME).table.iloc[0]
    assert abs(row["alpha"] - 0.2) < 3 * row["alpha_se"] < 0.1
    assert np.isnan(row["loglik"])
    with pytest.raises(ValueError, match="only be fitted to signals"):
        nrl.fit(sim.trials, "td")


def test_one_session_is_cut_into_blocks_and_a_subject_without_signal_is_named():
    trials = recorded(n_subjects=3, n_sessions=1, n_trials=400)
    trials.loc[trials["subject"] == 2, "da_outcome"] = np.nan
    with pytest.warns(UserWarning, match="too little.*subject 2"):
        scores = nrl.cross_validate(trials, "sarsa", signals=OUTCOME)
    means = scores.query("target == 'da_outcome'").groupby("model")["score"].mean()
    assert means["sarsa:rpe"] > means["reward"] > 0.1 > means["state"]
    assert set(scores["n"]) == {400, 5 * (80 - 5)}


@pytest.mark.parametrize("learner", ["sarsa", "q_learning", "actor_critic"])
def test_the_true_learner_ranks_first_on_the_cue(learner):
    params = {"alpha": 0.05, "beta": 1.8} | (
        {"eta": 0.05, "decay": 0.025} if "_c" in learner else {}
    )
    sim = nrl.simulate("cue_choice", learner, params, n_subjects=15, n_sessions=5, rng=0)
    signals = {"da_cue": "cue", **OUTCOME}
    scores = nrl.cross_validate(
        nrl.record(sim, rng=1), task="cue_choice", signals=signals, readout="rpe"
    )
    assert nrl.compare(scores).ranking("da_cue")[0] == f"{learner}:rpe"


def test_sharing_is_rejected_only_when_the_rates_differ():
    trials = recorded(n_subjects=10, n_sessions=4)
    assert nrl.compare_sharing(trials, "sarsa", signals=OUTCOME).test["better"] != "separate"
    slow = (
        nrl.replay(trials, "sarsa", {"alpha": 0.03}).query("event == 'outcome'")["rpe"].to_numpy()
    )
    trials["da_outcome"] = slow + np.random.default_rng(0).normal(0, 0.3, len(slow))
    result = nrl.compare_sharing(trials, "sarsa", signals=OUTCOME)
    assert result.test["better"] == "separate"
    assert "only at a much slower learning rate" in result.verdict
    assert_allclose(
        result.rates[["alpha_choices", "alpha_signals"]].median(), [0.3, 0.03], rtol=0.25
    )


def test_no_learner_is_credited_with_choices_that_are_coin_flips():
    task = nrl.task("bandit", n_states=15)
    trials = nrl.simulate(task, "random", n_subjects=20, n_sessions=2, n_trials=100, rng=0).trials
    result = nrl.analyse(trials, "sarsa")
    (row,) = result.conclusions.itertuples()
    assert row.learns != "yes" and row.best[0] == "uniform"
    assert nrl.compare(nrl.cross_validate(trials, "sarsa")).findings() == [result.verdict]


def test_a_rate_that_is_a_compromise_gets_no_error():
    rng = np.random.default_rng(0)
    table, rates = bandit(rng, n=6, length=200)
    for ratio, is_compromise in ((1.0, False), (0.4, True)):
        clean = error(table, predictions(table, ratio * rates, "choice"))
        table["da"] = clean + 0.5 * rng.normal(size=len(table))
        fit = nrl.fit(table, "q_learning", signals={"da": "outcome"}).table
        assert (fit["note"].str.contains("slower rate of its own") == is_compromise).all()
        assert (fit["alpha_se"].isna() == is_compromise).all()


def test_responses_score_the_same_beside_a_whole_trace():
    events = nrl.record(nrl.simulate("events", "td_csc", n_trials=80, rng=0), events=["all"], rng=1)
    time = np.arange(0, events["time"].max() + 5, 0.1)
    raw = pd.DataFrame({"time": time, "signal": np.random.default_rng(0).normal(size=len(time))})
    table = nrl.recordings.with_trace(raw, events)
    options = {"task": "events", "readout": "rpe"}
    alone = nrl.cross_validate(table, "td_csc", signals={"da_all": "all"}, **options)
    both = nrl.analyse(table, "td_csc", signals={"da_all": "all", "dff": "trace"}, **options)
    assert both.conclusions["target"].tolist() == ["da_all", "dff"]
    assert_allclose(both.scores.query("target == 'da_all'")["score"], alone["score"])
