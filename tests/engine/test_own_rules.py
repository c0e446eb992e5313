"""Rules and tasks that users write, and the cache that must never serve a stale one."""

import math
import os
import subprocess
import sys
import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare

import neurorl as nrl
from neurorl.data.dataset import make_dataset
from neurorl.engine.agent import Agent
from neurorl.engine.fingerprint import Fingerprint
from neurorl.engine.model import Model

TRIALS = pd.DataFrame({"choice": [0, 1, 0, 0], "reward": [1.0, 0.5, 2.0, 0.25]})

PROGRAM = """
import logging, pandas as pd, neurorl as nrl, helpers
logging.basicConfig(format="%(message)s"); logging.getLogger("neurorl").setLevel("INFO")
class Mine(nrl.Learner):
    def learn(p, m, step):
        rpe = helpers.scaled(step.reward)
        nrl.update(p, m.q, step, rpe)
        return 0.0, rpe
print(nrl.replay(pd.DataFrame({"choice": [0], "reward": [1.0]}), Mine)["rpe"].sum())
"""


def test_the_cache_is_reused_until_a_helpers_constant_changes(tmp_path):
    def run(gain):
        (tmp_path / "helpers.py").write_text(f"GAIN = {gain}\ndef scaled(x): return GAIN * x")
        path = os.pathsep.join([str(tmp_path), *sys.path])
        done = subprocess.run(
            [sys.executable, "-B", "-c", PROGRAM],
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
            check=True,
        )
        return float(done.stdout), "Compiling" in done.stderr

    assert run(2.0)[0] == 2.0
    assert run(2.0) == (2.0, False)
    assert run(3.0)[0] == 3.0


def defined(source, **scope):
    exec(source, scope)
    return Fingerprint(scope["f"]).digest


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x * {}",
        "K = {}\ndef f(x): return x * K",
        "K = (0, {})\ndef f(x): return x * K[1]",
        "K = np.zeros(5000); K[2500] = {}\ndef f(x): return K[x]",
        "def g(x): return {}\ndef f(x): return g(x)",
        "def g(x, k={}): return k\ndef f(x): return g(x)",
        "def make(k): return lambda x: k\nf = make({})",
        "module.K = {}\ndef f(x): return module.K",
        "import numba\nK = {}\n@numba.njit\ndef g(): return K\ndef f(x): return g()",
        "import enum\nK = enum.IntEnum('K', dict(A={}))\ndef f(x): return K.A",
        "K = {}\ndef f(x): return (lambda: K)()",
    ],
)
def test_the_fingerprint_follows_whatever_a_rule_reads(source):
    one, again, two = (
        defined(source.format(k), np=np, module=types.ModuleType("mine")) for k in (1, 1, 2)
    )
    assert one == again != two


def curve(x, k):
    y = math.tanh(x * k) + np.exp(-k) / (1 + x) - math.log(k + x) + math.sqrt(k) * math.log1p(k)
    return y + x**k + k**2 + abs(0.2 - k) + max(k, x) - min(k * k, 0.5) + 1 / k


class Curved(nrl.Learner):
    parameters = {"k": nrl.Parameter(0.7)}
    arrays = {"doubled": nrl.Array(emit=True)}

    def learn(p, m, step):
        m.doubled[0] = 2 * step.reward
        return 0.0, curve(step.reward, p.k)


def test_dual_numbers_differentiate_every_operator():
    data = make_dataset(TRIALS, nrl.task("bandit"))
    agent = Agent(Model.of(Curved(), data.task, free=["k"]))
    agent.load(data.tape, data.scored_choices(), keep=True)
    agent.kernel.run(agent.run.address, 0, data.tape.n_steps)
    _, rpe, doubled = agent.run["outputs"]
    rewards = data.tape.reward
    assert_allclose(rpe["value"], [curve(x, 0.7) for x in rewards])
    slopes = [(curve(x, 0.7 + 1e-6) - curve(x, 0.7 - 1e-6)) / 2e-6 for x in rewards]
    assert_allclose(rpe["partials"][:, 0], slopes, rtol=1e-6)
    assert_allclose(doubled["value"], 2 * rewards)


def test_a_misspelt_name_in_a_rule_is_named():
    class Misspelt(nrl.Learner):
        def learn(p, m, step):
            return 0.0, m.qq[step.state, step.action]

    with pytest.raises(ValueError, match=r"'qq' is not declared. Did you mean 'q'"):
        nrl.replay(TRIALS, Misspelt)


def test_an_index_out_of_range_is_an_error_not_a_number():
    class Stray(nrl.Learner):
        def learn(p, m, step):
            return 0.0, m.q[step.state, step.action + 2]

    with pytest.raises(IndexError):
        nrl.replay(TRIALS, Stray)


