"""Whatever competes in a cross-validation: anything with `fit(train)` and `score(test)`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine.tape import FREE
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.fitting.study import Study
from neurorl.observations.choices import CHOICES
from neurorl.observations.measure import Measure
from neurorl.observations.segments import segments_for
from neurorl.observations.signal import DesignMatrix


class Score(NamedTuple):
    """Of held-out data on one target."""

    loglik: float
    rss: float = np.nan  # of a signal


class Candidate:
    """A model that is fitted to part of a subject's data, and scored on the rest.

    Subclass this and write `fit(self, train)` and `score(self, test)`. Both take a `Subject`: its
    `tape` has every step, and `counted` says which choices belong to this part. `score` returns the
    log-likelihood of each target, as `{"choices": number}`. Each thread works on its own copy.

    A subclass in `neurorl/fitting/rivals` that has a `name` always competes.

    Parameters
    ----------
    targets : sequence of str
        What it is scored on: "choices", or signals' columns.

    Attributes
    ----------
    name : str
        The model's name in the table of scores.
    explains : {"choices", "signals"}
        The kind of target that it can be scored on.

    Examples
    --------
    >>> class Coin(nrl.Candidate):
    ...     name = "coin"
    ...
    ...     def fit(self, train):
    ...         self.right = train.tape.action[train.counted].mean()
    ...
    ...     def score(self, test):
    ...         actions = test.tape.action[test.counted]
    ...         return {"choices": np.log(np.where(actions, self.right, 1 - self.right)).sum()}
    >>> trials = nrl.simulate("bandit", "sarsa", rng=0).trials
    >>> scores = nrl.cross_validate(trials, "sarsa", rivals=[Coin])
    """

    name: str = ""
    explains: str = CHOICES
    learner: str | None = None  # the name of its learning rule, if it has one
    readout: str | None = None

    def __init__(self, targets: Sequence[str]) -> None:
        self.targets = list(targets)

    def set_up(self, study: Study) -> None:
        """Called once, before any fit, for a candidate that depends on the task or the options."""

    def fit(self, train: Subject) -> None:
        """Estimate whatever `score` needs, and forget any earlier fit."""
        raise NotImplementedError

    def score(self, test: Subject) -> Mapping[str, Score | float]:
        """The log-likelihood of each target under the last fit."""
        raise NotImplementedError


class LearnerCandidate(Candidate):
    """A learning rule, fitted by the optimiser."""

    def __init__(self, name: str, learner: str, spec: FitSpec, targets: Sequence[str]) -> None:
        super().__init__(targets)
        self.name, self.learner, self.spec = name, learner, spec
        self._signals = [signal for signal in spec.signals if signal.column in targets]
        self.readout = self._signals[0].readout if self._signals else None
        self._measures = [x for x in spec.terms if isinstance(x, Measure) and x.column in targets]

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood(self.spec)

    def _designs(self, subject: Subject) -> dict[str, DesignMatrix]:
        """At the last replay. Like a signal, behaviour is regressed on what the rule expects."""
        agent, names = self._likelihood.agent, self.spec.parameters.names
        designs = {
            signal.column: signal.design_matrix(segments_for(subject, signal.column), agent)
            for signal in self._signals
        }
        if self._measures:
            every_choice = replace(subject, counted=subject.tape.has(FREE))
            self._likelihood.replay(every_choice, self.values)
        for term in self._measures:
            observed = segments_for(subject, term.column)
            own = self.values[[names.index(f"{term.column}_{k}") for k in term.parameters]]
            regressor = term.regressor(subject, agent, observed.step, own)
            designs[term.column] = DesignMatrix(observed, regressor[None], signed=True)
        return designs

    def fit(self, train: Subject) -> None:
        self.values = maximise(self._likelihood, train).values
        if self._signals:
            self._likelihood.replay(train, self.values)
        self._fitted = {column: design.fit() for column, design in self._designs(train).items()}

    def score(self, test: Subject) -> dict[str, Score]:
        scores = {CHOICES: Score(self._likelihood.replay(test, self.values, bool(self._signals)))}
        for column, design in self._designs(test).items():
            scores[column] = Score(*design.score(self._fitted[column]))
        return scores


class UniformChoice(Candidate):
    """The baseline for choices."""

    def fit(self, train: Subject) -> None: ...

    def score(self, test: Subject) -> dict[str, Score]:
        n_options = test.offered.sum(axis=1)[test.tape.state[test.counted]]
        return {CHOICES: Score(-np.log(n_options).sum())}


class SignalRegression(Candidate):
    """Each signal on some regressors, beside the nuisance terms. With none, it is the baseline."""

    explains = "signals"
    signed = False  # whether the first regressor's gain may not be negative

    def set_up(self, study: Study) -> None:
        self.signed = self.signed and study.options.sign == "positive"

    def regressors(self, train: Subject, column: str) -> np.ndarray | None:
        """Regressors x all of the signal's observations. Only training responses may shape them."""
        return None

    def fit(self, train: Subject) -> None:
        self._fitted = {}
        for column in self.targets:
            signal = segments_for(train, column)
            regressors = self.regressors(train, column)
            self._fitted[column] = regressors, DesignMatrix(signal, regressors, self.signed).fit()

    def score(self, test: Subject) -> dict[str, Score]:
        return {
            column: Score(*DesignMatrix(segments_for(test, column), regressors).score(fitted))
            for column, (regressors, fitted) in self._fitted.items()
        }
