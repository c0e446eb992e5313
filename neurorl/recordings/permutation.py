"""A null that respects slow drift: pair each recording with other sessions' behaviour."""

from collections.abc import Sequence
from math import factorial, prod

import numpy as np
import pandas as pd

from neurorl._checks import Seed, as_names, require_count
from neurorl.evaluation.checks import MAX_RESAMPLES
from neurorl.recordings.sessions import columns_of, order_column, sessions_of

FEWEST_SESSIONS, MAX_SESSIONS = 4, 10_000
_ENOUGH_PAIRINGS = 100
_COLUMNS = [
    "regressor",
    "correlation",
    "null_mean",
    "null_sd",
    "p",
    "n_sessions",
    "n_trials",
    "shuffled",
]


def permutation_test(
    trials: pd.DataFrame,
    signal: str,
    regressors: str | Sequence[str],
    *,
    covariates: Sequence[str] = (),
    n_permutations: int = 999,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Is each regressor's mean correlation with the signal more than other sessions' would give?

    Returns `regressor`, `correlation`, `null_mean`, `null_sd`, the two-sided `p`, `n_sessions`,
    `n_trials` and `shuffled`. Sessions are cut to one length, `n_trials`, chosen to keep the most
    data; shorter ones are left out. They change places within subjects where that allows 100
    pairings, else across subjects. Sessions that share a block schedule leave the test no power.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    signal : str
        The signal's column.
    regressors : str or list
        Numeric columns, each tested alone.
    covariates : list
        Columns, such as `reward`, that are first regressed out of both within a session.
    n_permutations : int
        How many pairings to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    DataFrame
        A row for each regressor.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> table = nrl.recordings.permutation_test(trials, "da_outcome", "reward")
    """
    names = as_names(regressors)
    covariates = as_names(covariates)
    require_count("n_permutations", n_permutations, most=MAX_RESAMPLES)
    values, order = columns_of(trials, [signal, *names, *covariates]), order_column(trials)
    positions = columns_of(trials, [order])[:, 0] if order else np.arange(len(trials))
    complete = np.isfinite(values).all(axis=1)
    recorded = [(subject, rows[complete[rows]]) for subject, rows in sessions_of(trials)]
    lengths = np.sort([len(rows) for _, rows in recorded])[::-1]
    if not FEWEST_SESSIONS <= (usable := np.sum(lengths > len(covariates) + 2)) <= MAX_SESSIONS:
        raise ValueError(
            f"The test needs {FEWEST_SESSIONS} to {MAX_SESSIONS:,} sessions with a signal, to pair "
            f"with each other; got {usable:,}. Name them in the columns 'subject' and 'session'."
        )
    kept = (lengths * np.arange(1, len(lengths) + 1))[FEWEST_SESSIONS - 1 : usable]
    length = lengths[FEWEST_SESSIONS - 1 + kept.argmax()]
    recorded = [(subject, rows) for subject, rows in recorded if len(rows) >= length]
    sessions = np.array(
        [values[rows[np.argsort(positions[rows])][:length]] for _, rows in recorded]
    )
    scores = _standardised(sessions[..., : 1 + len(names)], sessions[..., 1 + len(names) :])

    group = pd.factorize(pd.Series([subject for subject, _ in recorded]))[0]
    within = prod(map(factorial, np.bincount(group).tolist())) >= _ENOUGH_PAIRINGS
    group, results = group * within, []
    same = group[:, None] == group
    for k, name in enumerate(names, start=1):
        if not (scores[..., 0].any() and scores[..., k].any()):
            raise ValueError(f"{signal!r} and {name!r} must each vary, apart from the covariates.")
        pairs = scores[..., 0] @ scores[..., k].T
        null = _shuffled_means(pairs, group, n_permutations, np.random.default_rng(rng))
        observed, centre = np.diag(pairs).mean(), np.mean((pairs * same).sum(1) / same.sum(1))
        as_far = np.sum(np.abs(null - centre) >= abs(observed - centre) - 1e-12)
        results.append((name, observed, centre, null.std(), (1 + as_far) / (1 + n_permutations)))
    design = len(recorded), length, "within subjects" if within else "across all sessions"
    return pd.DataFrame([(*row, *design) for row in results], columns=_COLUMNS)


def _standardised(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Each session's residuals at unit length, or zeros where nothing is left."""
    design = np.concatenate([np.ones_like(values[..., :1]), covariates], axis=2)
    left = values - design @ (np.linalg.pinv(design) @ values)
    size, whole = (np.linalg.norm(x, axis=1, keepdims=True) for x in (left, values))
    return np.divide(left, size, out=np.zeros_like(left), where=size > 1e-10 * whole)


def _shuffled_means(
    pairs: np.ndarray, group: np.ndarray, n: int, rng: np.random.Generator
) -> np.ndarray:
    """`group` is sorted, so sorting it plus a random fraction shuffles within each group."""
    own, batch = np.arange(len(group)), max(1, 1_000_000 // len(group))
    draws = (rng.random((min(batch, n - done), len(group))) for done in range(0, n, batch))
    return np.concatenate([pairs[own, np.argsort(group + x)].mean(axis=1) for x in draws])
