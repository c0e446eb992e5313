"""A user's rule gives the right number, or a plain message."""

import math
import os
import subprocess
import sys
from random import random

import numpy as np
import pandas as pd
import pytest
from numpy.random import normal
from numpy.testing import assert_allclose

import neurorl as nrl
from neurorl.data.dataset import make_dataset
from neurorl.engine._numba import cache, pipeline
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model

TRIALS = pd.DataFrame({"choice": [0, 1, 0, 0], "reward": [1.0, 0.5, 2.0, 0.25]})
COMPOUNDS = pd.DataFrame({"cue": "A&B", "reward": [1.0, 1.0]})


class Softmax(nrl.Learner):
    def preference(p, m, state, action):
        return p.beta * m.q[state, action]


@pytest.mark.parametrize("name", ["epsilon", "bias", "stickiness", "lam", "forget"])
def test_an_own_parameter_that_the_engine_would_also_use_is_refused(name):
    scope = {"nrl": nrl}
    exec(f"def learn(p, m, step): nrl.update(p, m.q, step, p.{name}); return 0.0, 0.0", scope)
    rule = type("Mine", (Softmax,), {"parameters": {name: nrl.Parameter(0.5)}, **scope})
    with pytest.raises(ValueError, match=rf"p\.{name}.*act twice"):
        nrl.fit(TRIALS, rule)


def test_arrays_named_like_parameters_are_not_parameters():
    def mean(memory, action):
        return memory.alpha[action] / (memory.alpha[action] + memory.beta[action])

    class Counting(nrl.Learner):
        parameters = {"gain": nrl.Parameter(1.0, high=20.0)}
        arrays = {name: nrl.Array("actions", start=1.0) for name in ("alpha", "beta")}

        def preference(p, m, state, action):
            return p.gain * mean(m, action)

        def learn(p, m, step):
            m.alpha[step.action] += step.reward
            m.beta[step.action] += math.gamma(1.0)
            return 0.0, 0.0

    assert nrl.fit(TRIALS, Counting).free == ["gain"]


class Noisy(Softmax):
    def learn(p, m, step):
        return 0.0, nrl.normal(m.rng)


def test_a_rules_noise_follows_the_seed_and_is_hidden_from_replay():
    def simulated(seed):
        return nrl.simulate("bandit", Noisy, n_subjects=2, n_sessions=2, n_trials=500, rng=seed)

    first, again, other = simulated(0), simulated(0), simulated(1)
    assert first.steps["rpe"].equals(again.steps["rpe"])
    replayed = nrl.replay(first.trials, Noisy)["rpe"][:1000]
    sessions = [*first.steps["rpe"].to_numpy().reshape(4, -1), other.steps["rpe"][:1000], replayed]
    assert np.abs(np.corrcoef(sessions) - np.eye(6)).max() < 4 / np.sqrt(1000)


@pytest.mark.parametrize("draw", [random, normal, np.random.default_rng(0).random])
def test_unseeded_functions_are_refused_under_any_name(draw):
    class Unseeded(nrl.Learner):
        def learn(p, m, step):
            return 0.0, draw()

    with pytest.raises(ValueError, match="No seed"):
        nrl.replay(TRIALS, Unseeded)


def test_an_optimum_against_a_wall_of_nan_has_a_note_and_no_error():
    class Walled(Softmax):
        def learn(p, m, step):
            rpe = step.reward - m.q[step.state, step.action]
            nrl.update(p, m.q, step, rpe if p.alpha < 0.15 else math.nan)
            return 0.0, rpe

    trials = nrl.simulate("bandit", "sarsa", {"alpha": 0.6, "beta": 5}, n_trials=600, rng=0).trials
    (row,) = nrl.fit(trials, Walled).table.itertuples()
    assert "NaN" in row.note and np.isnan(row.alpha_se) and not row.converged


def test_the_terminal_value_stays_zero_whatever_a_rule_writes():
    class Filling(nrl.Learner):
        arrays = {"v": nrl.Array("states")}

        def start(p, m):
            for state in range(len(m.v)):
                m.v[state] = 1.0

        def learn(p, m, step):
            ahead = m.v[step.next_state]
            for state in range(len(m.v)):
                m.v[state] += 1.0
            return ahead, 0.0

    assert nrl.replay(TRIALS, Filling)["prediction"].tolist() == [1, 0, 3, 0, 5, 0, 7, 0]


