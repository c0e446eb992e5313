"""Fits to choices, against plain Python under SciPy, and on tables as labs keep them."""

import pickle

import lmfit
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import neurorl as nrl

ESTIMATES = ["alpha", "beta", "loglik"]


def simulated(n_subjects=3, n_trials=200, **options):
    params = {"alpha": 0.3, "beta": 4}
    sim = nrl.simulate(
        "bandit", "sarsa", params, n_subjects=n_subjects, n_trials=n_trials, rng=0, **options
    )
    return sim.trials


def fitted(trials, **options):
    return nrl.fit(trials, "sarsa", **options).table


def plain_logits(x, trials):
    q, logits = [0.0, 0.0], []
    for choice, reward in zip(trials["choice"], trials["reward"], strict=True):
        logits.append(x[1] * (q[1] - q[0]))
        q[choice] += x[0] * (reward - q[choice])
    return np.array(logits)


def plain_loglik(x, trials):
    return special.log_expit(plain_logits(x, trials) * (2 * trials["choice"].to_numpy() - 1)).sum()


def plain_optimum(objective):
    options = {"bounds": [(1e-6, 1 - 1e-6), (1e-6, 50)], "options": {"xatol": 1e-7, "fatol": 1e-10}}
    return optimize.minimize(lambda x: -objective(x), [0.3, 4], method="Nelder-Mead", **options)


def test_estimates_errors_and_criteria_match_plain_python():
    trials = simulated(1)
    row, best = fitted(trials).iloc[0], plain_optimum(lambda x: plain_loglik(x, trials))
    assert_allclose(row[ESTIMATES].astype(float), [*best.x, -best.fun], rtol=1e-4)
    slopes, p = (
        optimize.approx_fprime(best.x, plain_logits, 1e-7, trials),
        special.expit(plain_logits(best.x, trials)),
    )
    errors = np.sqrt(np.diag(np.linalg.inv(slopes.T * (p * (1 - p)) @ slopes)))
    assert_allclose([row["alpha_se"], row["beta_se"]], errors, rtol=1e-3)
    assert_allclose([row["aic"], row["bic"]], 2 * best.fun + np.array([4, 2 * np.log(200)]))


@pytest.mark.parametrize(
    "priors",
    [
        {"alpha": stats.beta(2, 5), "beta": stats.gamma(4.82, scale=0.88)},
        {"alpha": stats.norm(0.6, 0.1), "beta": stats.lognorm(0.3, scale=2)},
        {"alpha": stats.uniform(0.1, 0.8), "beta": stats.expon(scale=0.5)},
    ],
)
def test_priors_give_the_posterior_mode(priors):
    trials = simulated(1, 80)
    best = plain_optimum(
        lambda x: (
            plain_loglik(x, trials) + priors["alpha"].logpdf(x[0]) + priors["beta"].logpdf(x[1])
        )
    )
    expected = [*best.x, plain_loglik(best.x, trials)]
    assert_allclose(fitted(trials, priors=priors)[ESTIMATES].iloc[0], expected, rtol=1e-3)


def test_intervals_cover_the_truth_and_no_fit_stalls_at_zero():
    table = fitted(simulated(400, 500))
    for name, true in (("alpha", 0.3), ("beta", 4)):
        assert 0.92 < ((table[name] - true).abs() < 1.96 * table[f"{name}_se"]).mean() < 0.98
    assert table["converged"].all()
    assert table["beta"].min() > 2


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("L", "R"), ("B", "A"), (False, True)])
def test_the_coding_of_choices_changes_nothing(labels):
    trials = simulated()
    recoded = trials.assign(choice=trials["choice"].map(dict(enumerate(labels))))
    assert_allclose(fitted(recoded)[ESTIMATES], fitted(trials)[ESTIMATES], rtol=1e-4)


@given(st.floats(-4, 4))
def test_the_unit_of_reward_only_rescales(exponent):
    trials, unit = simulated(), 10**exponent
    for learner, scaled in (("sarsa", "beta"), ("actor_critic", "eta")):
        before = nrl.fit(trials, learner).table
        after = nrl.fit(trials.assign(reward=unit * trials["reward"]), learner).table
        assert_allclose(after["loglik"], before["loglik"], atol=1e-6)
        assert_allclose(after[scaled] * unit, before[scaled], rtol=1e-3)


