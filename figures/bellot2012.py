"""Bellot, Sigaud, Khamassi et al. 2012 and 2013: fitting RPEs to the recordings of Roesch et al.

Claims: at the parameters that fit the choices, the RPE converges much faster than they do; a signal
may mix value with RPE; and the fit depends on how many trials are averaged.

Departures: we hold neither their recordings nor their behaviour, so their empirical finding is not
reproduced. The behavioural curve is a stand-in, and the recordings are synthetic, from Q-learning.
"""

from itertools import product

import numpy as np
import pandas as pd
from _common import LEARNERS, difference, guide, panels, plot_curve, plot_means, publish
from _odors import BLOCK, play

from neurorl.plots.style import BLUE, GREY, PINK

N_SEEDS = 15
TARGET = pd.Series(0.75 - 0.5 * np.exp(-np.arange(BLOCK) / 15), range(1, BLOCK + 1))
GRID = {"alpha": np.arange(1, 10) / 10, "beta": [1, 1.5, 2, 3, 4, 6, 8], "gamma": [0.7, 0.8, 0.9]}
MOMENTS, WEIGHTS, LENGTHS = ["poke", "cue", "early"], np.arange(21) / 20, [5, 10, 20, 30, 60]
NOISE, TRUE_LENGTH = 0.2, 10


def block_two(learner, params, n_sessions, rng, n_subjects=None):
    return play(learner, params, n_sessions, n_subjects, rng).query("block == 2")


def choice_curves(trials):
    return trials.query("free").pivot_table("p_better", "subject", "place")


def misfit(curves):
    return ((curves - TARGET) ** 2).mean(axis=1) ** 0.5


