"""Score learners on the stretches of a whole trace that their fits have not seen."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from neurorl._checks import parallel_map
from neurorl.data.subjects import Subject
from neurorl.fitting.fit import model_name
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.fitting.study import Study
from neurorl.observations.trace import Trace

_KEYS = ["model", "subject", "target", "learner", "readout"]


def scores_by_part(study: Study, readouts: Sequence[str], n_folds: int = 5) -> pd.DataFrame:
    """A row for each model, subject, trace and held-out `part`, which is a session or a stretch.

    `score` is the log-likelihood of a whitened sample above the baseline's. `rss` and `null_rss`
    are the two models' residual sums of squares, over `n` samples.
    """
    specs = {
        (name, readout, column): study.trace_spec(name, readout, column)
        for name in study.models
        for readout in readouts
        for column in study.traces
    }
    jobs = [(subject, key) for key in specs for subject in study.subjects]
    work = partial(_score_batch, specs, n_folds)
    parts = parallel_map(work, jobs, study.options.n_jobs, "Cross-validating traces")
    rows = [row for part in parts for row in part]
    if not rows:
        raise ValueError("No subject has enough of a trace to hold some of it out.")
    return pd.DataFrame(rows, columns=[*_KEYS, "part", "score", "n", "rss", "null_rss"])


def scores_by_subject(by_part: pd.DataFrame) -> pd.DataFrame:
    """As `cross_validate` gives them."""
    sums = by_part.assign(score=by_part["score"] * by_part["n"]).groupby(_KEYS, sort=False)
    table = sums[["score", "n", "rss", "null_rss"]].agg(lambda x: x.to_numpy().sum()).reset_index()
    table = table.assign(score=table["score"] / table["n"], r2=1 - table["rss"] / table["null_rss"])
    return table[["model", "subject", "target", "score", "n", "r2", "learner", "readout"]]


def _score_batch(
    specs: Mapping[tuple[str, str, str], FitSpec],
    n_folds: int,
    jobs: Sequence[tuple[Subject, tuple[str, str, str]]],
) -> list[list[tuple]]:
    results = []
    for subject, (name, readout, column) in jobs:
        labels = model_name(name, readout), subject.label, column, name, readout
        scored = _score_subject(Likelihood(specs[name, readout, column]), subject, n_folds)
        results.append([(*labels, *numbers) for numbers in scored])
    return results


def _score_subject(likelihood: Likelihood, subject: Subject, n_folds: int) -> list[tuple]:
    (term,) = likelihood.spec.terms
    assert isinstance(term, Trace)
    recording, rows = term.recording(subject), []
    if recording is None:
        return []
    fold, sizes = recording.part % n_folds, np.diff(recording.edges) - 1
    for held in np.unique(fold) if np.ptp(fold) else ():
        training = np.zeros(subject.tape.n_steps, bool)
        training[recording.block_step[fold != held]] = True
        likelihood.replay(subject, maximise(likelihood, subject.only(training)).values)
        products = term.products(subject, likelihood.agent)
        seen = products[fold != held].sum(axis=0)
        weights = np.array([term.solve(seen), term.solve(seen, with_rule=False)])
        rss = np.einsum("mi,bij,mj->bm", weights, products, weights)  # blocks x the two models
        variances = rss[fold != held].sum(axis=0) / sizes[fold != held].sum()
        for part in np.unique(recording.part[fold == held]):
            n, own = sizes[recording.part == part].sum(), rss[recording.part == part].sum(axis=0)
            with_rule, without = -0.5 * (np.log(variances) + own / n / variances)
            rows.append((part, with_rule - without, n, *own))
    return rows
