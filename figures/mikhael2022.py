"""Mikhael et al. 2022, and Morita & Kato 2014: two ways for a TD error to ramp.

Claim: the error rises toward a predicted reward if feedback narrows an uncertain sense of time, and
also if values are forgotten. A plain recording cannot tell the two apart.
"""

import numpy as np
from _common import PATTERN, guide, panels, publish
from _timed import last_trial, tau

import neurorl as nrl
from neurorl.plots.style import BLUE, GREY


def measure():
    chain, forgetful = nrl.learner("td_csc", span=1.2), {"alpha": 0.6, "tau": tau(0.8 ** (1 / 6))}
    return {
        "State uncertainty (Mikhael)": [
            last_trial(nrl.learner("td_uncertainty", corrects=x), {}, 9.6, 12, 1000).loc[0.2:9.6]
            for x in (True, False)
        ],
        "Forgetting (Morita & Kato)": [
            last_trial(chain, forgetful | {"decay": x}, 1.2, 1.4, 100).loc[0.2:1.2]
            for x in (-np.log(0.75) / 1.4, 0)
        ],
    }


def draw(found):
    figure, axes = panels(list(found))
    for ax, (ramp, flat), name in zip(axes, found.values(), ("correction", "decay"), strict=True):
        ax.plot(ramp, color=BLUE, label=f"with the {name}")
        ax.plot(flat, color=GREY, linestyle="--", label="without")
        ax.set(xlabel="Time from the cue (s)", ylabel="δ")
        ax.legend(fontsize=8)
        guide(ax)
    return figure


if __name__ == "__main__":
    found = measure()
    print({name: [x.max().round(4) for x in pair] for name, pair in found.items()})
    publish(__file__, draw, found, f"{PATTERN} Each line ends at the reward.")
