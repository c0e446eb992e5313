"""Schedules of timed events in plain numpy, made without the package's simulator."""

import numpy as np
import pandas as pd


def table_of(**times):
    """Each kind's times as one sorted table. The kind "reward" pays 1."""
    parts = [pd.DataFrame({"time": x, "event": kind}) for kind, x in times.items()]
    table = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    return table.assign(reward=1.0 * (table["event"] == "reward"))


def qian(change, rng, n=2000):
    """n trials, then n in which the blanks pay ("uncued"), pay after a cue ("cued"), or do not."""
    onset = np.cumsum(rng.uniform(10, 16, 2 * n))
    kind = rng.choice(["a", "b", "blank"], 2 * n, p=[0.4, 0.2, 0.4])
    changed = (kind == "blank") & (np.arange(2 * n) >= n) & (change is not None)
    paid = ((kind == "a") | changed) & (rng.random(2 * n) < 0.75)
    cued = {"c": onset[changed]} if change == "cued" else {}
    table = table_of(a=onset[kind == "a"], b=onset[kind == "b"], **cued, reward=onset[paid] + 3.6)
    return table.assign(context=1 + (table["time"] >= onset[n]))


def jeong(change, rng, n=2000):
    """n trials, then n with a longer "delay", "background" rewards, "extinction" or no change."""
    late = np.arange(2 * n) >= n
    delay = np.where(late & (change == "delay"), 9.0, 3.0)
    wait = 3 + np.minimum(rng.exponential(30, 2 * n), 90)
    end = np.cumsum(wait + delay)
    onset, plus = end - delay, rng.random(2 * n) < 0.5
    rewards = end[plus & ~(late & (change == "extinction"))]
    if change == "background":
        room = np.maximum(wait - 9, 0) * late
        trial = np.repeat(np.arange(2 * n), rng.poisson(room / 6))
        rewards = np.append(rewards, onset[trial] - 6 - room[trial] * rng.random(len(trial)))
    return table_of(cs_plus=onset[plus], cs_minus=onset[~plus], reward=rewards)


def random_rewards(rng, n=500):
    return table_of(reward=np.cumsum(rng.exponential(12, n)))


def burke(wait, rng, n=250):
    onset = np.cumsum(4.25 + wait * rng.uniform(0.8, 1.2, n))
    return table_of(cue=onset, reward=onset + 1.25)


def starkweather(chance, rng, n=1500):
    """With each reward's `delay`."""
    delays = np.arange(6, 15)
    weights = np.exp(-0.5 * ((0.2 * delays - 2) / 0.5) ** 2)
    delay, paid = rng.choice(delays, n, p=weights / weights.sum()), rng.random(n) < chance
    end = np.cumsum(rng.geometric(1 / 65, n) + delay)
    table = table_of(cue=0.2 * (end - delay), reward=0.2 * end[paid])
    return table.assign(delay=(table["time"].diff() * table["reward"]).round(1))
