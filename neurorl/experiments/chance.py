"""What random choice earns, one scale for all tasks that starts there, and who beats it."""

import numpy as np
import pandas as pd
from scipy import stats

from neurorl._checks import Label, listing
from neurorl.experiments.algorithm import Algorithm, read_rule
from neurorl.experiments.benchmark_task import BenchmarkTask
from neurorl.experiments.config import Evaluation
from neurorl.experiments.experiment import Experiment
from neurorl.experiments.outside import Outside, act_at_random
from neurorl.experiments.running import Job, Runner
from neurorl.tasks.gym import Unplayable
from neurorl.tasks.tabular import Tabular

MARGIN = 0.01  # of a task's scale. A smaller lead over random choice is no sign of learning.
ALPHA = 0.05
_RUNS, _STEPS = 10, 5000  # of random choice, where it is simulated


def baselines_table(experiment: Experiment, runner: Runner) -> pd.DataFrame:
    """`task, random, oracle, exact, random_se`. Where it is not exact, `random` is simulated."""
    config, rows = experiment.config.model_copy(update={"steps": _STEPS, "timeout": None}), []
    of_returns = config.evaluation.measure == "return"
    if of_returns:
        config = config.model_copy(update={"evaluation": Evaluation(episodes=0)})
    for benchmark in experiment.benchmarks:
        name, task = benchmark.name, benchmark.task
        if isinstance(task, Tabular) and of_returns:
            exact = task.expected_return(random=True), task.expected_return()
            rows.append((name, *exact, True, 0.0))
            continue
        short = BenchmarkTask(name, task, max(_STEPS, task.max_steps))
        random: Algorithm = read_rule("", "random", {"order": 0})
        if isinstance(task, Unplayable):
            random = Outside("", act_at_random)
        job = Job(config, random, short, ("chance",), {}, range(_RUNS))
        (result,) = runner.perform([job], "Baseline")
        if any(result.failure):
            raise ValueError(f"Random choice cannot play {name}: it {max(result.failure)}")
        earned = result.training if of_returns else result.evaluation
        rows.append((name, earned.mean(), np.nan, False, earned.std(ddof=1) / _RUNS**0.5))
    return pd.DataFrame(rows, columns=["task", "random", "oracle", "exact", "random_se"])


def _has_oracle(baselines: pd.DataFrame) -> pd.Series:
    return baselines["oracle"] > baselines["random"] + 1e-9 * baselines["random"].abs()


def reference_scores(
    scores: pd.DataFrame, baselines: pd.DataFrame
) -> dict[Label, tuple[float, float]]:
    """What counts as 0 and as 1 on each task: random choice, and the oracle or else the best run.

    Without an oracle, 1 is at least the size of random's own score above it. Otherwise a task that
    nobody learns would turn its noise into the whole scale.
    """
    ends = {}
    for row, solved in zip(baselines.to_dict("records"), _has_oracle(baselines), strict=True):
        low = row["random"]
        leads = scores.loc[scores["task"] == row["task"], "score"] - low
        width = max(leads.max(), abs(low)) or leads.abs().max() or 1.0
        ends[row["task"]] = low, row["oracle"] if solved else low + width
    return ends


def scale_in_words(baselines: pd.DataFrame) -> str:
    solved = _has_oracle(baselines)
    text = "Aggregates and tests put random choice at 0 and the oracle at 1."
    if not solved.all():
        text = text if solved.any() else "Aggregates and tests put random choice at 0."
        text += (
            " On a task without an oracle the best run is at 1, or lower if its lead is less than "
            "the size of random's score."
        )
    return text


def beats_random(scores: pd.DataFrame, baselines: pd.DataFrame) -> pd.Series:
    """By task and algorithm: whether a one-sided t-test finds a lead of more than `MARGIN`.

    The algorithms on a task share `ALPHA`. A single run is taken at its word.
    """
    ends, errors = reference_scores(scores, baselines), baselines.set_index("task")["random_se"]
    cells = scores.groupby(["task", "algorithm"], sort=False)["score"].agg(["mean", "sem", "size"])
    alpha, beats = ALPHA / scores["algorithm"].nunique(), []
    for (task, _), mean, sem, n in cells.itertuples():
        low, high = ends[task]
        error = np.hypot(sem, errors[task]) * stats.t.isf(alpha, n - 1) if n > 1 else 0.0
        beats.append(mean - error > low + MARGIN * (high - low))
    return pd.Series(beats, cells.index)


def no_better_than_chance(beats: pd.Series, baselines: pd.DataFrame) -> list[str]:
    """A sentence for each task on which some algorithm is not shown to beat random choice."""
    sentences = []
    for task, chance in zip(baselines["task"], baselines["random"], strict=True):
        names = beats[task].index[~beats[task]].tolist()
        if len(names) == len(beats[task]) == 2:
            who = f"Neither {names[0]} nor {names[1]} clearly beats"
        elif len(names) == len(beats[task]) > 2:
            who = "No algorithm clearly beats"
        elif names:
            who = f"{listing(names)} {'is' if len(names) == 1 else 'are'} not shown to beat"
        else:
            continue
        sentences.append(f"{who} random choice on {task}, where that scores {chance:.4g}.")
    return sentences
