import pickle
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import log_softmax

import neurorl as nrl
from neurorl.learners.identifiability import unidentifiable

CREDITS = ["inverse_variance", "fixed", "kalman", "chang", "known", "global"]
MOVES = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
SMALL = nrl.task(
    "predator_prey", size=3, n_foods=3, n_predators=2, n_active=3, n_steps=20, reward_noise=0.1
)


def views(row, stage):
    """Each object's (module, east, north): before the step, after it, or when it pays."""
    found, prefix = [], "" if stage == "before" else "next_"
    for k in range(3):
        offset = [row[f"{prefix}object_{c}_{k}"] - row[f"{prefix}{c}"] for c in "xy"]
        met = stage == "pays" and row[f"contact_{k}"]
        found.append((row[f"module_{k}"], *((0, 0) if met else offset)))
    return found


class PlainCredit:
    """The estimators as textbooks write them; `kalman` solves the whole regression each time."""

    def __init__(self):
        self.mean, self.variance = defaultdict(float), defaultdict(lambda: 1.0)
        self.offsets = [(east, north) for east in range(-2, 3) for north in range(-2, 3)]
        self.entries = [(module, *x) for module in SMALL.modules for x in self.offsets]
        self.precision, self.evidence = np.eye(125), np.zeros(125)
        self.filters = defaultdict(lambda: (np.zeros(26), np.eye(26)))

    def inverse_variance(self, keys, total):
        mean, variance = (np.array([x[key] for key in keys]) for x in (self.mean, self.variance))
        # Each module averages its own estimate with what the others leave of the total.
        rest, rest_variance = total - (mean.sum() - mean), variance.sum() - variance + 0.01
        combined = 1 / (1 / variance + 1 / rest_variance)
        mean = combined * (mean / variance + rest / rest_variance)
        self.mean.update(zip(keys, mean, strict=True))
        self.variance.update(zip(keys, combined + 0.001, strict=True))
        return mean, combined + 0.001

    def fixed(self, keys, total):
        mean = np.array([self.mean[key] for key in keys])
        mean += (total - mean.sum()) / 3
        self.mean.update(zip(keys, mean, strict=True))
        return mean, None

    def kalman(self, keys, total):
        at = [self.entries.index(key) for key in keys]
        self.precision[np.ix_(at, at)] += 1 / 0.01
        self.evidence[at] += total / 0.01
        covariance = np.linalg.inv(self.precision)
        return (covariance @ self.evidence)[at], covariance[at, at]

    def chang(self, keys, total):
        found = []
        for module, *offset in keys:
            (mean, covariance), at = self.filters[module], self.offsets.index(tuple(offset))
            h = np.eye(26)[at] + np.eye(26)[25]
            covariance[25, 25] += 0.01
            gain = covariance @ h / (h @ covariance @ h + 0.1)
            mean += gain * (total - h @ mean)
            covariance -= np.outer(gain, h @ covariance)
            found.append((mean[at], covariance[at, at]))
        return np.transpose(found)

    def known(self, keys, total):
        met = [(module, east == north == 0) for module, east, north in keys]
        return [1.0 * on if "food" in module else 0.5 * (not on) for module, on in met], [0] * 3

    def total_to_all(self, keys, total):
        return [total] * 3, None


def plain_gm_sarsa(trials, credit, alpha, beta, gamma=0.9):
    assign = getattr(PlainCredit(), credit.replace("global", "total_to_all"))
    q, baseline, n, found = defaultdict(lambda: np.zeros(8)), defaultdict(float), {}, []
    rows = trials.to_dict("records")
    for row, following in zip(rows, [*rows[1:], None], strict=True):
        before, after, action = (
            views(row, "before"),
            views(row, "after"),
            MOVES.index(row["choice"]),
        )
        if row["step"] == 1:
            log_p = log_softmax(beta * sum(q[key] for key in before))
        out, ahead = {"log_p": log_p[action]}, sum(q[key] for key in after)
        log_p = log_softmax(beta * ahead)
        next_action = ahead.argmax() if row["step"] == 20 else MOVES.index(following["choice"])
        shares, variances = assign(views(row, "pays"), row["reward"])
        out["prediction"] = sum(q[key][action] for key in before)
        for k, (module, *_) in enumerate(before):
            n[module] = n.get(module, 0) + 1
            baseline[module] += max(0.01, 1 / n[module]) * (shares[k] - baseline[module])
            rpe = (
                shares[k]
                - baseline[module]
                + gamma * q[after[k]][next_action]
                - q[before[k]][action]
            )
            q[before[k]][action] += alpha * rpe
            out |= {f"module_rpe_{k}": rpe, f"module_reward_{k}": shares[k]}
            out |= {f"module_{k}": SMALL.modules.index(module)}
            out |= {} if variances is None else {f"module_variance_{k}": variances[k]}
        found.append(out | {"rpe": sum(out[f"module_rpe_{k}"] for k in range(3))})
    return pd.DataFrame(found)


