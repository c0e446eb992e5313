"""A table, its learners and their options, checked once for any number of fits."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Label, Seed, as_names, counted, listing, require_count, require_known
from neurorl.data.covariates import columns_behind, covariate_columns
from neurorl.data.dataset import make_dataset
from neurorl.data.designs import Vary, check_vary, columns_of, make_design
from neurorl.data.subjects import Nuisance, split_subjects
from neurorl.data.units import Units, join_units, split_units
from neurorl.engine import Learner, Parameter, Task
from neurorl.engine.learner import pass_on_cautions
from neurorl.engine.memory import extras_of
from neurorl.engine.model import Model, check_value, parameters_on
from neurorl.engine.parameters import HABITS
from neurorl.fitting.likelihood import FitSpec
from neurorl.fitting.optimiser import most_starts
from neurorl.fitting.parameter_map import Distribution, ParameterMap
from neurorl.fitting.safeguards import habits_of, reward_unit, starts_under, weak_prior
from neurorl.learners import LearnerLike, learner
from neurorl.observations.behaviour import Behaviour, observe, terms_of
from neurorl.observations.choices import CHOICES, Choices
from neurorl.observations.drift import DRIFTS
from neurorl.observations.measure import Measure
from neurorl.observations.reaction_times import Diffusion
from neurorl.observations.readouts import BASIC
from neurorl.observations.signal import Signal
from neurorl.observations.term import Term
from neurorl.observations.trace import SPLIT, TRACE, Trace, recording_of

LEARNERS = ("sarsa", "q_learning", "actor_critic")
READOUTS = ("rpe", "value", "mixture")
MAX_STARTS = 100_000

Learners: TypeAlias = LearnerLike | Iterable[LearnerLike] | Mapping[str, LearnerLike]
Bounds: TypeAlias = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class FitOptions:
    """The options that the fitting calls share. `fit` describes them."""

    task: tasks.TaskLike = "bandit"
    free: Sequence[str] = ()
    fixed: Mapping[str, float] | None = None
    bounds: Bounds | None = None
    priors: Mapping[str, Distribution] | None = None
    vary: Vary | None = None
    signals: Mapping[str, str] | None = None
    behaviour: Behaviour | None = None
    unit: str | None = None
    fit_to: str = "both"
    sign: str = "positive"
    covariates: Sequence[str] = ()
    drift: str = "auto"
    scale: str = "auto"
    previous_reward: bool = True
    habits: bool = False  # whether every learner's are fitted
    regularise: bool = False  # whether parameters without a prior get a weak one
    scored: str | None = None
    carry_over: bool | None = None
    n_starts: int | None = None
    n_jobs: int | None = None
    rng: Seed = 0

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "FitOptions":
        """From a public call's `locals()`, so that no call can forget to pass one on."""
        return cls(**{x.name: arguments[x.name] for x in fields(cls) if x.name in arguments})


class _Share(NamedTuple):
    """The part of the options that names one learner's parameters."""

    free: list[str]
    fixed: dict[str, float]
    bounds: dict[str, tuple[float, float]]
    priors: dict[str, Distribution]


