"""Starkweather et al. 2017: belief states.

Claim: the error at a reward falls with its delay if reward is certain. It rises if a tenth of the
rewards are omitted, because the animal comes to believe that the trial is over.
"""

from _common import PATTERN, panels, plot_means, publish
from _timed import LOOKS, N_SEEDS

import neurorl as nrl


def by_delay(chance):
    task = nrl.task("events", design="variable_delay", cues={"cue": chance})
    steps = nrl.simulate(task, "td_belief", n_subjects=N_SEEDS, n_trials=1500, rng=0).steps
    steps = steps.assign(delay=steps["time"].diff().round(1))
    return steps.query("event == 'reward' and trial > 600").pivot_table("rpe", "subject", "delay")


def measure():
    return {"Always rewarded": by_delay(1.0), "Rewarded in 90%": by_delay(0.9)}


def draw(found):
    figure, axes = panels(list(found), sharey=True)
    for ax, runs, look in zip(axes, found.values(), LOOKS, strict=False):
        plot_means(ax, runs.columns, runs, *look, linestyle="-")
        ax.set(xlabel="Delay (s)", ylabel="δ at the reward", ylim=(0, 1))
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: runs.mean()[::2].round(2).tolist() for name, runs in found.items()})
    publish(__file__, draw, found, f"{PATTERN} Means of {N_SEEDS} seeds, with 95% intervals.")
