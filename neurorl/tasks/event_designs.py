"""The standard designs of conditioning, as phases of trials that the task `events` can draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from neurorl._checks import require_known
from neurorl.tasks.schedules import as_probabilities


@dataclass(frozen=True)
class Phase:
    """A trial is a wait, a cue, a delay and perhaps a reward. Times are in seconds.

    cues: each cue's probability of reward. None stands for a trial without a cue.
    shares: how often each cue comes, relative to the others; by default equally.
    delay: from cue to reward; or {delay: relative frequency}.
    wait: the shortest and the longest. Waits are uniform between them, or with `mean_wait` the
        shortest plus an exponential of that mean, cut off at the longest.
    background: the mean time between uncued rewards, which come from 3 s into the wait until 6 s
        before its end.
    marks_omissions: whether an event `omission` stands where a reward was due.
    """

    cues: Mapping[Any, float]
    shares: Mapping[Any, float] | None = None
    delay: float | Mapping[float, float] = 3.0
    wait: tuple[float, float] = (3.0, 93.0)
    mean_wait: float | None = None
    background: float = math.inf
    marks_omissions: bool = False

    def __post_init__(self) -> None:
        as_probabilities("cues", list(self.cues.values()))
        for cue in self.shares or ():
            require_known("cue in shares", cue, self.cues)
        shares, delays = self.cue_shares(), self.delay_shares()
        if not any(shares[cue] > 0 and (cue is not None or p > 0) for cue, p in self.cues.items()):
            raise ValueError("A phase needs a cue or a reward.")
        if not (0 <= self.wait[0] <= self.wait[1] < math.inf and self.wait[1] > 0):
            raise ValueError(f"wait must be (shortest, longest) in seconds; got {self.wait}.")
        if not (min(delays) > 0 and self.background >= 0.1 and (self.mean_wait or 1) > 0):
            raise ValueError("delay and mean_wait must be positive, and background at least 0.1 s.")

    def cue_shares(self) -> dict[Any, float]:
        return _summing_to_one({cue: (self.shares or {}).get(cue, 1.0) for cue in self.cues})

    def delay_shares(self) -> dict[float, float]:
        return _summing_to_one(self.delay if isinstance(self.delay, Mapping) else {self.delay: 1})

    def _usual_wait(self) -> float:
        shortest, longest = self.wait
        if self.mean_wait is None:
            return (shortest + longest) / 2
        return shortest - self.mean_wait * math.expm1((shortest - longest) / self.mean_wait)

    def duration(self) -> float:
        """Of a trial, on average."""
        return self._usual_wait() + sum(x * share for x, share in self.delay_shares().items())

    def reward_interval(self) -> float:
        """The mean time between rewards; NaN if there are none."""
        cued = sum(share * self.cues[cue] for cue, share in self.cue_shares().items())
        rewards = cued + max(self._usual_wait() - sum(QUIET), 0) / self.background
        return self.duration() / rewards if rewards else math.nan


QUIET = (3.0, 6.0)  # seconds without background rewards, after a trial and before the next


def _summing_to_one(weights: Mapping[Any, float]) -> dict[Any, float]:
    total = sum(weights.values())
    if not (min(weights.values(), default=-1) >= 0 and 0 < total < math.inf):
        raise ValueError(f"Shares must be positive numbers; got {dict(weights)}.")
    return {key: weight / total for key, weight in weights.items()}


# Jeong et al. 2022
_TRACE = Phase({"cs_plus": 1.0, "cs_minus": 0.0}, mean_wait=30.0)
# Qian et al. 2025
_ODORS = Phase(
    {"a": 0.75, "b": 0.0, None: 0.0}, {"a": 2, "b": 1, None: 2}, delay=3.6, wait=(6.4, 12.4)
)
# Starkweather et al. 2017
_DELAYS = {
    round(x, 1): math.exp(-0.5 * ((x - 2) / 0.5) ** 2) for x in np.linspace(1.2, 2.8, 9).tolist()
}
_VARIABLE = Phase({"cue": 0.9}, delay=_DELAYS, wait=(1.0, 200.0), mean_wait=12.0)

DESIGNS = {
    "acquisition": [_TRACE],
    "omission": [Phase({"cue": 0.9}, delay=1.0, mean_wait=30.0, marks_omissions=True)],
    "variable_delay": [_VARIABLE],
    "random_rewards": [Phase({None: 1.0}, delay=0.01, wait=(0.0, 600.0), mean_wait=12.0)],
    "degradation": [_ODORS, replace(_ODORS, cues={"a": 0.75, "b": 0.0, None: 0.75})],
    "cued_rewards": [
        _ODORS,
        replace(_ODORS, cues={"a": 0.75, "b": 0.0, "c": 0.75}, shares={"a": 2, "b": 1, "c": 2}),
    ],
    "background_rewards": [_TRACE, replace(_TRACE, background=6.0)],
    "longer_delay": [_TRACE, replace(_TRACE, delay=9.0)],
    "extinction": [_TRACE, replace(_TRACE, cues={"cs_plus": 0.0, "cs_minus": 0.0})],
}
Design = str | Mapping[str, Any] | Sequence[Mapping[str, Any]]


def phases_of(design: Design, changes: Mapping[str, Any]) -> list[Phase]:
    """A named design, or one given as fields of `Phase`; `changes` apply to every phase."""
    names = [field.name for field in fields(Phase)]
    given = [] if isinstance(design, str) else [design] if isinstance(design, Mapping) else design
    for name in [*changes, *(name for phase in given for name in phase)]:
        require_known("option of a design", name, names)
    if isinstance(design, str):
        return [replace(x, **changes) for x in DESIGNS[require_known("design", design, DESIGNS)]]
    if not given or not all("cues" in {**phase, **changes} for phase in given):
        raise ValueError("Each phase of a design needs its cues, as in {'cues': {'tone': 1.0}}.")
    return [Phase(**{**phase, **changes}) for phase in given]