@pytest.mark.parametrize("credit", CREDITS)
def test_simulation_and_replay_equal_a_plain_reference(credit):
    learner, params = nrl.learner("modular", credit=credit), {"alpha": 0.3, "beta": 4}
    sim = nrl.simulate(SMALL, learner, params, n_trials=12, rng=0)
    expected = plain_gm_sarsa(sim.trials, credit, **params)
    replayed = nrl.replay(sim.trials, pickle.loads(pickle.dumps(learner)), params, task=SMALL)
    assert_allclose(sim.steps[expected.columns], expected, atol=1e-8)
    assert_allclose(replayed[expected.columns], expected, atol=1e-8)


def test_flat_q_equals_a_dictionary_of_kinds_and_offsets():
    sim = nrl.simulate(SMALL, nrl.learner("flat_q", capacity=2000), n_trials=100, rng=0)
    q, expected, mean = defaultdict(lambda: np.zeros(8)), [], 0.0
    for n, row in enumerate(sim.trials.to_dict("records"), 1):
        mean += max(0.01, 1 / n) * (row["reward"] - mean)
        here, there = (
            q[tuple(sorted((module.split()[0], *x) for module, *x in views(row, stage)))]
            for stage in ("before", "after")
        )
        action = MOVES.index(row["choice"])
        expected.append(row["reward"] - mean + 0.9 * there.max() - here[action])
        here[action] += 0.1 * expected[-1]
    assert_allclose(sim.steps["rpe"], expected, atol=1e-12)
    assert sim.steps["prediction"].ne(0).sum() > 100


def test_in_random_order_each_module_takes_half_of_what_is_left_and_the_shares_are_found():
    learner, params = nrl.learner("modular", credit="random_order"), {"correction": 1.5}
    steps = nrl.simulate(SMALL, learner, params, n_sessions=600, n_trials=1, rng=0).steps
    first = steps.groupby("session").head(1)
    shares = first.filter(like="module_reward").to_numpy() / first[["reward"]].to_numpy()
    assert_allclose(np.sort(shares), np.tile([1 / 8, 1 / 4, 1 / 2], (600, 1)))
    assert_allclose(shares.mean(axis=0), 7 / 24, atol=0.025)  # 4 standard errors
    task = nrl.task("predator_prey")
    sim = nrl.simulate(task, learner, {"epsilon": 1}, n_trials=10_000, keep_steps=False, rng=0)
    assert np.median(abs(sim.memory[0]["reward"][:-1] - task.shares().ravel())) < 0.01


def test_a_full_flat_table_is_an_error():
    with pytest.raises(ValueError, match="capacity"):
        nrl.simulate(SMALL, nrl.learner("flat_q", capacity=50), rng=0)


def test_choice_is_epsilon_greedy_until_beta_is_given():
    steps = nrl.simulate("predator_prey", "modular", n_trials=400, rng=0).steps.tail(2000)
    chances = np.exp(steps["log_p"]).round(9)
    assert chances.isin([0.0125, 0.9125]).mean() > 0.95
    assert 0.06 < (chances == 0.0125).mean() < 0.115


