"""Wall time of each feature through the command line and the library, cold and warm.

Cold means an empty cache of compiled code. NEURORL_REFERENCE_DATA adds the real data sets.
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from _timing import wall_seconds

import neurorl as nrl

SIGNALS = {"da_cue": "cue", "da_outcome": "outcome"}
ROOT, REFERENCE = Path(__file__).parent.parent, os.environ.get("NEURORL_REFERENCE_DATA")
NEURORL = [sys.executable, "-m", "neurorl"]


def synthetic(n_subjects, n_sessions):
    sim = nrl.simulate(
        "bandit", "sarsa", {"alpha": 0.3}, n_subjects=n_subjects, n_sessions=n_sessions, rng=0
    )
    return nrl.record(sim, rng=1)


def scores(n_tasks, n_runs):
    keys = [list("abcdef"), range(n_tasks), range(n_runs)]
    table = pd.MultiIndex.from_product(keys, names=["algorithm", "task", "run"]).to_frame(
        index=False
    )
    return table.assign(score=np.random.default_rng(0).random(len(table)))


def commands(folder):
    signals = [f"--signal={column}={event}" for column, event in SIGNALS.items()]
    synthetic(4, 2).to_csv(folder / "small.csv", index=False)
    synthetic(40, 10).to_csv(folder / "large.csv", index=False)
    scores(5, 5).to_csv(folder / "few.csv", index=False)
    scores(50, 100).to_csv(folder / "many.csv", index=False)
    found = {
        "`demo`": ["demo"],
        "`fit`, 1,600 trials": ["fit", folder / "small.csv", *signals],
        "`fit`, 80,000 trials": ["fit", folder / "large.csv", *signals],
        "`compare`, 150 scores": ["compare", folder / "few.csv"],
        "`compare`, 30,000 scores": ["compare", folder / "many.csv"],
        "`simulate tasks/cliff.toml`": ["simulate", ROOT / "tasks/cliff.toml"],
    }
    if REFERENCE:
        data = Path(REFERENCE) / "data"
        names = ["subject=animal", "choice=action", "state=stimulus", "reward=outcome"]
        found["`fit`, the Lak data"] = [
            *["fit", data / "lak2020_vta/Lak20_dopamine_data.csv"],
            *(f"--column={x}" for x in names),
            *["--signal=stimresponse=cue", "--signal=outcomeresponse=outcome"],
        ]
        akam = data / "akam_raw_dlight"
        found["`extract`, the Akam data"] = [
            "extract",
            akam / "signal.csv.gz",
            "--events",
            akam / "events.csv",
        ]
    return found


def interrupted(command, environment, after):
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        time.sleep(after)
        process.send_signal(signal.SIGINT)
        return wall_seconds(process.wait)


def command_line(folder):
    print("| Command | Cold, s | Warm, s |\n|---|---|---|")
    run = {"check": True, "capture_output": True}
    for label, command in [
        ("`--help`", [*NEURORL, "--help"]),
        ("`import neurorl`", [sys.executable, "-c", "import neurorl"]),
    ]:
        best = min(wall_seconds(subprocess.run, command, **run) for _ in range(3))
        print(f"| {label} | | {best:.2f} |")
    for k, (label, arguments) in enumerate(commands(folder).items()):
        run["env"] = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache{k}")}
        outs = (folder / f"out{k}-{n}" for n in range(2))
        cold, warm = (
            wall_seconds(subprocess.run, [*NEURORL, *arguments, "--out", x], **run) for x in outs
        )
        print(f"| {label} | {cold:.1f} | {warm:.1f} |", flush=True)
    demo = [*NEURORL, "demo", "--out", folder / "stopped"]
    cold, warm = (
        interrupted(demo, os.environ | {"NUMBA_CACHE_DIR": str(folder / x)}, 4)
        for x in ("new", "cache0")
    )
    print(f"| Ctrl-C during `demo`, until it stops | {cold:.1f} | {warm:.1f} |")


def library():
    calls = {
        "`replay`": lambda x: nrl.replay(x, "sarsa"),
        "`fit`": lambda x: nrl.fit(x, "sarsa"),
        "`fit`, two signals": lambda x: nrl.fit(x, "sarsa", signals=SIGNALS),
        "`fit`, hierarchical": lambda x: nrl.fit(x, "sarsa", hierarchical=True),
        "`cross_validate`, one learner, two signals": lambda x: nrl.cross_validate(
            x, "sarsa", signals=SIGNALS
        ),
        "`compare_sharing`": lambda x: nrl.compare_sharing(x, "sarsa", signals=SIGNALS),
        "`recover`, one learner": lambda x: nrl.recover("bandit", "sarsa", trials=x),
    }
    print("\n| Call, warm, one core | 1,600 trials, s | 80,000 trials, s |\n|---|---|---|")
    tables = synthetic(4, 2), synthetic(40, 10)
    for label, call in calls.items():
        call(tables[0])
        print("| {} | {:.3f} | {:.2f} |".format(label, *(wall_seconds(call, x) for x in tables)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        command_line(Path(scratch))
    library()
