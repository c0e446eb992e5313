"""Ten more synthetic studies, of other tasks and confounds. neurorl only names their tasks."""

from functools import partial

import numpy as np
import pandas as pd
from studies import Study, grid, lag, predictions, session_gains, slow_noise

import neurorl as nrl

AT_OUTCOME = {"signals": {"da": "outcome"}}


def softmax_choice(rng, logits):
    return np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)


def many_arms(rng, n=10, sessions=4, length=150, arms=4, graded=False):
    """Q-learners on a restless bandit, which pays 0 or 1, or from 0 to 100 points."""
    size, row = n * sessions, np.arange(n * sessions)
    rates = np.repeat(rng.uniform(0.15, 0.45, n), sessions)
    means, q, choices, rewards = rng.random((size, arms)), np.zeros((size, arms)), [], []
    for _ in range(length):
        choice = softmax_choice(rng, 5 * q)
        paid = 1.0 * (rng.random(size) < means[row, choice])
        if graded:
            paid = np.clip(rng.normal(means[row, choice], 0.2), 0, 1).round(2)
        q[row, choice] += rates * (paid - q[row, choice])
        means = np.clip(means + rng.normal(0, 0.05, means.shape), 0.1, 0.9)
        choices.append(choice), rewards.append(paid * (100 if graded else 1))
    table = grid(n, sessions, length)
    table["choice"], table["reward"] = np.array(choices).T.ravel(), np.array(rewards).T.ravel()
    return table, np.repeat(rates, length)


def four_arms_third(rng):
    """Only a third of the expectation is subtracted, and each port has its own offset."""
    table, rates = many_arms(rng, length=250)
    clean = table["reward"] - predictions(table, rates, "choice") / 3 + 0.2 * table["choice"]
    table["da"] = (clean + rng.normal(0, 0.3, len(table))) * session_gains(table, rng)
    truth = {
        "da": {"rpe": "yes", "learns": "yes"},
        "choices": {"learns": "yes", "best": "q_learning"},
    }
    return Study(
        table,
        {"task": nrl.task("bandit", n_arms=4), **AT_OUTCOME},
        truth,
        {"da": float(np.median(rates))},
    )


def points(rng, subtracts):
    """Graded rewards. Without an RPE, the response saturates and so does its spill-over."""
    table, rates = many_arms(rng, arms=3, graded=True)
    table["felt"] = np.tanh(table["reward"] / 40)
    clean = table["felt"] - 0.15 * lag(table, "felt")
    if subtracts:
        clean = (table["reward"] - predictions(table, rates, "choice")) / 100
    table["da"] = clean + rng.normal(0, 0.2, len(table))
    answer = "yes" if subtracts else "no"
    truth = {"da": {"rpe": answer, "learns": answer}, "choices": {"learns": "yes"}}
    alpha = {"da": float(np.median(rates))} if subtracts else {}
    return Study(table, {"task": nrl.task("bandit", n_arms=3), **AT_OUTCOME}, truth, alpha)


def habituation(rng):
    """Reward, with a burst that dies in a few trials, satiety, and a bonus for a rare port."""
    table, _ = many_arms(rng, arms=2)
    by_session = table.groupby(["subject", "session"])
    rarity = sum(table["choice"] != lag(table, "choice", k) for k in range(1, 9)) / 8
    clean = table["reward"] * np.exp(-by_session["reward"].cumsum() / 60) + 0.6 * rarity
    clean += 3 * np.exp(-table["trial"] / 2.5)
    table["da"] = clean + 0.3 * slow_noise(rng, len(table)) + rng.normal(0, 0.3, len(table))
    return Study(table, AT_OUTCOME, {"da": {"rpe": "no", "learns": "no"}})


def two_step(rng, n=14, length=250):
    """SARSA(1) learners on Daw's task, whose outcome response is their own error."""
    row, rates = np.arange(n), rng.uniform(0.25, 0.55, n)
    first, second = np.zeros((n, 2)), np.zeros((n, 2, 2))
    odds, rows = rng.uniform(0.2, 0.8, (n, 2, 2)), []
    for trial in range(length):
        choice = softmax_choice(rng, 4 * first)
        state = np.where(rng.random(n) < 0.7, choice, 1 - choice)
        choice2 = softmax_choice(rng, 4 * second[row, state])
        reward = 1.0 * (rng.random(n) < odds[row, state, choice2])
        error = reward - second[row, state, choice2]
        second[row, state, choice2] += rates * error
        first[row, choice] += rates * (reward - first[row, choice])
        odds = np.clip(odds + rng.normal(0, 0.04, odds.shape), 0.2, 0.8)
        columns = {"subject": row, "trial": trial, "choice": choice, "state2": state}
        columns |= {"choice2": choice2, "reward": reward, "da": error + rng.normal(0, 0.5, n)}
        rows.append(pd.DataFrame(columns))
    truth = {"da": {"rpe": "yes", "learns": "yes"}, "choices": {"learns": "yes"}}
    options = {"task": "two_step", **AT_OUTCOME}
    return Study(pd.concat(rows, ignore_index=True), options, truth, {"da": np.median(rates)})


