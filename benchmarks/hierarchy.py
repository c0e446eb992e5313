"""Hierarchical fits, contrasts and effects: their errors, and how often they claim too much.

    python benchmarks/hierarchy.py [shrinkage] [coverage] [contrasts] [laser]

The data are synthetic, and made without the package.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import cpu_seconds
from scipy.special import expit

import neurorl as nrl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from plain_bandit import animals, laser_study, play, two_groups

N_STUDIES, N_SLOW_STUDIES = 100, 40


def shrinkage(rng):
    errors, seconds = np.zeros((2, 30, 2))
    for study in range(len(errors)):
        alpha, beta = rng.uniform(0.15, 0.6, (40, 1)), rng.uniform(2, 6, (40, 1))
        trials = play(rng, (40, 100), alpha, beta)
        for k, hierarchical in enumerate((False, True)):
            table = nrl.fit(trials, "q_learning", hierarchical=hierarchical).table
            errors[study, k] = np.sqrt(np.mean((table["alpha"] - alpha[:, 0]) ** 2))
            seconds[study, k] = cpu_seconds(
                nrl.fit, trials, "q_learning", hierarchical=hierarchical
            )
    print("RMSE of alpha, separate and hierarchical: {:.3f}, {:.3f}".format(*errors.mean(0)))
    print(f"Cost in plain fits: {seconds[:, 1].sum() / seconds[:, 0].sum():.1f}")


def coverage(rng):
    print("| Subjects x 100 trials | SD of logit alpha | alpha | beta | Group's alpha |")
    for n, sd in [(6, 0.3), (20, 0.3), (6, 1.0), (20, 1.0)]:
        covered = []
        for _ in range(N_STUDIES):
            z, beta = animals(rng, n, sd)
            fit = nrl.fit(play(rng, (n, 100), expit(z), beta), "q_learning", hierarchical=True)
            table, group = fit.table, fit.group.iloc[0]
            own = [
                (abs(table[name] - true[:, 0]) <= 1.96 * table[f"{name}_se"]).mean()
                for name, true in {"alpha": expit(z), "beta": beta}.items()
            ]
            covered.append([*own, abs(group["mean"] + 0.7) <= 1.96 * group["mean_se"]])
        print("| {} | {} | {:.0%} | {:.0%} | {:.0%} |".format(n, sd, *np.mean(covered, axis=0)))


def contrasts(rng):
    changes = [{}, {"stickiness": 1.0}, {"epsilon": 0.2}, {"log_beta": -0.7}, {"logit_alpha": 1.0}]
    rates = {}
    for change in changes:
        p = [
            nrl.contrast(two_groups(rng, 12, 500, **change), "q_learning", "drug")
            .set_index("parameter")["p"]
            .lt(0.05)
            for _ in range(N_SLOW_STUDIES)
        ]
        rates[str(change)] = pd.DataFrame(p).mean()
    print("Share of studies of 2 x 12 animals x 500 trials with p < 0.05:")
    print(pd.DataFrame(rates).T.to_string())


def laser(rng):
    print("| 12 animals x 1,000 trials | p < 0.05 | Interval covers |")
    cases = {
        "halves alpha": {"factor": 0.5},
        "does nothing": {},
        "adds 1 to stickiness": {"stickiness": 1.0},
        "adds 1 to the next trial's stickiness": {"stickiness": 1.0, "lag": 1},
    }
    for name, case in cases.items():
        results = []
        for _ in range(N_SLOW_STUDIES):
            trials, true = laser_study(rng, **case)
            (row,) = nrl.fit(trials, "q_learning", vary={"alpha": "laser"}).effects.itertuples()
            results.append((row.p < 0.05, row.low < true < row.high))
        print("| The laser {} | {:.0%} | {:.0%} |".format(name, *np.mean(results, axis=0)))
    trials = laser_study(rng, 0.5, shape=(200, 500))[0]
    plain, varied = np.min(
        [
            [cpu_seconds(nrl.fit, trials, "q_learning", vary=x) for x in ({}, {"alpha": "laser"})]
            for _ in range(5)
        ],
        axis=0,
    )
    print(f"A fit of 200 x 500 trials with one term costs {varied / plain:.2f} plain ones.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (shrinkage, coverage, contrasts, laser)}
    for name in sys.argv[1:] or parts:
        parts[name](np.random.default_rng(1))
