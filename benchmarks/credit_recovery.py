"""How many steps of synthetic dopamine tell inverse-variance credit from its rivals?

Animals with inverse-variance credit play predator-prey, and their summed RPE is recorded at SNR 1.
Each animal's held-out scores go to figures/credit_recovery.csv, from which the figure is drawn.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import neurorl as nrl

FIGURES = Path(__file__).resolve().parents[1] / "figures"
N_ANIMALS, EPISODE, LENGTHS, BETA = 150, 50, [500, 1000, 1250, 1500, 2000], 10
RULES = {
    name: nrl.learner("modular", credit=name) for name in ("inverse_variance", "fixed", "global")
}


def scores(n_steps, n_scored=N_ANIMALS):
    rng = np.random.default_rng(n_steps)
    size = {"n_subjects": N_ANIMALS, "n_trials": n_steps // EPISODE}
    sim = nrl.simulate("predator_prey", "modular", {"beta": BETA}, **size, rng=rng)
    found = nrl.cross_validate(
        nrl.record(sim, snr=1.0, rng=rng).query(f"subject <= {n_scored}"),
        RULES,
        task="predator_prey",
        signals={"da_outcome": "outcome"},
        readout="rpe",
        n_starts=1,  # twenty times as fast as the default search, at much the same scores
        scale="total",
        habits=False,
        regularise=False,
        n_jobs=1,
    )
    kept = found.query("target == 'da_outcome'").dropna(subset="learner")
    return kept.pivot_table("score", "subject", "model")


def main():
    table = pd.concat({n: scores(n) for n in LENGTHS}, names=["steps"])
    table.to_csv(FIGURES / "credit_recovery.csv", float_format="%.6f")
    sys.path.insert(0, str(FIGURES))
    found = runpy.run_path(str(FIGURES / "credit_recovery.py"))["measure"]()
    print(nrl.evaluation.to_markdown(found["power"].reset_index()))


if __name__ == "__main__":
    main()
