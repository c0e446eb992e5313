"""Regress a signal on the trials' own columns, at each time point, with animals as the unit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, Seed, as_names, listing, require_count, require_known
from neurorl._display import as_html
from neurorl.evaluation.checks import MAX_RESAMPLES
from neurorl.observations.drift import DRIFTS, residuals_from, span_of, without_drift
from neurorl.recordings.familywise import over_animals
from neurorl.recordings.sessions import columns_of, order_column, sessions_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_LEFT = 0.05  # of a regressor's variance within sessions, once the drift is out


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

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The weights with their 95% limits, over time if the signal has it."""
        from neurorl.plots.recordings import plot_weights

        return plot_weights(self, ax=ax)

    def _repr_html_(self) -> str:
        return as_html(repr(self), self.summary)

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
    drift: str = "session",
    scale: str = "none",
    previous_reward: bool = False,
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
    drift : str
        "session", "offset", "shared" or "none", as in `fit`. A regressor that the drift absorbs,
        such as the trial's number, is refused.
    scale : str
        "residual" or "total" puts every session at the typical session's SD; "none" leaves it.
    previous_reward : bool
        Regress out the previous trial's `reward` too.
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
    require_known("drift", drift, DRIFTS)
    require_known("scale", scale, ("residual", "total", "none"))
    y, time = _signal(trials, signal, time)
    order = order or order_column(trials)
    x = columns_of(trials, [*names, *([order] if order else [])])
    complete = np.isfinite(x).all(axis=1) & np.isfinite(y).all(axis=1)
    notes = [] if order else ["There is no column 'trial' or 'time', so drift is not fitted."]
    if not complete.all():
        notes.append(f"Left out for an empty cell: {np.sum(~complete):,} of {len(y):,} trials.")

    sessions = _ordered_sessions(trials, x[:, -1] if order else None, complete)
    previous = np.zeros((len(trials), 0))
    if previous_reward:
        previous = _previous_reward(trials, sessions)[:, None]
    fitted: dict[Label, np.ndarray] = {}
    spared = []  # each regressor's sum of squares without the drift, and within sessions
    for subject, parts in sessions.items():
        parts = [rows[complete[rows]] for rows in parts]
        rows, session = np.concatenate(parts), np.repeat(range(len(parts)), list(map(len, parts)))
        if not len(rows):
            continue
        both = np.hstack([x[rows, : len(names)], previous[rows], y[rows]]).T
        flat = without_drift(both, session, x[rows, -1] if order else None, drift)
        n = len(both) - y.shape[1]
        centred = without_drift(both[: len(names)], session)
        spared.append([np.sum(flat[: len(names)] ** 2, axis=1), np.sum(centred**2, axis=1)])
        weights = _solve(flat[:n], _scaled(flat[n:], flat[:n], session, scale), both[:n])
        if weights is not None:
            fitted[subject] = weights[: len(names)]
    if spared:
        _refuse_slow(names, *np.sum(spared, axis=0))
    cause = f"{listing(names)} must vary, apart from each other and from the drift"
    if not fitted:
        raise ValueError(f"No subject can be fitted: within its complete trials, {cause}.")
    if unfitted := [subject for subject in sessions if subject not in fitted]:
        notes.append(f"Left out, since {cause}: subject {listing(unfitted)}.")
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


def _ordered_sessions(
    trials: pd.DataFrame, position: np.ndarray | None, complete: np.ndarray
) -> dict[Label, list[np.ndarray]]:
    """By subject, each session's rows in order of `position`."""
    sessions: dict[Label, list[np.ndarray]] = {}
    for subject, rows in sessions_of(trials):
        if position is not None:
            rows = rows[np.argsort(position[rows])]
            if not np.diff(position[rows[complete[rows]]]).all():
                raise ValueError(
                    "A trial's number or time repeats within a session. Give one row a trial, with "
                    "its subject and session."
                )
        sessions.setdefault(subject, []).append(rows)
    return sessions


def _previous_reward(trials: pd.DataFrame, sessions: dict[Label, list[np.ndarray]]) -> np.ndarray:
    reward, previous = np.nan_to_num(columns_of(trials, ["reward"])[:, 0]), np.zeros(len(trials))
    for parts in sessions.values():
        for rows in parts:
            previous[rows[1:]] = reward[rows[:-1]]
    return previous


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


def _refuse_slow(names: list[str], left: np.ndarray, within_sessions: np.ndarray) -> None:
    """A weight would rest on what little the drift leaves, and any misfit there would swamp it."""
    for name, kept, whole in zip(names, left, within_sessions, strict=True):
        if kept < _LEAST_LEFT * whole:
            raise ValueError(
                f"The drift absorbs {1 - kept / whole:.1%} of the variance of {name!r}, so its "
                "weight cannot be told from drift. If the recording does not drift, say "
                "drift='offset'."
            )


def _scaled(y: np.ndarray, x: np.ndarray, session: np.ndarray, scale: str) -> np.ndarray:
    """Times x trials, with every session at the typical session's scale."""
    if scale == "none":
        return y
    sizes = np.zeros(len(session))
    for rows in (session == label for label in np.unique(session)):
        own = y[:, rows] - y[:, rows].mean(axis=1, keepdims=True)
        if scale == "residual":
            own = residuals_from(span_of(x[:, rows] - x[:, rows].mean(axis=1, keepdims=True)), own)
        sizes[rows] = np.sqrt(np.mean(own**2))
    typical = np.median(sizes)
    return y * np.divide(typical, sizes, out=np.ones(len(sizes)), where=sizes * typical > 0)


def _solve(x: np.ndarray, y: np.ndarray, raw: np.ndarray) -> np.ndarray | None:
    """Regressors x times; or None if the regressors, beside their `raw` sizes, are collinear."""
    products, size = x @ x.T, np.linalg.norm(raw, axis=1)
    if not size.all() or np.linalg.eigvalsh(products / np.outer(size, size))[0] < 1e-13:
        return None
    return np.linalg.solve(products, x @ y.T)
