"""Replay of ANCCR and microstimulus TD beside loops written by hand, at three lengths.

"The loop" is the compiled replay alone, which is what each evaluation of a fit repeats. "`replay`"
is the whole call, which also checks the table, reads its delays and builds the result.
"""

import _hand_theories as hand
import numpy as np
from _timing import cpu_seconds

import neurorl as nrl
from neurorl.data.dataset import make_dataset
from neurorl.data.designs import make_design
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.tape import FREE


def by_hand(name, table, kinds):
    columns = table["time"].to_numpy(), table["event"].map(kinds.index).to_numpy(int)
    columns += (table["reward"].to_numpy(),)
    if name == "anccr":
        meaningful = np.array([kind == "reward" for kind in kinds])
        return lambda: hand.anccr(*columns, meaningful, 60.0, 0.02, 0.01, 0.5, 0.2, 0.6)
    features = hand.microstimuli()
    return lambda: hand.microstimulus_td(*columns, len(kinds), features, 0.02, 0.98, 0.95)


def the_loop(name, data):
    learner = nrl.learner(name)
    design = make_design(data.table, learner.inputs, {})
    agent = Agent(Model.of(learner, data.task, design=design))
    agent.load(data.tape, data.tape.has(FREE), keep=True)
    return lambda: agent.replay(data.steps_of(0))


def fastest(job, *arguments, **options):
    return min(cpu_seconds(job, *arguments, **options) for _ in range(7))


print(
    "| Learner | Hours | Events | By hand, ms | The loop, ms | Its rate / hand's | `replay`, ms |"
)
print("|---|---|---|---|---|---|---|")
for name in ("anccr", "td_microstimulus"):
    for n_trials in (100, 1000, 7000):
        table = nrl.simulate("events", "anccr", n_trials=n_trials, rng=0).trials
        data = make_dataset(table, nrl.task("events"))
        theirs = by_hand(name, table, data.task.kinds)
        assert np.allclose(nrl.replay(table, name, task="events")["rpe"], theirs(), atol=1e-8)
        plain, ours = 1000 * fastest(theirs), 1000 * fastest(the_loop(name, data))
        whole = 1000 * fastest(nrl.replay, table, name, task="events")
        print(
            f"| `{name}` | {table['time'].max() / 3600:.0f} | {len(table):,} | {plain:.3g} | "
            f"{ours:.3g} | {plain / ours:.2f} | {whole:.0f} |"
        )
