"""Do choices and dopamine follow values that are weighted by confidence?

Data: five mice of Lak et al. 2020, as `Lak20_dopamine_data.csv` in
https://github.com/sjgershm/dopamine-complexity (Gershman & Lak).

    python fits/lak2020_confidence.py Lak20_dopamine_data.csv
"""

import sys

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
trials = nrl.read_trials(
    sys.argv[1], {"subject": "animal", "choice": "action", "reward": "outcome"}
)

for learner in ("confidence", "q_learning"):
    fit = nrl.fit(trials, learner, task="graded")
    print(f"{fit}\nSummed log-likelihood: {fit.table['loglik'].sum():.1f}\n")

signals = {"outcomeresponse": "outcome"}
print(nrl.analyse(trials, task="graded", signals=signals, readout="mixture", n_jobs=-1))
