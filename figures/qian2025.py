"""Qian et al. 2025: contingency degradation.

Claim: uncued rewards lower the response to a trained cue, and the same rewards after another cue do
not. TD with a context shows that. A serial compound shows no fall, and ANCCR falls in both.

Departures: the schedule is our summary of theirs, and ANCCR's timescale is held across phases.
"""

from _common import PATTERN, panels, publish
from _timed import N_SEEDS, cue_ratios, plot_ratios, tau

DESIGNS = {"Uncued rewards": "degradation", "Cued rewards": "cued_rewards"}
LEARNERS = {
    "Serial compound": ("td_csc", {"alpha": 0.1, "tau": tau(0.925)}),
    "Cue-context": ("td_context", {}),
    "ANCCR": ("anccr", {"timescale": 52}),
}


def measure():
    return {name: cue_ratios(DESIGNS, "a", *x, 2, 3, 600) for name, x in LEARNERS.items()}


def draw(found):
    figure, (ax,) = panels(["The trained cue, after blank trials begin to pay"])
    plot_ratios(ax, found)
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: runs.mean().round(2).tolist() for name, runs in found.items()})
    publish(__file__, draw, found, f"{PATTERN} Means of {N_SEEDS} seeds, with 95% intervals.")
