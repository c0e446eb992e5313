"""Draw docs/demo.png, the picture in the README, from the synthetic data of `neurorl demo`."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import neurorl as nrl
from neurorl.plots.conclusions import plot_effect
from neurorl.plots.style import styled

rng, params = np.random.default_rng(0), {"alpha": 0.3, "beta": 3.0}
task = nrl.task("bandit", block=25)
sim = nrl.simulate(task, "sarsa", params, n_subjects=12, n_sessions=5, rng=rng)
signals = {"da_cue": "cue", "da_outcome": "outcome"}
result = nrl.analyse(nrl.record(sim, rng=rng), signals=signals, readout="rpe")
outcome, cue = (result.comparison.answers[name] for name in ("da_outcome", "da_cue"))
with styled():
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(9.5, 2.6))
    nrl.plots.plot_expectation(result.responses("da_outcome"), ax=left)
    left.set(title=f"Is an expectation subtracted? {outcome.rpe.answer.title()}")
    left.set(ylabel="Response to the outcome")
    plot_effect(*outcome.learns.effect, "Partial correlation with\na learnt value", ax=middle)
    middle.set(title=f"Is it learnt? {outcome.learns.answer.title()}")
    nrl.plots.plot_leads(result.leads("da_cue"), ax=right)
    right.set(
        title=f"By which rule? {' or '.join(cue.best)}", xlabel=f"{right.get_xlabel()}, at the cue"
    )
    figure.get_layout_engine().set(wspace=0.06)
    figure.savefig(Path(__file__).with_suffix(".png"))