def test_a_tabular_task_is_one_module():
    learner = nrl.learner("modular", credit="global")
    sim = nrl.simulate("bandit", learner, {"alpha": 0.3, "beta": 3}, rng=0)
    sarsa = nrl.replay(sim.trials, "sarsa", {"alpha": 0.3, "beta": 3})
    assert_allclose(sim.steps[["rpe", "log_p"]], sarsa[["rpe", "log_p"]], atol=1e-12)


def test_what_cannot_be_split_is_refused():
    with pytest.raises(ValueError, match="not modules"):
        nrl.simulate("pavlovian", "modular")
    with pytest.raises(ValueError, match="needs a task with modules"):
        nrl.simulate("bandit", nrl.learner("modular", credit="known"))
    with pytest.raises(ValueError, match="Did you mean 'kalman'"):
        nrl.learner("modular", credit="Kalmann")


@pytest.mark.parametrize(
    ("options", "rank"),
    [({"active_predators": 1}, "rank 19"), ({"n_foods": 3, "n_predators": 1}, "rank 1,")],
)
def test_an_unidentifiable_schedule_is_reported_in_simulation_and_from_the_table(options, rank):
    with pytest.warns(UserWarning, match=f"unidentifiable.*{rank}"):
        sim = nrl.simulate(nrl.task("predator_prey", **options), "modular", n_trials=100, rng=0)
    with pytest.warns(UserWarning, match=f"unidentifiable.*{rank}"):
        nrl.replay(sim.trials, "modular", task="predator_prey")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_trials", [1, 10, 20, 100])
def test_a_varied_schedule_is_not_reported(n_trials):
    sim = nrl.simulate("predator_prey", "modular", n_subjects=10, n_trials=n_trials, rng=0)
    assert len(nrl.replay(sim.trials, "modular", task="predator_prey")) == 500 * n_trials


@given(st.integers(1, 4), st.integers(1, 3), st.data())
def test_a_schedule_has_the_rank_of_the_sets_that_are_drawn(n_foods, n_predators, data):
    n_active = data.draw(st.integers(2, min(4, n_foods + n_predators)))
    counts = range(max(0, n_active - n_foods), min(n_active, n_predators) + 1)
    predators = data.draw(st.sampled_from([None, *counts]))
    sizes = {"n_foods": n_foods, "n_predators": n_predators, "n_active": n_active}
    task = nrl.task("predator_prey", **sizes, active_predators=predators, n_steps=1)
    drawn = nrl.simulate(task, "random", rng=0).trials.filter(like="module_")
    sets = np.array([drawn.eq(module).any(axis=1) for module in task.modules], float).T
    assert np.linalg.matrix_rank(task.schedule()) == np.linalg.matrix_rank(sets)
    assert bool(unidentifiable(task, None)) == (
        np.linalg.matrix_rank(sets) < sets.any(axis=0).sum()
    )


def test_a_fit_from_a_csv_recovers_the_planted_parameters(tmp_path):
    planted = {"alpha": 0.2, "beta": 6.0, "gamma": 0.8}
    sim = nrl.simulate(SMALL, "modular", planted, n_subjects=2, n_trials=200, rng=0)
    nrl.record(sim, rng=1).to_csv(tmp_path / "steps.csv", index=False)
    trials, signals = nrl.read_trials(tmp_path / "steps.csv"), {"da_outcome": "outcome"}
    table = nrl.fit(trials, "modular", task=SMALL, signals=signals, readout="rpe").table
    for name, truth in planted.items():
        assert (table[f"{name}_se"] < 0.15 * truth).all()
        assert ((table[name] - truth).abs() < 4 * table[f"{name}_se"]).all()


def test_cross_validation_names_the_true_credit_rule():
    sim = nrl.simulate("predator_prey", "modular", {"beta": 10}, n_subjects=8, n_trials=30, rng=0)
    rivals = {"true": "modular", "global": nrl.learner("modular", credit="global")}
    options = {"signals": {"da_outcome": "outcome"}, "readout": "rpe", "n_starts": 1}
    scores = nrl.cross_validate(nrl.record(sim, rng=1), rivals, task="predator_prey", **options)
    assert nrl.compare(scores).pair("true:rpe", "global:rpe", "da_outcome")["better"] == "true:rpe"