class Study:
    """The data as steps and subjects, and a model of each learner on their task.

    Each of an animal's units is a subject; or `by_animal`, a further signal of that animal.
    """

    def __init__(
        self, trials: pd.DataFrame, learners: Learners, options: FitOptions, by_animal: bool = False
    ) -> None:
        rules = named_learners(learners)
        task = tasks.task(options.task)
        if options.carry_over is None:
            options = replace(options, carry_over=task.carries_over)
        if options.scale == "auto":
            # Timed events are learnt over days, so a session's spread is itself evidence.
            options = replace(options, scale="none" if task.carries_over else "residual")
        self.options, named = options, _check_signals(options)
        self.traces = [x for x in named if named[x] == TRACE and task.has_traces]
        self.signals = {x: event for x, event in named.items() if x not in self.traces}
        behaviour, vary = terms_of(options.behaviour), check_vary(options.vary)
        self.behaviour = list(behaviour)
        self.measures = [term for term in behaviour if isinstance(term, Measure)]
        if both := [term.column for term in behaviour if term.column in (*named, CHOICES)]:
            raise ValueError(f"{listing(both)} is named twice. Give the behaviour its own column.")
        if options.unit is not None and self.traces:
            raise ValueError("unit= is for responses to events. Give each trace its own column.")
        self.units: Units | None = None
        if options.unit is not None:
            shared = [*task.headers_read(), "forced", *(term.column for term in behaviour)]
            shared += columns_of([x for rule in rules.values() for x in rule.inputs], vary)
            shared = [name for name in shared if name not in task.signal_columns]
            trials = task.numbered(trials)
            if by_animal:
                shared += columns_behind(as_names(options.covariates))
                shared += as_names(options.scored)
                trials, self.signals = join_units(trials, options.unit, named, shared)
            else:
                trials, self.units = split_units(
                    trials, options.unit, list(named), shared, bool(options.carry_over)
                )
        self.trials = trials.copy(deep=False) if isinstance(trials, pd.DataFrame) else trials
        data = make_dataset(trials, task, options.carry_over, options.scored)
        further = covariate_columns(data.table, as_names(options.covariates))
        if len(further.columns):
            _warn_of_empty_covariates(data.table, further, self.signals)
            data = replace(
                data, table=data.table.assign(**{k: x.array for k, x in further.items()})
            )
        self.data, self.covariates = data, as_names([*further.columns, *task.covariates])
        self.subjects = split_subjects(data, self.signals, self.covariates)
        observe(data, self.subjects, behaviour)
        nuisance = _check_nuisance(options)
        self.subjects = [replace(subject, nuisance=nuisance) for subject in self.subjects]
        for k, subject in enumerate(self.subjects):
            for column in self.traces:
                recording = recording_of(data, k, column, list(further.columns))
                subject.cache[TRACE, column] = recording
        # A diffusion that starts nearer one bound favours that side, as the policy then must.
        needed = ["bias"] if any(isinstance(term, Diffusion) for term in behaviour) else []
        self._shares = _share_out(rules, data.task, options, needed)
        # One seed for all, so that models which make the same predictions get the same scores.
        self._seed = int(np.random.default_rng(options.rng).integers(2**63))
        self.models = {}
        for name, rule in rules.items():
            pass_on_cautions(rule, data.task, data.tapes())
            self.models[name] = _with_formulas(
                _model(rule, data.task, self._shares[name]), data.table, vary
            )

    @property
    def animals(self) -> list[Label]:
        """The units of inference."""
        return list(dict.fromkeys(map(self.animal_of, self.data.subjects)))

    def animal_of(self, subject: Label) -> Label:
        return self.units.animal(subject) if self.units else subject

    def by_animal(self) -> "Study":
        """For a model of the group, which takes its subjects to be independent."""
        if not self.units:
            return self
        rules = {name: model.learner for name, model in self.models.items()}
        return Study(self.units.given, rules, self.options, by_animal=True)

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A table by subject as the user knows them: with units, by animal and unit."""
        return self.units.relabel(table) if self.units else table

    def chooses(self, name: str) -> bool:
        """Whether there are choices that this learner can explain."""
        return self.data.has_choices and self.models[name].learner.has_policy

    def choosers(self) -> list[str]:
        """The learners that are fitted to behaviour alone. Without signals, all must be."""
        must = self.behaviour or not self.is_recorded
        return [name for name in self.models if self.chooses(name) or must]

    @property
    def is_recorded(self) -> bool:
        return bool(self.signals or self.traces)

    def with_readouts(self, readouts: str | Sequence[str]) -> list[tuple[str, str]]:
        """Each learner with each of these readouts that it has; or by default, with its own."""
        if not (names := as_names(readouts)):
            raise ValueError("Name at least one readout.")
        pairs, anyones = [], [*BASIC, SPLIT] if self.traces else list(BASIC)
        usual = list(anyones)
        for name, model in self.models.items():
            extras = extras_of(model.learner, model.task)
            wanted = (readouts is READOUTS and model.learner.readouts) or names
            pairs += [(name, x) for x in wanted if x in (*usual, "prediction", *extras)]
            anyones += ["prediction", *extras]
        for readout in names:
            require_known("readout", readout, dict.fromkeys(anyones))
        if without := [name for name in self.models if name not in dict(pairs)]:
            raise ValueError(f"{listing(without)} has no readout {listing(names)}. Add 'rpe'.")
        return pairs

    def spec(self, name: str, readout: str | None = None, fit_to: str | None = None) -> FitSpec:
        """For one learner. Without a readout, the signals play no part."""
        options = self.options
        fit_to = (fit_to or options.fit_to) if readout else CHOICES
        signals = tuple(Signal(x, readout, options.sign) for x in self.signals) if readout else ()
        terms: list[Term] = []
        if fit_to != "signals":
            terms += [Choices(), *self.behaviour] if self.chooses(name) else self.behaviour
        if fit_to != CHOICES:
            terms += [*signals, *(Trace(x, str(readout), options.sign) for x in self.traces)]
        if not terms:
            raise ValueError(
                f"{self.models[name].learner.name} makes no choices on these trials, so it can "
                "only be fitted to signals. Name one, with its event."
            )
        return self._spec(name, terms, signals, fit_to != CHOICES)

    def trace_spec(self, name: str, readout: str, column: str) -> FitSpec:
        """For one learner and one whole trace, alone."""
        return self._spec(name, [Trace(column, readout, self.options.sign)], (), True)

    def _spec(
        self, name: str, terms: list[Term], signals: tuple[Signal, ...], regresses: bool
    ) -> FitSpec:
        model, options = self.models[name], self.options
        declared = {k: model.parameters[k] for k in model.free}
        defaults = [model.value(k) for k in model.free]
        for term in terms:
            for k, parameter in term.parameters.items():
                declared[f"{term.column}_{k}"] = parameter
                defaults.append(check_value(k, parameter.default, term.parameters))
        priors = self._with_weak_priors(declared, self._shares[name].priors)
        parameters = ParameterMap(declared, defaults, priors, regresses)
        starts, use_all = self._starts(parameters, priors), options.n_starts is not None
        return FitSpec(model, tuple(terms), signals, parameters, starts, use_all)

    def rival_spec(self, rule: Learner, free: list[str], fixed: dict[str, float]) -> FitSpec:
        """For a rival on the choices, with the habits that any learner has, and their priors."""
        given = _plain_options(self.options)
        habits = [k for k in HABITS if any(k in model.free for model in self.models.values())]
        held = {k: x for k, x in given.fixed.items() if k in HABITS}
        model = _model(rule, self.data.task, _Share([*free, *habits], fixed | held, {}, {}))
        vary = {k: x for k, x in check_vary(self.options.vary).items() if k in HABITS}
        model = _with_formulas(model, self.data.table, vary)
        declared = {k: model.parameters[k] for k in model.free}
        priors = self._with_weak_priors(
            declared, {k: given.priors[k] for k in habits if k in given.priors}
        )
        parameters = ParameterMap(declared, [model.value(k) for k in declared], priors)
        return FitSpec(model, (Choices(),), (), parameters, self._starts(parameters, priors), False)

    def _with_weak_priors(
        self, declared: Mapping[str, Parameter], given: dict[str, Distribution]
    ) -> dict[str, Distribution]:
        if not self.options.regularise:
            return given
        weak = {k: weak_prior(k, x, self._reward_unit) for k, x in declared.items()}
        return {k: prior for k, prior in weak.items() if prior is not None} | given

    @cached_property
    def _reward_unit(self) -> float:
        return reward_unit(self.data.tape)

    def _starts(self, parameters: ParameterMap, priors: Mapping[str, Distribution]) -> np.ndarray:
        n_starts = self.options.n_starts
        if self.options.regularise and n_starts is None:
            return starts_under(parameters, priors, self.data.tape, self._seed)
        count = most_starts(len(parameters.names)) if n_starts is None else n_starts
        return parameters.starts(require_count("n_starts", count, most=MAX_STARTS), self._seed)


def _check_nuisance(options: FitOptions) -> Nuisance:
    return Nuisance(
        require_known("drift", options.drift, ("auto", *DRIFTS)),
        require_known("scale", options.scale, ("residual", "total", "none")),
        bool(options.previous_reward),
    )


def _check_signals(options: FitOptions) -> dict[str, str]:
    require_known("fit_to", options.fit_to, ("both", "choices", "signals"))
    require_known("sign", options.sign, ("positive", "any"))
    signals = options.signals or {}
    if not isinstance(signals, Mapping):
        raise ValueError("signals must give each column's event, as in {'da_outcome': 'outcome'}.")
    if options.fit_to == "signals" and not signals:
        raise ValueError("There is no signal to fit to. Name one, with its event.")
    if CHOICES in signals:
        raise ValueError("A signal cannot be called 'choices'. Rename the column.")
    return dict(signals)


def _warn_of_empty_covariates(
    table: pd.DataFrame, covariates: pd.DataFrame, signals: Iterable[str]
) -> None:
    recorded = table[[name for name in signals if name in table]].notna().any(axis=1).to_numpy()
    empty = covariates[recorded].isna()
    if n_rows := int(empty.any(axis=1).sum()):
        warnings.warn(
            f"{listing(empty.columns[empty.any()])} is empty in {counted(n_rows, 'row')} with a "
            "signal. Those responses are left out; the trials still teach.",
            stacklevel=4,
        )


def named_learners(given: Learners) -> dict[str, Learner]:
    if isinstance(given, Mapping):
        pairs = [(str(name), learner(rule)) for name, rule in given.items()]
    else:
        rules = map(learner, [given] if isinstance(given, str | Learner | type) else given)
        pairs = [(rule.name, rule) for rule in rules]
    names = [name for name, _ in pairs]
    if not names or len(set(names)) < len(names):
        raise ValueError(
            f"Give at least one learner, and each a name of its own; got: {listing(names)}."
        )
    return dict(pairs)


def _plain_options(options: FitOptions) -> _Share:
    """Without lmfit's objects. In `fixed`, its parameters are fixed whatever their `vary`."""
    free: Any = options.free
    fixed = {name: getattr(x, "value", x) for name, x in (options.fixed or {}).items()}
    bounds, priors = dict(options.bounds or {}), dict(options.priors or {})
    if not isinstance(free, Mapping):
        return _Share(as_names(free), fixed, bounds, priors)
    if not all(hasattr(x, "vary") and not x.expr for x in free.values()):
        raise ValueError("free takes names, or lmfit's Parameters without expressions.")
    varied = {name: (x.min, x.max) for name, x in free.items() if x.vary}
    held = {name: x.value for name, x in free.items() if not x.vary}
    return _Share(list(varied), held | fixed, varied | bounds, priors)


