"""How often the conclusion on licks and times is wrong, and whether a diffusion's fit is biased.

    python benchmarks/behaviour.py [conclusions] [diffusion]

The data are synthetic, and made without the package.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.polynomial.legendre import legvander

import neurorl as nrl
from neurorl.analysis.ranking import conclude_from_scores

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from plain_behaviour import behaviour_study, diffusing_learners

# Sessions and trials of an animal, and how many animals are scored
SIZES = [(1, 100, 60), (1, 400, 40), (3, 400, 20)]
# The partial correlation of the behaviour with value, and whether the animals are troubled
CASES = [(0.0, True), (0.1, False), (0.1, True), (0.2, True)]
N_STUDIES, N_ANIMALS = 60, 10


def strength_for(rng, kind, correlation, troubled):
    """That gives this correlation with the true value, in a session of 400 without its drift."""
    trials = behaviour_study(rng, kind, (100, 400), 1.0, troubled)[0]
    x = -trials["gap"].abs() if kind == "diffusion" else trials["value"]
    y = np.sqrt(trials["y"] + 3 / 8) if kind == "counts" else np.log(trials["y"])
    drift = np.linalg.qr(legvander(np.linspace(-1, 1, 400), 9))[0]
    rows = np.reshape([x, y], (2, 100, 400))
    at_one = abs(np.corrcoef((rows - rows @ drift @ drift.T).reshape(2, -1))[0, 1])
    return correlation / np.sqrt(1 - correlation**2) * np.sqrt(1 - at_one**2) / at_one


def scored_animals(rng):
    for kind in ("counts", "latency", "diffusion"):
        for correlation, troubled in CASES:
            strength = strength_for(rng, kind, correlation, troubled) if correlation else 0
            for n_sessions, n_trials, n in SIZES:
                shape = n * n_sessions, n_trials
                trials, options = behaviour_study(rng, kind, shape, strength, troubled)
                number = trials["subject"] - trials["subject"].min()
                trials["subject"], trials["session"] = divmod(number, n_sessions)
                scores = nrl.cross_validate(trials, **options).query("target == 'y'")
                yield (kind, correlation, troubled, n_sessions * n_trials), scores


def conclusions(rng, scored=None):
    """An animal's scores do not depend on the others', so studies are drawn from one pool."""
    print(f"| Kind | r | Troubled | Trials | Of {N_ANIMALS} animals: yes | no | The whole pool |")
    for case, scores in scored or scored_animals(rng):
        pool = scores["subject"].unique()
        studies = [rng.choice(pool, N_ANIMALS, replace=False) for _ in range(N_STUDIES)]
        *answers, of_all = [
            conclude_from_scores(scores[scores["subject"].isin(x)], "y").learns.answer
            for x in [*studies, pool]
        ]
        shares = (f"{answers.count(x) / N_STUDIES:.0%}" for x in ("yes", "no"))
        print("", *case, *shares, of_all, "", sep=" | ", flush=True)


def diffusion(rng):
    """Of 100 subjects x 500 trials each. With strays, 2% of the times are uniform."""
    true = {"alpha": 0.3, "beta": 4.0, "rt_bound": 1.6, "rt_non_decision": 0.25}
    for start, strays in [(0.5, 0.0), (0.5, 0.02), (0.7, 0.02)]:
        trials = diffusing_learners(rng, (100, 500), start)
        longest = trials.groupby("subject")["rt"].transform("max")
        trials["rt"] = trials["rt"].mask(rng.random(len(trials)) < strays, rng.uniform(0, longest))
        table = nrl.fit(trials, "sarsa", behaviour={"rt": ("diffusion", "cue")}).table
        truth = pd.Series(true | {"rt_start": start})
        estimates, errors = table[truth.index], table[truth.index + "_se"].to_numpy()
        rows = {"true": truth, "mean": estimates.mean(), "its error": estimates.sem()}
        rows["95% covers"] = (abs(estimates - truth) < 1.96 * errors).mean()
        print(f"Strays: {strays:.0%}", pd.DataFrame(rows).T.round(3), sep="\n", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "There is too little to score")
    parts = {part.__name__: part for part in (conclusions, diffusion)}
    for name in sys.argv[1:] or parts:
        parts[name](np.random.default_rng(0))
