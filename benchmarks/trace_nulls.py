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
from neurorl.analysis.ranking import conclude_from_scores
from neurorl.fitting.study import FitOptions, Study
from neurorl.fitting.trace_scores import score_traces


class Random(nrl.Learner):
    inputs = ["number"]

    def learn(p, m, step):
        return 0.0, step.number


folder = Path(os.environ["NEURORL_REFERENCE_DATA"]) / "data/akam_raw_dlight"
cleaned = nrl.recordings.preprocess(folder / "signal.csv.gz")
events = pd.read_csv(folder / "events.csv").assign(reward=1.0)
table = nrl.recordings.with_trace(cleaned, events).assign(number=0.0)
n_tries, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 400, np.random.default_rng(0)
# The steps of `analyse`, apart, since the baseline is most of its cost and is always the same.
study = Study(table, Random, FitOptions(task="events", signals={"dff": "trace"}, sign="any"))
(model,), at_event = study.models.values(), study.data.table["event"].notna().to_numpy()

for kind in ("independent", "slow"):
    n_credited = 0
    for _ in range(n_tries):
        numbers = rng.normal(size=len(events))
        model.design.inputs[at_event, 0] = numbers.cumsum() if kind == "slow" else numbers
        scores = score_traces(study, "rpe").beyond_shape
        n_credited += conclude_from_scores(scores, "dff").learns.answer == "yes"
    print(f"{kind}: credited in {n_credited} of {n_tries} tries", flush=True)
