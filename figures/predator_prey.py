"""An episode of predator-prey, and what each module has learnt from the total reward alone."""

from _common import panels, publish

import neurorl as nrl
from neurorl.plots import plot_episode, plot_module_maps

N_TRIALS = 4000


def measure():
    return nrl.simulate("predator_prey", "modular", n_trials=N_TRIALS, rng=0)


def draw(sim):
    titles = ["The first episode", f"Episode {N_TRIALS:,}", "Learnt reward", "Learnt value"]
    figure, axes = panels(titles, n_rows=2, height=2.9, height_ratios=[1, 1.4])
    for ax, trial in zip(axes, (1, N_TRIALS), strict=False):
        plot_episode(sim.trials[sim.trials["trial"] == trial], ax=ax)
    for ax, name in zip(axes[2:], ("reward", "q"), strict=True):
        plot_module_maps(sim.memory[0][name], sim.task.modules, ax=ax)
    return figure


if __name__ == "__main__":
    caption = (
        "Simulated: one agent, with inverse-variance credit. a, b: the last eight moves; outlines "
        "mark contacts. c, d: each map shows a module by its object's offset from the agent, who "
        "is at the centre."
    )
    publish(__file__, draw, measure(), caption)
