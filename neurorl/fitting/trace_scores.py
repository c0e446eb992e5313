"""Score learners on the stretches of a whole trace that their fits have not seen."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurorl._checks import parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.fit import model_name
from neurorl.fitting.folds import NEVER_HELD, deal
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.fitting.study import Study
from neurorl.observations.trace import Trace

MEAN_RESPONSES = "mean responses"  # the model without a learner
Key = tuple[str, str, str]  # learner, readout and column


class TraceScores(NamedTuple):
    """Two tables like `cross_validate`'s. An observation is an event, and never a sample.

    A learner can beat `plain`'s baseline by the mean shape of its response alone, such as a dip
    where reward is due. In `beyond_shape` both have a free mean time course for each kind of event,
    so only change from event to event counts.
    """

    plain: pd.DataFrame
    beyond_shape: pd.DataFrame


def score_traces(study: Study, readouts: str | Sequence[str], n_folds: int = 5) -> TraceScores:
    """Whole sessions are held out; or with fewer than five, stretches of them."""
    specs = {
        (name, readout, column): study.trace_spec(name, readout, column)
        for column in study.traces
        for name, readout in study.with_readouts(readouts)
    }
    jobs = [(subject, key) for key in specs for subject in study.subjects]
    work = partial(_score_batch, specs, n_folds)
    scored = parallel_map(work, jobs, study.options.n_jobs, "Cross-validating traces")
    pairs = [pair for pair in scored if pair]
    if not pairs:
        raise ValueError("No subject has enough of a trace to hold some of it out.")
    return TraceScores._make(
        _with_baseline(pd.DataFrame(rows)) for rows in zip(*pairs, strict=True)
    )


def _with_baseline(scores: pd.DataFrame) -> pd.DataFrame:
    baseline = scores.drop_duplicates(["subject", "target"])
    gains = {x: 0 * baseline[x] for x in scores if x in ("score", "r2") or "fold_" in str(x)}
    baseline = baseline.assign(model=MEAN_RESPONSES, learner=None, readout=None, **gains)
    return pd.concat([scores, baseline], ignore_index=True)


def _score_batch(
    specs: Mapping[Key, FitSpec], n_folds: int, jobs: Sequence[tuple[Subject, Key]]
) -> list[list[dict]]:
    return [_score_subject(specs[key], key, subject, n_folds) for subject, key in jobs]


def _score_subject(spec: FitSpec, key: Key, subject: Subject, n_folds: int) -> list[dict]:
    """A row of each table, or none."""
    (term,), (learner, readout, column), likelihood = spec.terms, key, Likelihood(spec)
    assert isinstance(term, Trace)
    if (recording := term.recording(subject)) is None or np.ptp(recording.part) == 0:
        return []
    fold, sizes = deal(recording.part, n_folds, spares_first=True), np.diff(recording.edges) - 1
    # Folds x (plain, beyond the shape) x (with the rule, without it)
    loglik, rss = np.full((2, n_folds, 2, 2), np.nan)
    used = np.unique(fold[fold != NEVER_HELD])
    for held in used:
        training, seen = np.zeros(subject.tape.n_steps, bool), fold != held
        training[recording.block_step[seen]] = True
        likelihood.replay(subject, maximise(likelihood, subject.only(training)).values)
        products = term.products(subject, likelihood.agent)
        train, test = products[seen].sum(axis=0), products[~seen].sum(axis=0)
        for shape, without_rule in np.ndindex(2, 2):
            weights = term.solve(train, rule=not without_rule, shape=bool(shape))
            variance, missed = (
                weights @ train @ weights / sizes[seen].sum(),
                weights @ test @ weights,
            )
            rss[held, shape, without_rule] = missed
            loglik[held, shape, without_rule] = -0.5 * (
                sizes[~seen].sum() * np.log(variance) + missed / variance
            )
    rows = []
    n_events = max(round(recording.events_a_sample * sizes[fold != NEVER_HELD].sum()), 1)
    for shape in (0, 1):
        gains, sums = loglik[:, shape, 0] - loglik[:, shape, 1], rss[used, shape].sum(axis=0)
        row = {"model": model_name(learner, readout), "subject": subject.label, "target": column}
        row |= {"score": gains[used].sum() / n_events, "n": n_events, "r2": 1 - sums[0] / sums[1]}
        row |= {"learner": learner, "readout": readout}
        rows.append(row | {f"fold_{k + 1}": gain for k, gain in enumerate(gains)})
    return rows
