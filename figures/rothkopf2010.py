"""Rothkopf & Ballard 2008 and 2010: modules work out their shares of one total reward.

Claims: the estimates converge, fastest when weighted by their variances; Chang's filter keeps a
constant bias; the shares are found only if the active modules vary; and modules that know their
shares earn more than those that are each given the total.

Departures: we saw only the abstracts, so the task's details, the variance update, the joint filter
and reward centring are ours. Against a tuned fixed rate the gain in speed is modest.
"""

import numpy as np
import pandas as pd
from _common import PATTERN, difference, guide, panels, plot_curve, plot_means, publish

import neurorl as nrl
from neurorl.engine.agent import Agent
from neurorl.engine.model import Model
from neurorl.engine.rollout import Rollout
from neurorl.plots.style import BLUE, GREEN, GREY, ORANGE, PINK, SKY, YELLOW

N_SEEDS, EPISODE, THRESHOLD = 15, 50, 0.05
TASK = nrl.task("predator_prey")
SCHEDULES = {
    "Any 4 of 20": TASK,
    "3 foods + 1 predator": nrl.task("predator_prey", active_predators=1),
    "One fixed set": nrl.task("predator_prey", n_foods=3, n_predators=1),
}
RATES = np.arange(1, 10) / 20  # for each of the four active modules; 0.5 does not converge
LOOKS = {
    "Known rewards": ("black", (0, (1, 1))),
    "Inverse variance": (BLUE, "-"),
    "Fixed rate": (ORANGE, "--"),
    "Joint Kalman": (GREEN, "-."),
    "Chang": (PINK, (0, (3, 1, 1, 1, 1, 1))),
    "Total to all": (YELLOW, (0, (6, 2))),
    "Flat Q": (SKY, "-"),
    "Random": (GREY, ":"),
}


def modular(credit):
    return nrl.learner("modular", credit=credit)


EARNERS = {  # the joint filter would take ten minutes
    "Known rewards": modular("known"),
    "Inverse variance": modular("inverse_variance"),
    "Fixed rate": modular("fixed"),
    "Chang": modular("chang"),
    "Total to all": modular("global"),
    "Flat Q": "flat_q",
    "Random": "random",
}


def visits():
    """How often a random walker earns from each offset of a food (first row) and of a predator."""
    x = nrl.simulate(SCHEDULES["One fixed set"], "random", n_trials=2000, rng=0).trials
    rows = []
    for k in (0, 3):
        east, north = (x[f"next_object_{c}_{k}"] - x[f"next_{c}"] for c in "xy")
        offset = (9 * north + east) * (1 - x[f"contact_{k}"])
        rows.append(np.bincount(40 + offset, minlength=81) / len(x))
    return np.array(rows)


def estimate(credit, n_steps, weights, rng, task=TASK, **params):
    """Under random moves: seeds x steps of visit-weighted RMSE, and each kind's final offset."""
    agent = Agent(Model.of(modular(credit), task, {"epsilon": 1.0, **params}))
    rollout, truth, weights = Rollout(agent), task.shares(), weights[task.kinds()]
    checks = np.unique(np.geomspace(1, n_steps / EPISODE, 100).round().astype(int))
    curves, offsets = [], []
    for seeds in rng.integers(2**64, size=(N_SEEDS, 2), dtype=np.uint64):
        rollout.seed(*seeds)
        rollout.new_session()
        curves.append([])
        for n_trials in np.diff(checks, prepend=0):
            rollout.play(n_trials)
            error = agent.memory["reward"][:-1].reshape(truth.shape) - truth
            curves[-1].append(np.sqrt((weights * error**2).sum(axis=1).mean()))
        offsets.append(pd.Series((weights * error).sum(axis=1)).groupby(task.kinds()).mean())
    offsets = pd.DataFrame(offsets).set_axis(["Foods", "Predators"], axis=1)
    return pd.DataFrame(curves, columns=checks * EPISODE), offsets


def steps_to_threshold(curves):
    """Where each seed's best RMSE so far crosses the threshold; infinite if it never does."""
    best = curves.cummin(axis=1)
    return best.apply(lambda x: np.interp(-THRESHOLD, -x, x.index, right=np.inf), axis=1)


