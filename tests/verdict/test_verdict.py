"""The verdict on synthetic studies that were made without neurorl."""

import multiprocessing
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from messy_studies import MESSY
from numpy.testing import assert_allclose
from other_studies import OTHERS
from scipy import stats
from studies import STUDIES, bandit, error, grid, judge, predictions, slow_noise

import neurorl as nrl
from neurorl.analysis import claims, first_use

EVERY = STUDIES | OTHERS | MESSY
OUTCOME = {"signals": {"da": "outcome"}}
# The first two answers and the rate do not depend on the league table, so keep that small.
QUICK = {"readout": "rpe"}


def made(name, seed=0):
    return EVERY[name](np.random.default_rng(seed))


@pytest.mark.filterwarnings("ignore:There is too little")
def test_one_seed_of_every_study_meets_the_error_rates():
    rows = []
    for name in EVERY:
        study = made(name)
        conclusions = nrl.analyse(study.trials, **QUICK, **study.options).conclusions
        rows += [row | {"study": name} for row in judge(study, conclusions)]
    table = pd.DataFrame(rows)
    asked = table[table["question"].isin(["rpe", "learns"])]
    assert asked["wrong"].mean() <= 0.05, asked[asked["wrong"]]
    assert asked.loc[asked["owed"], "right"].mean() >= 0.9
    assert table.loc[table["question"] == "best", "right"].mean() >= 0.9
    assert table.loc[table["question"] == "alpha", "right"].mean() >= 0.85
    nulls = asked[asked["study"].str.startswith("reward_") & (asked["question"] == "rpe")]
    assert nulls["right"].mean() >= 0.8


def test_the_effect_is_the_share_of_the_expectation_that_is_subtracted():
    rng = np.random.default_rng(0)
    table, _ = bandit(rng, n=8, alpha=(0.3, 0.3), length=200)
    clean = table["reward"] - predictions(table, 0.3, "choice") / 3
    result = nrl.analyse(
        table.assign(da=clean + rng.normal(0, 0.2, len(table))), **OUTCOME, **QUICK
    )
    row = result.conclusions.iloc[0]
    assert row["rpe_low"] < 1 / 3 < row["rpe_high"] < row["rpe_low"] + 0.15
    assert row["rpe_n_alone"] == row["n_animals"] == 8
    assert f"{row['rpe_effect']:.2f} of reward's weight" in result.verdict
    assert "learning rate" not in result.findings()


def test_a_slower_signal_gets_its_own_rate_and_the_gap_is_told():
    study = made("rpe_two_regions")
    result = nrl.analyse(study.trials, **study.options, **QUICK)
    assert_allclose(result.conclusions["alpha"][:2], [0.05, 0.5], rtol=0.25)
    assert [set(x) for x in result.conclusions["best"][:2]] == [{"sarsa", "q_learning"}] * 2
    assert "nac learns at a much slower rate" in result.findings()["learning rate"]


def test_two_animals_get_a_conclusion_about_themselves():
    study = made("rpe_2_animals")
    conclusions = nrl.analyse(study.trials, **study.options, **QUICK).conclusions
    assert conclusions["learns"].tolist() == ["yes", "yes"]
    assert conclusions["scope"][0] == "these animals"


def test_a_rate_of_one_names_both_accounts():
    study = made("rpe_one_cue_rate_1")
    result = nrl.analyse(study.trials, **study.options, **QUICK)
    assert result.conclusions["rpe"][0] == "undecided" and result.conclusions["alpha"][0] > 0.8
    assert "rate near 1 or spill-over" in result.verdict


def test_learning_that_drift_would_hide_is_not_denied():
    rng = np.random.default_rng(0)
    table = grid(8, 1, 200).assign(cue="tone", reward=1.0)
    table["da"] = error(table, predictions(table, 0.03, "cue")) + rng.normal(0, 0.2, len(table))
    usual, steady = (
        nrl.analyse(table, task="pavlovian", **OUTCOME, **QUICK, drift=x)
        for x in ("auto", "offset")
    )
    assert usual.conclusions["learns"][0] == "undecided" and "drift='offset'" in usual.verdict
    assert steady.conclusions["learns"][0] == "yes"
    assert steady.conclusions["alpha"][0] == pytest.approx(0.03, rel=0.25)


def test_losing_to_fixed_preferences_is_no_evidence_against_learning():
    study = made("other_trained_perception")
    result = nrl.analyse(study.trials)
    assert result.conclusions["learns"][0] == "undecided" and "fixed preferences" in result.verdict


