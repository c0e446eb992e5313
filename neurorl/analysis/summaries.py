"""The tables behind the plots that show a conclusion."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from neurorl import tasks
from neurorl._checks import Label
from neurorl.analysis.ranking import Standings
from neurorl.data.columns import numbers_of
from neurorl.data.dataset import make_dataset
from neurorl.fitting.fit import Fit
from neurorl.fitting.likelihood import Likelihood
from neurorl.observations.segments import segments_for

_N_BINS = 5
_SPAN = -1.0, 4.0  # seconds around an event, in a whole trace


def paired_leads(scores: pd.DataFrame, target: Label, left_out: Collection[Label]) -> pd.DataFrame:
    """Subjects x models: the leading learner's score less each other's. It names the columns."""
    standings = Standings(scores, target, left_out)
    leader, *others = standings.models.values()
    table = scores[scores["target"] == target].pivot(
        index="subject", columns="model", values="score"
    )
    # The baseline has no rows, and scores 0.
    table = table.loc[standings.subjects].reindex(
        columns=[leader, *others, standings.rivals[0]], fill_value=0.0
    )
    return table.drop(columns=leader).rsub(table[leader], axis=0).rename_axis(columns=leader)


def responses_by_expectation(
    fit: Fit, signal: str, left_out: Collection[Label] = ()
) -> pd.DataFrame:
    """Each animal's mean `response` by `outcome`, in fifths of the fit's `expectation`."""
    table = _events(fit, signal, left_out)
    if table["event"].nunique() > 1:
        table["outcome"] = _joined(table["event"], table["outcome"])
    fifth = np.ceil(_N_BINS * table.groupby("event")["expectation"].rank(pct=True)).rename("bin")
    means = table.groupby(["outcome", fifth, "subject"])[["expectation", "response"]].mean()
    return means.reset_index()


def time_courses(
    fit: Fit, signal: str, traces: pd.DataFrame | None, left_out: Collection[Label]
) -> pd.DataFrame:
    """Each animal's mean trace by event and outcome, below and above its median expectation."""
    table = _events(fit, signal, left_out)
    if traces is not None:
        aligned = _rows_of_trials(fit, traces, table["row"].to_numpy())
    elif signal in fit.study.traces:
        aligned = _around_events(fit, signal, table["row"].to_numpy())
    else:
        raise ValueError(f"{signal} is one number an event. Give traces=, from recordings.align.")
    median = table.groupby(["event", "subject"])["expectation"].transform("median")
    table["expected"] = np.where(table["expectation"] > median, "high", "low")
    keys = [table[name] for name in ("event", "outcome", "expected", "subject")]
    means = aligned.rename_axis(columns="time").groupby(keys).mean()
    return means.melt(value_name="response", ignore_index=False).dropna().reset_index()


def _events(fit: Fit, signal: str, left_out: Collection[Label]) -> pd.DataFrame:
    """A row for each event of a signal, with its `outcome` in words and the fit's `expectation`.

    That is the value before the event. For a cue, it is the value that the event leads to.
    """
    likelihood, task, parts = Likelihood(fit.spec), fit.data.task, []
    kinds = np.array([str(x) for x in task.events])
    for subject, values in zip(fit.subjects, fit.values(), strict=True):
        animal, tape = fit.study.animal_of(subject.label), subject.tape
        if values is None or animal in left_out:
            continue
        if signal in fit.study.traces:
            steps = np.flatnonzero(np.isin(kinds, task.recorded_events or ())[tape.event])
            response = np.full(len(steps), np.nan)
        else:
            own = segments_for(subject, signal).in_own_units()
            steps, response = own.step, own.response
        likelihood.replay(subject, np.array([values[name] for name in fit.spec.model.free]))
        prediction, rpe = likelihood.agent.floats(likelihood.agent.run["outputs"])[:2, steps, 0]
        paid = tape.reward[steps]
        columns = {
            "subject": animal,
            "row": tape.row[steps],
            "event": kinds[tape.event[steps]],
            "paid": paid,
            # A rule without predictions, such as ANCCR, expects what its error leaves of reward.
            "before": prediction if prediction.any() else paid - rpe,
            "ahead": prediction + rpe,
            "response": response,
        }
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts, ignore_index=True)
    by_kind = table.groupby("event")["paid"]
    table["outcome"] = pd.concat(_in_words(paid) for _, paid in by_kind)
    is_cue = ~by_kind.transform("any") & table.groupby("event")["ahead"].transform("any")
    table["expectation"] = table["ahead"].where(is_cue, table["before"])
    return table


def _in_words(paid: pd.Series) -> pd.Series:
    if paid.nunique() > 3:
        return (paid > paid.mean()).map({True: "larger reward", False: "smaller reward"})
    return paid.map({x: f"reward {x:g}" if paid.any() else "" for x in paid.unique()})


def _joined(events: pd.Series, outcomes: pd.Series) -> pd.Series:
    """The outcome is named only where a kind of event has several."""
    varies = outcomes.groupby(events).transform("nunique") > 1
    return events.where(~varies, events + ", " + outcomes)


def _rows_of_trials(fit: Fit, traces: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """`traces` is in the order of the user's table, and `rows` count in the sorted one."""
    trials, options = fit.study.trials, fit.study.options
    if fit.study.units:
        raise ValueError("Time courses need a row for each trial. Leave out unit=.")
    if len(traces) != len(trials):
        raise ValueError(f"traces has {len(traces):,} rows, but the trials have {len(trials):,}.")
    data = make_dataset(trials.reset_index(drop=True), tasks.task(options.task), options.carry_over)
    return traces.iloc[data.table.index[rows]].reset_index(drop=True)


def _around_events(fit: Fit, signal: str, rows: np.ndarray) -> pd.DataFrame:
    """Events x times: the nearest samples of a whole trace, less their session's median."""
    time, session = fit.data.table["time"].to_numpy(), fit.data.session
    values = numbers_of(fit.data.table[signal])
    step = np.median(np.diff(time[~np.isnan(values)]))
    lags = np.arange(_SPAN[0], _SPAN[1] + step / 2, step).round(6)
    aligned = np.full((len(rows), len(lags)), np.nan)
    for k in np.unique(session[rows]):
        samples, own = (
            pd.Series(values[session == k], time[session == k]).dropna(),
            session[rows] == k,
        )
        wanted = (time[rows[own], None] + lags).ravel()
        nearest = samples.reindex(wanted, method="nearest", tolerance=step) - samples.median()
        aligned[own] = nearest.to_numpy().reshape(-1, len(lags))
    return pd.DataFrame(aligned, columns=lags)
