"""Parameters by formula, and a rule's inputs."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from plain_bandit import animals, laser_study, play
from scipy import optimize, special

import neurorl as nrl
from neurorl.data.formulas import columns_in

LASER = {"alpha": "laser"}


def plain_loglik(trials, alpha):
    q, total = [0.0, 0.0], 0.0
    for choice, reward, rate, beta in zip(
        trials["choice"], trials["reward"], alpha, trials["beta"], strict=True
    ):
        total += special.log_expit(beta * (q[choice] - q[1 - choice]))
        q[choice] += rate * (reward - q[choice])
    return total


@pytest.mark.parametrize("continuous", [False, True])
def test_a_fit_by_formula_is_the_maximum_of_the_plain_likelihood(continuous):
    rng = np.random.default_rng(0)
    x = rng.normal(size=500) if continuous else 1 * (rng.random(500) < 0.3)
    trials = play(rng, (1, 500), special.expit(-0.5 - 0.7 * x), 4.0, laser=x)
    best = optimize.minimize(
        lambda v: -plain_loglik(trials.assign(beta=v[1]), special.expit(v[0] + v[2] * x)), [0, 3, 0]
    )
    fit = nrl.fit(trials, "sarsa", vary=LASER)
    expected = [special.expit(best.x[0]), *best.x[1:]]
    assert_allclose(fit.table[["alpha", "beta", "alpha:laser"]].iloc[0], expected, rtol=1e-3)
    assert_allclose([fit.table["loglik"][0], fit.steps["log_p"].sum()], -best.fun)
    assert_allclose(nrl.replay(trials, "sarsa", fit.table, vary=LASER)["rpe"], fit.steps["rpe"])
    with pytest.raises(ValueError, match="vary= needs its formula"):
        nrl.replay(trials, "sarsa", fit.table)


def test_labels_are_labels():
    trials = laser_study(np.random.default_rng(0), 0.5, shape=(3, 300))[0]
    codings = [[0, 1], [1, 2], ["off", "on"], [False, True]]
    tables = [
        nrl.fit(trials.assign(laser=np.array(x)[1 * trials["laser"]]), "sarsa", vary=LASER).table
        for x in codings
    ]
    assert "alpha:laser[T.on]" in tables[2]
    for table in tables[1:]:
        assert_allclose(table.iloc[:, 1:7], tables[0].iloc[:, 1:7], rtol=1e-6)


def test_a_laser_is_found_only_where_it_acts():
    rng = np.random.default_rng(0)

    def effects(**case):
        studies = [laser_study(rng, **case) for _ in range(12)]
        rows = [nrl.fit(x, "sarsa", vary=LASER).effects.assign(true=y) for x, y in studies]
        return pd.concat(rows)

    real = effects(factor=0.5)
    assert (real["p"] < 0.05).sum() >= 11
    assert len(real.query("low < true < high")) >= 10
    assert (effects(stickiness=1.0, lag=1)["p"] < 0.05).sum() <= 2


def test_terms_by_trial_and_by_animal_and_their_interaction():
    rng, shape = np.random.default_rng(0), (60, 600)
    (z, beta), laser, mutant = animals(rng, 60), rng.random(shape) < 0.5, np.arange(60)[:, None] % 2
    alpha = special.expit(z - 0.3 * laser + 0.8 * laser * mutant)
    genotype = np.where(mutant, "ko", "control")
    trials = play(rng, shape, alpha, beta * np.exp(-0.5 * mutant), laser=laser, genotype=genotype)
    fit = nrl.fit(trials, "sarsa", vary={"alpha": "laser * genotype", "beta": "genotype"})
    assert fit.free == ["alpha", "beta", "alpha:laser"]
    effects = fit.effects.assign(true=[-0.3, 0, 0.8, -0.5])
    assert list(effects["term"]) == ["laser", *(f"{x}genotype[T.ko]" for x in ("", "laser:", ""))]
    assert (abs(effects["estimate"] - effects["true"]) < 0.8 * effects.eval("high - low")).all()
    assert (effects["p"][2:] < 0.001).all()


def test_a_simulation_follows_its_formula():
    params = {"alpha": 0.5, "alpha:laser": -np.log(3), "q0": 0.0, "q0:drug": 0.4}
    columns = {"laser": lambda x: x["trial"] % 3 == 0, "drug": [[0], [1]]}
    design = {"vary": LASER | {"q0": "drug"}, "columns": columns, "n_sessions": 2, "n_subjects": 2}
    sim = nrl.simulate("bandit", "sarsa", params, **design, n_trials=9000, rng=0)
    errors = []
    for (_, drug), session in sim.trials.groupby(["subject", "drug"]):
        q = [0.4 * drug] * 2
        for choice, reward, laser in session[["choice", "reward", "laser"]].to_numpy():
            errors.append(reward - q[choice])
            q[choice] += (0.25 if laser else 0.5) * errors[-1]
    assert_allclose(sim.steps.query("event == 'outcome'")["rpe"], errors, atol=1e-12)
    light = nrl.simulate(
        "bandit", "sarsa", params, **design, n_trials=9000, rng=0, keep_steps=False
    )
    assert light.returns.equals(sim.returns)


class Stimulated(nrl.Learner):
    inputs = ["laser", "puff"]
    parameters = {"boost": nrl.Parameter(0.0, -2, 2)}

    def preference(p, m, state, action):
        return p.beta * m.q[state, action]

    def learn(p, m, step):
        prediction = m.q[step.state, step.action]
        rpe = step.reward - step.puff + p.boost * step.laser - prediction
        m.q[step.state, step.action] += p.alpha * rpe
        return prediction, rpe


@pytest.mark.filterwarnings("ignore:Column .trial. falls")
def test_a_rule_reads_its_inputs_on_the_right_rows():
    trials = pd.DataFrame({"trial": [3, 1, 2, 4], "choice": [0, 0, None, 0], "reward": 1.0})
    trials = trials.assign(laser=[1, 0, None, 0], puff=[0, 0, 1, 2])
    steps = nrl.replay(trials, Stimulated, {"alpha": 0.5, "boost": 0.25})
    assert steps["rpe"].tolist()[1::2] == [1.0, 0.75, -1.875]
    with pytest.raises(ValueError, match="no column 'puff'"):
        nrl.replay(trials.drop(columns="puff"), Stimulated)
    with pytest.raises(ValueError, match="'laser' is empty"):
        nrl.replay(trials.assign(choice=0), Stimulated)
    with pytest.raises(ValueError, match="reads the column 'laser'"):
        nrl.simulate("bandit", Stimulated)
    columns = {"laser": np.arange(4000) % 5 == 0, "puff": 0}
    sim = nrl.simulate("bandit", Stimulated, {"boost": 0.7}, n_trials=4000, columns=columns, rng=0)
    (row,) = nrl.fit(sim.trials, Stimulated).table.itertuples()
    assert row.boost == pytest.approx(0.7, abs=3 * row.boost_se)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("lazer", "no column 'lazer'. Did you mean 'laser'"),
        ("1", "names no column"),
        ("0 + laser", "needs its intercept"),
        ("choice ~ laser", "right side alone"),
        ("laser +", "Cannot read"),
        ("room", "cannot be identified"),
        ("laser + light", "cannot be identified: in these trials light"),
        ("genotype", r"one animal only: without subject 4 there is no genotype\[T.wt\]"),
        ("dose", "'dose' is empty in row 7"),
        ("log(laser)", "not finite"),
    ],
)
def test_a_bad_formula_is_named(formula, message):
    trials = laser_study(np.random.default_rng(0), shape=(4, 50))[0]
    trials = trials.assign(room="a", light=~trials["laser"], dose=trials["trial"].drop(7))
    trials["genotype"] = np.where(trials["subject"] == 4, "wt", "ko")
    with pytest.raises(ValueError, match=message):
        nrl.fit(trials, "sarsa", vary={"alpha": formula})


@given(
    st.sampled_from(["{}", "I({})", "C({})", "{{{}}}", "laser:log(1 + {})", "C(laser, x={})"]),
    st.sampled_from(
        ["print(1)", "laser.abs()", "__import__('os')", "[x for x in laser]", "(lambda: 1)()"]
    ),
)
def test_a_formula_holds_no_code(frame, code):
    with pytest.raises(ValueError, match=r"runs no code|Cannot read"):
        columns_in(frame.format(code))
