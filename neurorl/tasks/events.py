import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, listing, require_count, require_known
from neurorl.data import event_stream as stream
from neurorl.data.columns import numbers_of
from neurorl.data.event_stream import NO_EVENT, START, Schedule, TimedTask
from neurorl.data.labels import codes_of, few_labels
from neurorl.data.order import coded
from neurorl.data.windows import WINDOW_COLUMNS, with_windows
from neurorl.engine import Column, Response, Task, Trial, Variables, uniform
from neurorl.tasks.event_designs import QUIET, Design, phases_of

REWARD, OMISSION = "reward", "omission"
AFTER_TRIAL, BEFORE_TRIAL = QUIET
MOST_CONTEXTS = 100


class Events(TimedTask):
    """A stream of timed events with no trials, so that the time between them teaches too.

    The columns are `time` in seconds, `event` (its kind) and `reward` (empty or 0 for a cue). The
    optional ones are `context`, a label; `clamp`, a dopamine response that was imposed; and
    `reward_interval`, the mean seconds between rewards, by default the session's. `trial` becomes
    the row's number in its session. A signal's event is a kind, or "all".

    tick: in seconds. TD takes a step in each, and ANCCR samples its baseline.
    order: of the kinds. By default cues come first, the earliest predictor of reward leading, then
        rewards, then omissions. A table may hold no other kind.
    omissions: {kind: the kind of reward that was due}, for events that mark an omission. By
        default a kind called "omission" is one.
    every_tick: give `replay` a row for each tick without an event too.
    design: what `simulate` draws: "acquisition", "omission", "variable_delay", "random_rewards",
        "degradation", "cued_rewards", "background_rewards", "longer_delay" or "extinction"; or a
        list of phases, each a dictionary of the options below.
    phases: the number of sessions in each phase but the last, which runs on.
    **options: `cues`, `shares`, `delay`, `wait`, `mean_wait`, `background` and `marks_omissions`
        change every phase; see `event_designs.Phase`.
    """

    name = "events"
    row_per_step = True
    signal_columns = WINDOW_COLUMNS
    learners = ("anccr", "td_csc", "td_context", "td_microstimulus", "td_belief")
    defaults = {"gamma": 0.9}  # for a rule that knows no time, and goes from event to event

    def __init__(
        self,
        tick: float = 0.2,
        order: Sequence[Label] | None = None,
        omissions: Mapping[Label, Label] | None = None,
        every_tick: bool = False,
        design: Design = "acquisition",
        phases: int | Sequence[int] = 5,
        **options: Any,
    ) -> None:
        if not 0.01 <= tick <= 10:
            raise ValueError(f"tick must be from 0.01 to 10 s; got {tick}.")
        if order is not None and (isinstance(order, str) or len(set(order)) < len(order)):
            raise ValueError(f"order must list each kind of event once; got {order!r}.")
        self.tick, self.every_tick, self.omissions = float(tick), every_tick, omissions
        self.order = None if order is None else list(order)
        self.plan = phases_of(design, options)
        lengths = np.ravel(phases).tolist() if np.ndim(phases) else [phases] * (len(self.plan) - 1)
        if len(lengths) != len(self.plan) - 1:
            raise ValueError(
                f"phases needs a number of sessions for each phase but the last, so "
                f"{len(self.plan) - 1}; got {len(lengths)}."
            )
        self.ends = np.cumsum([require_count("phases", n) for n in lengths], dtype=int)
        self._describe_design()
        self._met: pd.DataFrame | None = None  # the events of a table
        self._n_subjects = 1
        self._schedules: list[Schedule] = []

    def _describe_design(self) -> None:
        cues = list(dict.fromkeys(cue for x in self.plan for cue in x.cues if cue is not None))
        if {REWARD, OMISSION} & set(cues):
            raise ValueError(f"A cue cannot be called {REWARD!r} or {OMISSION!r}.")
        marked = any(phase.marks_omissions for phase in self.plan)
        self.drawn = [*cues, REWARD, OMISSION] if marked else [*cues, REWARD]
        fits_order = self.order is not None and set(self.order) == set(self.drawn)
        kinds = self.order if self.order and fits_order else self.drawn
        self._name_kinds(kinds, [REWARD], {OMISSION: REWARD} if marked else {})
        self.sizes = 1.0 * self.rewarding
        longest = max(max(phase.delay_shares()) for phase in self.plan)
        self.delays = np.zeros((len(kinds), stream.tick_of(longest, self.tick) + 1))
        self.rates = np.zeros(len(kinds))
        for cue in cues:
            k, own = kinds.index(cue), [phase for phase in self.plan if cue in phase.cues]
            for phase in own:
                self.rates[k] += phase.cue_shares()[cue] * self.tick / phase.duration() / len(own)
                for delay, share in phase.delay_shares().items():
                    ticks = max(round(delay / self.tick), 1)
                    self.delays[k, ticks] += share * phase.cues[cue] / len(own)
        # Room for eight standard deviations more than the background rewards of the longest wait.
        most = max(phase.wait[1] / phase.background for phase in self.plan)
        self.max_steps = 2 + math.ceil(most + 8 * math.sqrt(most))

    def _name_kinds(
        self, kinds: list[Label], rewarding: Sequence[Label], omissions: Mapping[Label, Label]
    ) -> None:
        self.kinds, self.states = kinds, ["start", *kinds]
        self.events = [*map(str, kinds), NO_EVENT]
        self.recorded_events = self.events[:-1]
        self.rewarding = np.array([kind in rewarding for kind in kinds])
        self.omits = np.array([kinds.index(omissions[x]) if x in omissions else -1 for x in kinds])
        self.columns = {
            "time": Column(),
            "event": Column(kinds, may_be_empty=True),
            "reward": Column(),
            "phase": Column(range(1, len(self.plan) + 1), read=False),
            "reward_interval": Column(shown=False),
            "context_number": Column(shown=False),
            "subject_number": Column(shown=False),
            "is_clamped": Column(shown=False),
            "clamped_to": Column(shown=False),
            **dict.fromkeys(WINDOW_COLUMNS, Column(shown=False)),
        }

    def _omissions_in(self, table: pd.DataFrame) -> tuple[list[Label], dict[Label, Label]]:
        """The kinds that carry reward, and the one to which each kind of omission belongs."""
        rewarding = list(table.loc[table["reward"] != 0, "event"].unique())
        if self.omissions is not None:
            for kind, due in self.omissions.items():
                require_known("kind of event", kind, self.order or table["event"].dropna().unique())
                require_known("kind of reward", due, rewarding)
                if kind in rewarding:
                    raise ValueError(f"The event {kind!r} carries reward, so it is no omission.")
            return rewarding, dict(self.omissions)
        if not (table["event"] == OMISSION).any() or OMISSION in rewarding:
            return rewarding, {}
        if len(rewarding) > 1:
            raise ValueError(
                f"Say which of {listing(rewarding)} an omission stands for, as in "
                f"task('events', omissions={{{OMISSION!r}: {rewarding[0]!r}}})."
            )
        return rewarding, {OMISSION: rewarding[0]}

    def _kinds_in(self, table: pd.DataFrame) -> list[Label]:
        if self.order is not None:
            return self.order
        kinds = few_labels(table["event"], stream.MOST_KINDS)
        rewarding, omissions = self._omissions_in(table)
        delays = stream.delays_shown(table, kinds, self.tick)
        lead = delays @ np.arange(delays.shape[1]) / np.maximum(delays.sum(axis=1), 1e-12)
        first_seen = list(table["event"].dropna().unique())

        def place(kind: Label) -> tuple[bool, bool, float, int]:
            own_lead = lead[kinds.index(kind)]
            return kind in omissions, kind in rewarding, -own_lead, first_seen.index(kind)

        return sorted(kinds, key=place)

    def prepare(self, trials: pd.DataFrame) -> pd.DataFrame:
        table = stream.checked_stream(trials, self.order)
        table = stream.with_ties_in_order(table, self._kinds_in(table))
        if self.every_tick or table["event"].hasnans:
            table = stream.with_every_tick(table, self.tick)
        session, context = stream.session_codes(table), np.zeros(len(table))
        if "context" in table.columns:
            labels = table["context"].groupby(session).ffill().groupby(session).bfill()
            context = codes_of(labels, few_labels(labels, MOST_CONTEXTS))
            if (context < 0).any():
                raise ValueError("Column 'context' is empty for a whole session. Fill it in.")
        clamp = numbers_of(table["clamp"]) if "clamp" in table else np.full(len(table), np.nan)
        return with_windows(stream.with_intervals(table)).assign(
            trial=table.groupby(session).cumcount().to_numpy() + 1,
            step=1,
            context=table.get("context", 1),
            context_number=context,
            subject_number=coded(table, "subject")[1],
            clamp=clamp,
            is_clamped=1.0 * ~np.isnan(clamp),
            clamped_to=np.nan_to_num(clamp),
        )

    def headers_read(self) -> list[str]:
        """`prepare` supplies all but the first three."""
        return [*super().headers_read(), "context", "clamp"]

    def for_table(self, trials: pd.DataFrame) -> Task:
        task, events = copy.copy(self), trials[trials["event"].notna()]
        kinds = self._kinds_in(events)
        task._name_kinds(kinds, *self._omissions_in(events))
        kind, reward = codes_of(events["event"], kinds), events["reward"].to_numpy()
        counts = np.bincount(kind, minlength=len(kinds))
        task.sizes = np.bincount(kind, reward, len(kinds)) / np.maximum(counts, 1)
        task.delays, task.rates = task._schedule_in(events)
        task.n_contexts = int(trials["context_number"].max()) + 1
        task._met = events[["subject_number", "subject", "session", "time", "event", "reward"]]
        task._n_subjects, task._schedules = int(trials["subject_number"].max()) + 1, []
        return task

    def _schedule_in(self, events: pd.DataFrame) -> Schedule:
        counts = np.bincount(codes_of(events["event"], self.kinds), minlength=len(self.kinds))
        delays = stream.delays_shown(events, self.kinds, self.tick) * self.is_cue[:, None]
        return Schedule(delays, counts / stream.total_ticks(events, self.tick))

    def schedules(self) -> list[Schedule]:
        """Worked out at the first call, since few learners ask."""
        if self._met is None:
            return super().schedules()
        if not self._schedules:
            own = {k: self._schedule_in(x) for k, x in self._met.groupby("subject_number")}
            pooled = Schedule(self.delays, self.rates)  # for a subject without events
            self._schedules = [own.get(k, pooled) for k in range(self._n_subjects)]
        return self._schedules

    def variables(self) -> dict[str, Any]:
        """The design, with a row for each phase. Kinds end with the trial that has no cue."""
        plan, cues = self.plan, [*self.kinds, None]
        delays = sorted({delay for phase in plan for delay in phase.delay_shares()})
        intervals = pd.Series([phase.reward_interval() for phase in plan]).ffill().fillna(60.0)
        return {
            "can_draw": set(self.drawn) == set(self.kinds),
            "n_kinds": len(self.kinds),
            "reward": self.kinds.index(REWARD) if REWARD in self.kinds else -1,
            "omission": self.kinds.index(OMISSION) if OMISSION in self.kinds else -1,
            "ends": self.ends,
            "cue_shares": np.array([[x.cue_shares().get(cue, 0.0) for cue in cues] for x in plan]),
            "chances": np.array([[x.cues.get(cue, 0) for cue in cues] for x in plan], float),
            "delays": np.array(delays, float),
            "delay_shares": np.array(
                [[x.delay_shares().get(d, 0.0) for d in delays] for x in plan]
            ),
            "waits": np.array([[*x.wait, x.mean_wait or 0] for x in plan], float),
            "background": np.array([x.background for x in plan], float),
            "marks_omissions": np.array([x.marks_omissions for x in plan], int),
            "reward_interval": intervals.to_numpy(),
            "clock": np.zeros(1),
            "last": np.zeros(1, int),
            "n_due": np.zeros(1, int),
            "due_time": np.zeros(self.max_steps),
            "due_kind": np.zeros(self.max_steps, int),
        }

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.now.trial == 0:
            t.last[0] = START
        if t.drawing:
            if not t.can_draw:
                raise ValueError("The task's design has other kinds of event than its table had.")
            t.n_due[0] = 0
            while t.n_due[0] == 0:  # a trial in which nothing happens only passes time
                _draw_trial(t, _phase(t))
        return t.last[0]

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        if t.drawing:
            trial.time, trial.event = t.due_time[t.now.step], t.due_kind[t.now.step]
            trial.reward, trial.phase = trial.event == t.reward, _phase(t)
            trial.reward_interval = t.reward_interval[trial.phase]
            trial.context_number = trial.is_clamped = trial.clamped_to = 0
            trial.subject_number = trial.window_from = trial.window_to = 0
            t.now.cut_short = t.now.step + 1 == t.n_due[0]
        if trial.event < 0:
            return state, 0.0, t.n_kinds
        t.last[0] = 1 + trial.event
        return t.last[0], trial.reward, trial.event