def _share_out(
    rules: Mapping[str, Learner], task: Task, options: FitOptions, needed: Sequence[str]
) -> dict[str, _Share]:
    """The `needed` habits are fitted even without the option `habits`."""
    given = _plain_options(options)
    given.free.extend(k for k in check_vary(options.vary) if k not in given.fixed)
    owned = {name: parameters_on(rule, task) for name, rule in rules.items()}
    anyones = dict.fromkeys(name for parameters in owned.values() for name in parameters)
    for option in given:
        for name in option:
            require_known("parameter", name, anyones)
    shares, freed = {}, set()
    for name, parameters in owned.items():
        asked = [k for k in given.free if k in parameters]
        habits = [k for k in habits_of(rules[name], parameters) if options.habits or k in needed]
        asked += [k for k in habits if k not in given.fixed]
        # Bounds and priors go only where the parameter is free: an actor-critic holds `beta`.
        free = [k for k, p in parameters.items() if p.free or k in asked]
        freed.update(free)
        shares[name] = _Share(
            asked,
            {k: x for k, x in given.fixed.items() if k in parameters},
            {k: x for k, x in given.bounds.items() if k in free},
            {k: x for k, x in given.priors.items() if k in free},
        )
    for name in [*given.priors, *given.bounds]:
        require_known("free parameter", name, freed)
    return shares


