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
GROWN = {  # in millions of trials or samples
    "subjects": lambda millions: on_trials(int(200 * millions), 5),
    "one subject's trials": lambda millions: on_trials(1, int(1000 * millions)),
    "samples": lambda millions: on_samples(int(125 * millions)),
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
        **{name: lambda job=job: job(trials) for name, job in FITS.items()},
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


def measure(grown, millions):
    """Each call's first time and best of three, and the growth in peak memory."""
    for job in GROWN[grown](0.02).values():
        job()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    jobs = GROWN[grown](int(millions))
    times = {name: [wall_seconds(job) for _ in range(3)] for name, job in jobs.items()}
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    found = {f"{name}, s": (min(x), x[0]) for name, x in times.items()}
    print(json.dumps(found | {"peak memory, MB": (megabytes, megabytes)}))


def growth():
    print("| Call | Grown in | 1 million | 10 million | Ratio | Of first calls |")
    print("|---|---|---|---|---|---|")
    for grown in GROWN:
        calls = ([sys.executable, __file__, grown, millions] for millions in ("1", "10"))
        small, large = (json.loads(subprocess.check_output(call)) for call in calls)
        for name, (least, first) in small.items():
            ratios = f"{large[name][0] / least:.1f} | {large[name][1] / first:.1f}"
            print(
                f"| {name} | {grown} | {least:.3g} | {large[name][0]:.4g} | {ratios} |", flush=True
            )


def cores():
    print(
        "\n| Call, on 100 subjects x 20,000 trials | One core, s | Two | Gain |\n|---|---|---|---|"
    )
    trials = synthetic(100, 20)
    for name, job in FITS.items():
        turns = [[wall_seconds(job, trials, n_jobs=n) for n in (1, 2)] for _ in range(5)]
        one, two = map(min, zip(*turns, strict=True))
        print(f"| {name} | {one:.2f} | {two:.2f} | {one / two:.2f} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            measure(*sys.argv[1:])
    else:
        growth()
        cores()
