"""Ludvig, Sutton & Kehoe 2008: microstimuli.

Claim: an omitted reward gives a shallow, long dip, where a serial compound gives -1 for one tick.
"""

from _common import PATTERN, guide, panels, publish
from _timed import last_trial

from neurorl.plots.style import BLUE

LEARNERS = {"Serial compound": ("td_csc", {"alpha": 0.2}), "Microstimuli": ("td_microstimulus", {})}


def measure():
    return {name: last_trial(*x, 2, 30, 301, omitted=True).loc[:12] for name, x in LEARNERS.items()}


def draw(found):
    figure, axes = panels(list(found), sharey=True)
    for ax, rpe in zip(axes, found.values(), strict=True):
        ax.plot(rpe, color=BLUE)
        ax.set(xlabel="Time from the cue (s)", ylabel="δ")
        guide(ax)
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: (rpe.min().round(2), int((rpe < -0.01).sum())) for name, rpe in found.items()})
    publish(__file__, draw, found, f"{PATTERN} The reward was due at 2 s, after 300 trials.")
