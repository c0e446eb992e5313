import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neurorl import evaluation as ev
from neurorl.evaluation import game


def plain_weights(z):
    """The chain's matrix, entry by entry."""
    states = list(np.ndindex(z.shape))
    chain, gamma = np.zeros((z.size, z.size)), 1 - 1 / z.size
    for (s, here), (t, there) in itertools.permutations(enumerate(states), 2):
        if here[0] == there[0] or here[1] == there[1]:
            gain = (z[there] - z[here]) * (1 if here[1] == there[1] else -1)
            chain[s, t] = (1 if gain > 0 else 1 / 50 if gain == 0 else 0) / (sum(z.shape) - 2)
    chain += np.diag(1 - chain.sum(axis=1))
    law = np.linalg.solve(np.eye(z.size) - gamma * chain.T, np.full(z.size, (1 - gamma) / z.size))
    return law.reshape(z.shape).sum(axis=0)


@pytest.mark.parametrize("shape", [(2, 2), (3, 6), (6, 48)])
def test_small_and_large_games_match_the_plain_chain(shape):
    z = np.random.default_rng(0).random(shape).round(1)
    assert_allclose(game.equilibrium(z), plain_weights(z), atol=1e-8)


@pytest.mark.parametrize("shape", [(3, 6), (6, 48)])
def test_bounds_enclose_every_game_between_them(shape):
    rng = np.random.default_rng(0)
    low = rng.random(shape) * 0.9
    least, most = game.extremes(low, low + 0.1)
    for z in low + 0.1 * rng.random((20, *shape)):
        assert (least <= z @ game.equilibrium(z)).all() and (z @ game.equilibrium(z) <= most).all()
    assert_allclose(game.extremes(low, low), [low @ game.equilibrium(low)] * 2, atol=1e-8)


@pytest.mark.parametrize("interval", ["pbp_t", "bootstrap"])
def test_few_runs_give_sound_bounds_on_any_scale(interval):
    rng = np.random.default_rng(0)
    scores = {name: rng.normal(k / 2, 1, (5, 2)) for k, name in enumerate("abc")}
    found = ev.performance_percentiles(scores, interval=interval, n_resamples=500)
    assert (
        np.diff(found.assign(zero=0, one=1)[["zero", "low", "estimate", "high", "one"]]) >= 0
    ).all()
    warped = {name: np.exp(x) * [1, 1000] for name, x in scores.items()}
    assert ev.performance_percentiles(warped, interval=interval, n_resamples=500).equals(found)


def test_pbp_warns_when_it_says_nothing_and_checks_its_bounds(seeds):
    with pytest.warns(ev.EvaluationWarning, match="hundreds of runs"):
        assert ev.performance_percentiles(seeds)["rank"].tolist() == [3, 2, 1]
    with pytest.raises(ValueError, match="outside its bounds"):
        ev.performance_percentiles(seeds, bounds=dict.fromkeys(["t0", "t1", "t2"], (0, 1)))


def test_ties_and_identical_definitions(runs):
    scores = runs({"a": [[1, 1]], "b": [[1, 1]]})
    assert ev.percentile_weights(scores)["percentile"].tolist() == [0.5, 1, 1, 0.5]
    for options in {"ties": "half"}, {"same": [("a", "b", "t0")]}:
        assert ev.percentile_weights(scores, **options)["percentile"].tolist() == [0.5] * 4