def test_the_methods_and_the_plots_tables_follow_what_was_run():
    trials = made("rpe_5_animals").trials
    result = nrl.analyse(trials, "sarsa", **OUTCOME, **QUICK, scale="none", fixed={"forget": 0})
    text = result.methods()
    assert "5 animals" in text and "forget = 0" in text and "weak priors" in text
    assert "scaled by" not in text and "q_learning" not in text and "MIT Press" in text
    scores = result.scores.query("target == 'choices'").pivot(index="subject", columns="model")
    expected = scores["score"]["sarsa"] - scores["score"]["win_stay"]
    assert_allclose(result.leads("choices")["win_stay"], expected)
    for _, rows in result.responses("da").groupby("outcome"):
        assert np.polyfit(rows["expectation"], rows["response"], 1)[0] < -0.5


def test_a_users_style_is_obeyed():
    with plt.rc_context({"font.size": 14}):
        ax = nrl.plots.plot_leads(pd.DataFrame({"sarsa": [0.1, 0.2]}))
        assert ax.xaxis.label.get_size() == 14 and not ax.spines["top"].get_visible()
    plt.close("all")


def test_odd_and_brief_animals_are_named_and_change_nothing():
    study = made("other_one_inverted")
    with pytest.warns(UserWarning, match="too little.*subject 0"):
        scores = nrl.cross_validate(study.trials, **study.options, **QUICK)
    result = nrl.analyse(study.trials, **study.options, **QUICK)
    signal, choices = result.conclusions.itertuples()
    assert (signal.rpe, signal.learns, signal.left_out) == ("yes", "yes", [3])
    assert (choices.learns, choices.left_out) == ("yes", [0])
    assert "Subject 3 is left out" in result.verdict
    assert nrl.compare(scores).conclusions.set_index("target")["best"]["choices"] == choices.best


def test_scores_alone_do_not_credit_reward_with_switching(tmp_path):
    study = made("reward_switching")
    nrl.cross_validate(study.trials, **study.options, **QUICK).to_csv(tmp_path / "scores.csv")
    row = (
        nrl.compare(nrl.read_scores(tmp_path / "scores.csv"))
        .conclusions.set_index("target")
        .loc["da"]
    )
    assert (row["learns"], row["best"]) == ("no", ["no_learning"])


@settings(max_examples=10)
@given(st.sampled_from(["reward", "choice", "da"]), st.integers(1, 5), st.integers(0, 99))
def test_no_score_explodes_whatever_is_constant(column, n_constant, seed):
    rng = np.random.default_rng(seed)
    table, rates = bandit(rng, n=2, length=40)
    table["da"] = error(table, predictions(table, rates, "choice")) + rng.normal(0, 0.5, len(table))
    table.loc[(table["session"] < n_constant) & (table["subject"] == 0), column] = 1
    result = nrl.analyse(table, "sarsa", **OUTCOME)
    assert result.scores["score"].between(-1, 1.5).all()


@settings(max_examples=5)
@given(st.floats(-3, 3), st.floats(-3, 3))
def test_the_units_of_reward_and_signal_change_no_conclusion(reward_power, signal_power):
    trials = made("rpe_3_animals").trials.query("session < 3")
    scaled = trials.assign(
        reward=trials["reward"] * 10**reward_power, da=trials["da"] * 10**signal_power
    )
    first, second = (
        nrl.analyse(x, "sarsa", **OUTCOME, **QUICK).conclusions for x in (trials, scaled)
    )
    assert first[["rpe", "learns", "best"]].equals(second[["rpe", "learns", "best"]])
    numbers = ["alpha", "rpe_effect", "learns_effect"]
    assert_allclose(first[numbers].astype(float), second[numbers].astype(float), rtol=0.02)


def test_a_searched_claim_holds_its_level():
    rng, mixing = np.random.default_rng(0), np.tril(np.ones((12, 12)))
    held = []
    for _ in range(1000):
        evidence = list(rng.normal(size=(6, 10, 12)) @ mixing)
        totals = np.sum(evidence, axis=1)
        p = stats.ttest_1samp(totals, 0, alternative="greater").pvalue
        assert_allclose(claims.one_sided(totals), p)
        held.append(claims.judge(evidence, 0.05, int(p.argmin()), searched=True).holds)
    assert stats.binomtest(sum(held), 1000, 0.05).pvalue > 0.01


