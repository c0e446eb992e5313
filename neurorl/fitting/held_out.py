"""Score models on data that no part of their fit has seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from neurorl.fitting.fitter import Fitter
from neurorl.fitting.folds import assign_folds
from neurorl.fitting.learner_free import fixed_policy_loglik, state_design
from neurorl.fitting.parallel import spread
from neurorl.fitting.plan import Plan
from neurorl.fitting.subjects import Subject
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals
from neurorl.tasks.dataset import Dataset

CHOICES = "choices"
Row = tuple[str, Any, str, float, int, float]
Job = tuple[Subject, np.ndarray]  # with the fold of each step


@dataclass(frozen=True)
class Contest:
    """Named plans to score on the choices and on the signals."""

    on_choices: dict[str, Plan]
    on_signals: dict[str, Plan]
    signal_names: Sequence[str]
    offered: np.ndarray
    n_folds: int = 5
    learner_free: bool = True

    def scores(
        self, data: Dataset, subjects: Sequence[Subject], n_jobs: int | None
    ) -> pd.DataFrame:
        jobs = [assign_folds(x, data.session[x.tape.row], self.n_folds) for x in subjects]
        parts = spread(self._score_batch, jobs, n_jobs, "Cross-validating")
        columns = ["model", "subject", "target", "score", "n", "r2"]
        order = [CHOICES, *self.signal_names]
        rows = sorted((row for part in parts for row in part), key=lambda row: order.index(row[2]))
        return pd.DataFrame(rows, columns=columns)

    def _score_batch(self, jobs: Sequence[Job]) -> list[list[Row]]:
        plans = {id(plan): plan for plan in [*self.on_choices.values(), *self.on_signals.values()]}
        fitters = {key: Fitter(plan) for key, plan in plans.items()}
        return [list(self._score(fitters, *job)) for job in jobs]

    def _score(
        self, fitters: dict[int, Fitter], subject: Subject, fold: np.ndarray
    ) -> Iterator[Row]:
        @cache
        def trained(key: int, held: int) -> np.ndarray:
            seen = training_signals(held)
            return fitters[key].fit(subject, subject.counted & (fold != held), seen).values

        @cache
        def training_signals(held: int) -> Signals:
            return subject.signals.only(self._in_training(subject.signals, held))

        def replayed(plan: Plan, held: int) -> float:
            test = subject.counted & (fold == held)
            return fitters[id(plan)].run(subject, trained(id(plan), held), test)

        def design(plan: Plan, signal: Signals, held: int) -> Design:
            replayed(plan, held)
            return fitters[id(plan)].design(signal)

        def fixed_policy(held: int) -> float:
            masks = subject.counted & (fold != held), subject.counted & (fold == held)
            return fixed_policy_loglik(subject.tape, self.offered, *masks)

        on_choices = {name: partial(replayed, plan) for name, plan in self.on_choices.items()}
        on_signals = {name: partial(design, plan) for name, plan in self.on_signals.items()}
        if self.learner_free:
            on_choices |= {"state": partial(fixed_policy)} if on_choices else {}
            on_signals |= {"reward": partial(self._reward), "state": partial(self._state)}
        yield from self._choices(subject, fold, on_choices)
        for k in range(len(self.signal_names)):
            yield from self._signal(subject, k, on_signals)

    def _in_training(self, signals: Signals, held: int) -> np.ndarray:
        return signals.unit % self.n_folds != held

    def _reward(self, signal: Signals, held: int) -> Design:
        signed = next(iter(self.on_signals.values())).sign == "positive"
        return Design(signal, signal.reward[None], signed)

    def _state(self, signal: Signals, held: int) -> Design:
        return state_design(signal, self._in_training(signal, held))

    def _choices(
        self, subject: Subject, fold: np.ndarray, models: Mapping[str, Callable[[int], float]]
    ) -> Iterator[Row]:
        folds, n = np.unique(fold[subject.counted]), int(subject.counted.sum())
        uniform = -np.log(self.offered.sum(axis=1)[subject.tape.state[subject.counted]]).sum()
        for name, loglik in models.items() if len(folds) > 1 else ():
            yield name, subject.label, CHOICES, (sum(map(loglik, folds)) - uniform) / n, n, np.nan

    def _signal(
        self, subject: Subject, k: int, models: Mapping[str, Callable[[Signals, int], Design]]
    ) -> Iterator[Row]:
        signal = subject.signals.one(k)
        baseline, freedom = Design(signal, np.zeros(0)), signal.freedom
        # The same folds must count for every model, so this asks enough for the largest.
        needed = len(baseline.rows) + len(np.unique(signal.state)) + 2
        trains = {x: self._in_training(signal, x) for x in np.unique(signal.unit % self.n_folds)}
        trains = {held: train for held, train in trains.items() if freedom[train].sum() > needed}
        if not trains:
            return
        null_loglik, null_rss, n = np.sum([baseline.held_out(x) for x in trains.values()], axis=0)
        for name, design in models.items():
            folds = [design(signal, held).held_out(train) for held, train in trains.items()]
            loglik, rss, _ = np.sum(folds, axis=0)
            score, r2 = (loglik - null_loglik) / n, 1 - rss / null_rss
            yield name, subject.label, self.signal_names[k], score, int(n), r2