def trained_perception(rng, n=6):
    """Six stimuli, a fixed and sticky policy with lapses, and expectations that no longer move."""
    table = grid(n, 6, 200)
    table["state"] = contrast = rng.choice([-2, -1, -0.3, 0.3, 1, 2], len(table))
    choice, last = np.zeros(len(table), int), 0.0
    for k, noise in enumerate(rng.logistic(size=len(table))):
        choice[k] = rng.integers(2) if rng.random() < 0.1 else 1.5 * contrast[k] + last + noise > 0
        last = 0.7 * (2 * choice[k] - 1)
    table["choice"] = choice
    table["reward"] = (choice == (contrast > 0)) * (
        rng.random(len(table)) < 0.5 + abs(contrast) / 4
    )
    table["reward"] = table["reward"].astype(float)
    expected = (choice == (contrast > 0)) * (0.5 + abs(contrast) / 4)
    table["da"] = table["reward"] - 0.4 * expected + rng.normal(0, 0.5, len(table))
    return Study(
        table, AT_OUTCOME, {"da": {"rpe": "yes", "learns": "no"}, "choices": {"learns": "no"}}
    )


def brief_win_stay(rng, n=60, length=40):
    """People with few trials, who repeat a win and otherwise pick any of three arms."""
    choice, won, rows = rng.integers(3, size=n), np.zeros(n, bool), []
    odds = rng.permuted(np.tile([0.2, 0.5, 0.8], (n, 1)), axis=1)
    for trial in range(length):
        choice = np.where(won & (rng.random(n) < 0.8), choice, rng.integers(3, size=n))
        won = rng.random(n) < odds[np.arange(n), choice]
        rows.append(
            pd.DataFrame({"subject": range(n), "trial": trial, "choice": choice, "reward": won})
        )
    return Study(
        pd.concat(rows, ignore_index=True),
        {"task": nrl.task("bandit", n_arms=3)},
        {"choices": {"learns": "no"}},
    )


def over_days(rng, learns):
    """Two cues that pay now and then, under a sensor that fades from trial to trial over days."""
    table = grid(7, 10, 80)
    table["cue"] = rng.choice(["A", "B"], len(table))
    odds = table["cue"].map({"A": 0.75, "B": 0.25}).to_numpy()
    table["reward"] = 1.0 * (rng.random(len(table)) < odds)
    value = predictions(table, 0.04, "cue", restart=["subject"]) if learns else 0.0
    gain = np.exp(-(80 * table["session"] + table["trial"]) / 500)
    offset = (
        rng.normal(0, 0.2, 70)[10 * table["subject"] + table["session"]] + table["session"] / 20
    )
    table["da"] = gain * (table["reward"] - value) + offset + rng.normal(0, 0.25, len(table))
    answer = "yes" if learns else "no"
    options = {"task": "pavlovian", "carry_over": True, **AT_OUTCOME}
    return Study(
        table, options, {"da": {"rpe": answer, "learns": answer}}, {"da": 0.04} if learns else {}
    )


def one_inverted(rng):
    """Of seven animals with an RPE, one has an inverted signal and one has twelve trials."""
    table, rates = many_arms(rng, n=7, arms=2)
    clean = table["reward"] - predictions(table, rates, "choice")
    table["da"] = np.where(table["subject"] == 3, -clean, clean) + rng.normal(0, 0.5, len(table))
    table = table[(table["subject"] > 0) | ((table["session"] == 0) & (table["trial"] < 12))]
    return Study(
        table, AT_OUTCOME, {"da": {"rpe": "yes", "learns": "yes"}, "choices": {"learns": "yes"}}
    )


OTHERS = {
    "other_four_arms_third": four_arms_third,
    "other_points": partial(points, subtracts=True),
    "other_points_saturating": partial(points, subtracts=False),
    "other_habituation": habituation,
    "other_two_step": two_step,
    "other_trained_perception": trained_perception,
    "other_brief_win_stay": brief_win_stay,
    "other_days_learning": partial(over_days, learns=True),
    "other_days_fading": partial(over_days, learns=False),
    "other_one_inverted": one_inverted,
}
