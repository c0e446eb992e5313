"""Do people's reaction times follow the values that they learn?

Data: Samuel Gershman, `data_bandit.csv` of https://github.com/sjgershm/RL_DDM.

    python fits/gershman_bandit_rt.py FOLDER

Each person chooses within four pairs of options. The drift of a diffusion follows the difference
between a pair's learnt values.
"""

import sys
from pathlib import Path

import pandas as pd

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
names = {"subj_idx": "subject", "s": "state", "c": "choice", "r": "reward"}
trials = pd.read_csv(Path(sys.argv[1]) / "data_bandit.csv").rename(columns=names)
timed = {"rt": ("diffusion", "cue")}

alone = nrl.fit(trials, "q_learning", hierarchical=True)
joint = nrl.fit(trials, "q_learning", behaviour=timed, hierarchical=True)
print("From the choices alone:", alone.group.round(3), sep="\n")
print("\nWith the reaction times:", joint.group.round(3), sep="\n")

rows = joint.regressors()
gap = (rows["choice_value_2"] - rows["choice_value_1"]).abs()
third = pd.qcut(gap.rank(method="first"), 3, ["close", "between", "far apart"])
by_gap = rows.groupby([third, "subject"], observed=True)["rt"].median().groupby(level=0).mean()
print("\nThe mean of people's median times, where the values are:", by_gap.round(2), sep="\n")
print("", nrl.analyse(trials, "q_learning", behaviour=timed), sep="\n")
