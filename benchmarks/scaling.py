"""Ten times the data, and two cores. Each size runs in a fresh process, on synthetic data."""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile

from _timing import wall_seconds

import neurorl as nrl
from neurorl.io.spreadsheet import write_csv

SIGNALS = {"da_outcome": "outcome"}
FITS = {
    "`fit`": lambda x, **options: nrl.fit(x, "sarsa", **options),
    "`fit` with a signal": lambda x, **options: nrl.fit(x, "sarsa", signals=SIGNALS, **options),
    "`cross_validate`": lambda x, **options: nrl.cross_validate(x, "sarsa", **options),
}
GROWN = {  # the calls for a size, and the smaller size: in trials, or samples
    "subjects": (lambda n: on_trials(n // 5000, 5), 1_000_000),
    "one subject's trials": (lambda n: on_trials(1, n // 1000), 1_000_000),
    "samples": (lambda n: on_samples(n // 8000), 1_000_000),
    "subjects, with a design": (lambda n: with_design(n // 1000), 20_000),
    "timed trials": (lambda n: on_events(n // 50), 1000),
}


def synthetic(n_subjects, n_sessions):
    sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": 1000}
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, **sizes, rng=0)
    return nrl.record(sim, events=["outcome"], rng=1)


def on_trials(*sizes):
    trials = synthetic(*sizes)
    write_csv(trials, "trials.csv")
    return {
        "`read_trials`, a CSV file": lambda: nrl.read_trials("trials.csv"),
        "`simulate` and `record`": lambda: synthetic(*sizes),
        "`replay`": lambda: nrl.replay(trials, "sarsa"),
        **{name: lambda job=job: job(trials) for name, job in list(FITS.items())[:2]},
    }


def with_design(n_subjects):
    times = {"rt": ("diffusion", "cue")}
    sizes = {"n_subjects": n_subjects, "n_sessions": 5}
    trials = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, **sizes, behaviour=times, rng=0).trials
    trials["laser"] = trials["trial"] % 5 == 0
    return {
        "`cross_validate`": lambda: nrl.cross_validate(trials, "sarsa"),
        "`Fit.effects`": lambda: nrl.fit(trials, "sarsa", vary={"alpha": "laser"}).effects,
        "`fit` with a diffusion": lambda: nrl.fit(trials, "sarsa", behaviour=times),
        "`sample`, one chain": lambda: nrl.sample(trials, "sarsa", chains=1),
    }


def on_events(n_sessions):
    task = nrl.task("events", design="degradation")
    sim = nrl.simulate(task, "td_context", n_sessions=n_sessions, n_trials=50, rng=0)
    table, options = nrl.record(sim, events=["all"], rng=1), {"signals": {"da_all": "all"}}
    return {
        f"`fit`, `{name}`": lambda name=name: nrl.fit(table, name, task="events", **options)
        for name in ("td_context", "anccr")
    }


def on_samples(n_trials):
    """A trial lasts 8 s, at 1 kHz."""
    trials = nrl.record(nrl.simulate("bandit", "sarsa", n_trials=n_trials, rng=0), rng=1)
    raw, events = nrl.recordings.synthetic_photometry(trials, rate=1000, rng=2)[0]
    return {
        "`preprocess` and `responses`": lambda: nrl.recordings.responses(
            nrl.recordings.preprocess(raw), events
        )
    }


def measure(grown, size):
    """Each call's first time and best of three, and the growth in peak memory (1 MB at least)."""
    make, smaller = GROWN[grown]
    for job in make(min(smaller // 4, 20_000)).values():
        job()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    jobs = make(int(size))
    times = {name: [wall_seconds(job) for _ in range(3)] for name, job in jobs.items()}
    megabytes = max((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024, 1.0)
    found = {f"{name}, s": (min(x), x[0]) for name, x in times.items()}
    print(json.dumps(found | {"peak memory, MB": (megabytes, megabytes)}))


def growth():
    print("| Call | Grown in | From | At that size | At ten times it | Ratio | Of first calls |")
    print("|---|---|---|---|---|---|---|")
    for grown, (_, size) in GROWN.items():
        calls = ([sys.executable, __file__, grown, str(n)] for n in (size, 10 * size))
        small, large = (json.loads(subprocess.check_output(call)) for call in calls)
        for name, (least, first) in small.items():
            ratios = f"{large[name][0] / least:.1f} | {large[name][1] / first:.1f}"
            costs = f"{least:.3g} | {large[name][0]:.4g}"
            print(f"| {name} | {grown} | {size:,} | {costs} | {ratios} |", flush=True)


def cores():
    print(
        "\n| Call, on 40 subjects x 10,000 trials | One core, s | Two | Gain |\n|---|---|---|---|"
    )
    trials = synthetic(40, 10)
    for name, job in FITS.items():
        turns = [[wall_seconds(job, trials, n_jobs=n) for n in (1, 2)] for _ in range(3)]
        one, two = map(min, zip(*turns, strict=True))
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            measure(*sys.argv[1:])
    else:
        growth()
        cores()
