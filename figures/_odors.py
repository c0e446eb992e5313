"""The odor task, as the figures of Roesch et al. and of Bellot et al. both read it."""

import numpy as np

import neurorl as nrl

BLOCK, WARM_UP = 60, 2  # trials, sessions


def play(learner, params, n_sessions, n_subjects=None, rng=None):
    """The trials after the warm-up, with δ and the prediction at four moments of each.

    The moments are the poke, the cue, 0.5 s after the choice (`early`), and the second drop.
    """
    sim = nrl.simulate(
        "odor_choice",
        learner,
        params,
        n_subjects=n_subjects,
        n_sessions=WARM_UP + n_sessions,
        n_trials=4 * BLOCK,
        carry_over=True,
        rng=rng,
    )
    trials, steps = sim.trials, sim.steps
    poke = np.flatnonzero(steps["event"] == "poke")
    last = np.append(poke[1:], len(steps)) - 1
    moments = {"poke": poke, "cue": poke + 1, "early": poke + 3, "drop": last}
    better, chance = (
        trials["choice"] == trials["better"],
        np.exp(steps["log_p"].to_numpy()[poke + 2]),
    )
    found = trials[["subject", "session", "block"]].assign(
        place=(trials["trial"] - 1) % BLOCK + 1,
        free=trials["odor"] == "free",
        chose_better=better,
        p_better=np.where(better, chance, 1 - chance),
        **{
            f"{column}_{moment}": steps[column].to_numpy()[at]
            for column in ("rpe", "prediction")
            for moment, at in moments.items()
        },
    )
    return found[found["session"] > WARM_UP]
