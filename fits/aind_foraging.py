"""Which rule do foraging mice follow? Fitted straight from NWB files.

Data: Allen Institute for Neural Dynamics, `tests/data/*.nwb` of
https://github.com/AllenNeuralDynamics/aind-dynamic-foraging-basic-analysis (MIT).

    python fits/aind_foraging.py FOLDER

A trial without a response is missed. One with free water teaches, but is not scored as a choice.
"""

import sys
from pathlib import Path

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
trials = nrl.read_trials(Path(sys.argv[1]) / "*.nwb")
counts = trials.assign(missed=trials["choice"].isna()).groupby(["subject", "session"])
print(counts.agg(trials=("trial", "size"), missed=("missed", "sum"), free_water=("forced", "sum")))

print(nrl.fit(trials, "q_learning", free=["forget", "bias"]))

responded = trials[trials.groupby("subject")["choice"].transform("count") > 0]
learners = ["q_learning", "choice_kernel", "pearce_hall", "hidden_state"]
scores = nrl.cross_validate(responded, learners, free=["bias"])
print("\nHeld-out log-likelihood a choice, above chance:")
print(scores.pivot(index="model", columns="subject", values="score").round(3))
