"""The four basic learners with every option, in plain Python and apart from the engine."""

from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import softmax


def plain_replay(steps, learner, given):
    """`prediction`, `rpe` and `log_p` for the states, actions and rewards in a table of steps."""
    p = {"gamma": 1, "lam": 0, "q0": 0, "forget": 0, "stickiness": 0, "bias": 0, "epsilon": 0}
    p |= {"alpha_neg": given["alpha"], **given}
    actions = sorted({x for listed in steps["options"].dropna() for x in listed.split("|")})
    found = []
    for _, session in steps.groupby(["subject", "session"]):
        q, h, last = defaultdict(lambda: p["q0"]), defaultdict(float), None
        for _, rows in session.groupby("trial"):
            trial = [
                (row.state, _text(row.action), _options(row.options), row.reward)
                for row in rows.itertuples()
            ]
            first = next(k for k, step in enumerate(trial) if step[1] is not None)
            found += _trial(trial, learner, p, q, h, first, last, actions[1])
            last = trial[first][1]
    return pd.DataFrame(found, columns=["prediction", "rpe", "log_p"])


def _text(action):
    return None if pd.isna(action) else action if isinstance(action, str) else str(int(action))


def _options(listed):
    return [None] if pd.isna(listed) else listed.split("|")


def _trial(trial, learner, p, q, h, first, last, second_action):
    of_states = learner in ("td", "actor_critic")

    def log_p(k):
        state, action, options, _ = trial[k]
        if len(options) == 1 or learner == "td":
            return np.nan
        logits = [
            p["beta"] * (h if of_states else q)[state, a]
            + (k == first) * (p["stickiness"] * (a == last) + p["bias"] * (a == second_action))
            for a in options
        ]
        chance = softmax(logits)[options.index(action)]
        return np.log((1 - p["epsilon"]) * chance + p["epsilon"] / len(options))

    found, traces, scores = [], defaultdict(float), {0: log_p(0)}
    for k, (state, action, options, reward) in enumerate(trial):
        ahead, goes_on = 0.0, k + 1 < len(trial)
        if goes_on:
            state2, action2, options2, _ = trial[k + 1]
            if of_states:
                ahead = q[state2]
            elif learner == "sarsa":
                ahead, scores[k + 1] = q[state2, action2], log_p(k + 1)
            else:
                ahead = max(q[state2, a] for a in options2)
        pinned = state == "inter-trial"
        prediction = 0.0 if pinned else q[state if of_states else (state, action)]
        rpe = reward + p["gamma"] * ahead - prediction
        for key in traces:
            traces[key] *= p["gamma"] * p["lam"]
        traces[state, action] += not pinned
        for a in options:
            h[state, a] *= 1 - p.get("decay", 0)
            if a != action and not of_states:
                q[state, a] += p["forget"] * (p["q0"] - q[state, a])
        for (s, a), size in traces.items():
            q[s if of_states else (s, a)] += p["alpha_neg" if rpe < 0 else "alpha"] * rpe * size
            h[s, a] += p.get("eta", 0) * rpe * size
        if goes_on and learner != "sarsa":
            scores[k + 1] = log_p(k + 1)
        found.append((prediction, rpe, scores[k]))
    return found