@given(st.integers(0, 2**32))
def test_missed_trials_are_skipped_in_any_order_of_rows(seed):
    trials, rng = simulated(n_sessions=2, n_trials=60), np.random.default_rng(seed)
    missed = rng.random(len(trials)) < 0.15
    messy = trials.assign(
        choice=trials["choice"].mask(missed), reward=trials["reward"].mask(missed)
    )
    expected = fitted(trials[~missed])
    pd.testing.assert_frame_equal(fitted(messy.sample(frac=1, random_state=rng)), expected)
    assert expected["n_choices"].sum() == (~missed).sum()


def test_forced_and_unscored_trials_teach_but_are_not_scored():
    trials = simulated(1).assign(odd=lambda x: x["trial"] % 2 == 1)
    log_p = nrl.replay(trials, "sarsa", {"alpha": 0.3, "beta": 4})["log_p"].dropna()
    for table, options in ((trials.assign(forced=~trials["odd"]), {}), (trials, {"scored": "odd"})):
        row = fitted(table, fixed={"alpha": 0.3, "beta": 4}, **options).iloc[0]
        assert (row["n_choices"], row["loglik"]) == (100, pytest.approx(log_p[::2].sum()))


@pytest.mark.parametrize(
    "sessions",
    [
        [9, 10, 11],
        ["day9", "day10", "day11"],
        ["2026-12-31", "2027-01-01", "2027-01-10"],
        ["30/12/2026", "02/01/2027", "13/01/2027"],
    ],
)
def test_learning_restarts_with_every_session_or_carries_over_in_their_order(sessions):
    trials = simulated(1, 90).assign(session=np.repeat(sessions, 30))
    x, backwards = {"alpha": 0.3, "beta": 4}, trials[::-1]
    apart = sum(plain_loglik([0.3, 4], rows) for _, rows in trials.groupby("session"))
    assert fitted(backwards, fixed=x)["loglik"][0] == pytest.approx(apart)
    together = fitted(backwards, fixed=x, carry_over=True)["loglik"][0]
    assert together == pytest.approx(plain_loglik([0.3, 4], trials))


def test_dates_that_can_be_read_both_ways_are_refused_where_order_matters():
    trials = simulated(1, 60).assign(session=np.repeat(["02/01/2027", "01/02/2027"], 30))
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        fitted(trials, carry_over=True)


def test_doubtful_estimates_are_named_and_one_bad_subject_sinks_no_other():
    trials = simulated(4)
    trials.loc[trials["subject"] == 2, "choice"] = np.nan
    trials.loc[trials["subject"] == 3, "reward"] = 0.0
    trials.loc[trials["subject"] == 4, ["choice", "reward"]] = 1
    fit = nrl.fit(trials.iloc[:-150], "sarsa")
    table = fit.table.set_index("subject")
    assert_allclose(table.loc[1, ESTIMATES].astype(float), fitted(simulated(1))[ESTIMATES].iloc[0])
    assert table.loc[2, "note"] == "no choices to fit"
    assert "alpha not constrained" in table.loc[3, "note"]
    assert "beta" in table.loc[4, "note"]
    assert table.loc[2:, ["alpha_se", "beta_se"]].isna().all(axis=None)
    assert set(fit.steps["subject"]) == {1, 3, 4}


def test_subjects_with_unequal_trial_counts_get_the_fits_that_they_get_alone():
    trials = simulated(3, n_sessions=2).query("trial <= 60 * subject - 25 * session")
    alone = pd.concat([fitted(rows) for _, rows in trials.groupby("subject")], ignore_index=True)
    pd.testing.assert_frame_equal(fitted(trials), alone)
    assert alone["n_choices"].tolist() == [45, 165, 285]