def test_a_slow_rate_survives_a_fit_across_days():
    study = made("pavlovian_two_cues")
    fit = nrl.fit(
        study.trials, "td", task="pavlovian", signals={"da_outcome": "outcome"}, carry_over=True
    )
    assert fit.table["alpha"].median() == pytest.approx(0.02, rel=0.25)


def test_joint_errors_cover_under_slow_noise_and_a_second_rate_is_named():
    rng = np.random.default_rng(0)
    table, rates = bandit(rng, n=200, length=200)
    noise = 0.5 * slow_noise(rng, len(table), 0.95)
    same, slower = (
        nrl.fit(
            table.assign(da=error(table, predictions(table, x, "choice")) + noise),
            "sarsa",
            **OUTCOME,
        ).table
        for x in (rates, rates / 2)
    )
    assert (abs(same["alpha"] - rates[::1000]) < 1.96 * same["alpha_se"]).mean() >= 0.9
    assert same["note"].str.contains("rate of its own").mean() < 0.02
    assert slower["note"].str.contains("da has a slower rate").all()


def test_regress_refuses_what_drift_absorbs_and_takes_the_same_nuisance_options():
    rng = np.random.default_rng(0)
    table, _ = bandit(rng, n=4)
    table["log"] = np.log(1 + table["trial"] + 100 * table["session"])
    previous = table.groupby(["subject", "session"])["reward"].shift(fill_value=0)
    table["da"] = 0.5 * table["log"] + table["reward"] - previous + rng.normal(0, 0.01, len(table))
    with pytest.raises(ValueError, match=r"absorbs.*'log'.*drift='offset'"):
        nrl.recordings.regress(table.query("session > 0"), "da", "log")
    for drift in ("offset", "shared", "none"):
        options = {"drift": drift, "previous_reward": True}
        summary = nrl.recordings.regress(table, "da", ["log", "reward"], **options).summary
        assert_allclose(summary["estimate"], [0.5, 1], atol=0.01)
    table["gained"] = (table["reward"] + rng.normal(0, 0.3, len(table))) * 2.0 ** table["session"]
    scaled = nrl.recordings.regress(table, "gained", "reward", scale="residual").summary
    assert scaled["estimate"][0] == pytest.approx(4, rel=0.1)  # the middle session's gain


def test_pavlovian_from_the_command_line(command, tmp_path):
    made("pavlovian_two_cues").trials.to_csv(tmp_path / "days.csv", index=False)
    options = ["--task", "pavlovian", "--task-option", "tick=0.5", "--task-option", "delay=1.5"]
    options += ["--signal", "da_cue=cue", "--signal", "da_outcome=outcome", "--carry-over"]
    assert command("fit", tmp_path / "days.csv", *options, "--out", tmp_path / "out")[0] == 0
    conclusions = pd.read_csv(tmp_path / "out" / "conclusions.csv")
    assert conclusions["learns"].tolist() == ["yes", "yes"] and set(conclusions["best"]) == {"td"}
    code, _, errors = command(
        "fit", tmp_path / "days.csv", "--task-option", "tik=1", "--out", tmp_path
    )
    assert code == 1 and "tik" in errors


def test_priors_do_not_name_the_rule_of_many_brief_subjects():
    """With 25 trials each, a rule whose priors fit better leads by a little in most subjects."""
    for seed in range(4):
        study = made("choices_100_brief_subjects", seed)
        row = nrl.analyse(study.trials).conclusions.iloc[0]
        assert row["learns"] == "yes" and "q_learning" in row["best"]


def test_a_critic_that_leads_by_chance_does_not_give_the_choices_rate():
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3, "beta": 4}, n_subjects=4, rng=0)
    result = nrl.analyse(sim.trials)
    row = result.conclusions.iloc[0]
    assert row["best"][0] == "actor_critic" and "sarsa" in row["best"]
    assert 0.75 < row["alpha"] / 0.3 < 1.33
    assert re.search(r"rate is [\d.]+, under (sarsa|q_learning)\.", result.verdict)


def test_compiling_in_a_second_process_changes_nothing_and_leaves_none(monkeypatch):
    trials = STUDIES["rpe_fast"](np.random.default_rng(0)).trials
    alone = nrl.analyse(trials, "sarsa", **OUTCOME, **QUICK)
    before = set(multiprocessing.active_children())
    monkeypatch.setattr(first_use, "take_misses", lambda: ["the task bandit"])
    helped = nrl.analyse(trials, "sarsa", **OUTCOME, **QUICK, n_jobs=2)
    assert helped.verdict == alone.verdict
    assert set(multiprocessing.active_children()) == before
