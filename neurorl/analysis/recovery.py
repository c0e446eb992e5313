"""Parameter and model recovery, on synthetic data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Seed, as_names, listing, parallel_map, require_count, require_known
from neurorl._display import Displayable
from neurorl.analysis.ranking import Standings
from neurorl.data.dataset import make_dataset
from neurorl.data.designs import Vary, check_vary
from neurorl.data.order import changes
from neurorl.engine import Learner, Parameter, Task
from neurorl.engine.model import parameters_on
from neurorl.fitting.cross_validation import cross_validate, usual_learners
from neurorl.fitting.fit import fit, model_name
from neurorl.fitting.study import Learners, named_learners
from neurorl.simulation.columns import Columns, plan_columns
from neurorl.simulation.record import readout_of, record, with_noise
from neurorl.simulation.replay import replay
from neurorl.simulation.simulate import simulate


@dataclass(frozen=True, repr=False)
class Recovery(Displayable):
    """What `recover` found.

    Attributes
    ----------
    parameters : DataFrame
        Every true value with its estimate.
    confusion : DataFrame
        A row gives the share of one learner's data sets in which each learner ranked first. Ties
        share the place.
    separation : DataFrame
        For each true learner, the share of data sets in which the verdict's test would list it
        `among_best`, and `alone` there. This says whether the design can separate the learners.

    Examples
    --------
    >>> summary = nrl.recover("bandit", "sarsa", n_subjects=4, n_datasets=1).summary
    """

    parameters: pd.DataFrame
    confusion: pd.DataFrame
    separation: pd.DataFrame

    @property
    def summary(self) -> pd.DataFrame:
        """`coverage` is of ± 1.96 standard errors, among the `n_with_se` that have one."""
        groups = self.parameters.groupby(["learner", "parameter"], sort=False)
        return (
            groups[["true", "estimate", "se"]]
            .apply(_summarise)
            .astype({"n_with_se": int})
            .reset_index()
        )

    def plot(self) -> Any:
        """Each parameter's estimates against its true values, then the confusion matrix."""
        import matplotlib.pyplot as plt

        from neurorl.plots.recovery import plot_confusion, plot_recovered
        from neurorl.plots.style import styled

        groups = [rows for _, rows in self.parameters.groupby(["learner", "parameter"], sort=False)]
        n_columns, n_rows = min(len(groups) + 1, 4), len(groups) // 4 + 1
        with styled():
            figure = plt.figure(figsize=(2.7 * n_columns, 2.7 * n_rows))
            panels = [figure.add_subplot(n_rows, n_columns, k + 1) for k in range(len(groups) + 1)]
            for rows, ax in zip(groups, panels, strict=False):
                plot_recovered(rows, ax=ax)
            plot_confusion(self.confusion, ax=panels[-1])
        return np.array(panels)

    def _display(self) -> tuple[str, list[pd.DataFrame]]:
        return "Recovery from synthetic data", [
            self.summary,
            self.confusion.join(self.separation).reset_index(),
        ]


def _summarise(rows: pd.DataFrame) -> pd.Series:
    error, varies = rows["estimate"] - rows["true"], rows[["true", "estimate"]].nunique().min() > 1
    return pd.Series(
        {
            "correlation": rows["true"].corr(rows["estimate"]) if varies else np.nan,
            "bias": error.mean(),
            "rmse": np.sqrt((error**2).mean()),
            "coverage": (error.abs() <= 1.96 * rows["se"])[rows["se"].notna()].mean(),
            "n_with_se": rows["se"].count(),
        }
    )


MAX_DATASETS = 100_000
_TIED = 1e-6
_SEPARATION = ["among_best", "alone"]


