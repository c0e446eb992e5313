"""Synthetic licks, latencies and diffusions, made without the package."""

import numpy as np
import pandas as pd
from plain_bandit import play, slow_noise
from scipy import signal

import neurorl as nrl

# A cue that is followed at once by its outcome: the rule is then Rescorla and Wagner's.
CONDITIONING = {"task": nrl.task("pavlovian", delay=0.1, duration=0.1), "fixed": {"gamma": 1}}


def conditioned(rng, alpha=0.15, n_subjects=6, n_trials=400):
    """The cue's `value` on each trial."""
    chance = np.where(np.arange(n_trials) // 50 % 2, 0.2, 0.8)
    reward = 1.0 * (rng.random((n_subjects, n_trials)) < chance)
    value = signal.lfilter([0, alpha], [1, alpha - 1], reward)
    subject, trial = np.indices(reward.shape).reshape(2, -1)
    columns = {"subject": subject, "trial": trial, "reward": reward.ravel(), "value": value.ravel()}
    return pd.DataFrame(columns).assign(cue="A")


def diffuse(rng, drift, bound, start=0.5, dt=1e-3):
    """Whether each ends at the upper bound, and when, by Euler steps."""
    bound = np.broadcast_to(bound, drift.shape)
    x, times, waiting = (start - 0.5) * bound, np.zeros(len(drift)), np.arange(len(drift))
    margin = 0.5826 * np.sqrt(dt)  # for crossings between steps
    while len(waiting):
        x[waiting] += drift[waiting] * dt + np.sqrt(dt) * rng.standard_normal(len(waiting))
        times[waiting] += dt
        waiting = waiting[np.abs(x[waiting]) < bound[waiting] / 2 - margin]
    return x > 0, times


def diffusing_learners(rng, shape, start=0.5, alpha=0.3, beta=4.0, bound=1.6, non_decision=0.25):
    """Q-learners whose choice is the bound that they reach, from a share `start` of the way up."""
    everyone, q, rows = np.arange(shape[0]), np.zeros((shape[0], 2)), []
    for t in range(shape[1]):
        upper, times = diffuse(rng, beta * (q[:, 1] - q[:, 0]) / bound, bound, start, dt=4e-3)
        choice = 1 * upper
        reward = 1.0 * (rng.random(shape[0]) < np.where(choice == t // 50 % 2, 0.8, 0.2))
        q[everyone, choice] += alpha * (reward - q[everyone, choice])
        rows.append([everyone, np.full(shape[0], t), choice, reward, non_decision + times])
    columns = np.transpose(rows, (1, 2, 0)).reshape(5, -1)
    table = pd.DataFrame(columns.T, columns=["subject", "trial", "choice", "reward", "rt"])
    return table.astype(dict.fromkeys(["subject", "trial", "choice"], int))


def behaviour_study(rng, kind, shape, strength, troubled=False):
    """Trials with the column `y`, which follows value at this strength; and the options to fit it.

    A `troubled` animal's vigour also wanders, and falls with satiety. Its licks are overdispersed.
    """
    vigour = np.zeros(shape)
    if troubled:
        vigour = 0.25 * slow_noise(rng, shape, 0.95) - np.linspace(-0.5, 0.5, shape[1])
    vigour, options = vigour.ravel(), {"behaviour": {"y": (kind, "cue")}}
    if kind == "diffusion":
        trials = play(rng, shape, 0.3, 4.0)
        gap = np.abs(trials["gap"].to_numpy())  # the time does not depend on the drift's sign
        bound = 1.6 * np.exp(-vigour / 2)
        times = diffuse(rng, (gap.mean() + strength * (gap - gap.mean())) / bound, bound, dt=4e-3)
        return trials.assign(y=0.25 + times[1]), options | {"learners": "sarsa", "habits": False}
    trials = conditioned(rng, 0.15, *shape)
    drive = strength * (trials["value"] - 0.5) + vigour
    if kind == "latency":
        y = 0.1 + rng.lognormal(-0.7 - drive, 0.45)
    else:
        size = 2 if troubled else 1000
        y = rng.negative_binomial(size, size / (size + 5 * np.exp(drive)))
    return trials.assign(y=y), options | CONDITIONING | {"learners": "td"}
