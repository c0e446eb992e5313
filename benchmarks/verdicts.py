"""The verdict's error rates under its defaults, on synthetic studies that neurorl did not make.

    python benchmarks/verdicts.py [FIRST_SEED LAST_SEED] [PART OF A NAME]...

Each judgement is added to results/verdicts.csv, so that an interrupted run carries on.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import neurorl as nrl

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from messy_studies import MESSY  # noqa: E402
from other_studies import OTHERS  # noqa: E402
from studies import STUDIES, judge  # noqa: E402

KEPT = ROOT / "results" / "verdicts.csv"
EVERY = STUDIES | OTHERS | MESSY


def judged(name, seed):
    study = EVERY[name](np.random.default_rng(seed))
    with warnings.catch_warnings(action="ignore"):
        conclusions = nrl.analyse(study.trials, n_jobs=1, **study.options).conclusions
    return pd.DataFrame(judge(study, conclusions)).assign(study=name, seed=seed)


def share(rows, column):
    return f"{rows[column].sum()} of {len(rows)}" if len(rows) else ""


def report(table):
    print("| Study | A true yes found | The opposite | True learner in `best` | Rate within 4/3 |")
    print("|---|---|---|---|---|")
    for name, rows in table.groupby("study", sort=False):
        asked = rows[rows["question"].isin(["rpe", "learns"])]
        cells = [share(asked[asked["owed"]], "right"), share(asked, "wrong")]
        cells += [share(rows[rows["question"] == x], "right") for x in ("best", "alpha")]
        print(f"| `{name}` | {' | '.join(cells)} |")
    nulls = table[table["study"].str.startswith("reward_") & (table["question"] == "rpe")]
    if len(nulls):
        print(f"\n`rpe` is no in the `reward_` studies: {share(nulls, 'right')}")


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:3] or (0, 39))
    names = [x for x in EVERY if any(part in x for part in sys.argv[3:] or [""])]
    KEPT.parent.mkdir(exist_ok=True)
    done = set(pd.read_csv(KEPT).set_index(["study", "seed"]).index) if KEPT.exists() else set()
    jobs = [(x, seed) for seed in range(first, last + 1) for x in names if (x, seed) not in done]
    for rows in Parallel(-1, return_as="generator")(delayed(judged)(*job) for job in jobs):
        rows.to_csv(KEPT, mode="a", header=not KEPT.exists(), index=False)
    kept = pd.read_csv(KEPT)
    report(kept[kept["study"].isin(names) & kept["seed"].between(first, last)])
