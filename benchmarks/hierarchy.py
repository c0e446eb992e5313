"""Hierarchical fits, contrasts and effects: their errors, and how often they claim too much.

    python benchmarks/hierarchy.py [shrinkage] [coverage] [contrasts] [laser] [cost] [units]

The data are synthetic, and made without the package.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import cpu_seconds
from scipy.special import expit

import neurorl as nrl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from plain_bandit import animals, laser_study, neurons, play, two_groups

N_STUDIES, N_SLOW_STUDIES, N_SLOWEST_STUDIES = 100, 40, 20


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


def cost(rng):
    formulas = {}, {"alpha": "laser"}
    print("| Subjects x trials | A fit with one two-level term, in plain fits |\n|---|---|")
    for shape in [(1, 1000), (12, 1000), (200, 500), (8, 20_000)]:
        trials = laser_study(rng, 0.5, shape=shape)[0]
        seconds = [
            [cpu_seconds(nrl.fit, trials, "q_learning", vary=x) for x in formulas] for _ in range(5)
        ]
        plain, varied = np.min(seconds, axis=0)
        print(f"| {shape[0]} x {shape[1]:,} | {varied / plain:.2f} |")


def units(rng):
    """Four animals x 200 trials. An animal's neurons share its quirks, and half of a slow noise."""
    shape, rate, claims = (4, 200), {"signals": {"rate": "outcome"}}, []
    for _ in range(N_SLOWEST_STUDIES):
        # On average over animals, no expectation is subtracted and the laser does nothing.
        (z, beta), laser = animals(rng, 4), rng.random(shape) < 0.3
        alpha = expit(z + laser * rng.normal(0, 0.5, (4, 1)))
        trials = play(rng, shape, alpha, beta, laser=laser)
        reward, rpe = trials["reward"].to_numpy(), trials["rpe"].to_numpy()
        gains, quirk = rng.uniform(0.5, 1.5, (10, 1)), rng.normal(0, 0.3, 4).repeat(shape[1])
        of_reward = neurons(rng, trials, gains * (reward + quirk * (reward - rpe)), 0.5)
        of_error, row = neurons(rng, trials, gains * rpe, 0.5), {}
        for n in (1, 10):
            first, second = (x[x["neuron"] < n] for x in (of_reward, of_error))
            options = rate | {"unit": "neuron", "readout": "rpe"}
            answers = nrl.analyse(first, "sarsa", **options, habits=False).conclusions
            row["analyse", 4 * n] = answers["rpe"][0] == "yes"
            options |= {"vary": {"alpha": "laser"}, "fixed": {"stickiness": 0, "epsilon": 0}}
            row["effects", 4 * n] = nrl.fit(second, "sarsa", **options).effects["p"][0] < 0.05
            posterior = nrl.sample(second, "sarsa", **options, chains=1, draws=400, thin=1)
            row["sample", 4 * n] = posterior.effects["p"][0] < 0.05
        posing = second.assign(subject=10 * second["subject"] + second["neuron"])
        effects = nrl.fit(posing, "sarsa", **options | {"unit": None}).effects
        claims.append(row | {("effects, as if animals", 40): effects["p"][0] < 0.05})
    print(f"False claims in {N_SLOWEST_STUDIES} studies, by call and by the number of neurons:")
    print(pd.DataFrame(claims).sum().sort_index().to_string())


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The chains have NOT")  # one interval needs few draws
    parts = {part.__name__: part for part in (shrinkage, coverage, contrasts, laser, cost, units)}
    for name in sys.argv[1:] or parts:
        parts[name](np.random.default_rng(1))
