"""Model-based or model-free? People on the two-step task.

Data: Kool, Cushman & Gershman 2016, "When does model-based control pay off?", in
`data/daw paradigm/` of https://github.com/wkool/tradeoffs.

    python fits/kool2016.py FOLDER

FOLDER holds `trials.csv` (subject, trial, choice, state2, choice2, reward) and the authors' fits as
`reference_fits.csv` (subject, model, has_stick, has_resp_stick, their parameters, loglik).
"""

import sys
from pathlib import Path

import pandas as pd

import neurorl as nrl

if len(sys.argv) != 2:
    sys.exit(__doc__)
folder = Path(sys.argv[1])
trials = nrl.read_trials(folder / "trials.csv")
stored = pd.read_csv(folder / "reference_fits.csv")
stored = stored.query("model == 'hybrid' and has_stick == 1 and has_resp_stick == 0")
# The authors multiply stickiness by beta, and we add it to the logit as it is.
stored = stored.assign(lam=stored["lambda"], stickiness=stored["beta"] * stored["stickiness"])
theirs = stored.set_index("subject")["loglik"]

steps = nrl.replay(trials, "hybrid", stored, task="two_step")
error = (steps.groupby("subject")["log_p"].sum() - theirs).abs().max()
print(f"At the authors' parameters, {len(theirs)} log-likelihoods differ by at most {error:.1g}.")

ours = nrl.fit(trials, "hybrid", task="two_step", free=["stickiness"]).table.set_index("subject")
print(f"Our fit is at least as likely for {(ours['loglik'] > theirs - 1e-6).sum()} of them.")
print("Medians:", ours[["alpha", "beta", "lam", "w", "stickiness"]].median().round(2).to_dict())

scores = nrl.cross_validate(trials, ["hybrid", "sarsa"], task="two_step", free=["stickiness"])
print(nrl.compare(scores))
