"""Takahashi, Schoenbaum & Niv 2008: a ventral striatal critic and a dorsolateral actor.

Claim: the critic's cue selectivity reverses quickly and the actor's slowly. Without a critic the
actor grows more selective, and the animal keeps going for what is now quinine.

Departures: we could not confirm that the article holds a simulation, so this is an illustration.
The lesion does not delay the reversal criterion.
"""

import numpy as np
import pandas as pd
from _common import difference, guide, panels, plot_curve, plot_means, publish

import neurorl as nrl
from neurorl.learners.actor_critic import ActorCritic
from neurorl.plots.style import BLUE, ORANGE

N_SEEDS, N_TRIALS, WINDOW = 100, 700, np.arange(-79, 201)
PARAMS = {"eta": 0.2, "epsilon": 0.1}
# δ = r - κV is the same rule as a critic whose rate is κα.
GROUPS = {"Intact": (0.2, BLUE, "o", "-"), "Lesioned": (0.0, ORANGE, "s", "--")}


class Recorded(ActorCritic):
    """The usual rule, with both of its tables written out at each step."""

    arrays = {"v": nrl.Array("states", emit=True), "h": nrl.Array("states", "actions", emit=True)}


def play(alpha, rng):
    params = PARAMS | {"alpha": alpha}
    sim = nrl.simulate("go_nogo", Recorded, params, n_subjects=N_SEEDS, n_trials=N_TRIALS, rng=rng)
    x = sim.steps.query("event == 'outcome'").reset_index()
    before = (sim.trials["reversals"] == 0).groupby(sim.trials["subject"]).transform("sum")
    return sim.trials.assign(
        critic=x["v_1"] - x["v_2"],  # the states are start, A and B; the actions no-go and go
        actor=(x["h_3"] - x["h_2"]) - (x["h_5"] - x["h_4"]),
        since=sim.trials["trial"] - before,
    )


def summarise(trials):
    def first(rows, column="since"):
        return trials.query(rows).groupby("subject")[column].first()

    relearning = trials.query("since > 0 and learnt == 0")
    found = {
        "trials to acquire": first("learnt == 1", "trial"),
        "critic selectivity": first("since == 0", "critic"),
        "actor selectivity": first("since == 0", "actor"),
        "critic flips": first("since > 0 and critic < 0"),
        "actor flips": first("since > 0 and actor < 0"),
        "quinine": (relearning["reward"] < 0).groupby(relearning["subject"]).sum(),
        "trials to reverse": first("since > 0 and learnt == 1"),
    }
    return pd.DataFrame(found)


def measure():
    trials = {name: play(alpha, rng) for rng, (name, (alpha, *_)) in enumerate(GROUPS.items())}
    summary = pd.concat({name: summarise(x) for name, x in trials.items()}, axis=1)
    return {"trials": trials, "summary": summary.swaplevel(axis=1)}


def draw(found):
    titles = ["Critic", "Actor", "Perseveration", "Criterion"]
    figure, axes = panels(titles, width_ratios=[2, 2, 1, 1])
    for k, (name, (_, color, marker, dashes)) in enumerate(GROUPS.items()):
        for ax, part in zip(axes, ["critic", "actor"], strict=False):
            runs = found["trials"][name].pivot_table(part, "subject", "since")[WINDOW]
            plot_curve(ax, runs, color, linestyle=dashes, label=name)
            ax.set(xlabel="Trials since reversal", ylabel="Selectivity for odor A")
            guide(ax)
        measures = {"quinine": "Quinine deliveries", "trials to reverse": "Trials to reverse"}
        for ax, (column, label) in zip(axes[2:], measures.items(), strict=True):
            plot_means(ax, [k], found["summary"][column][[name]], color, marker, points=True)
            ax.set(
                ylabel=label,
                xlim=(-0.5, 1.5),
                ylim=(0, 1.05 * found["summary"][column].max(axis=None)),
            )
            ax.set_xticks([0, 1], GROUPS, rotation=30, ha="right")
    axes[0].legend(fontsize=8)
    return figure


if __name__ == "__main__":
    found = measure()
    print(found["summary"].median().unstack().round(1))
    for name in ("actor selectivity", "quinine", "trials to reverse"):
        print(f"{name}, {difference(found['summary'][name], 'Lesioned', 'Intact')}")
    caption = (
        "Simulated: an illustration of a published pattern, not digitised data. The lesion does "
        f"not delay the reversal criterion (d). {N_SEEDS} seeds; means with 95% intervals, and "
        "bands that hold 10-90% of seeds."
    )
    publish(__file__, draw, found, caption)
