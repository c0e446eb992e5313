"""Draw docs/demo.png, the picture in the README, from the synthetic data of `neurorl demo`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import neurorl as nrl
from neurorl.plots.style import styled

rng = np.random.default_rng(0)
sim = nrl.simulate(
    nrl.task("bandit", block=25),
    "sarsa",
    {"alpha": 0.3, "beta": 3.0},
    n_subjects=12,
    n_sessions=5,
    rng=rng,
)
signals = {"da_cue": "cue", "da_outcome": "outcome"}
result = nrl.analyse(nrl.record(sim, rng=rng), signals=signals, readout="rpe")
with styled():
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.7), width_ratios=(1, 1.25))
    result.plot("da_cue", ax=left).set_title("Which rule does the cue response follow?", loc="left")
    best = result.best("da_cue")
    nrl.plots.plot_trace(
        best.traces("da_cue").query("subject == 1 and session == 1")[120:], ax=right
    )
    right.set_title("One synthetic animal")
    figure.savefig(Path(__file__).with_suffix(".png"))
