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
TIMES = {"rt": ("diffusion", "cue")}
EVENTS = {"task": "events", "signals": {"da_all": "all"}}
ROOT, REFERENCE = Path(__file__).parent.parent, os.environ.get("NEURORL_REFERENCE_DATA")
NEURORL = [sys.executable, "-m", "neurorl"]


def synthetic(n_subjects, n_sessions):
    """Sessions of 200 trials, with signals, reaction times and a laser that does nothing."""
    sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions}
    sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, **sizes, behaviour=TIMES, rng=0)
    trials = nrl.record(sim, rng=1)
    return trials.assign(laser=1 * (np.random.default_rng(2).random(len(trials)) < 0.2))


def timed_events(n_subjects, n_sessions):
    sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": 50}
    sim = nrl.simulate(nrl.task("events", design="degradation"), "td_context", **sizes, rng=0)
    return nrl.record(sim, events=["all"], rng=1)


def scores(n_tasks, n_runs):
    keys = [list("abcdef"), range(n_tasks), range(n_runs)]
    table = pd.MultiIndex.from_product(keys, names=["algorithm", "task", "run"]).to_frame(
        index=False
    )
    return table.assign(score=np.random.default_rng(0).random(len(table)))


def commands(folder):
    """For each, its arguments with a small input, and with a large one if it has one."""
    tables = {
        "trials": (synthetic(4, 2), synthetic(40, 10)),
        "events": (timed_events(4, 2), timed_events(8, 10)),
        "scores": (scores(5, 5), scores(50, 100)),
    }

    def on(kind, command, *options):
        paths = [folder / f"{kind}{k}.csv" for k in range(2)]
        for table, path in zip(tables[kind], paths, strict=True):
            table.to_csv(path, index=False)
        return [[command, path, *options] for path in paths]

    signals = [f"--signal={column}={event}" for column, event in SIGNALS.items()]
    theories = ["--task=events", "--signal=da_all=all", "--learner=td_context", "--learner=anccr"]
    one = "trials", "fit", "--learner=sarsa"
    found = {
        "`demo`": [["demo"]],
        "`fit`, three learners, two signals": on("trials", "fit", *signals),
        "`fit --vary`": on(*one, "--vary=alpha=laser"),
        "`fit --behaviour`, a diffusion": on(*one, "--behaviour=rt=diffusion:cue"),
        "`fit --posterior`": on(*one, "--posterior"),
        "`fit --task events`, two theories": on("events", "fit", *theories),
        "`compare`": on("scores", "compare"),
        "`simulate tasks/cliff.toml`": [["simulate", ROOT / "tasks/cliff.toml"]],
        "`simulate tasks/mountain_car.toml`": [["simulate", ROOT / "tasks/mountain_car.toml"]],
    }
    if REFERENCE:
        data = Path(REFERENCE) / "data"
        names = ["subject=animal", "choice=action", "state=stimulus", "reward=outcome"]
        lak = ["fit", data / "lak2020_vta/Lak20_dopamine_data.csv"]
        lak += [f"--column={x}" for x in names]
        lak += ["--signal=stimresponse=cue", "--signal=outcomeresponse=outcome"]
        found["`fit`, the Lak data"] = [lak]
        akam = data / "akam_raw_dlight"
        found["`extract`, the Akam data"] = [
            ["extract", akam / "signal.csv.gz", "--events", akam / "events.csv"]
        ]
    return found


def interrupted(command, environment, after):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **quiet) as process:
        time.sleep(after)
        process.send_signal(signal.SIGINT)
        return wall_seconds(process.wait)


def command_line(folder):
    print("| Command | Cold, s | Warm, s | Large and warm, s |\n|---|---|---|---|")
    run = {"check": True, "capture_output": True}
    for label, command in [
        ("`--help`", [*NEURORL, "--help"]),
        ("`import neurorl`", [sys.executable, "-c", "import neurorl"]),
    ]:
        best = min(wall_seconds(subprocess.run, command, **run) for _ in range(3))
        print(f"| {label} | | {best:.2f} | |")
    for k, (label, (small, *large)) in enumerate(commands(folder).items()):
        run["env"] = os.environ | {"NUMBA_CACHE_DIR": str(folder / f"cache{k}")}
        cells = ["", "", ""]
        for n, arguments in enumerate([small, small, *large]):
            command = [*NEURORL, *arguments, "--out", folder / f"out{k}-{n}"]
            cells[n] = f"{wall_seconds(subprocess.run, command, **run):.1f}"
        print(f"| {label} | {' | '.join(cells)} |", flush=True)
    demo = [*NEURORL, "demo", "--out", folder / "stopped"]
    cold, warm = (
        interrupted(demo, os.environ | {"NUMBA_CACHE_DIR": str(folder / x)}, 4)
        for x in ("new", "cache0")
    )
    print(f"| Ctrl-C during `demo`, until it stops | {cold:.1f} | {warm:.1f} | |")


def library():
    calls = {
        "`replay`": lambda x: nrl.replay(x, "sarsa"),
        "`fit`": lambda x: nrl.fit(x, "sarsa"),
        "`fit`, two signals": lambda x: nrl.fit(x, "sarsa", signals=SIGNALS),
        "`fit`, hierarchical": lambda x: nrl.fit(x, "sarsa", hierarchical=True),
        "`fit`, with `vary`": lambda x: nrl.fit(x, "sarsa", vary={"alpha": "laser"}),
        "`fit`, with a diffusion": lambda x: nrl.fit(x, "sarsa", behaviour=TIMES),
        "`sample`": lambda x: nrl.sample(x, "sarsa"),
        "`cross_validate`, one learner, two signals": lambda x: nrl.cross_validate(
            x, "sarsa", signals=SIGNALS
        ),
        "`compare_sharing`": lambda x: nrl.compare_sharing(x, "sarsa", signals=SIGNALS),
        "`recover`, one learner": lambda x: nrl.recover("bandit", "sarsa", trials=x),
    }
    on_events = {
        "`replay`, `td_context`": lambda x: nrl.replay(x, "td_context", task="events"),
        "`fit`, `td_context`": lambda x: nrl.fit(x, "td_context", **EVENTS),
        "`fit`, `anccr`": lambda x: nrl.fit(x, "anccr", **EVENTS),
    }
    print("\n| Call | First call, s | Warm, s | Large and warm, s |\n|---|---|---|---|")
    for group, (small, large) in (
        (calls, (synthetic(4, 2), synthetic(40, 10))),
        (on_events, (timed_events(4, 2), timed_events(8, 10))),
    ):
        for label, call in group.items():
            seconds = (wall_seconds(call, x) for x in (small, small, large))
            print("| {} | {:.1f} | {:.3f} | {:.2f} |".format(label, *seconds), flush=True)


if __name__ == "__main__":
    if sys.argv[1:] == ["library"]:
        library()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            command_line(Path(scratch))
            cold = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/library"}
            sys.stdout.flush()
            subprocess.run([sys.executable, __file__, "library"], env=cold, check=True)
