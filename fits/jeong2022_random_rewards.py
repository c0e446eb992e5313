"""Do the responses to random rewards follow ANCCR, TD, or only the interval before them?

Data: experiment 1 of Jeong et al. 2022, Science 378, eabq6740 (DANDI 000351), as tabulated in
`data/lick.rda` of the R package fastFMM (Loewinger et al.).

    python fits/jeong2022_random_rewards.py events.csv

The table has `subject`, `session`, `time`, `event`, `reward`, `iri` and `da_reward`, with a row for
each of a session's first 50 rewards. The other 50 are missing, so they are drawn from the schedule:
they teach, and have no response.
"""

import sys

import numpy as np
import pandas as pd

import neurorl as nrl

N_REWARDS, MEAN_INTERVAL = 100, 12.0
LEARNERS = {
    "anccr": nrl.learner("anccr"),
    "td_csc": nrl.learner("td_csc", until_next_event=True),
    "td_microstimulus": nrl.learner("td_microstimulus"),
}

if len(sys.argv) != 2:
    sys.exit(__doc__)
recorded, rng, sessions = pd.read_csv(sys.argv[1]), np.random.default_rng(0), []
recorded.loc[recorded["trial"] == 1, "da_reward"] = np.nan  # no reward came before it
for (subject, session), rows in recorded.groupby(["subject", "session"]):
    later = rows["time"].max() + np.cumsum(rng.exponential(MEAN_INTERVAL, N_REWARDS - len(rows)))
    drawn = {"subject": subject, "session": session, "time": later, "event": "reward", "reward": 1}
    sessions += [rows, pd.DataFrame(drawn)]
events = pd.concat(sessions, ignore_index=True)

seen = recorded.dropna(subset="da_reward").assign(log_interval=lambda x: np.log(x["iri"]))
print("The interval alone, within sessions:")
print(nrl.recordings.regress(seen, "da_reward", "log_interval").summary.to_string(index=False))
number = N_REWARDS * seen["session"] + seen["trial"]
growth = seen.groupby("subject")["da_reward"].corr(number)
print(f"The response grows with the rewards so far in {(growth > 0).sum()} of {len(growth)} mice.")

# On the task events, the rival and every learner have log(interval).
options = {"task": "events", "signals": {"da_reward": "reward"}, "readout": "rpe", "n_jobs": -1}
for drift, meaning in [("session", "an offset for each session"), ("shared", "one for each mouse")]:
    analysis = nrl.analyse(events, LEARNERS, drift=drift, **options)
    print(f"\nWith {meaning}:\n{analysis}")
    print(analysis.scores.groupby("model")["score"].mean().round(4).to_string())

print(
    "\nEvery one of these learners can make the response rise with the interval, so that rise "
    "favours none.\nOnly ANCCR makes it grow over days, but so would a sensor whose gain rises."
)
