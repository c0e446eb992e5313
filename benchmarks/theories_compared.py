"""The time and memory of `analyse` with five theories, on 8 mice x 10 sessions of an hour."""

import resource
import time

import neurorl as nrl

task = nrl.task("events", design="degradation")
sim = nrl.simulate(task, "td_context", n_subjects=8, n_sessions=10, n_trials=210, rng=0)
table = nrl.record(sim, events=["all"], snr=10, rng=1)
options = {"task": "events", "signals": {"da_all": "all"}}
nrl.analyse(table.query("subject == 1 and trial <= 20"), **options)  # compile

hours = table.groupby(["subject", "session"])["time"].max().mean() / 3600
wall, cpu = time.perf_counter(), time.process_time()
nrl.analyse(table, **options, n_jobs=2)
wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print("| Hours a session | Wall time, s | CPU s | Peak memory, GB |\n|---|---|---|---|")
print(f"| {hours:.2f} | {wall:.0f} | {cpu:.0f} | {memory:.2f} |")