@pytest.mark.parametrize(
    "kept",
    [
        lambda x: x.astype(dict.fromkeys(["subject", "session", "choice"], "category")),
        lambda x: x.astype(dict.fromkeys(["subject", "session", "trial"], str)),
        lambda x: x.convert_dtypes(dtype_backend="pyarrow"),
        lambda x: x.convert_dtypes(),
        lambda x: x.astype(object),
        lambda x: x.set_index(["subject", "session"], drop=False),
    ],
)
def test_a_frames_types_and_index_change_nothing(kept):
    trials = simulated(4, 100, n_sessions=2).assign(group=lambda x: x["subject"] % 2)
    assert_allclose(fitted(kept(trials))[ESTIMATES], fitted(trials)[ESTIMATES])
    assert_allclose(*(nrl.contrast(x, "sarsa", "group")["p"] for x in (kept(trials), trials)))


def test_workers_do_not_change_results():
    trials = simulated(9)
    pd.testing.assert_frame_equal(fitted(trials, n_jobs=2), fitted(trials, n_jobs=1))


def test_lmfit_parameters_go_in_and_come_out():
    trials, given = (
        simulated(),
        lmfit.create_params(alpha={"value": 0.5, "min": 0.6, "max": 0.9}, beta=3),
    )
    fit = nrl.fit(trials, "sarsa", free=given)
    assert fit.table["alpha"].tolist() == [0.6] * 3
    assert set(fit.table["note"]) == {"alpha at its lower bound"}
    assert isinstance(fit.params[1], lmfit.Parameters)
    assert fit.params[2]["beta"].stderr == fit.table["beta_se"][1]
    pd.testing.assert_frame_equal(nrl.replay(trials, "sarsa", fit.params), fit.steps)
    assert_allclose(fit.steps.groupby("subject")["log_p"].sum(), fit.table["loglik"])
    assert "<table" in fit._repr_html_()
    assert len(fit.plot()) == 2


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (
            lambda x: x.assign(choice=x["choice"].mask(x.index == 5, -1)),
            {},
            r"-1 \(1 rows\).*row 5.*missed.*arms",
        ),
        (
            lambda x: x.assign(reward=x["reward"].mask(x.index == 7)),
            {},
            "'reward' is empty in row 7",
        ),
        (lambda x: x.assign(reward=x["reward"].map({0: "loss", 1: "win"})), {}, "has '(win|loss)'"),
        (lambda x: x.assign(reward=np.inf), {}, "finite numbers"),
        (lambda x: x.drop(columns="subject"), {}, "repeats a number.*different subjects"),
        (lambda x: x.rename(columns={"reward": "rewards"}), {}, "Did you mean 'rewards'"),
        (lambda x: x.assign(state=np.arange(len(x)) / 7), {}, "continuous"),
        (lambda x: x.assign(forced=2), {}, "must be 0 or 1"),
        (lambda x: x[:0], {}, "no rows"),
        (lambda x: x, {"free": ["forgot"]}, "Did you mean 'forget'"),
        (lambda x: x, {"fixed": {"alpha": 1.5}}, "from 0 to 1"),
        (lambda x: x, {"free": ["q0"], "fixed": {"q0": 1}}, "both free and fixed"),
        (lambda x: x, {"task": "two-step"}, "Did you mean 'two_step'"),
        (lambda x: x, {"priors": {"alpha": stats.beta(0.5, 0.5)}}, "no finite peak"),
        (lambda x: x, {"signals": {"reward": "outcom"}}, "Did you mean 'outcome'"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, options, message):
    with pytest.raises(ValueError, match=message):
        fitted(change(simulated()), **options)


def test_rewards_far_from_zero_leave_room_for_beta():
    trials = simulated()
    shifted = fitted(trials.assign(reward=trials["reward"] + 100), fixed={"q0": 100})
    assert_allclose(shifted[ESTIMATES], fitted(trials)[ESTIMATES], rtol=1e-3)


def test_results_survive_pickling_and_edits_to_their_tables():
    sim = nrl.simulate("bandit", "sarsa", n_subjects=3, rng=0)
    trials = nrl.record(pickle.loads(pickle.dumps(sim)), rng=1)
    sim.steps.loc[:, "rpe"] = 0.0
    sim.trials.loc[:, "subject"] = 1
    assert_allclose(nrl.record(sim, rng=1)["da_outcome"], trials["da_outcome"])
    fit = pickle.loads(pickle.dumps(nrl.fit(trials, "sarsa")))
    expected = fit.table["loglik"].copy()
    fit.table.iloc[:] = fit.table.iloc[::-1].reset_index(drop=True)
    assert_allclose(fit.steps.groupby("subject")["log_p"].sum(), expected)
    assert nrl.simulate("bandit", "sarsa", fit.params).shape[0] == 3


