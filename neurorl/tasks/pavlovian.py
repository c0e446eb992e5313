import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import Label, require_count, require_known, rows_of
from neurorl.data.columns import numbers_of
from neurorl.data.labels import codes_of, few_labels
from neurorl.engine import END, Column, Response, Task, Trial, Variables, integer, uniform
from neurorl.tasks.schedules import as_probabilities

ON_CUE, ON_WAIT, ON_OUTCOME = range(3)
TOGETHER = "&"  # "+" would split labels such as "CS+1"
NO_CUE = (None, "")
MOST_TICKS, MOST_CUES = 1000, 200
Phase = Mapping[Any, float]


class Pavlovian(Task):
    """Cues predict a delayed reward, and there is no choice.

    The state is a complete serial compound: a feature for each cue and each tick since its onset,
    whose weights add. The columns are `cue` ("A"; "A&X" for two at once; empty for none), `reward`
    and, if it varies, `delay` in seconds. The event `outcome` is the time at which reward comes or
    is omitted; where `delay` is empty, that is the cue's median delay.

    cues: the probability of reward on each kind of trial, {"A": 1.0, "A&X": 0.5, None: 1.0}; the
        kinds are equally likely. A list of these gives phases.
    phases: the number of trials in each phase but the last, which runs on.
    delay, magnitude: of the reward; a number, or one for each kind of trial.
    tick: the seconds that a step lasts.
    duration: the seconds that a trial lasts from the cue on, or more if a delay needs it.
    """

    name = "pavlovian"
    events = ("cue", "wait", "outcome")
    recorded_events = ("cue", "outcome")
    frees, defaults = ("gamma",), {"alpha": 0.2, "gamma": 0.98}

    def __init__(
        self,
        cues: Phase | Sequence[Phase] | None = None,
        phases: int | Sequence[int] = 200,
        delay: float | Phase = 1.0,
        magnitude: float | Phase = 1.0,
        tick: float = 0.1,
        duration: float = 2.5,
    ) -> None:
        cues = {"A": 1.0} if cues is None else cues
        plan = [cues] if isinstance(cues, Mapping | str) else list(cues)
        if not (plan and all(isinstance(phase, Mapping) and phase for phase in plan)):
            raise ValueError(
                "cues must give each cue's probability of reward, as in {'A': 1.0, 'B': 0.0}, or "
                f"be a list of such phases; got {cues!r}."
            )
        lengths = np.ravel(phases).tolist() if np.ndim(phases) else [phases] * (len(plan) - 1)
        if len(lengths) != len(plan) - 1:
            raise ValueError(
                f"phases needs a length for each phase but the last, so {len(plan) - 1}; "
                f"got {len(lengths)}."
            )
        if not (0 < tick < math.inf and 0 <= duration < math.inf):
            raise ValueError(f"tick and duration must be positive; got {tick} and {duration}.")
        self.tick, self.duration = float(tick), float(duration)
        self.ends = np.cumsum([require_count("phases", n) for n in lengths], dtype=int)
        labels = list(dict.fromkeys(cue for phase in plan for cue in phase if cue not in NO_CUE))
        self._schedule(labels, plan, magnitude)
        self.given_delay, delays = delay, _by_kind("delay", delay, [*labels, None])
        self._arrange(labels, delays, delays.max(), reads_delay=False)

    def _schedule(self, labels: list[Label], plan: list[Phase], magnitude: float | Phase) -> None:
        # Arrays over kinds of trial end with the uncued kind, whose code is -1.
        kinds, plan = [*labels, None], [_with_one_name_for_none(phase) for phase in plan]
        codes = {cue: k for k, cue in enumerate(labels)} | {None: -1}
        self.chances = as_probabilities("cues", [[x.get(cue, 0) for cue in kinds] for x in plan])
        self.n_kinds = np.array([len(phase) for phase in plan])
        self.kinds = np.array([np.resize([codes[cue] for cue in x], len(kinds)) for x in plan])
        self.magnitudes = _by_kind("magnitude", magnitude, kinds)

    def _arrange(
        self, labels: list[Label], delays: np.ndarray, longest: float, reads_delay: bool
    ) -> None:
        n_ticks = max(_ticks(longest, self.tick) + 1, _ticks(self.duration, self.tick))
        if delays.min() < 0 or n_ticks > MOST_TICKS:
            raise ValueError(
                f"Delays are in seconds, from 0 up, and a trial has at most {MOST_TICKS} ticks of "
                f"{self.tick:g} s; got delays from {delays.min():g} to {longest:g} and a duration "
                f"of {self.duration:g}. Convert them, or lengthen `tick`."
            )
        compounds = [_parts(label) for label in labels]
        self.cues = sorted({cue for compound in compounds for cue in compound})
        self.n_active = max(map(len, compounds), default=1)
        self.first_features = np.full((len(labels) + 1, self.n_active), -1)
        for row, compound in zip(self.first_features, compounds, strict=False):
            row[: len(compound)] = [self.cues.index(cue) * n_ticks for cue in compound]
        self.states = [round(k * self.tick, 9) for k in range(n_ticks)]
        self.n_features, self.max_steps = max(len(self.cues), 1) * n_ticks, n_ticks + 1
        self.delays, self.reads_delay = delays, reads_delay
        self.columns = {
            "cue": Column(labels, may_be_empty=True),
            "delay": Column(may_be_empty=True, read=reads_delay),
            "reward": Column(),
            "phase": Column(range(1, len(self.chances) + 1), read=False),
        }

    def for_table(self, trials: pd.DataFrame) -> Task:
        labels = few_labels(trials["cue"], MOST_CUES)
        delays = _by_kind("delay", self.given_delay, [*labels, None], strict=False)
        longest = delays.max()
        if "delay" in trials.columns:
            given_delays = numbers_of(trials["delay"])
            if (given_delays < 0).any():
                raise ValueError(
                    f"Column 'delay' is negative in {rows_of(trials, given_delays < 0)}. Give "
                    "the seconds from cue to outcome, or leave the cell empty where reward was "
                    "omitted."
                )
            medians = (
                pd.Series(given_delays).groupby(codes_of(trials["cue"], labels)).median().dropna()
            )
            delays[:] = medians.median() if len(medians) else delays
            delays[medians.index] = medians
            longest = np.nanmax(given_delays, initial=delays.max())
        task = copy.copy(self)
        task.ends = self.ends[:0]  # if it is simulated, it pays as the table did, in one phase
        task._schedule(labels, *_payoffs(trials, labels))
        task._arrange(labels, delays, longest, "delay" in trials.columns)
        return task

    def variables(self) -> dict[str, Any]:
        names = "ends", "chances", "kinds", "n_kinds", "magnitudes", "delays", "first_features"
        arrays = {name: getattr(self, name) for name in (*names, "tick", "reads_delay")}
        return arrays | {"n_ticks": len(self.states), "due": np.zeros(1, int)}

    @staticmethod
    def begin(t: Variables, trial: Trial) -> int:
        if t.drawing:
            trial.phase = 0
            for end in t.ends:
                trial.phase += t.now.trial >= end
            trial.cue = t.kinds[trial.phase, integer(t.rng, t.n_kinds[trial.phase])]
            paid = uniform(t.rng) < t.chances[trial.phase, trial.cue]
            trial.reward = t.magnitudes[trial.cue] if paid else 0.0
        if t.drawing or not t.reads_delay or math.isnan(trial.delay):
            trial.delay = t.delays[trial.cue]
        t.due[0] = _ticks(trial.delay, t.tick)
        for k in range(len(t.features)):
            t.features[k] = -1
        return END

    @staticmethod
    def respond(t: Variables, trial: Trial, state: int, action: int) -> Response:
        elapsed = t.now.step
        for k in range(len(t.features)):
            first = t.first_features[trial.cue, k]
            t.earners[k] = t.features[k]
            t.features[k] = first + elapsed if first >= 0 and elapsed < t.n_ticks else -1
        if elapsed == t.due[0]:
            return elapsed, trial.reward, ON_OUTCOME
        return elapsed if elapsed < t.n_ticks else END, 0.0, ON_WAIT if elapsed else ON_CUE