@pytest.mark.parametrize("bounds", [{"high": math.inf}, {"low": -math.inf}, {"low": 2.0}])
def test_bounds_that_cannot_be_searched_are_refused(bounds):
    with pytest.raises(ValueError, match="finite bounds"):
        nrl.Parameter(0.5, **bounds)


def test_a_compound_cannot_be_assigned_to_but_a_single_cue_can():
    class Setting(nrl.Learner):
        arrays = {"v": nrl.Array("states")}

        def learn(p, m, step):
            m.v[step.state] = 1.0
            return m.v[step.state], 0.0

    with pytest.raises(ValueError, match="no one entry to set"):
        nrl.replay(COMPOUNDS, Setting, task="pavlovian")
    assert nrl.replay(COMPOUNDS.assign(cue="A"), Setting, task="pavlovian")["prediction"].max() == 1


def special(x):
    y = math.erf(x) + math.erfc(2 * x) + math.lgamma(x) + math.lgamma(x - 3.3) + math.expm1(x)
    y += math.sin(x) + np.cos(x) + math.tan(x / 2) + math.atan(x) + math.sinh(x) - math.cosh(2 * x)
    return y + math.log2(x) + math.log10(x)


def test_special_functions_have_gradients():
    class Special(nrl.Learner):
        def learn(p, m, step):
            return 0.0, special(p.alpha + step.reward)

    data = make_dataset(TRIALS, nrl.task("bandit"))
    agent = Agent(Model.of(Special(), data.task, free=["alpha"]))
    agent.load(data.tape, data.scored_choices(), keep=True)
    agent.replay(slice(0, data.tape.n_steps))
    rpe, points = agent.run["outputs"][1], 0.1 + data.tape.reward
    assert_allclose(rpe["value"], [special(x) for x in points])
    slopes = [(special(x + 1e-6) - special(x - 1e-6)) / 2e-6 for x in points]
    assert_allclose(rpe["partials"][:, 0], slopes, rtol=1e-6)


def test_an_unknown_field_and_a_bad_index_are_named():
    def paid(transition):
        return transition.rewrad

    class Direct(nrl.Learner):
        def learn(p, m, step):
            return 0.0, step.rewrad

    class Indirect(nrl.Learner):
        def learn(p, m, step):
            return 0.0, paid(step)

    class Stray(Softmax):
        def learn(p, m, step):
            return 0.0, m.q[step.state, 7]

    with pytest.raises(ValueError, match=r"'rewrad'\. Did you mean 'reward'"):
        nrl.replay(TRIALS, Direct)
    with pytest.raises(ValueError, match="A Step has no 'rewrad'"):
        nrl.replay(TRIALS, Indirect)
    for call in (nrl.replay, nrl.fit):
        with pytest.raises(IndexError, match=r"m\.q has the shape \(3, 2\)"):
            call(TRIALS, Stray)


def test_a_damaged_cache_is_compiled_again(tmp_path):
    program = (
        "from neurorl.engine._numba.compiler import compiled\n"
        "print(compiled('a sum')(lambda x: x + 1)(1))"
    )
    (tmp_path / "program.py").write_text(program)

    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, tmp_path / "program.py"]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    assert run() == "2\n"
    for pattern, length in ("*.nbi", 0), ("*.nbc", 200):
        (path,) = (tmp_path / "cache").rglob(pattern)
        path.write_bytes(path.read_bytes()[:length])
        assert run() == "2\n" and path.stat().st_size > length


def test_numbas_own_way_stands_in_where_our_overrides_fail(monkeypatch):
    def broken(*_):
        raise AttributeError("as if numba had changed")

    monkeypatch.setattr(pipeline._HelperCompiler, "compile_extra", broken)
    monkeypatch.setattr(cache._Cache, "_use_file", broken)
    monkeypatch.setattr(pipeline, "_shortcut_works", pipeline._shortcut_works.__wrapped__)

    class Doubling(nrl.Learner):
        def learn(p, m, step):
            return 0.0, 2 * step.reward

    assert nrl.replay(TRIALS, Doubling)["rpe"].sum() == 7.5
