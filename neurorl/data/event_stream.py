"""A table of timed events: its checks, its clock of ticks, and the delays that it shows.

A row without an `event` only lets time pass. It marks a tick, or holds a sample of a trace.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from scipy.special import pdtrc

from neurorl._checks import Label, listing, rows_of, source_of, suggestion
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.data.labels import codes_of, few_labels
from neurorl.data.order import changes, coded
from neurorl.data.tables import categories
from neurorl.engine import Task
from neurorl.engine.tape import Tape, require_room

START = 0  # the state before a session's first event
NO_EVENT = "(none)"
ALL = "all"  # as a signal's event: every kind
MOST_KINDS = 30
LONGEST_SESSION = 3 * 86_400.0  # seconds
LONGEST_DELAY = 30.0  # seconds after a cue within which a reward may count as predicted
_ROUNDING = 1e-6  # of a tick, so that 0.6 / 0.2 is tick 3


class Schedule(NamedTuple):
    """What one subject met, as in the attributes of `TimedTask`."""

    delays: np.ndarray
    rates: np.ndarray


class TimedTask(Task):
    """What a learner in continuous time may ask of its task.

    Attributes
    ----------
    kinds : list
        Of event, in order. A step's `event` counts them, and is `len(kinds)` where there is none.
    tick : float
        In seconds.
    sizes : ndarray
        Each kind's mean reward. `rewarding` says which ever carry one.
    omits : ndarray
        For a kind that marks an omission, the kind of reward that was due; otherwise -1.
    delays : ndarray
        Kinds x ticks: the probability that a cue's reward comes so many ticks after it.
    rates : ndarray
        Each kind's probability in a tick.
    n_contexts : int
    """

    kinds: list[Label]
    tick: float
    sizes: np.ndarray
    rewarding: np.ndarray
    omits: np.ndarray
    delays: np.ndarray
    rates: np.ndarray
    n_contexts: int = 1
    is_schedule = has_traces = carries_over = True
    pooled_event = ALL
    covariates = ("log_interval",)
    to_vary_reward = "vary the reward's size, or log omitted rewards as rewards of 0"

    @property
    def is_cue(self) -> np.ndarray:
        return ~self.rewarding & (self.omits < 0)

    def schedules(self) -> list[Schedule]:
        """By a step's `subject_number`. Groups differ, and so do counterbalanced cues."""
        return [Schedule(self.delays, self.rates)]

    def covariates_at(self, events: np.ndarray, rows: pd.DataFrame) -> list[np.ndarray]:
        """Kinds share the rule's gain, but not their means or their slopes on the interval."""
        is_kind = events == np.unique(events)[1:, None]
        return [*is_kind, *(is_kind * rows["log_interval"].to_numpy())]

    def describe_steps(self, tape: Tape, rows: Any) -> dict[str, Any]:
        event = categories(tape.event, [*self.kinds, None])
        return {"time": np.asarray(rows["time"])[tape.row], "event": event, "reward": tape.reward}

    def numbered(self, trials: pd.DataFrame) -> pd.DataFrame:
        time, session = numbers_of(require_column(trials, "time")), session_codes(trials)
        kind = pd.factorize(require_column(trials, "event"))[0]
        moment = np.unique(np.column_stack([session, time, kind]), axis=0, return_inverse=True)[1]
        trial = pd.Series(moment.ravel()).groupby(session).rank(method="dense")
        return trials.drop(columns="step", errors="ignore").assign(trial=trial.to_numpy(int))


def tick_of(time: float, tick: float) -> int:
    """The tick that holds this time. Tick n ends at n * tick."""
    return math.ceil(time / tick - _ROUNDING)


def ticks_ended(time: float, tick: float) -> int:
    return math.floor(time / tick + _ROUNDING)


def _ticks_of(times: np.ndarray, tick: float) -> np.ndarray:
    return np.ceil(times / tick - _ROUNDING).astype(np.int64)


def session_codes(table: pd.DataFrame) -> np.ndarray:
    """A number for each session of each subject."""
    sessions, session = coded(table, "session")
    return coded(table, "subject")[1] * len(sessions) + session