class Doors(nrl.Task):
    states, n_actions = ["hall"], 3
    columns = {"choice": nrl.Column(["a", "b", "c"]), "reward": nrl.Column()}

    def begin(t, trial):
        return 0

    def respond(t, trial, state, action):
        if t.drawing:
            trial.reward = action + 0.0
        return nrl.END, trial.reward, 0


def test_an_own_task_is_simulated_with_the_policys_frequencies_and_replayed():
    params = {"alpha": 1.0, "beta": 0.8, "epsilon": 0.3}
    sim = nrl.simulate(Doors, "sarsa", params, n_trials=20_000, rng=0)
    odds = np.exp(0.8 * np.arange(3))
    counts = sim.trials["choice"][100:].value_counts().sort_index()
    assert chisquare(counts, counts.sum() * (0.7 * odds / odds.sum() + 0.1)).pvalue > 0.001
    pd.testing.assert_frame_equal(nrl.replay(sim.trials, "sarsa", params, task=Doors), sim.steps)


def test_seeds_decide_a_simulation_whether_or_not_steps_are_kept():
    def returns(seed, **options):
        return nrl.simulate(
            "bandit", "sarsa", n_subjects=2, n_trials=20_000, rng=seed, **options
        ).returns

    pd.testing.assert_frame_equal(returns(1), returns(1, keep_steps=False))
    assert not returns(1).equals(returns(2))


def test_the_tasks_keep_their_schedules():
    def simulated(task, n_trials):
        return nrl.simulate(task, "sarsa", {"beta": 0}, n_trials=n_trials, rng=0).trials

    bandit = simulated(nrl.task("bandit", probabilities=[0.9, 0.3, 0.1], block=10), 30_000)
    assert bandit["best"][:40].tolist() == np.repeat([0, 1, 2, 0], 10).tolist()
    rates = bandit.groupby((bandit["choice"] - bandit["best"]) % 3)["reward"].mean()
    assert_allclose(rates, [0.9, 0.3, 0.1], atol=0.02)
    drifting = simulated(nrl.task("bandit", schedule="drifting"), 30_000)
    assert drifting["best"].mean() == pytest.approx(0.5, abs=0.15)
    assert 0 < drifting["best"].diff().abs().mean() < 0.2
    two_step = simulated("two_step", 20_000)
    assert (two_step["choice"] == two_step["state2"]).mean() == pytest.approx(0.7, abs=0.015)
    cues = simulated("cue_choice", 20_000)
    assert cues["cue2"].notna().mean() == pytest.approx(0.2, abs=0.015)
    assert_allclose(cues.groupby("choice")["reward"].mean(), [0.25, 0.5, 0.75, 1], atol=0.03)
    odors = simulated("odor_choice", 240)
    assert (odors.groupby(odors.index // 20)["odor"].agg(lambda x: sum(x == "free")) == 7).all()
    paid = odors.groupby([odors["block"] > 2, odors["choice"] == odors["better"]])
    assert paid[["delay", "reward"]].mean().to_numpy().tolist() == [
        [4, 1],
        [0.5, 1],
        [0.5, 1],
        [0.5, 2],
    ]


def test_rules_with_self_or_unseeded_chance_are_refused():
    class Method(nrl.Learner):
        def learn(self, p, m, step):
            return 0.0, 0.0

    class Unseeded(nrl.Learner):
        def learn(p, m, step):
            return 0.0, np.random.default_rng().random()

    for rule, message in ((Method, "without self"), (Unseeded, "No seed")):
        with pytest.raises(ValueError, match=message):
            nrl.replay(TRIALS, rule)


def test_the_exponential_of_a_dual_number_is_numpys():
    class Exponential(nrl.Learner):
        def learn(p, m, step):
            return math.exp(p.alpha * step.reward), 0.0

    x = np.append(np.random.default_rng(0).uniform(-760, 720, 5000), [0, 1e-20, 700, -700])
    data = make_dataset(pd.DataFrame({"choice": 0, "reward": x}), nrl.task("bandit"))
    agent = Agent(Model.of(Exponential(), data.task, {"alpha": 1.0}, ["alpha"]))
    agent.load(data.tape, data.scored_choices(), keep=True)
    agent.kernel.run(agent.run.address, 0, data.tape.n_steps)
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(agent.run["outputs"]["value"][0, 1::2], np.exp(x), rtol=5e-16)


def test_a_tasks_variable_may_have_the_name_of_one_of_the_engines():
    class Pays(nrl.Task):
        states, n_actions = ["box"], 2
        columns = {"choice": nrl.Column([0, 1]), "reward": nrl.Column()}

        def variables(self):
            return {"n_active": 7.0}

        def begin(t, trial):
            return 0

        def respond(t, trial, state, action):
            trial.reward = t.n_active
            return nrl.END, trial.reward, 0

    assert (nrl.simulate(Pays, "sarsa", rng=0).trials["reward"] == 7).all()
