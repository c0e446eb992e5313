"""Synthetic studies with the troubles of real recordings and real animals, made without neurorl."""

from functools import partial

import numpy as np
from scipy.signal import lfilter
from studies import Study, bandit, grid, lag, predictions, slow_noise

AT_OUTCOME = {"signals": {"da": "outcome"}}


def spikes(y, table, rng):
    """Counts from a neuron whose rate cannot fall below 0."""
    return rng.poisson(np.maximum(1.5 + 3 * y, 0.05)).astype(float)


def artefacts(y, table, rng):
    """Heavy tails, and one response in fifty is a jolt of twenty times the noise."""
    jolts = 10 * rng.standard_normal(len(y)) * (rng.random(len(y)) < 0.02)
    return y + 0.35 * rng.standard_t(3, len(y)) + jolts


def gaps(y, table, rng):
    """A third of the responses are lost, and more after a reward. So is one session in five."""
    lost = (rng.random(len(y)) < 0.25 + 0.2 * table["reward"]) | (table["session"] == 2)
    return np.where(lost, np.nan, y + rng.normal(0, 0.5, len(y)))


def saturating(y, table, rng):
    """A sensor that saturates, on top of a wandering baseline."""
    return np.tanh(y + 0.4 * slow_noise(rng, len(y), 0.98) + 0.3) + rng.normal(0, 0.25, len(y))


def engagement(y, table, rng):
    """The response's gain wanders, and so does its noise."""
    gain = np.exp(0.6 * slow_noise(rng, len(y), 0.95))
    return gain * (y + rng.normal(0, 0.5, len(y)))


def baseline_subtracted(y, table, rng):
    """A slow sensor, from whose response the level before the event is subtracted."""
    level = lfilter([0, 0.25], [1, -0.25], y)
    return y - 0.6 * level + rng.normal(0, 0.5, len(y))


def recorded(rng, sensor, is_error):
    table, rates = bandit(rng, n=8, sessions=5, length=150)
    clean = table["reward"].to_numpy() - is_error * predictions(table, rates, "choice")
    table["da"] = sensor(clean, table, rng)
    answer, alpha = "yes" if is_error else "no", {"da": np.median(rates)} if is_error else {}
    return Study(table, AT_OUTCOME, {"da": {"rpe": answer, "learns": answer}}, alpha)


def punished(rng, is_error):
    """The outcome is a shock or nothing, in sessions of very unequal length."""
    table, rates = bandit(rng, n=8, sessions=6, length=300)
    table["reward"] -= 1
    clean = table["reward"] - is_error * predictions(table, rates, "choice")
    table["da"] = clean + rng.normal(0, 0.5, len(table))
    lengths = rng.choice([15, 40, 120, 300], 48)[6 * table["subject"] + table["session"]]
    answer, alpha = "yes" if is_error else "no", {"da": np.median(rates)} if is_error else {}
    truth = {"da": {"rpe": answer, "learns": answer}}
    return Study(table[table["trial"] < lengths], AT_OUTCOME, truth, alpha)


def tonic_rate(rng):
    """Reward, on a level that rises with the recent rate of reward whatever was chosen."""
    table, _ = bandit(rng, n=8, sessions=5, length=150)
    level = predictions(table.assign(box=0), 0.1, "box")
    table["da"] = table["reward"] + level + rng.normal(0, 0.5, len(table))
    return Study(table, AT_OUTCOME, {"da": {"rpe": "no"}})


def one_trial_late(rng):
    """A response to reward, filed under the next trial."""
    table, _ = bandit(rng, n=8, sessions=5, length=150)
    table["da"] = lag(table, "reward") + rng.normal(0, 0.5, len(table))
    return Study(table, AT_OUTCOME, {"da": {"rpe": "no", "learns": "no"}})


def blind(rng, policy):
    """Choices that ignore reward. One side pays more throughout each session."""
    table = grid(10, 4, 200)
    if policy == "wandering":
        logit = 2 * slow_noise(rng, len(table), 0.97)
    else:
        logit = 1.5 * np.array([1, 1, -1, -1])[table["trial"] % 4]
    table["choice"] = 1 * (rng.random(len(table)) < 1 / (1 + np.exp(-logit)))
    good = rng.integers(2, size=40)[4 * table["subject"] + table["session"]]
    table["reward"] = 1.0 * (rng.random(len(table)) < np.where(table["choice"] == good, 0.8, 0.2))
    return Study(table, {}, {"choices": {"learns": "no"}})


def prefers_the_rich_side(rng):
    """Each animal has a strong fixed preference, and the side that it prefers pays more."""
    table = grid(10, 4, 200)
    liked = rng.integers(2, size=10)[table["subject"]]
    table["choice"] = np.where(rng.random(len(table)) < 0.88, liked, 1 - liked)
    table["reward"] = 1.0 * (rng.random(len(table)) < np.where(table["choice"] == liked, 0.8, 0.2))
    return Study(table, {}, {"choices": {"learns": "no"}})


def half_asleep(rng):
    """Learners that choose at random in the last third of each session."""
    table, _ = bandit(rng, n=8, sessions=4, length=200)
    late = table["trial"] > 133
    table.loc[late, "choice"] = rng.integers(2, size=late.sum())
    table.loc[late, "reward"] = 1.0 * (rng.random(late.sum()) < 0.5)
    return Study(table, {}, {"choices": {"learns": "yes", "best": "q_learning"}})


SENSORS = spikes, artefacts, gaps, saturating, engagement, baseline_subtracted
MESSY = {
    **{f"messy_{x.__name__}_rpe": partial(recorded, sensor=x, is_error=True) for x in SENSORS},
    **{f"messy_{x.__name__}_reward": partial(recorded, sensor=x, is_error=False) for x in SENSORS},
    "messy_punished_rpe": partial(punished, is_error=True),
    "messy_punished_reward": partial(punished, is_error=False),
    "messy_tonic_rate": tonic_rate,
    "messy_one_trial_late": one_trial_late,
    "messy_wandering_bias": partial(blind, policy="wandering"),
    "messy_pattern": partial(blind, policy="pattern"),
    "messy_prefers_the_rich_side": prefers_the_rich_side,
    "messy_half_asleep": half_asleep,
}