def checked_stream(table: pd.DataFrame, order: Sequence[Label] | None) -> pd.DataFrame:
    """Each session's rows together, with numbers in `time` and `reward`."""
    require_filled(require_column(table, "time"), "Give every event its time, in seconds.")
    kinds = few_labels(require_column(table, "event"), MOST_KINDS, "It names kinds of event.")
    _require_known_kinds(table, kinds, order)
    table = table.assign(time=numbers_of(table["time"]), reward=_rewards(table))
    session = session_codes(table)
    table = table.iloc[np.argsort(session, kind="stable")]
    opens, time = changes(np.sort(session)), table["time"].to_numpy()
    if (back := ~opens & (np.diff(time, prepend=0) < 0)).any():
        raise ValueError(
            f"Column 'time' goes back within a session, in {rows_of(table, back)}. If a new "
            "session or subject starts there, name it in that column. Otherwise sort by time."
        )
    longest = (time[np.roll(opens, -1)] - time[opens]).max()
    if longest > LONGEST_SESSION:
        raise ValueError(
            f"{source_of(table)}A session lasts {longest:,.0f} s, which is over three days. "
            "Give times in seconds, and each day a session of its own."
        )
    return table


def _require_known_kinds(
    table: pd.DataFrame, kinds: list[Label], order: Sequence[Label] | None
) -> None:
    for kind in kinds:
        if order is not None and kind not in order:
            raise ValueError(
                f"Unknown kind of event {kind!r} in {rows_of(table, table['event'] == kind)}."
                f"{suggestion(kind, order)} The task's order has {listing(order, MOST_KINDS)}. "
                "Correct it, remove those rows, or add it to the order."
            )
    if order is None:
        counts = table["event"].value_counts()
        for kind in kinds:
            common = [x for x in kinds if counts[x] >= 20 * counts[kind]]
            if hint := suggestion(kind, common):
                warnings.warn(
                    f"The event {kind!r} is only in {rows_of(table, table['event'] == kind)}, and "
                    f"counts as a kind of its own.{hint}",
                    stacklevel=2,
                )


def _rewards(table: pd.DataFrame) -> np.ndarray:
    """Without the column, each event called "reward" pays 1."""
    event = table["event"]
    if "reward" not in table.columns and (event == "reward").any():
        return (event == "reward").to_numpy(float, na_value=0)
    reward = numbers_of(require_column(table, "reward"))
    paid = np.nan_to_num(reward) != 0
    if not paid.any():
        raise ValueError(f"{source_of(table)}No event has a reward, so there is nothing to learn.")
    if (bad := paid & event.isna().to_numpy()).any():
        raise ValueError(f"A reward has no event in {rows_of(table, bad)}. Name its kind.")
    if (bad := np.isnan(reward) & event.isin(event[paid].unique()).to_numpy()).any():
        raise ValueError(
            f"Column 'reward' is empty in {rows_of(table, bad)}, where other events of that kind "
            "pay. Give its size, or 0."
        )
    return np.nan_to_num(reward)


def with_ties_in_order(table: pd.DataFrame, kinds: Sequence[Label]) -> pd.DataFrame:
    """Events at one time follow the order of their kinds, and precede any row without an event."""
    kind = codes_of(table["event"], kinds)
    kind = np.where(kind < 0, len(kinds), kind)
    moment = np.cumsum(changes(session_codes(table), table["time"].to_numpy()))
    order = np.lexsort([kind, moment])
    table, kind = table.iloc[order], kind[order]
    if (twice := ~changes(moment, kind)).any():
        raise ValueError(
            f"The same event comes twice at one time, in {rows_of(table, twice)}. Remove the "
            "duplicates, or give the times more decimals."
        )
    if (tied := ~changes(moment) & (kind < len(kinds))).any():
        warnings.warn(
            f"Events share a time, in {rows_of(table, tied)}. They are taken in the order "
            f"{listing(kinds, MOST_KINDS)}; the task's `order` changes that.",
            stacklevel=2,
        )
    return table


def with_every_tick(table: pd.DataFrame, tick: float) -> pd.DataFrame:
    """With a row at the end of each tick that has neither an event nor such a row."""
    session, time = session_codes(table), table["time"].to_numpy()
    ticks = _ticks_of(time, tick)
    closes = table["event"].notna().to_numpy() | (ticks - time / tick <= _ROUNDING)
    # Each row is followed by the ticks that end before the next row's.
    same_session = np.append(~changes(session)[1:], False)
    already = pd.Series(closes).groupby([session, ticks]).transform("any").to_numpy()
    first = ticks + already
    counts = np.where(same_session, np.maximum(np.roll(ticks, -1) - first, 0), 0)
    require_room(len(table) + int(counts.sum()), "Lengthen `tick`, or give fewer sessions.")
    if not counts.any():
        return table
    source = np.repeat(np.arange(len(table)), counts)
    within = np.arange(len(source)) - np.repeat(np.cumsum(counts) - counts, counts)
    kept = [name for name in ("subject", "session", "context") if name in table.columns]
    added = table[kept].iloc[source].assign(time=(first[source] + within) * tick, reward=0.0)
    order = np.argsort(np.append(np.arange(len(table)), source), kind="stable")
    return pd.concat([table, added]).iloc[order]