def _model(rule: Learner, task: Task, share: _Share) -> Model:
    if not rule.has_likelihood:
        raise ValueError(f"{rule.name} cannot be fitted: its choices have no gradient.")
    if both := set(share.free) & set(share.fixed):
        raise ValueError(f"{listing(sorted(both))} cannot be both free and fixed.")
    usual = [k for k, p in parameters_on(rule, task).items() if p.free and k not in share.fixed]
    model = Model.of(rule, task, share.fixed, [*usual, *share.free])
    for name, (low, high) in share.bounds.items():
        declared = model.parameters[require_known("free parameter", name, model.free)]
        if np.isinf(low) and np.isinf(high):
            continue
        low = declared.low if np.isinf(low) else low
        high = declared.high if np.isinf(high) else high
        if not declared.valid[0] <= low < high <= declared.valid[1]:
            raise ValueError(f"The bounds of {name} must rise, and lie within {declared.valid}.")
        model.parameters[name] = replace(
            declared, low=low, high=high, unit=0, limits=declared.valid
        )
    return model


def _with_formulas(model: Model, table: pd.DataFrame, vary: Vary) -> Model:
    """With the rule's inputs, and the formulas for its own parameters."""
    own = {name: formula for name, formula in vary.items() if name in model.parameters}
    return model.with_design(make_design(table, model.learner.inputs, own, fitting=True))