def _phase(t: Variables) -> int:
    phase = 0
    for end in t.ends:
        phase += t.now.session >= end
    return phase


def _draw_trial(t: Variables, phase: int) -> None:
    """Queue the events of one wait and the trial that follows it."""
    shortest, longest, mean = t.waits[phase, 0], t.waits[phase, 1], t.waits[phase, 2]
    if mean > 0:
        onset = t.clock[0] + min(shortest + mean * _exponential(t.rng), longest)
    else:
        onset = t.clock[0] + shortest + (longest - shortest) * uniform(t.rng)
    time = t.clock[0] + AFTER_TRIAL + t.background[phase] * _exponential(t.rng)
    while time < onset - BEFORE_TRIAL and t.n_due[0] < len(t.due_time) - 2:
        _queue(t, time, t.reward)
        time += t.background[phase] * _exponential(t.rng)

    cue = _pick(t.rng, t.cue_shares, phase)
    t.clock[0] = onset + t.delays[_pick(t.rng, t.delay_shares, phase)]
    if cue < t.n_kinds:
        _queue(t, onset, cue)
    if uniform(t.rng) < t.chances[phase, cue]:
        _queue(t, t.clock[0], t.reward)
    elif t.marks_omissions[phase] and cue < t.n_kinds and t.chances[phase, cue] > 0:
        _queue(t, t.clock[0], t.omission)


def _queue(t: Variables, time: float, kind: int) -> None:
    t.due_time[t.n_due[0]], t.due_kind[t.n_due[0]] = time, kind
    t.n_due[0] += 1


def _exponential(rng: np.ndarray) -> float:
    return -math.log1p(-uniform(rng))


def _pick(rng: np.ndarray, shares: np.ndarray, phase: int) -> int:
    left, picked = uniform(rng), 0
    for k in range(shares.shape[1]):
        if shares[phase, k] > 0 and left >= 0:
            picked, left = k, left - shares[phase, k]
    return picked
