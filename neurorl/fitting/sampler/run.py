"""Warm the chains up, and run them until they have converged or had their share of work."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import stats
from tqdm import tqdm

from neurorl._checks import even_batches, parallel_map, require_known
from neurorl.fitting.group import GroupModel
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.parameter_map import Distribution
from neurorl.fitting.sampler.chains import Draws, GroupPriors, Target, advance
from neurorl.fitting.sampler.convergence import LEAST_ESS, MOST_R_HAT, diagnose
from neurorl.fitting.sampler.moves import SWEEP, WARM_UP
from neurorl.fitting.sampler.tuning import retune, start

PriorPairs: TypeAlias = Mapping[str, Sequence[Distribution | None]]
MOST_THIN = 24
_WARM_UPS = (60, 100)  # sweeps, after each of which the proposals are tuned
_SETTLING = 40  # sweeps on the final proposals
_WANTED = 0.3  # effective draws for each draw, that a longer run aims at
_STEPS_AT_ONCE = 4e8  # a few seconds, after which progress shows and Ctrl-C is heard
_N_CELLS, _TAIL = 2**13, 1e-6  # of the table of an SD's prior, and what it leaves out at each end


def tabulate_priors(model: GroupModel, given: PriorPairs) -> GroupPriors:
    """By default a mean is normal, with an SD of 1.5 usual spreads, and an SD is half-normal."""
    centre, scale, n = model.centre.copy(), 1.5 * model.spread, model.loadings.shape[1]
    of_sds = [stats.halfnorm(0, spread) for spread in model.spread[:n]]
    for name, pair in given.items():
        k = model.names.index(require_known("free parameter", name, model.names))
        if not (isinstance(pair, Sequence) and len(pair) == 2):
            raise ValueError(
                f"group_priors needs a pair for {name}: the priors of the group's mean and SD, as "
                "in (stats.norm(0, 1.5), stats.halfnorm(0, 1)). None keeps a default."
            )
        of_mean, of_sd = pair
        if of_mean is not None:
            if (
                getattr(getattr(of_mean, "dist", None), "name", "") != "norm"
                or not of_mean.std() > 0
            ):
                raise ValueError(f"The prior of the mean of {name} must be like stats.norm(0, 1).")
            centre[k], scale[k] = of_mean.mean(), of_mean.std()
        if of_sd is not None:
            if k >= n:
                raise ValueError(f"{name} is the same for all subjects. Give None for its SD.")
            if not (hasattr(of_sd, "dist") and of_sd.support()[0] >= 0):
                raise ValueError(
                    f"The prior of the SD of {name} must have no negative values, like "
                    "stats.halfnorm(0, 1)."
                )
            of_sds[k] = of_sd
    grid, tables = np.zeros((n, 2)), np.zeros((n, _N_CELLS))
    for k, prior in enumerate(of_sds):
        first, last = np.log(np.maximum(prior.ppf([_TAIL, 1 - _TAIL]), _TAIL * model.spread[k]))
        grid[k] = first, (last - first) / _N_CELLS
        logs = first + grid[k, 1] * (np.arange(_N_CELLS) + 0.5)
        tables[k] = prior.logpdf(np.exp(logs)) + logs
    return GroupPriors(centre, scale**-2.0, grid, tables)


def has_converged(diagnostics: pd.DataFrame) -> pd.Series:
    enough = diagnostics[["ess_bulk", "ess_tail"]].min(axis=1) >= LEAST_ESS
    return enough & (diagnostics["r_hat"] < MOST_R_HAT)


def run_chains(
    target: Target,
    hierarchy: Hierarchy,
    shape: tuple[int, int],
    thin: int | None,
    n_jobs: int | None,
    rng: np.random.Generator,
) -> tuple[Draws, pd.DataFrame, int]:
    """Chains x draws; the diagnostics of the coefficients, SDs and subjects; and the thinning.

    Without `thin`, a run that falls short becomes warm-up for one with more sweeps to each draw.
    """
    n_chains, n_draws = shape
    proposals, states = start(target, hierarchy, n_chains, rng)
    n_steps = n_chains * sum(subject.tape.n_steps for subject in target.subjects)

    def run(job: int, n_draws: int, thin: int) -> Draws:
        at_once, parts = math.ceil(_STEPS_AT_ONCE / (2 * n_steps * thin)), []
        label = "Warming up" if job == WARM_UP else "Sampling"
        with tqdm(total=n_draws, desc=label, disable=None, delay=0.5, leave=False) as bar:
            for first in range(0, n_draws, at_once):
                work = partial(advance, target, proposals, job, min(at_once, n_draws - first), thin)
                results = parallel_map(
                    work, states, n_jobs, "Chains", even_batches(n_chains, n_jobs)
                )
                states[:], draws = zip(*results, strict=True)
                parts.append([np.array(field) for field in zip(*draws, strict=True)])
                bar.update(parts[-1][0].shape[1])
        return Draws._make(np.concatenate(field, axis=1) for field in zip(*parts, strict=True))

    sweeps = thin or 1
    for length in _WARM_UPS:
        proposals = retune(target, proposals, run(WARM_UP, length, sweeps), sweeps, rng)
    while True:
        run(WARM_UP, _SETTLING, sweeps)
        draws = run(SWEEP, n_draws, sweeps)
        every = draws.coefficients, draws.sds, draws.subjects.reshape(*shape, -1)
        diagnostics = diagnose(np.concatenate(every, axis=2))
        share = diagnostics[["ess_bulk", "ess_tail"]].min(axis=None) / (n_chains * n_draws)
        # Where the draws are nearly independent already, only more of them would help.
        if thin or has_converged(diagnostics).all() or share > 2 * _WANTED or sweeps >= MOST_THIN:
            return draws, diagnostics, sweeps
        proposals = retune(target, proposals, draws, sweeps, rng)
        sweeps = min(math.ceil(sweeps * np.clip(_WANTED / max(share, 1e-9), 2, 5)), MOST_THIN)
