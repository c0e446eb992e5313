"""Regress a signal on the trials' own columns, at each time point, with animals as the unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Seed, as_names, listing, require_count
from neurorl.evaluation.checks import MAX_RESAMPLES
from neurorl.observations.drift import without_drift
from neurorl.recordings.familywise import over_animals
from neurorl.recordings.sessions import columns_of, order_column, sessions_of


@dataclass(frozen=True, repr=False)
class Regression:
    """What `regress` found.

    Attributes
    ----------
    weights : DataFrame
        `subject`, `regressor`, `time`, `weight`, in the signal's units.
    summary : DataFrame
        `regressor`, `time`, `estimate`, `low`, `high`, `t`, `p`, `p_adjusted` and `n` animals.
        Neither has `time` if the signal is one column.
    clusters : DataFrame
        `regressor`, `start`, `stop`, `mass`, `p_adjusted` of each run of times with p < 0.05.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> summary = nrl.recordings.regress(trials, "da_outcome", "reward").summary
    """

    weights: pd.DataFrame
    summary: pd.DataFrame
    clusters: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        lines = [f"Regression in {self.weights['subject'].nunique()} subjects"]
        for name, rows in self.summary.groupby("regressor", sort=False):
            top = rows.loc[rows["estimate"].abs().idxmax()]
            line = f"{name}: {top['estimate']:.3g}"
            line += f" at its largest ({top['time']:g} s)" if "time" in rows else ""
            if top["n"] > 1:
                line += f", 95% interval {top['low']:.3g} to {top['high']:.3g}"
                line += f", p_adjusted = {top['p_adjusted']:.2g}"
            lines.append(line)
            lines += [
                f"  cluster from {x.start:g} to {x.stop:g} s, p_adjusted = {x.p_adjusted:.2g}"
                for x in self.clusters.itertuples()
                if x.regressor == name and x.p_adjusted < 0.05
            ]
        return "\n".join(lines + self.notes)


def regress(
    trials: pd.DataFrame,
    signal: Any,
    regressors: str | Sequence[str],
    *,
    time: Any = None,
    order: str | None = None,
    n_resamples: int = 9999,
    rng: Seed = 0,
) -> Regression:
    """Least squares within each `subject`, then a t-test of the weights over subjects.

    `low` and `high` are pointwise 95% limits. `p_adjusted` controls the family-wise error over all
    regressors and times: in `.summary` for single times, and in `.clusters`, with more power, for
    the claim that there is an effect somewhere in a run of times.

    Parameters
    ----------
    trials : DataFrame
        A row for each trial, as `read_trials` gives.
    signal
        A column's name; or trials x times, as `align` gives, with rows as in `trials`.
    regressors : str or list
        Numeric columns. A trial that lacks any of them, or of its signal, is left out.
    time
        Of each column of an array, in seconds.
    order : str, optional
        The column of trial numbers or times in which each session's slow drift is fitted; by
        default `trial`, else `time`. Without one a session gets only an offset, since the rows may
        be sorted by condition.
    n_resamples : int
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    Regression
        Each subject's weights, and the tests over subjects.

    Examples
    --------
    >>> sim = nrl.simulate("bandit", "sarsa", {"alpha": 0.3}, n_subjects=4, rng=0)
    >>> trials = nrl.record(sim, rng=1)
    >>> regression = nrl.recordings.regress(trials, "da_outcome", "reward")
    """
    names = as_names(regressors)
    if not isinstance(trials, pd.DataFrame) or not names:
        raise ValueError("Call regress(trials, signal, regressors), with at least one regressor.")
    require_count("n_resamples", n_resamples, most=MAX_RESAMPLES)
    y, time = _signal(trials, signal, time)
    order = order or order_column(trials)
    x = columns_of(trials, [*names, *([order] if order else [])])
    complete = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    notes = [] if order else ["There is no column 'trial' or 'time', so drift is not fitted."]
    if not complete.all():
        notes.append(f"Left out for an empty cell: {np.sum(~complete):,} of {len(y):,} trials.")

    products: dict[Any, Any] = {}
    for subject, rows in sessions_of(trials):
        rows, positions = rows[complete[rows]], None
        if order:
            rows = rows[np.argsort(x[rows, -1])]
            positions = x[rows, -1]
            if not np.diff(positions).all():
                raise ValueError(
                    "A trial's number or time repeats within a session. Give one row a trial, "
                    "with its subject and session."
                )
        both = np.hstack([x[rows, : len(names)], y[rows]])
        flat = without_drift(both.T, np.zeros(len(rows)), positions).T
        own = both[:, : len(names)]
        sums = np.column_stack([flat[:, : len(names)].T @ flat, np.sum(own**2, axis=0)])
        products[subject] = products.get(subject, 0) + sums
    solved = {subject: _solve(sums) for subject, sums in products.items()}
    fitted = {
        subject: own_weights for subject, own_weights in solved.items() if own_weights is not None
    }
    cause = f"{listing(names)} must vary, apart from each other and from the drift"
    if not fitted:
        raise ValueError(f"No subject can be fitted: within its complete trials, {cause}.")
    if len(fitted) < len(solved):
        notes.append(
            f"Left out, since {cause}: subject {listing(k for k in solved if k not in fitted)}."
        )
    if len(fitted) == 1:
        notes.append("One animal allows no test; permutation_test compares its sessions.")

    keys = {"regressor": names} | ({} if time is None else {"time": time})
    weights = np.array(list(fitted.values()))
    pointwise, runs = over_animals(weights, n_resamples, rng)
    clusters = pd.DataFrame(
        [(names[k], time[first], time[last], *rest) for k, first, last, *rest in runs]
        if time is not None
        else [],
        columns=["regressor", "start", "stop", "mass", "p_adjusted"],
    )
    each = _table({"subject": list(fitted), **keys}).assign(weight=weights.ravel())
    return Regression(each, _table(keys).assign(**pointwise), clusters, notes)


def _table(levels: dict[str, Any]) -> pd.DataFrame:
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def _signal(trials: pd.DataFrame, signal: Any, time: Any) -> tuple[np.ndarray, Any]:
    if isinstance(signal, str):
        return columns_of(trials, [signal]), None
    y = np.asarray(signal, float)
    if y.ndim not in (1, 2) or len(y) != len(trials):
        raise ValueError(f"signal needs a row for each of {len(trials):,} trials; got {y.shape}.")
    index = signal.index if isinstance(signal, pd.DataFrame | pd.Series) else trials.index
    if not index.equals(trials.index) and index.is_unique and index.isin(trials.index).all():
        raise ValueError(
            "signal and trials have the same rows in different orders. Use "
            "signal.loc[trials.index], or signal.to_numpy() to pair them by position."
        )
    if y.ndim == 1:
        return y[:, None], None
    time = np.asarray(
        getattr(signal, "columns", range(y.shape[1])) if time is None else time, float
    )
    if time.shape != y.shape[1:]:
        raise ValueError(
            f"time needs one entry for each of {y.shape[1]} columns; got {time.shape}."
        )
    return y, time


def _solve(sums: np.ndarray) -> np.ndarray | None:
    """Regressors x times from X'X, X'Y and the raw sums of squares; None if they are collinear."""
    n, size = len(sums), np.sqrt(sums[:, -1])
    if not size.all() or np.linalg.eigvalsh(sums[:, :n] / np.outer(size, size))[0] < 1e-13:
        return None
    return np.linalg.solve(sums[:, :n], sums[:, n:-1])
