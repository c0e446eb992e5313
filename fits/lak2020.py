"""Does dopamine at the outcome follow a prediction error, and at behaviour's learning rate?

Data: five mice of Lak et al. 2020, as `Lak20_dopamine_data.csv` in
https://github.com/sjgershm/dopamine-complexity (Gershman & Lak).

    python fits/lak2020.py Lak20_dopamine_data.csv
"""

import sys

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
columns = {"subject": "animal", "choice": "action", "state": "stimulus", "reward": "outcome"}
trials = nrl.read_trials(sys.argv[1], columns)
signals = {"outcomeresponse": "outcome"}

print(nrl.fit(trials, "q_learning"), end="\n\n")
for fit_to in ("choices", "both"):
    scores = nrl.cross_validate(trials, "q_learning", signals=signals, fit_to=fit_to)
    means = scores.query("target != 'choices'").groupby("model")["score"].mean()
    print(f"Fitted to {fit_to}:", means.round(3).to_dict())
print(
    "", nrl.compare(scores), nrl.compare_sharing(trials, "q_learning", signals=signals), sep="\n\n"
)
