"""Ten times the data, and two cores. Each size runs in a fresh process, on synthetic trials."""

import resource
import subprocess
import sys
import time

import neurorl as nrl

SIGNALS = {"da_outcome": "outcome"}
JOBS = {
    "`replay`": lambda x, **_: nrl.replay(x, "sarsa"),
    "`fit`": lambda x, **options: nrl.fit(x, "sarsa", **options),
    "`fit` with a signal": lambda x, **options: nrl.fit(x, "sarsa", signals=SIGNALS, **options),
    "`cross_validate`": lambda x, **options: nrl.cross_validate(x, "sarsa", **options),
}
SHAPES = {"subjects": [(200, 5), (2000, 5)], "one subject's trials": [(1, 1000), (1, 10_000)]}


def synthetic(n_subjects, n_sessions):
    sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": 1000}
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, **sizes, rng=0)
    return nrl.record(sim, events=["outcome"], rng=1)


def seconds(job, *arguments, **options):
    began = time.perf_counter()
    job(*arguments, **options)
    return time.perf_counter() - began


def measure(n_subjects, n_sessions):
    small = synthetic(2, 2)
    for job in JOBS.values():
        job(small)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    made, trials = seconds(synthetic, n_subjects, n_sessions), synthetic(n_subjects, n_sessions)
    times = [seconds(job, trials) for job in JOBS.values()]
    print(made, *times, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024)


def main():
    print("| Call | Grown in | 1 M trials | 10 M trials | Ratio |\n|---|---|---|---|---|")
    for grown, shapes in SHAPES.items():
        lines = [subprocess.check_output([sys.executable, __file__, *map(str, x)]) for x in shapes]
        names = [f"{name}, s" for name in ["`simulate` and `record`", *JOBS]] + ["peak memory, MB"]
        for name, small, large in zip(names, *(map(float, x.split()) for x in lines), strict=True):
            print(f"| {name} | {grown} | {small:.3g} | {large:.4g} | {large / small:.1f} |")
    print(
        "\n| Call, on 100 subjects x 20,000 trials | One core, s | Two | Gain |\n|---|---|---|---|"
    )
    trials = synthetic(100, 20)
    for name, job in list(JOBS.items())[1:]:
        one, two = (min(seconds(job, trials, n_jobs=n) for _ in range(3)) for n in (1, 2))
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |")


if __name__ == "__main__":
    measure(*map(int, sys.argv[1:])) if sys.argv[1:] else main()
