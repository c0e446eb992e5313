"""Score candidates on data that no part of their fit has seen."""

import copy
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Seed, listing, parallel_map, require_count
from neurorl.data.designs import Vary
from neurorl.data.order import changes
from neurorl.data.subjects import Subject
from neurorl.engine.catalogue import named_subclasses
from neurorl.engine.tape import ENDS
from neurorl.fitting import rivals as rivals_package
from neurorl.fitting.candidates import (
    Candidate,
    LearnerCandidate,
    Score,
    SignalRegression,
    UniformChoice,
)
from neurorl.fitting.fit import model_name
from neurorl.fitting.folds import NEVER_HELD, deal
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.study import LEARNERS, READOUTS, Bounds, FitOptions, Learners, Study
from neurorl.fitting.trace_scores import TraceScores, score_traces
from neurorl.observations.behaviour import Behaviour
from neurorl.observations.choices import CHOICES
from neurorl.observations.confounds import MOST_INDICATORS, cell_codes
from neurorl.observations.segments import segments_for

MAX_FOLDS = 10_000
_FEW_CHOICES = 200
_SPARE_DOF = 25  # for the regressors that are not cells or covariates
_COLUMNS = ["model", "subject", "target", "score", "n", "r2", "learner", "readout"]
MOST_FOLD_COLUMNS = 10  # further folds are added to these in turn


class Folds(NamedTuple):
    """For each of a subject's steps, the fold of its observations, and that of its choice."""

    of_step: np.ndarray
    of_choice: np.ndarray

    def split(self, subject: Subject, held: int) -> tuple[Subject, Subject]:
        """For training, and held out."""
        steps, choices = self.of_step == held, self.of_choice == held
        return (
            replace(subject.only(~steps), counted=subject.counted & ~choices),
            replace(subject.only(steps), counted=subject.counted & choices),
        )


