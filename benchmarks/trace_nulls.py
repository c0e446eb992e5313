"""How often is a random regressor credited on a real trace?

    python benchmarks/trace_nulls.py [N_TRIES]

The recording is Akam's dLight session (doi:10.5281/zenodo.10103973), in the folder that
NEURORL_REFERENCE_DATA names. Each try gives every event a random number, as a rule's error. "Slow"
numbers are a random walk, which is the hardest case beside a signal that drifts.
"""

import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import neurorl as nrl


class Random(nrl.Learner):
    inputs = ["number"]

    def learn(p, m, step):
        return 0.0, step.number


folder = Path(os.environ["NEURORL_REFERENCE_DATA"]) / "data/akam_raw_dlight"
cleaned = nrl.recordings.preprocess(folder / "signal.csv.gz")
events = pd.read_csv(folder / "events.csv").assign(reward=1.0)
table = nrl.recordings.with_trace(cleaned, events)
n_tries, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 200, np.random.default_rng(0)

for kind in ("independent", "slow"):
    n_credited = 0
    for _ in range(n_tries):
        numbers = rng.normal(size=len(events))
        table["number"] = 0.0
        table.loc[table["event"].notna(), "number"] = (
            numbers.cumsum() if kind == "slow" else numbers
        )
        found = nrl.analyse(
            table, Random, task="events", signals={"dff": "trace"}, readout="rpe", sign="any"
        )
        n_credited += found.conclusions["learns"][0] == "yes"
    print(f"{kind}: credited in {n_credited} of {n_tries} tries")