def _payoffs(trials: pd.DataFrame, labels: list[Label]) -> tuple[list[Phase], Phase]:
    """How often each kind of trial in a table is rewarded, and with how much."""
    rewards = pd.Series(numbers_of(trials["reward"])).groupby(codes_of(trials["cue"], labels))
    paid = {[*labels, None][code]: (x[x != 0].dropna(), len(x)) for code, x in rewards}
    chances = {cue: len(x) / n for cue, (x, n) in paid.items()}
    return [chances], {cue: x.mean() for cue, (x, _) in paid.items() if len(x)}


def _ticks(seconds: float, tick: float) -> int:
    return max(1, int(seconds / tick + 0.5))


def _parts(label: Any) -> list[str]:
    return sorted({part.strip() for part in str(label).split(TOGETHER)})


def _by_kind(
    name: str, given: float | Phase, kinds: list[Label], strict: bool = True
) -> np.ndarray:
    """A number for each kind of trial: 1 for those that a mapping leaves out."""
    if isinstance(given, Mapping):
        named = _with_one_name_for_none(given)
        for cue in named if strict else ():
            require_known(f"cue in {name}", cue, kinds)
        per_kind = np.array([named.get(cue, 1.0) for cue in kinds], float)
    else:
        per_kind = np.full(len(kinds), float(given))
    if not np.isfinite(per_kind).all():
        raise ValueError(f"{name} must be finite; got {given}.")
    return per_kind


def _with_one_name_for_none(numbers: Phase) -> dict[Any, float]:
    return {None if cue in NO_CUE else cue: number for cue, number in numbers.items()}