def cross_validate(
    trials: pd.DataFrame,
    learners: Learners | None = None,
    *,
    readout: str | Sequence[str] = READOUTS,
    rivals: Sequence[type[Candidate]] = (),
    n_folds: int = 5,
    task: tasks.TaskLike = "bandit",
    free: Sequence[str] = (),
    fixed: Mapping[str, float] | None = None,
    bounds: Bounds | None = None,
    priors: Mapping[str, Distribution] | None = None,
    vary: Vary | None = None,
    signals: Mapping[str, str] | None = None,
    behaviour: Behaviour | None = None,
    unit: str | None = None,
    fit_to: str = "both",
    sign: str = "positive",
    covariates: Sequence[str] = (),
    drift: str = "auto",
    scale: str = "auto",
    previous_reward: bool = True,
    habits: bool = True,
    regularise: bool = True,
    scored: str | None = None,
    carry_over: bool | None = None,
    n_starts: int | None = None,
    n_jobs: int | None = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Score each learner on held-out data, beside rivals that have no learner.

    A score is the log-likelihood per observation above a baseline: uniform choice, or the nuisance
    terms alone. Every fold refits everything.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    learners : list or dict, optional
        Several learners, or `{name: learner}`. An option that names a parameter applies to the
        learners that have it. By default sarsa, q_learning and actor_critic; or on a task without
        choices, td. On `events` and `graded` they are the theories made for those.
    readout : str or list
        Each learner is scored on the signals with each of these.
    rivals : list
        Subclasses of `Candidate` that compete beside the built-in ones.
    n_folds : int
        How many parts each subject's data are held out in.
    habits : bool
        Fit every model's bias, stickiness, choice kernel and lapses, and each learner's forgetting.
        Those named in `fixed` stay fixed.
    regularise : bool
        Give a weak prior to each parameter that `priors` does not name.
    drift, scale, previous_reward
        As in `fit`.
    task, free, fixed, bounds, priors, vary, signals, behaviour, unit, fit_to
        As in `fit`.
    sign, covariates, scored, carry_over, n_starts, n_jobs, rng
        As in `fit`.

    Returns
    -------
    DataFrame
        `model, subject, target, score, n, r2`, and the model's `learner` and `readout`.
        `fold_1`, `fold_2` and so on hold each fold's whole gain over the baseline.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> scores = nrl.cross_validate(sim.trials, "sarsa")
    >>> list(scores["model"].unique())
    ['sarsa', 'ceiling', 'habits', 'state', 'win_stay']
    """
    study = comparing(trials, learners, FitOptions.among(locals()))
    return score_all(study, readout, rivals, n_folds)[0]


def comparing(trials: pd.DataFrame, learners: Learners | None, options: FitOptions) -> Study:
    """A study of these learners, or of the usual ones for its task."""
    return Study(trials, usual_learners(options.task) if learners is None else learners, options)


def usual_learners(task: tasks.TaskLike) -> Sequence[str]:
    world = tasks.task(task)
    return world.learners or (LEARNERS if world.n_actions > 1 else ["td"])


def score_all(
    study: Study,
    readouts: str | Sequence[str],
    rivals: Sequence[type[Candidate]] = (),
    n_folds: int = 5,
) -> tuple[pd.DataFrame, TraceScores | None]:
    """The scores on every target; and those of any whole traces again, in both their forms."""
    if not study.traces:
        return score_study(study, readouts, rivals, n_folds), None
    traces = score_traces(study, readouts, require_count("n_folds", n_folds, 2, MOST_FOLD_COLUMNS))
    responses = copy.copy(study)
    responses.traces = []  # they have folds of their own, so the responses are fitted without them
    others = [score_study(responses, readouts, rivals, n_folds)] if study.signals else []
    return pd.concat([*others, traces.plain], ignore_index=True), traces


def score_study(
    study: Study,
    readouts: str | Sequence[str],
    rivals: Sequence[type[Candidate]] = (),
    n_folds: int = 5,
) -> pd.DataFrame:
    """Every learner with every readout, beside the rivals."""
    signals, choosers = list(study.signals), study.choosers()
    measures = [term.column for term in study.measures]
    if len(measures) < len(study.behaviour):
        raise ValueError("Of behaviour, only counts, latency and diffusion can be compared.")
    candidates: list[Candidate] = [
        LearnerCandidate(name, name, study.spec(name), [CHOICES] * study.chooses(name) + measures)
        for name in choosers
    ]
    candidates += [
        LearnerCandidate(model_name(name, readout), name, study.spec(name, readout), signals)
        for name, readout in (study.with_readouts(readouts) if signals else ())
    ]
    targets = {
        CHOICES: [CHOICES] * any(map(study.chooses, choosers)),
        "signals": signals + measures,
    }
    for kind in [*named_subclasses(rivals_package.__name__, Candidate), *rivals]:
        if kind.name in study.models:
            raise ValueError(f"A rival is called {kind.name!r}. Give the learner another name.")
        rival = kind(targets[kind.explains])
        rival.name = kind.name or kind.__name__
        if rival.targets:
            rival.set_up(study)
        candidates.append(rival)
    scores = held_out_scores(study, candidates, require_count("n_folds", n_folds, 2, MAX_FOLDS))
    if scores.empty:
        raise ValueError("No subject has enough scored trials to hold some of them out.")
    for target in [*targets[CHOICES], *targets["signals"]]:
        present = set(scores.loc[scores["target"] == target, "subject"])
        if absent := [label for label in study.animals if label not in present]:
            message = f"There is too little to score on {target!r} for subject {listing(absent)}."
            warnings.warn(message, stacklevel=3)
    return scores


def held_out_scores(
    study: Study, candidates: Sequence[Candidate], n_folds: int = 5
) -> pd.DataFrame:
    """A row for each candidate, subject and target."""
    session = study.data.session
    spares_first = study.data.task.carries_over and bool(study.options.carry_over)
    jobs = [assign_folds(x, session[x.tape.row], n_folds, spares_first) for x in study.subjects]
    n_columns = min(n_folds, MOST_FOLD_COLUMNS)
    regressed = [*study.signals, *(term.column for term in study.measures)]
    work = partial(_score_batch, candidates, regressed, n_columns)
    parts = parallel_map(work, jobs, study.options.n_jobs, "Cross-validating")
    order = [CHOICES, *regressed]
    rows = sorted((row for part in parts for row in part), key=lambda row: order.index(row[2]))
    scores = pd.DataFrame(rows, columns=[*_COLUMNS, *(f"fold_{k + 1}" for k in range(n_columns))])
    if study.units is None:
        return scores
    # Units share their animal's learning and noise, so only their mean is an independent score.
    scores["subject"] = scores["subject"].map(study.units.animal)
    keys = ["model", "subject", "target", "learner", "readout"]
    means = scores.groupby(keys, sort=False, dropna=False, as_index=False).mean()
    return means.assign(n=means["n"].round().astype(int))[scores.columns]


def assign_folds(
    subject: Subject, session: np.ndarray, n_folds: int, spares_first: bool = False
) -> tuple[Subject, Folds]:
    """The subject with its signals cut to suit the folds, and those folds.

    Whole sessions are dealt to the folds in turn. If that leaves all the choices, or all of a
    signal, in one fold, every session is cut into contiguous blocks instead, each with a drift and
    a scale of its own. The choices of such a subject, or of a brief one, are dealt one by one:
    habits last for many trials, so a fit that lacks a whole block would add much noise.
    """
    block = np.cumsum(changes(session)) - 1
    targets = [np.flatnonzero(subject.counted), *(x.step for x in subject.observed.values())]
    if is_cut := any(len(steps) and np.ptp(block[steps] % n_folds) == 0 for steps in targets):
        trial, n_trials = subject.tape.trial_of_step(), np.bincount(block[subject.tape.has(ENDS)])
        within = trial - (np.cumsum(n_trials) - n_trials)[block]
        block = block * n_folds + within * n_folds // n_trials[block]
    observed = {name: x._replace(block=block[x.step]) for name, x in subject.observed.items()}
    of_step = of_choice = deal(block, n_folds, spares_first)
    if is_cut or subject.counted.sum() < _FEW_CHOICES:
        of_choice = np.cumsum(subject.counted) % n_folds
    return replace(subject, observed=observed, cache={}), Folds(of_step, of_choice)


def _score_batch(
    candidates: Sequence[Candidate],
    signals: list[str],
    n_columns: int,
    jobs: Sequence[tuple[Subject, Folds]],
) -> list[list[tuple]]:
    own = [copy.copy(candidate) for candidate in candidates]
    return [_score_subject(own, signals, n_columns, *job) for job in jobs]


def _score_subject(
    candidates: Sequence[Candidate],
    signals: list[str],
    n_columns: int,
    subject: Subject,
    folds: Folds,
) -> list[tuple]:
    baselines = {CHOICES: UniformChoice([CHOICES])} | {x: SignalRegression([x]) for x in signals}
    # For each column of folds: the log-likelihood and the RSS; and the observations.
    totals: dict[tuple[Candidate, str], np.ndarray] = defaultdict(lambda: np.zeros((n_columns, 2)))
    sizes = {target: np.zeros(n_columns, int) for target in baselines}
    every = np.union1d(folds.of_step, folds.of_choice[subject.counted])
    for held in every[every != NEVER_HELD]:
        train, test = folds.split(subject, held)
        scorable = {x: n for x in baselines if (n := _n_scorable(train, test, x))}
        for target, n in scorable.items():
            sizes[target][held % n_columns] += n
        for candidate in [*baselines.values(), *candidates]:
            if targets := [x for x in candidate.targets if x in scorable]:
                candidate.fit(train)
                scores = candidate.score(test)
                for target in targets:
                    score = scores[target]
                    numbers = score if isinstance(score, Score) else Score(score)
                    totals[candidate, target][held % n_columns] += numbers
    rows = []
    for candidate in candidates:
        for target in (x for x in candidate.targets if sizes[x].any()):
            (loglik, rss), n = totals[candidate, target].T, sizes[target].sum()
            null_loglik, null_rss = totals[baselines[target], target].T
            gains = np.where(sizes[target] > 0, loglik - null_loglik, np.nan)
            score, r2 = (loglik - null_loglik).sum() / n, 1 - rss.sum() / null_rss.sum()
            labels = candidate.learner, candidate.readout
            rows.append((candidate.name, subject.label, target, score, n, r2, *labels, *gains))
    return rows


def _n_scorable(train: Subject, test: Subject, target: str) -> int:
    """The held-out choices or degrees of freedom; or 0 if too little is left to train on."""
    if target == CHOICES:
        return int(test.counted.sum()) if train.counted.any() else 0
    signal = segments_for(train, target)
    # The same folds must count for every model, so this asks enough for the largest.
    key = "needed", target
    if key not in train.cache:
        n_cells = len(np.unique(cell_codes(train.tape, signal.step))) if len(signal.step) else 0
        train.cache[key] = min(n_cells, MOST_INDICATORS) + len(signal.covariates) + _SPARE_DOF
    return segments_for(test, target).dof if signal.dof > train.cache[key] else 0
