"""Error rates of the tests at α = 5%, and model selection as subjects grow, on synthetic data."""

import warnings

import numpy as np
import pandas as pd

from neurorl import evaluation as ev

rng = np.random.default_rng(0)


def adastop_errs(means, draw=rng.normal):
    """Whether any pair with equal means is called different."""
    test = ev.AdaStop(range(len(means)), n_paths=2000, rng=rng)
    while test.needed:
        test.update({name: means[name] + draw(size=test.n) for name in test.needed})
    decided = (row for row in test.table.itertuples() if row.decision in ("larger", "smaller"))
    return any(means[row.a] == means[row.b] for row in decided)


def curves_err():
    walks = {name: rng.normal(size=(8, 1, 50)).cumsum(axis=2) for name in "abc"}
    return ev.curve_tests(walks, rng=rng)["better"].notna().any()


def tasks_err(n_tasks, spreads):
    scores = {k: rng.normal(0, spread, (5, n_tasks)) for k, spread in enumerate(spreads)}
    return ev.probability_of_improvement(scores, n_resamples=100)["better"].notna().any()


def error_rates():
    cases = {
        "AdaStop, 2 algorithms": (4000, lambda: adastop_errs([0, 0])),
        "AdaStop, 2, log-normal": (4000, lambda: adastop_errs([0, 0], rng.lognormal)),
        "AdaStop, 4": (4000, lambda: adastop_errs([0] * 4)),
        "AdaStop, 6": (2000, lambda: adastop_errs([0] * 6)),
        "AdaStop, 4 in two distinct pairs": (4000, lambda: adastop_errs([0, 0, 3, 3])),
        "Along training, 3 algorithms x 8 runs x 50 steps": (1000, curves_err),
        "Across 5 tasks, 3 algorithms x 5 runs": (2000, lambda: tasks_err(5, [1, 1, 1])),
        "Across 26 tasks, 2 x 5 runs": (2000, lambda: tasks_err(26, [1, 1])),
        "Across 26 tasks, 2 x 5 runs, SDs 1 and 4": (2000, lambda: tasks_err(26, [1, 4])),
    }
    rows = []
    for name, (n, errs) in cases.items():
        rate = np.mean([errs() for _ in range(n)])
        rows.append(
            (name, f"{n:,}", f"{100 * rate:.1f} ± {100 * (rate * (1 - rate) / n) ** 0.5:.1f}")
        )
    return pd.DataFrame(
        rows, columns=["No true difference", "Experiments", "Any false positive, %"]
    )


def selection(frequencies=(0.2, 0.5, 0.3)):
    rows = []
    for n in (20, 100, 1000, 10_000):
        right, errors = [], []
        for _ in range(100 if n <= 1000 else 20):
            own = rng.choice(3, n, p=frequencies)[:, None] == np.arange(3)
            # A log likelihood ratio with variance s² has a mean of s² when its model is true.
            evidence = rng.normal(9 * own, 3) - rng.uniform(100, 5000, (n, 1))
            table = pd.DataFrame(evidence).rename_axis("subject").reset_index()
            found = ev.model_selection(table.melt("subject", var_name="model", value_name="score"))
            right.append(found["protected_exceedance"].idxmax() == np.argmax(frequencies))
            errors.append(np.abs(found["frequency"].to_numpy() - frequencies).mean())
        rows.append((f"{n:,}", f"{sum(right)} of {len(right)}", np.mean(errors)))
    return pd.DataFrame(
        rows, columns=["Subjects", "Most frequent found", "Mean error of frequency"]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", ev.EvaluationWarning)
    print(ev.to_markdown(error_rates()))
    print(ev.to_markdown(selection(), 2))