@dataclass(frozen=True)
class _RecoveryDesign:
    task: Task
    learners: dict[str, Learner]
    ranges: dict[str, dict[str, Any]]
    counts: np.ndarray  # of trials: subjects x sessions
    free: list[str]
    snr: float | None
    readout: str
    vary: Vary
    columns: Columns | None
    schedule: pd.DataFrame | None  # a lab's own timed events, which no learner can change

    def formulas(self, name: str) -> Vary:
        known = parameters_on(self.learners[name], self.task)
        return {k: formula for k, formula in self.vary.items() if k in known}

    def synthesise(self, name: str, rng: np.random.Generator) -> tuple[pd.DataFrame, ...]:
        (n_subjects, n_sessions), longest = self.counts.shape, self.counts.max()
        truth = {k: _draw(x, n_subjects, rng) for k, x in self.ranges[name].items()}
        if self.schedule is not None:
            return self._on_schedule(name, truth, rng)
        sizes = {"n_subjects": n_subjects, "n_sessions": n_sessions, "n_trials": longest}
        design: dict[str, Any] = {"vary": self.formulas(name), "columns": self.columns}
        sim = simulate(self.task, self.learners[name], truth, **sizes, **design, rng=rng)
        trials, pooled = sim.trials, self.task.pooled_event
        if self.snr is not None:
            trials = record(
                sim, self.readout, self.snr, events=[pooled] if pooled else None, rng=rng
            )
        limit = self.counts[trials["subject"] - 1, trials["session"] - 1]
        return sim.params, trials[trials["trial"] <= limit]

    def _on_schedule(
        self, name: str, truth: dict[str, Any], rng: np.random.Generator
    ) -> tuple[pd.DataFrame, ...]:
        assert self.schedule is not None and self.snr is not None
        steps = replay(self.schedule, self.learners[name], truth, task=self.task).dropna(
            subset="event"
        )
        outputs = {str(name): x.to_numpy() for name, x in steps.loc[:, "prediction":].items()}
        clean = readout_of(outputs, self.readout)
        subject, labels = pd.factorize(steps["subject"])
        signal = {f"da_{self.task.pooled_event}": with_noise(clean, subject, self.snr, rng)}
        return pd.DataFrame({"subject": labels, **truth}), self.schedule.assign(**signal)

    def run(self, name: str, number: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
        truth, trials = self.synthesise(name, np.random.default_rng(seed))
        events = [self.task.pooled_event] if self.task.pooled_event else self.task.events
        signals = {f"da_{x}": x for x in events if f"da_{x}" in trials.columns}
        options: dict[str, Any] = {"task": self.task, "signals": signals, "readout": self.readout}
        own = [k for k in self.free if k in parameters_on(self.learners[name], self.task)]
        result = fit(
            trials, self.learners[name], free=own, vary=self.formulas(name), **options, n_jobs=1
        )
        if between := [effect.name for effect in result.spec.model.design.between]:
            raise ValueError(
                f"{listing(between)} differs only between animals, so no one animal recovers it. "
                "Simulate the groups, and read Fit.effects."
            )
        estimates = pd.concat(
            pd.DataFrame(
                {"learner": name, "dataset": number, "subject": truth["subject"], "parameter": k}
                | {"true": truth[k], "estimate": result.table[k], "se": result.table[f"{k}_se"]}
            )
            for k in result.free
        )
        if len(self.learners) == 1:
            return estimates, pd.Series({name: 1.0, **dict.fromkeys(_SEPARATION, 1.0)})
        scores = cross_validate(
            trials, self.learners, free=self.free, vary=self.vary, **options, n_jobs=1
        )
        totals = scores.groupby(["model", "target"])["score"].mean().groupby("model").sum()
        totals = totals[[model_name(x, self.readout if signals else None) for x in self.learners]]
        first = (totals > totals.max() - _TIED).set_axis(list(self.learners))
        best = []  # on each target, the learners that the verdict could not tell from the leader
        for target in scores["target"].unique():
            standings = Standings(scores, target)
            unbeaten = standings.unbeaten(list(standings.models.values()))
            best.append({x for x, model in standings.models.items() if model in unbeaten})
        on_all = set.intersection(*best)
        separation = pd.Series([name in on_all, on_all == {name}], _SEPARATION, float)
        return estimates, pd.concat([first / first.sum(), separation])


def _run_batch(
    study: _RecoveryDesign, jobs: Sequence[tuple[str, int, int]]
) -> list[tuple[pd.DataFrame, pd.Series]]:
    return [study.run(*job) for job in jobs]


def _draw(given: Any, n: int, rng: np.random.Generator) -> Any:
    if hasattr(given, "rvs"):
        return given.rvs(n, random_state=rng)
    return rng.uniform(given[0], given[1], n) if isinstance(given, tuple) else given


def _usual_range(parameter: Parameter) -> tuple[float, float]:
    low, high, default = parameter.low, parameter.high, parameter.default
    if low < 0:
        return max(low, -1), min(high, 1)
    on_log_scale = np.isinf(parameter.valid[1]) or parameter.knee == low
    if on_log_scale and not isinstance(default, str) and default > 0:
        return max(default / 2, low), min(default * 2, high)
    return low + 0.1 * (high - low), low + 0.6 * (high - low)


def _own_schedule(events: pd.DataFrame, task: Task, n_subjects: int) -> pd.DataFrame:
    """In order. A schedule without subjects is given to each of them."""
    if "subject" not in events.columns:
        events = pd.concat([events.assign(subject=k + 1) for k in range(n_subjects)])
    return make_dataset(events, task).table.dropna(subset="event").reset_index(drop=True)


def _own_counts(trials: pd.DataFrame, task: Task) -> np.ndarray:
    data = make_dataset(trials, task)
    rows = data.table[changes(data.session, data.table["trial"].array)].reset_index(drop=True)
    sizes = rows.groupby(["subject", "session"], sort=False, observed=True).size()
    by_subject = [x.to_numpy() for _, x in sizes.groupby("subject", sort=False, observed=True)]
    return pd.DataFrame(by_subject).fillna(0).to_numpy(int)


def recover(
    task: tasks.TaskLike = "bandit",
    learners: Learners | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    trials: pd.DataFrame | None = None,
    n_subjects: int = 15,
    n_sessions: int = 1,
    n_trials: int = 200,
    n_datasets: int = 10,
    free: Sequence[str] = (),
    vary: Vary | None = None,
    columns: Columns | None = None,
    snr: float | None = None,
    readout: str = "rpe",
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> Recovery:
    """Simulate each learner in a design, and see whether fits find its parameters and its rule.

    Parameters
    ----------
    task : str or Task
        A name such as "bandit", a subclass of `Task`, or an object from `task`.
    learners : list or dict, optional
        Several learners, or `{name: learner}`. An option that names a parameter applies to the
        learners that have it. By default, those of `analyse`.
    params : dict, optional
        By name, a number, a tuple (low, high) to draw from uniformly, or a scipy.stats
        distribution; or such a dictionary for each learner. A free parameter left out is drawn from
        a typical range.
    trials : DataFrame, optional
        Your own table, whose subjects, sessions and completed trials replace the three counts. A
        table of timed events is the schedule itself; without `subject`, each gets all of it.
    n_subjects : int
        How many synthetic subjects.
    n_sessions : int
        For each subject.
    n_trials : int
        In each session.
    n_datasets : int
        How many studies to simulate for each learner.
    free : list
        As in `fit`.
    vary, columns : dict, optional
        As in `simulate`. Each effect, such as "alpha:laser", is recovered like any parameter.
    snr : float, optional
        With it, every event has a synthetic signal, and the learners are ranked on those.
    readout : str
        Of the synthetic signals, and of their fits.
    n_jobs : int, optional
        How many workers; -1 is all cores. Results do not depend on it.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    Recovery
        True values beside their estimates, and the confusion between learners.

    Examples
    --------
    >>> recovery = nrl.recover("bandit", "sarsa", n_subjects=4, n_datasets=1)
    """
    world, rules, params = (
        tasks.task(task),
        named_learners(learners or usual_learners(task)),
        params or {},
    )
    schedule = None
    if world.is_schedule and snr is None:
        raise ValueError("Timed events have no choices, so give the signal's snr, such as snr=1.")
    if world.is_schedule and trials is not None:
        schedule = _own_schedule(trials, world, require_count("n_subjects", n_subjects))
        counts = np.ones((schedule["subject"].nunique(), 1), int)
    elif trials is None:
        shape = require_count("n_subjects", n_subjects), require_count("n_sessions", n_sessions)
        counts = np.full(shape, require_count("n_trials", n_trials))
    else:
        counts = _own_counts(trials, world)
    vary, owned = check_vary(vary), {}
    if schedule is not None and (vary or columns is not None):
        raise ValueError("vary= and columns= are for tasks with a row for each trial.")
    for name, rule in rules.items():
        formulas = {k: x for k, x in vary.items() if k in parameters_on(rule, world)}
        sizes = counts.shape[0], counts.shape[1], int(counts.max())
        design = plan_columns(sizes, world, rule, columns, formulas)[1]
        owned[name] = parameters_on(rule, world, design)
    free = as_names([*as_names(free), *vary])
    for key in [*params, *vary]:
        require_known(
            "parameter or learner", key, {*rules, *(k for x in owned.values() for k in x)}
        )
    ranges = {
        name: {k: _usual_range(p) for k, p in known.items() if p.free or k in as_names(free)}
        | {k: x for k, x in params.items() if k in known}
        | dict(params.get(name, {}))
        for name, known in owned.items()
    }
    study = _RecoveryDesign(
        world, rules, ranges, counts, as_names(free), snr, readout, vary, columns, schedule
    )
    seeds = np.random.default_rng(rng).integers(
        2**63, size=require_count("n_datasets", n_datasets, most=MAX_DATASETS)
    )
    jobs = [(name, k + 1, seed) for name in rules for k, seed in enumerate(seeds)]
    results = parallel_map(partial(_run_batch, study), jobs, n_jobs, "Recovering")
    true = pd.Index([job[0] for job in jobs], name="true")
    confusion = pd.DataFrame([x[1] for x in results], true).groupby("true", sort=False).mean()
    estimates = pd.concat([x[0] for x in results], ignore_index=True)
    return Recovery(estimates, confusion.drop(columns=_SEPARATION), confusion[_SEPARATION])
