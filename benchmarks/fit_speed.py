"""Whole public calls beside the fastest hand-written code, and cpm if it is installed. One core."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import contextlib
import importlib.util
import io

import _hand_fit as hand
import numpy as np
from _timing import cpu_seconds

import neurorl as nrl

REPEATS = 5
# The job, its subjects and their trials. The first two are the baseline's own.
SIZES = [
    ("A", 200, 500),
    ("B", 20, 5000),
    ("A", 200, 150),
    ("A", 50, 2000),
    ("A", 5, 20_000),
    ("B", 30, 700),
    ("B", 4, 25_000),
]


class Mine(nrl.Learner):
    def preference(p, m, state, action):
        return p.beta * m.q[state, action]

    def learn(p, m, step):
        prediction = m.q[step.state, step.action]
        rpe = step.reward + p.gamma * nrl.best(m.q, step.next_state, step.next_options) - prediction
        nrl.update(p, m.q, step, rpe)
        return prediction, rpe


def race(repeats=REPEATS, **jobs):
    """Each job's result and least CPU time. They take turns, so that noise falls on all alike."""
    results, seconds = {name: job() for name, job in jobs.items()}, dict.fromkeys(jobs, np.inf)
    for _ in range(repeats):
        for name, job in jobs.items():
            seconds[name] = min(seconds[name], cpu_seconds(job))
    return results, seconds


def with_cpm(trials):
    from cpm.applications.reinforcement_learning import RLRW
    from cpm.optimisation import FminBound
    from cpm.optimisation.minimise import LogLikelihood

    table = trials.assign(arm_0=1, arm_1=2, reward_0=trials["reward"], reward_1=trials["reward"])
    table = table.assign(
        ppt=trials["subject"], response=trials["choice"], observed=trials["choice"]
    )
    table = table.drop(columns=["subject", "choice", "reward"])
    with contextlib.redirect_stdout(io.StringIO()):
        fit = FminBound(
            model=RLRW(table[table["ppt"] == 0], 2, [[0.5, 0, 1], [5, 0, 20]]),
            data=table.groupby("ppt"),
            minimisation=LogLikelihood.bernoulli,
            number_of_starts=10,
            approx_grad=True,
            hessian="finite_differences",
        )
        fit.optimise()
    return -fit.export()["fun"].to_numpy()


def row(label, peer, results, seconds, n, ours="ours"):
    print(
        f"| {label} | {peer} | {1e3 * seconds[peer] / n:.3g} | {1e3 * seconds[ours] / n:.3g} | "
        f"{seconds[peer] / seconds[ours]:.1f} | {np.min(results[ours] - results[peer]):.0e} |"
    )


def loglik(trials, learner, **options):
    return nrl.fit(trials, learner, **options).table["loglik"].to_numpy()


def fits(job, n_subjects, n_trials, rng):
    is_own_size = (job, n_subjects, n_trials) in SIZES[:2]
    hand.JOBS[job] |= {"n_subjects": n_subjects, "n_trials": n_trials}
    label = f"{job}, {n_subjects} x {n_trials:,}"
    trials, free = hand.make_trials(job, rng), hand.JOBS[job]["free"]
    found = race(
        hand=lambda: hand.fit(job, trials, np.random.default_rng(0)),
        ours=lambda: loglik(trials, "q_learning", free=free),
        own=lambda: loglik(trials, Mine, free=free),
    )
    row(label, "hand", *found, n_subjects)
    if is_own_size:
        row(f"{label}, a user's rule", "hand", *found, n_subjects, ours="own")
    if is_own_size and job == "A" and importlib.util.find_spec("cpm"):
        found = race(  # cpm's values start at 0.5
            1,
            cpm=lambda: with_cpm(trials),
            ours=lambda: loglik(trials, "q_learning", fixed={"q0": 0.5}),
        )
        row(label, "cpm", *found, n_subjects)


def simulations(rng, n_subjects=100, n_trials=5000):
    x, sizes = np.array([0.3, 4, 0.3, 0, 0]), {"n_subjects": n_subjects, "n_trials": n_trials}

    def ours(**options):
        params = {"alpha": 0.3, "beta": 4}
        return nrl.simulate("bandit", "q_learning", params, **sizes, **options, rng=rng)

    seconds = race(
        hand=lambda: [hand.simulate(x, rng.random((n_trials, 2))) for _ in range(n_subjects)],
        returns=lambda: ours(keep_steps=False),
        call=ours,
        steps=lambda: ours().steps,
    )[1]
    rates = {name: n_subjects * n_trials / 1e6 / x for name, x in seconds.items()}
    print("\n| Simulation | Million trials a second | Against by hand |\n|---|---|---|")
    labels = {
        "hand": "by hand",
        "returns": "`simulate(..., keep_steps=False)`",
        "call": "`simulate`",
        "steps": "`simulate(...).steps`",
    }
    for name, label in labels.items():
        print(f"| {label} | {rates[name]:.1f} | {rates[name] / rates['hand']:.2f} |")


if __name__ == "__main__":
    generator = np.random.default_rng(2027)
    print("| Job | Peer | Its ms a subject | Ours | Times as fast | Our worst loglik less its |")
    print("|---|---|---|---|---|---|")
    for size in SIZES:
        fits(*size, generator)
    simulations(generator)