def earn(learner, rng, **params):
    """Seeds x steps of reward a step, in bins of 5,000 steps."""
    options = {"n_subjects": N_SEEDS, "n_trials": 4000, "keep_steps": False, "rng": rng}
    returns = nrl.simulate(TASK, learner, params, **options).returns
    middle = ((returns["trial"] - 1) // 100 * 100 + 50) * EPISODE
    return returns.pivot_table("reward", "subject", middle) / EPISODE


def measure():
    rng, weights = np.random.default_rng(0), visits()
    tried = {b: estimate("fixed", 25_000, weights, rng, correction=4 * b)[0] for b in RATES}
    rate = min(tried, key=lambda b: steps_to_threshold(tried[b]).median())
    estimates = {
        "Inverse variance": estimate("inverse_variance", 50_000, weights, rng),
        "Fixed rate": estimate("fixed", 50_000, weights, rng, correction=4 * rate),
        "Joint Kalman": estimate("kalman", 4000, weights, rng),
        "Chang": estimate("chang", 20_000, weights, rng),
    }
    schedules = {
        name: estimate("inverse_variance", 100_000, weights, rng, task, volatility=0)
        for name, task in SCHEDULES.items()
    }
    returns = {name: earn(learner, rng) for name, learner in EARNERS.items()}
    uncentred = {
        name: earn(EARNERS[name], rng, centring=0).loc[:, 150_000:].mean(axis=1)
        for name in ("Inverse variance", "Total to all", "Flat Q")
    }
    in_turn = estimate("random_order", 50_000, weights, rng, correction=4 * rate)[0]
    return {
        "uncentred": pd.DataFrame(uncentred),
        "in turn": in_turn,
        "rate": rate,
        "estimates": estimates,
        "speed": pd.DataFrame({k: steps_to_threshold(x) for k, (x, _) in estimates.items()}),
        "schedules": schedules,
        "returns": returns,
        "late": pd.DataFrame({k: x.loc[:, 150_000:].mean(axis=1) for k, x in returns.items()}),
    }


def draw(found):
    titles = ["Estimates", "Speed", "Return", "Late return", "Identifiability", "Remaining bias"]
    figure, axes = panels(titles, n_rows=3, height=2.25, width_ratios=[1.9, 1])
    error = {"xscale": "log", "yscale": "log", "xlabel": "Steps of random moves", "ylabel": "RMSE"}
    for name, (curves, _) in found["estimates"].items():
        plot_curve(axes[0], curves, LOOKS[name][0], linestyle=LOOKS[name][1], label=name)
    axes[0].set(**error, xlim=(200, None), ylim=(3e-3, 0.5))
    guide(axes[0], THRESHOLD)
    _dots(axes[1], found["speed"].drop(columns="Chang") / 1000, "Thousand steps to\nRMSE 0.05")
    axes[1].set_ylim(bottom=0)
    for name, curves in found["returns"].items():
        curves = curves.set_axis(curves.columns / 1000, axis=1)
        plot_curve(axes[2], curves, LOOKS[name][0], linestyle=LOOKS[name][1], label=name)
    axes[2].set(xlabel="Thousand steps", ylabel="Reward a step")
    axes[2].legend(
        fontsize=7, ncols=3, loc="lower right", bbox_to_anchor=(1, 0.17), columnspacing=0.8
    )
    _dots(axes[3], found["late"], "Reward a step")
    for name, mean in found["uncentred"].mean().items():
        axes[3].plot(found["late"].columns.get_loc(name), mean, "x", color=LOOKS[name][0], ms=5)
    looks = [(BLUE, "-", "o"), (ORANGE, "--", "s"), (GREEN, ":", "^")]
    for k, (name, (curves, offsets)) in enumerate(found["schedules"].items()):
        color, dashes, marker = looks[k]
        plot_curve(axes[4], curves, color, linestyle=dashes, label=name)
        plot_means(axes[5], np.arange(2) + (k - 1.5) / 6, offsets, color, marker, label=name)
    plot_means(axes[5], [0.25, 1.25], found["estimates"]["Chang"][1], PINK, "D", label="Chang")
    axes[4].set(**error, xlim=(200, None))
    axes[5].set(ylabel="Estimate − truth", xlim=(-0.5, 1.5))
    axes[5].set_xticks([0, 1], ["Foods", "Predators"])
    axes[5].legend(fontsize=7, loc="lower left", handletextpad=0, borderpad=0, borderaxespad=0.2)
    guide(axes[5])
    for ax in axes[[0, 4]]:
        ax.legend(fontsize=7.5, loc="lower left")
    return figure


def _dots(ax, runs, label):
    for k, name in enumerate(runs):
        plot_means(ax, [k], runs[[name]], LOOKS[name][0], points=True)
    ax.set(ylabel=label, xlim=(-0.5, k + 0.5))
    ax.set_xticks(
        range(k + 1), runs.columns, rotation=35, ha="right", size=7, rotation_mode="anchor"
    )


if __name__ == "__main__":
    found = measure()
    print("Best fixed rate", found["rate"], found["speed"].median().round().to_dict())
    print(difference(found["speed"], "Fixed rate", "Inverse variance"))
    for name, (curves, offsets) in (found["estimates"] | found["schedules"]).items():
        print(name, f"RMSE {curves.iloc[:, -1].mean():.3f}", offsets.mean().round(3).to_dict())
    print(found["late"].mean().round(3).to_dict())
    print("Without centring", found["uncentred"].mean().round(3).to_dict())
    in_turn = found["in turn"]
    print("Random order", steps_to_threshold(in_turn).median(), in_turn.iloc[:, -1].mean())
    for name in found["late"].columns[1:]:
        print(difference(found["late"], name, "Known rewards"))
    note = (
        f"{N_SEEDS} seeds; means with 95% intervals, and bands that hold 10-90% of seeds. The "
        "fixed rate is tuned in a and b, and the gain over it is modest. d: crosses are without "
        "reward centring. e, f: inverse variance with q = 0."
    )
    publish(__file__, draw, found, f"{PATTERN} {note}")