class CountsSteps(nrl.Learner):
    """Its values fade at every step, a cue's too, but only from step `late` on."""

    settings = {"late": 0}
    arrays = {"q": nrl.Array("states", "actions"), "n": nrl.Array(dtype=int)}

    def preference(p, m, state, action):
        return p.beta * m.q[state, action]

    def learn(p, m, step):
        m.n[0] += 1
        for action in range(2):
            m.q[1, action] *= 0.9 if m.n[0] > p.late else 1.0
        rpe = step.reward - m.q[step.state, step.action]
        m.q[step.state, step.action] += p.alpha * rpe
        return 0.0, rpe


@pytest.mark.parametrize("late", [0, 300])
def test_a_rule_whose_choices_depend_on_the_cues_steps_is_fitted_with_them(late):
    trials = nrl.simulate("bandit", "sarsa", {"alpha": 0.3, "beta": 4}, n_trials=800, rng=0).trials
    choices, rewards = trials["choice"].tolist(), trials["reward"].tolist()

    def surprise(x):
        q, total = np.zeros(2), 0.0
        for t, (choice, reward) in enumerate(zip(choices, rewards, strict=True)):
            q *= 0.9 if 2 * t + 1 > late else 1.0
            total += np.logaddexp(0, x[1] * (q[1 - choice] - q[choice]))
            q *= 0.9 if 2 * t + 2 > late else 1.0
            q[choice] += x[0] * (reward - q[choice])
        return total

    plain = optimize.minimize(surprise, [0.3, 4], bounds=[(0, 1), (0, 100)])
    row = nrl.fit(trials, CountsSteps(late=late)).table.iloc[0]
    assert_allclose([row["alpha"], row["beta"]], plain.x, rtol=1e-3)
    assert_allclose(row["loglik"], -plain.fun, atol=1e-6)


class DrawnByTheCue(nrl.Learner):
    """The cue's step alone teaches `v`, which draws the animal to the second option."""

    parameters = {"pull": nrl.Parameter(0.0, -10, 10)}
    arrays = {"q": nrl.Array("states", "actions"), "v": nrl.Array()}

    def preference(p, m, state, action):
        return p.beta * m.q[state, action] + p.pull * m.v[0] * action

    def learn(p, m, step):
        if step.event == 0:
            m.v[0] += 0.05 * (m.q[1, 1] - m.v[0])
        rpe = step.reward - m.q[step.state, step.action]
        m.q[step.state, step.action] += p.alpha * rpe
        return 0.0, rpe


def test_a_weight_on_what_the_cues_teach_is_fitted_though_the_first_trials_cannot_show_it():
    truth = {"alpha": 0.3, "beta": 3, "pull": 3}
    trials = nrl.simulate("bandit", DrawnByTheCue, truth, n_subjects=4, n_trials=1000, rng=0).trials
    table = nrl.fit(trials.assign(late=trials["trial"] > 40), DrawnByTheCue, scored="late").table
    assert (abs(table["pull"] - 3) < 3 * table["pull_se"]).all()


def test_a_long_subject_whose_behaviour_changes_gets_the_optimum_of_all_its_trials():
    parts = [
        nrl.simulate("bandit", "sarsa", {"alpha": alpha, "beta": 5}, n_trials=3000, rng=k).trials
        for k, alpha in enumerate([0.9, 0.01, 0.2])
    ]
    trials = pd.concat(parts, ignore_index=True).drop(columns="trial")
    default, thorough = (nrl.fit(trials, "sarsa", n_starts=n).table for n in (None, 40))
    assert_allclose(default[["alpha", "beta"]], thorough[["alpha", "beta"]], rtol=1e-3)
    assert_allclose(default["loglik"], thorough["loglik"], atol=1e-6)
