"""Score models on data that no part of their fit has seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurorl.fitting.fitter import Fitter, Plan
from neurorl.fitting.folds import assign_folds
from neurorl.fitting.learner_free import fixed_policy_loglik, state_design
from neurorl.fitting.parallel import spread
from neurorl.fitting.subjects import Subject
from neurorl.readouts.regression import Design
from neurorl.readouts.signals import Signals
from neurorl.tasks.dataset import Dataset

CHOICES = "choices"
Row = tuple[str, Any, str, float, int, float]


@dataclass(frozen=True)
class Contest:
    """Named plans for the choices and for the signals, beside the learner-free models."""

    on_choices: dict[str, Plan]
    on_signals: dict[str, Plan]
    signal_names: Sequence[str]
    offered: np.ndarray
    n_folds: int

    def scores(
        self, data: Dataset, subjects: Sequence[Subject], n_jobs: int | None
    ) -> pd.DataFrame:
        jobs = []
        for whole in subjects:
            subject, fold = assign_folds(whole, data.session[whole.tape.row], self.n_folds)
            jobs += [(subject, fold, name) for name in [*self.on_choices, *self.on_signals, None]]
        rows = [
            row for found in spread(self._run, jobs, n_jobs, "Cross-validating") for row in found
        ]
        table = pd.DataFrame(rows, columns=["model", "subject", "target", "score", "n", "r2"])
        order = {name: k for k, name in enumerate([CHOICES, *self.signal_names])}
        return table.sort_values(
            "target", key=lambda x: x.map(order), kind="stable", ignore_index=True
        )

    def _run(self, jobs: Sequence[tuple[Subject, np.ndarray, str | None]]) -> list[list[Row]]:
        plans = self.on_choices | self.on_signals
        fitters = {name: Fitter(plans[name]) for name in {job[2] for job in jobs} if name}
        found = []
        for subject, fold, name in jobs:
            if name is None:
                rows = self._learner_free(subject, fold)
            elif name in self.on_choices:
                rows = self._choices(name, subject, fold, _refit(fitters[name], subject))
            else:
                rows = self._learner_on_signals(name, fitters[name], subject, fold)
            found.append(list(rows))
        return found

    def _choices(
        self, name: str, subject: Subject, fold: np.ndarray, loglik: Callable[..., float]
    ) -> Iterator[Row]:
        total, n, n_options = 0.0, 0, self.offered.sum(axis=1)
        for k in range(self.n_folds):
            train, test = subject.counted & (fold != k), subject.counted & (fold == k)
            if train.any() and test.any():
                total += loglik(train, test) + np.log(n_options[subject.tape.state[test]]).sum()
                n += int(test.sum())
        if n:
            yield name, subject.label, CHOICES, total / n, n, np.nan

    def _signal(
        self, name: str, subject: Subject, k: int, design: Callable[[int, Signals], Design]
    ) -> Iterator[Row]:
        signal, totals = subject.signals.one(k), np.zeros((2, 3))
        baseline = Design(signal, np.zeros(0))
        # The same folds must count for every model, so this asks enough for the largest.
        needed = len(baseline.rows) + len(np.unique(signal.state)) + 2
        freedom = np.diff(signal.first) - signal.n_terms
        for held in range(self.n_folds):
            train = signal.unit % self.n_folds != held
            if not train.all() and freedom[train].sum() > needed:
                totals += design(held, signal).held_out(train), baseline.held_out(train)
        (loglik, rss, n), (baseline_loglik, baseline_rss, _) = totals
        if n:
            score, r2 = (loglik - baseline_loglik) / n, 1 - rss / baseline_rss
            yield name, subject.label, self.signal_names[k], score, int(n), r2

    def _learner_on_signals(
        self, name: str, fitter: Fitter, subject: Subject, fold: np.ndarray
    ) -> Iterator[Row]:
        signals, fitted = subject.signals, {}

        def design(held: int, signal: Signals) -> Design:
            train = subject.counted & (fold != held)
            if held not in fitted:
                seen = signals.only(signals.unit % self.n_folds != held)
                fitted[held] = fitter.fit(subject, train, seen).values
            fitter.run(subject, fitted[held], train)
            return fitter.design(signal)

        for k in range(len(self.signal_names)):
            yield from self._signal(name, subject, k, design)

    def _learner_free(self, subject: Subject, fold: np.ndarray) -> Iterator[Row]:
        if self.on_choices:
            yield from self._choices(
                "state",
                subject,
                fold,
                lambda *x: fixed_policy_loglik(subject.tape, self.offered, *x),
            )
        for k in range(len(self.signal_names)):
            yield from self._signal("reward", subject, k, self._reward_design)
            yield from self._signal(
                "state", subject, k, lambda held, x: state_design(x, x.unit % self.n_folds != held)
            )

    def _reward_design(self, held: int, signal: Signals) -> Design:
        signed = next(iter(self.on_signals.values())).sign == "positive"
        return Design(signal, signal.reward[None], signed)


def _refit(fitter: Fitter, subject: Subject) -> Callable[[np.ndarray, np.ndarray], float]:
    alone = replace(subject, recorded=[])
    return lambda train, test: fitter.run(
        alone, fitter.fit(alone, train, alone.signals).values, test
    )
