"""When does accumbens dopamine tell a rewarded cue from an unrewarded one?

Data: Jeong et al. 2022, Science 378, eabq6740 (DANDI 000351), as tabulated by Loewinger et al. in
`Tutorials/Photometry FLMM Guide Part I/binary.csv` of https://github.com/gloewing/photometry_FLMM.

    python fits/jeong2022.py FOLDER [FIGURE.png]

FOLDER holds `trials.csv` (subject, session, cs_plus, da_cue) and `traces.npz` (time, and dff with
a row for each trial). The rows are sorted by cue and the trials' order is lost, so no drift can be
fitted.
"""

import sys
from pathlib import Path

import numpy as np

import neurorl as nrl

if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)
folder = Path(sys.argv[1])
trials, traces = nrl.read_trials(folder / "trials.csv"), np.load(folder / "traces.npz")

per_trial = nrl.recordings.regress(trials, "da_cue", "cs_plus")
weights = per_trial.weights["weight"]
print(f"CS+ is above CS- in {(weights > 0).sum()} of {len(weights)} mice.")
print(per_trial.summary.to_string(index=False), end="\n\n")

over_time = nrl.recordings.regress(trials, traces["dff"], "cs_plus", time=traces["time"])
print(over_time)
if len(sys.argv) == 3:
    nrl.plots.plot_weights(over_time).figure.savefig(sys.argv[2])
