"""A new observation term, and a new rival, are each one file and no edit elsewhere."""

import importlib
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.signal import lfilter
from scipy.stats import poisson

import neurorl as nrl
from neurorl.engine.catalogue import named_subclasses

TERM = '''
import math
from neurorl.engine import Parameter
from neurorl.observations.term import Term

class Poisson(Term):
    """Counts whose mean is 1 + gain x the rule's prediction."""
    name = "test_poisson"
    parameters = {"gain": Parameter(1.0, high=50.0)}

    def loglik(d, outputs, values, gradient, information):
        total, slope = 0.0, gradient.copy()
        for i in range(len(d.step)):
            prediction = outputs[0, d.step[i]]
            mean = 1 + values[0] * prediction[0]
            total += d.response[i] * math.log(mean) - mean
            for k in range(len(slope) - 1):
                slope[k] = values[0] * prediction[1 + k]
            slope[-1] = prediction[0]
            for k in range(len(slope)):
                gradient[k] += (d.response[i] / mean - 1) * slope[k]
                for j in range(len(slope)):
                    information[k, j] += slope[k] * slope[j] / mean
        return total
'''
RIVAL = """
import numpy as np
from neurorl.fitting.candidates import Candidate

class MostlyRight(Candidate):
    name = "mostly_right"

    def fit(self, train): ...

    def score(self, test):
        return {"choices": np.log(np.where(test.tape.action[test.counted], 0.8, 0.2)).sum()}
"""


@pytest.fixture
def add_file(tmp_path, monkeypatch):
    def add(package, text):
        (tmp_path / "added.py").write_text(text)
        module = importlib.import_module(package)
        monkeypatch.setattr(module, "__path__", [*module.__path__, str(tmp_path)])
        named_subclasses.cache_clear()

    yield add
    named_subclasses.cache_clear()
    for name in [name for name in sys.modules if name.endswith(".added")]:
        del sys.modules[name]


def test_a_new_term_is_fitted_with_its_own_parameter(add_file):
    add_file("neurorl.observations", TERM)
    rng = np.random.default_rng(0)
    reward = 1.0 * (rng.random(600) < 0.5)

    def means(alpha, gain):
        return 1 + gain * lfilter([0, alpha], [1, alpha - 1], reward)

    licks = rng.poisson(means(0.3, 8.0))
    trials = pd.DataFrame({"choice": 0, "reward": reward, "licks": licks})
    (row,) = nrl.fit(
        trials, "td", behaviour={"licks": ("test_poisson", "outcome")}
    ).table.itertuples()
    plain = minimize(
        lambda x: -poisson.logpmf(licks, means(*x)).sum(), [0.5, 5], bounds=[(0, 1), (0, 50)]
    )
    assert_allclose([row.alpha, row.licks_gain], plain.x, rtol=1e-3)
    assert 0 < row.licks_gain_se < 1


def test_a_new_rival_competes(add_file):
    add_file("neurorl.fitting.rivals", RIVAL)
    trials = pd.DataFrame({"choice": [1, 1, 1, 0] * 25, "reward": 1.0})
    scores = nrl.cross_validate(trials, "sarsa").set_index("model")
    assert_allclose(scores.loc["mostly_right", "score"], 0.75 * np.log(1.6) + 0.25 * np.log(0.4))
    assert pd.isna(scores.loc["mostly_right", "learner"])
