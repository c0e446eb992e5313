"""Synthetic photometry at 1 kHz from a CSV file to per-trial responses, in fresh processes."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARY = """
from neurorl.recordings import preprocess, responses
responses(preprocess("raw.csv"), "events.csv")
"""
# The usual lab script: filter, fit a double exponential to every sample, regress, and loop.
BY_HAND = """
import numpy as np, pandas as pd
from scipy import optimize, signal
raw, events = pd.read_csv("raw.csv"), pd.read_csv("events.csv")
t, flat = raw["time"].to_numpy(), []
curve = lambda t, c, a, b, fast, slow: c + a * np.exp(-t / fast) + b * np.exp(-t / slow)
for name in ("signal", "control"):
    y = signal.filtfilt(*signal.butter(2, 10, fs=1000), raw[name])
    start = [y.max() / 2, y.max() / 4, y.max() / 4, 300, 3000]
    flat.append(y - curve(t, *optimize.curve_fit(curve, t, y, start, maxfev=9999)[0]))
y = flat[0] - np.polyval(np.polyfit(flat[1], flat[0], 1), flat[1])
[y[k : k + 1000].mean() - y[k - 1000 : k].mean() for k in np.searchsorted(t, events["time"])]
"""
MAKE = """
import sys, neurorl as nrl
sim = nrl.simulate("bandit", "sarsa", n_trials=int(sys.argv[1]), rng=0)
raw, events = nrl.recordings.synthetic_photometry(nrl.record(sim, rng=0), rate=1000, rng=0)[0]
raw.round(6).to_csv("raw.csv", index=False)
events.to_csv("events.csv", index=False)
"""
DOORS = {
    "library": ["-c", LIBRARY],
    "`neurorl extract`": [
        "-m",
        "neurorl",
        "extract",
        "raw.csv",
        "--events",
        "events.csv",
        "--out",
        "out",
    ],
    "by hand": ["-c", BY_HAND],
}


def cost(arguments, folder):
    """CPU seconds and peak megabytes, imports included."""
    process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / per_megabyte


print(f"| Recording | {' | '.join(DOORS)} |\n|{'---|' * (1 + len(DOORS))}")
for name, n_trials in {"6 minutes": 43, "1 hour": 448}.items():
    with tempfile.TemporaryDirectory() as folder:
        cost(["-c", MAKE, str(n_trials)], folder)
        cells = ["{:.1f} s, {:.0f} MB".format(*cost(x, folder)) for x in DOORS.values()]
        size = (Path(folder) / "raw.csv").stat().st_size / 1e6
        print(f"| {name} ({size:.0f} MB) | {' | '.join(cells)} |", flush=True)