def with_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """With `reward_interval`, the session's mean time between rewards, unless it is given; and
    `log_interval`, of the seconds since the last reward, or of that mean before the first."""
    session, time = session_codes(table), table["time"].to_numpy()
    by_session, paid = pd.Series(time).groupby(session), table["reward"].to_numpy() != 0
    rewards = pd.Series(np.where(paid, time, np.nan)).groupby(session)
    mean = (rewards.transform("max") - rewards.transform("min")) / (rewards.transform("count") - 1)
    if "reward_interval" in table.columns:
        given = pd.Series(numbers_of(table["reward_interval"]))
        if (given <= 0).any():
            raise ValueError(
                f"Column 'reward_interval' is not positive in {rows_of(table, given <= 0)}."
            )
        mean = given.groupby(session).ffill().fillna(mean)
    # A session with under two rewards, as in extinction, keeps the interval of the one before.
    mean = mean.where(mean > 0).groupby(coded(table, "subject")[1]).ffill()
    mean = mean.fillna(by_session.transform("max") - by_session.transform("min")).clip(lower=1e-3)
    since = time - rewards.ffill().groupby(session).shift()
    since = since.fillna(mean)
    return table.assign(
        reward_interval=mean.to_numpy(), log_interval=np.log(np.maximum(since.to_numpy(), 0.1))
    )


def delays_shown(table: pd.DataFrame, kinds: Sequence[Label], tick: float) -> np.ndarray:
    """Kinds x ticks: how often a kind's next reward comes so many ticks after it.

    A kind predicts reward up to the last tick at which the hazard is clearly over five times the
    overall rate. Later rewards are put down to chance.
    """
    table = table[table["event"].notna()]
    session, kind = session_codes(table), codes_of(table["event"], kinds)
    ticks, paid = _ticks_of(table["time"].to_numpy(), tick), table["reward"].to_numpy() != 0
    longest = tick_of(LONGEST_DELAY, tick)
    rate = paid.sum() / total_ticks(table, tick)

    def ticks_until(chosen: np.ndarray) -> np.ndarray:
        when = pd.Series(np.where(chosen, ticks, np.nan)).groupby(session).shift(-1)
        return when.groupby(session).bfill().fillna(np.inf).to_numpy() - ticks

    to_reward, delays = np.maximum(ticks_until(paid), 1), np.zeros((len(kinds), longest + 1))
    for k in np.setdiff1d(kind, kind[paid]):
        own = kind == k
        waited = np.minimum(to_reward, np.minimum(ticks_until(own), longest + 1))[own].astype(int)
        paid_at = np.bincount(waited[waited == to_reward[own]], minlength=longest + 2)[:-1]
        waiting = own.sum() - np.cumsum(np.bincount(waited + 1, minlength=longest + 3))[:-2]
        # The chance of so many rewards or more, had they come at five times the overall rate.
        chance = np.where(paid_at > 0, pdtrc(np.maximum(paid_at - 1, 0), 5 * rate * waiting), 1)
        if (clear := np.flatnonzero(chance < 1e-3)).size:
            delays[k, : clear[-1] + 1] = paid_at[: clear[-1] + 1] / own.sum()
    return delays


def waiting_pulses(
    time: np.ndarray, kind: np.ndarray, reward: np.ndarray, delays: np.ndarray, tick: float
) -> tuple[np.ndarray, np.ndarray]:
    """For one session's events: the ticks in which a cue's reward may come, and regressors at them.

    Those allow for a ramp while the reward is awaited, and for a dip where it is due and does not
    come. A sensor's kinetics that are estimated without them take on those shapes.
    """
    ticks, times, sizes = _ticks_of(time, tick), [np.zeros(0)], [np.zeros((0, 0))]
    rewarded = np.append(ticks[reward != 0], np.inf)
    for k in np.flatnonzero(delays.any(axis=1)):
        due = np.trim_zeros(delays[k, 1:], "b")
        ages, onsets = np.arange(1, len(due) + 1), ticks[kind == k, None]
        hazard = due / np.maximum(1 - np.cumsum(due) + due, due.max() * 1e-6)
        paid_at = rewarded[np.searchsorted(rewarded, onsets, side="right")] - onsets
        waits, is_paid = ages < paid_at, ages > paid_at
        own = [waits, waits * ages / len(due), waits * hazard, waits * due, is_paid * due]
        times.append(((onsets + ages) * tick).ravel())
        sizes.append(np.stack(own, axis=-1).reshape(-1, len(own)))
    return np.concatenate(times), block_diag(*sizes)


def total_ticks(table: pd.DataFrame, tick: float) -> float:
    times = table["time"].groupby(session_codes(table))
    return float(((times.max() - times.min()) / tick + 1).sum())
