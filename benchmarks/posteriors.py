"""Is `sample` right, and how fast?

    python benchmarks/posteriors.py [stan_c] [stan_d] [thousand] [kool]
                                    [small] [even] [medium] [large] [large_five]

The second row are calibrations. `stan` and `kool` need the folder that NEURORL_REFERENCE_DATA
names, and `stan` needs cmdstanpy, CmdStan and ArviZ. The other data are synthetic, and made without
the package.
"""

import os
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import neurorl as nrl

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from plain_bandit import animals, calibration_ranks, play

# Subjects, model, studies, and the sweeps for each of a chain's 400 draws
CALIBRATIONS = {
    "small": [(6, model, 100, 1) for model in ("choices", "signal", "five", "slow", "neurons")],
    "even": [(6, "even", 200, 1)],
    "medium": [(40, model, 50, 1) for model in ("choices", "signal", "slow")]
    + [(40, "five", 25, 6)],
    "large": [(300, "signal", 30, 1), (300, "choices", 30, 2)],
    "large_five": [(300, "five", 6, 12)],
}


def timed_sample(*arguments, **options):
    began = time.process_time()
    posterior = nrl.sample(*arguments, **options)
    return posterior, time.process_time() - began


def stan(job, rng):
    import arviz

    arviz.Numba.disable_numba()  # its error of an SD fails with NumPy 2.4

    sys.path.append(os.environ["NEURORL_REFERENCE_DATA"] + "/baselines")
    import stan_fit

    sd = stats.halfnorm(0, 1)
    priors = {"alpha": (stats.norm(0, 1.5), sd), "beta": (stats.norm(1, 1.5), sd)}
    nrl.sample(stan_fit.make_trials(4, 100, rng), "q_learning")  # neither is charged for compiling
    trials = stan_fit.make_trials(*stan_fit.JOBS[job], np.random.default_rng(0))
    theirs, their_seconds = stan_fit.sample(trials)
    ours, seconds = timed_sample(trials, "q_learning", group_priors=priors)
    rates = stan_fit.least_ess(ours.draws) / seconds, stan_fit.least_ess(theirs) / their_seconds
    print("- **{} subjects x {:,} trials:**".format(*stan_fit.JOBS[job]), end=" ")
    print(f"{rates[0]:,.0f} effective draws a CPU second, against Stan's {rates[1]:.1f}.", end=" ")
    print(f"That is {rates[0] / rates[1]:.0f}x.")
    for method, statistic in {"mean": np.mean, "sd": np.std}.items():
        gaps = []
        for name in theirs:
            both = [np.atleast_3d(x[name]).transpose(2, 0, 1) for x in (ours.draws, theirs)]
            for a, b in zip(*both, strict=True):
                error = np.hypot(*(arviz.mcse(x, method=method) for x in (a, b)))
                gaps.append((statistic(a) - statistic(b)) / error)
        rms, most = np.sqrt(np.mean(np.square(gaps))), np.abs(gaps).max()
        print(f"  {len(gaps)} {method}s differ by {rms:.2f} Monte Carlo errors (most {most:.1f}).")


def calibration(cases, rng):
    """Simulation-based calibration (Talts et al. 2018), of the group and of one subject."""
    print("| Subjects | Model | Studies | Least p of uniform ranks, corrected | 90% covers |")
    for n, model, n_studies, thin in cases:
        studies = [calibration_ranks(rng, n, model, thin=thin) for _ in range(n_studies)]
        ranks = pd.DataFrame(studies)
        p = min(stats.kstest(ranks[name], "uniform").pvalue for name in ranks) * ranks.shape[1]
        covers = (abs(ranks - 0.5) < 0.45).mean(axis=None)
        print(f"| {n} | {model} | {n_studies} | {min(p, 1):.2f} | {covers:.0%} |")
        print("  Mean ranks:", ranks.mean().round(2).to_dict())
        print("  Covers:", (abs(ranks - 0.5) < 0.45).mean().round(2).to_dict(), flush=True)


def report(label, posterior, seconds):
    print(f"- **{label}:** {seconds:.0f} CPU s, thin={posterior.thin}. {posterior.convergence()}")


def thousand(rng):
    z, beta = animals(rng, 1000, 0.7, 0.4)
    trials = play(rng, (1000, 100), expit(z), beta)
    report("1,000 subjects x 100 trials", *timed_sample(trials, "q_learning"))


def kool(rng):
    path = Path(os.environ["NEURORL_REFERENCE_DATA"]) / "data/kool2016_two_step/trials.csv"
    posterior, seconds = timed_sample(nrl.read_trials(path), "hybrid", task="two_step")
    report("The hybrid on Kool et al.'s people", posterior, seconds)
    print(posterior)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The chains have NOT")  # calibration needs few draws
    parts = {"stan_c": partial(stan, "C"), "stan_d": partial(stan, "D")}
    parts |= {name: partial(calibration, cases) for name, cases in CALIBRATIONS.items()}
    parts |= {"thousand": thousand, "kool": kool}
    for name in sys.argv[1:] or parts:
        parts[name](np.random.default_rng(0))