def fit_behaviour(learner, rng):
    """Search the grid with 20 sessions a point, then its best twentieth with 200."""
    axes = GRID | ({"decay": [0.1, 0.2, 0.3, 0.4]} if learner == "actor_critic" else {})
    grid = pd.DataFrame(product(*axes.values()), columns=list(axes))
    grid = grid.assign(eta=grid["alpha"]) if learner == "actor_critic" else grid
    for n_sessions, n_kept in [(20, len(grid) // 20), (200, 1)]:
        size = 400 // n_sessions
        parts = (grid[k : k + size] for k in range(0, len(grid), size))
        errors = [misfit(choice_curves(block_two(learner, x, n_sessions, rng))) for x in parts]
        grid = grid.iloc[np.argsort(np.concatenate(errors))[:n_kept]]
    return grid.iloc[0].to_dict()


def averages(trials, first, last, weight):
    """Seeds x 12 means of δ + weight x prediction: forced or free, better or worse, by moment."""
    rows = trials[trials["place"].between(first, last)]
    means = rows.groupby(["subject", "free", "chose_better"]).mean().unstack([1, 2])
    rpe, prediction = (
        means[[f"{x}_{m}" for m in MOMENTS]].to_numpy() for x in ("rpe", "prediction")
    )
    return rpe + np.multiply.outer(weight, prediction)


def explained(model, recording, replicate):
    """R² of a x model + b, with a ≥ 0, on the recording that it is fitted to and on a replicate."""
    x = model - model.mean(axis=-1, keepdims=True)
    gain = ((x * recording).sum(axis=-1) / (x * x).sum(axis=-1)).clip(min=0)
    fitted = gain[..., None] * x + recording.mean(axis=-1, keepdims=True)
    return [1 - ((y - fitted) ** 2).mean(axis=-1) / y.var(axis=-1) for y in (recording, replicate)]


def readouts(trials, recordings):
    own, held_out = explained(averages(trials, 31, 60, WEIGHTS), *recordings)
    best = own.argmax(axis=0)
    mixture = held_out[best, np.arange(N_SEEDS)]
    found = {"RPE": held_out[0], "Value": held_out[-1], "Mixture": mixture, "w": WEIGHTS[best]}
    return pd.DataFrame(found)


def half_time(curves):
    """The first trial at which each seed's curve is halfway from its start to its late level."""
    start, end = curves[1], curves.loc[:, 46:].mean(axis=1)
    return (curves.sub(start, axis=0).div(end - start, axis=0) >= 0.5).idxmax(axis=1) - 1


def measure():
    rng = np.random.default_rng(0)
    params = {name: fit_behaviour(name, rng) for name in ("q_learning", "actor_critic")}
    params["sarsa"] = params["q_learning"]  # they differ only upstream of the choice
    models = {name: block_two(name, params[name], 200, rng, N_SEEDS) for name in LEARNERS}
    animals = [block_two("q_learning", params["q_learning"], 50, rng, N_SEEDS) for _ in range(2)]

    def record(*which):
        return [5 * averages(x, *which) + rng.normal(3, NOISE, (N_SEEDS, 12)) for x in animals]

    choices = {name: choice_curves(trials) for name, trials in models.items()}
    errors = {
        name: trials.query("chose_better").pivot_table("rpe_early", "subject", "place")
        for name, trials in models.items()
    }
    recordings = {weight: record(31, 60, weight) for weight in (0.5, 0.0)}
    early, model = record(1, TRUE_LENGTH, 0), models["q_learning"]
    return {
        "params": pd.DataFrame(params).T,
        "choices": choices,
        "errors": errors,
        "misfit": pd.DataFrame({name: misfit(x) for name, x in choices.items()}),
        "choice half-time": pd.DataFrame({name: half_time(x) for name, x in choices.items()}),
        "error half-time": pd.DataFrame({name: half_time(x) for name, x in errors.items()}),
        "readouts": {
            (weight, name): readouts(models[name], recordings[weight])
            for weight, name in product(recordings, LEARNERS)
        },
        "lengths": pd.DataFrame(
            {n: explained(averages(model, 1, n, 0), *early)[1] for n in LENGTHS}
        ),
    }


def draw(found):
    titles = ["The error converges before the choices", "The fit depends on the trials averaged"]
    titles += ["A signal of RPE and value (w = 0.5)", "A signal of pure RPE (w = 0)"]
    figure, axes = panels(titles, n_rows=2, height=2.3)
    axes[0].plot(TARGET, color=GREY, linestyle=":", label="stand-in behaviour")
    plot_curve(axes[0], found["choices"]["q_learning"], BLUE, label="P(better side)")
    plot_curve(axes[0], found["errors"]["q_learning"], PINK, ls="--", label="δ at the early reward")
    axes[0].set(xlabel="Trial after the delays swap", ylabel="Probability, or δ")
    axes[0].legend(fontsize=8, loc="lower right", bbox_to_anchor=(1, 0.1))
    guide(axes[0])
    plot_means(axes[1], LENGTHS, found["lengths"], BLUE, linestyle="-")
    axes[1].axvline(TRUE_LENGTH, color="0.8", linewidth=0.7, zorder=0)
    axes[1].set(xlabel="Trials in the model's average (signal: 10)", ylabel="R² on a replicate")
    for ax, weight in zip(axes[2:], (0.5, 0.0), strict=True):
        for k, (name, (label, color, marker, _)) in enumerate(LEARNERS.items()):
            runs = found["readouts"][weight, name].drop(columns="w")
            x = np.arange(3) + (k - 1) / 4
            plot_means(ax, x, runs, color, marker, points=True, label=label)
        ax.set(ylabel="R² on a replicate", ylim=(-0.15, 1.05), xlabel="Readout fitted")
        ax.set_xticks(range(3), runs.columns)
    axes[2].legend(fontsize=8, loc="lower right", handletextpad=0)
    return figure


if __name__ == "__main__":
    found = measure()
    medians = {k: found[k].median() for k in ("misfit", "choice half-time", "error half-time")}
    print(found["params"].join(pd.DataFrame(medians)).round(3).to_string())
    print(pd.DataFrame({key: x.median() for key, x in found["readouts"].items()}).T.round(2))
    print(difference(found["readouts"][0.5, "q_learning"], "Mixture", "RPE"))
    print(found["lengths"].median().round(2).to_dict(), found["lengths"].idxmax(axis=1).tolist())
    caption = (
        "Simulated: a published argument on synthetic recordings from Q-learning, not digitised "
        f"data. Their empirical finding is not reproduced. {N_SEEDS} seeds; means with 95% "
        "intervals, and bands that hold 10-90% of seeds."
    )
    publish(__file__, draw, found, caption)
