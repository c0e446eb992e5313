"""Intervals for a fit to signals that need no curvature: refits to resampled observations.

The rule always goes through every event. What is resampled is which responses count, in blocks of
neighbours within each session, since neighbouring responses share their noise.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from neurorl._checks import Seed, parallel_map, require_count
from neurorl.data.order import changes
from neurorl.data.subjects import Observations, Subject
from neurorl.fitting.likelihood import FitSpec, Likelihood
from neurorl.fitting.optimiser import maximise
from neurorl.observations.signal import Signal


def bootstrap_intervals(
    spec: FitSpec,
    subjects: Sequence[Subject],
    estimates: np.ndarray,
    n_resamples: int,
    n_jobs: int | None,
    rng: Seed,
) -> pd.DataFrame:
    """95% percentile intervals. `estimates` is subjects x free parameters, NaN for a failed fit."""
    if not all(isinstance(term, Signal) for term in spec.terms):
        raise ValueError(
            "The bootstrap resamples responses to events, so it is for a fit to those alone. "
            "Fit with fit_to='signals', or use the standard errors."
        )
    require_count("n_resamples", n_resamples, least=20, most=100_000)
    fitted = np.flatnonzero(~np.isnan(estimates).any(axis=1)).tolist()
    seeds = np.random.default_rng(rng).integers(2**63, size=(len(subjects), n_resamples))
    jobs = [(subjects[k], seed) for k in fitted for seed in seeds[k]]
    refits = np.full((len(subjects), n_resamples, estimates.shape[1]), np.nan)
    values = parallel_map(partial(_refit, spec), jobs, n_jobs, "Bootstrapping")
    refits[fitted] = np.reshape(values, refits[fitted].shape)
    # These positions hold 95% of a further resample on average, however few there are.
    low, high = np.quantile(refits, [0.025, 0.975], axis=1, method="weibull")
    index = pd.MultiIndex.from_product(
        [[subject.label for subject in subjects], spec.parameters.names],
        names=["subject", "parameter"],
    )
    columns = {"estimate": estimates, "low": low, "high": high}
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()}, index).reset_index()


def _refit(spec: FitSpec, jobs: Sequence[tuple[Subject, int]]) -> list[np.ndarray]:
    likelihood, values = Likelihood(spec), []
    for subject, seed in jobs:
        rng = np.random.default_rng(seed)
        observed = {name: _resampled(x, rng) for name, x in subject.observed.items()}
        # Fresh starts, so that the intervals also hold the luck of the search.
        starts = spec.parameters.starts(len(spec.starts), rng)
        resampled = replace(subject, observed=observed, cache={})
        values.append(maximise(likelihood, resampled, starts).values)
    return values


def _resampled(observed: Observations, rng: np.random.Generator) -> Observations:
    """The circular block bootstrap (Politis & Romano 1992), within each session."""
    firsts, picked = np.flatnonzero(changes(observed.block)), [np.zeros(0, int)]
    for first, n in zip(firsts, np.diff(firsts, append=len(observed.block)), strict=True):
        length = round(n ** (1 / 3))
        blocks = rng.integers(n, size=(-(-n // length), 1)) + np.arange(length)
        picked.append(first + np.sort(blocks.ravel()[:n] % n))
    return Observations._make(x.take(np.concatenate(picked), axis=-1) for x in observed)
