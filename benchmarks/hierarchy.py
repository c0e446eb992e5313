"""Hierarchical fits: their error, their cost, and the false positives of contrasts. Synthetic."""

import time

import numpy as np

import neurorl as nrl

N_DATASETS, N_CONTRASTS = 30, 400


def group(rng, n_subjects=40):
    params = {"alpha": rng.uniform(0.15, 0.6, n_subjects), "beta": rng.uniform(2, 6, n_subjects)}
    return nrl.simulate(
        "bandit", "q_learning", params, n_subjects=n_subjects, n_trials=100, rng=rng
    )


def main():
    rng, errors, seconds = np.random.default_rng(0), [], []
    nrl.fit(group(rng).trials, "q_learning", hierarchical=True)
    for _ in range(N_DATASETS):
        sim = group(rng)
        for hierarchical in (False, True):
            began = time.process_time()
            fit = nrl.fit(sim.trials, "q_learning", hierarchical=hierarchical)
            seconds.append(time.process_time() - began)
            errors.append(np.sqrt(np.mean((fit.table["alpha"] - sim.params["alpha"]) ** 2)))
    errors, seconds = (np.reshape(x, (-1, 2)) for x in (errors, seconds))
    saved = 1 - errors[:, 1] / errors[:, 0]
    p = []
    for _ in range(N_CONTRASTS):
        trials = group(rng).trials
        p.append(nrl.contrast(trials.assign(drug=trials["subject"] % 2), "q_learning", "drug")["p"])
    rejected = np.mean(np.less(p, 0.05), axis=0)
    print("| 40 subjects x 100 trials | |\n|---|---|")
    print("| RMSE of alpha, separate and hierarchical | {:.3f}, {:.3f} |".format(*errors.mean(0)))
    print(
        f"| Error saved: mean, and least of {N_DATASETS} | {saved.mean():.0%}, {saved.min():.0%} |"
    )
    print(f"| Cost in plain fits | {seconds[:, 1].sum() / seconds[:, 0].sum():.1f} |")
    print(
        f"| False contrasts of {N_CONTRASTS}: alpha, beta | {rejected[0]:.1%}, {rejected[1]:.1%} |"
    )


if __name__ == "__main__":
    main()
