"""Does a laser change how a foraging mouse learns?

Data: Allen Institute for Neural Dynamics, `tests/data/*.nwb` of
https://github.com/AllenNeuralDynamics/aind-dynamic-foraging-basic-analysis (MIT).

    python fits/aind_laser.py FOLDER

FOLDER holds `trials.csv`, with `laser` (the files' `laser_on_trial`) and `auto_water`. One mouse
had a laser, so these tests are over its trials, and say nothing of mice in general.
"""

import sys
from pathlib import Path

import pandas as pd
from scipy import stats

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
trials = nrl.read_trials(Path(sys.argv[1]) / "trials.csv")
trials = trials[trials.groupby("subject")["laser"].transform("any")]
trials = trials.assign(forced=trials["auto_water"])
print(trials.groupby(["subject", "laser"])["choice"].agg(trials="size", completed="count"))

free, rows = ["forget", "bias", "stickiness"], []
plain = nrl.fit(trials, "q_learning", free=free).table.iloc[0]
for name in ("alpha", "beta", "stickiness", "bias"):
    row = nrl.fit(trials, "q_learning", free=free, vary={name: "laser"}).table.iloc[0]
    p = stats.chi2.sf(2 * (row["loglik"] - plain["loglik"]), 1)
    rows.append((name, row[name], row[f"{name}:laser"], row[f"{name}:laser_se"], p, row["note"]))
tests = pd.DataFrame(rows, columns=["parameter", "laser off", "effect", "se", "p", "note"])
tests.insert(5, "p_adjusted", nrl.evaluation.holm(tests["p"]))
print("\nEach effect is on its link's scale, and p is from the likelihood ratio:")
print(tests.round(3).to_string(index=False))
