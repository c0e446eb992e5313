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


def fits(job, rng):
    trials, free = hand.make_trials(job, rng), hand.JOBS[job]["free"]
    found = race(
        hand=lambda: hand.fit(job, trials, np.random.default_rng(0)),
        ours=lambda: loglik(trials, "q_learning", free=free),
        own=lambda: loglik(trials, Mine, free=free),
    )
    row(job, "hand", *found, hand.JOBS[job]["n_subjects"])
    row(f"{job}, a user's rule", "hand", *found, hand.JOBS[job]["n_subjects"], ours="own")
    if job == "A" and importlib.util.find_spec("cpm"):
        found = race(  # cpm's values start at 0.5
            1,
            cpm=lambda: with_cpm(trials),
            ours=lambda: loglik(trials, "q_learning", fixed={"q0": 0.5}),
        )
        row("A", "cpm", *found, hand.JOBS[job]["n_subjects"])


def simulations(rng, n_subjects=100, n_trials=5000):
    x, sizes = np.array([0.3, 4, 0.3, 0, 0]), {"n_subjects": n_subjects, "n_trials": n_trials}

    def ours():
        return nrl.simulate("bandit", "q_learning", {"alpha": 0.3, "beta": 4}, **sizes, rng=rng)

    seconds = race(
        hand=lambda: [hand.simulate(x, rng.random((n_trials, 2))) for _ in range(n_subjects)],
        call=ours,
        steps=lambda: ours().steps,
    )[1]
    rates = {name: n_subjects * n_trials / 1e6 / x for name, x in seconds.items()}
    print("\n| Simulation | M trials/s | M steps/s | Steps, as a share of the hand loop's |")
    print("|---|---|---|---|")
    for name, label, steps in (
        ("hand", "by hand", 1),
        ("call", "`simulate`", 2),
        ("steps", "`simulate(...).steps`", 2),
    ):
        rate = rates[name]
        print(f"| {label} | {rate:.1f} | {steps * rate:.1f} | {steps * rate / rates['hand']:.2f} |")


if __name__ == "__main__":
    generator = np.random.default_rng(2027)
    print("| Job | Peer | Its ms a subject | Ours | Times as fast | Our worst loglik less its |")
    print("|---|---|---|---|---|---|")
    for name in hand.JOBS:
        fits(name, generator)
    simulations(generator)
