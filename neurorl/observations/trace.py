"""A whole recording as a rule's output seen through the sensor, beside what needs no learner.

    y = drift + Σ over kinds of k·(h ∗ events) + a·(h ∗ readout) + noise

The baseline has every term but the rule's. It gives the kernel h and an AR(2) model of the noise,
which are then the same for every rule. The weights are solved by least squares inside each
evaluation, as for a signal.

Even whitened samples are far from independent, because each event has an amplitude of its own. So
the likelihood counts as one observation for each event, and only held-out data judge a rule.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from neurorl._checks import require_known, rows_of
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.data.dataset import Dataset
from neurorl.data.event_stream import TimedTask, waiting_pulses
from neurorl.data.order import changes
from neurorl.data.subjects import Subject
from neurorl.engine._numba.compiler import compiled
from neurorl.engine.agent import Agent
from neurorl.observations.drift import fading_terms, without_drift
from neurorl.observations.least_squares import (
    NEGLIGIBLE,
    add_products,
    padded,
    solve_normal_equations,
)
from neurorl.observations.readouts import BASIC, readout_matrix, reward_and_prediction
from neurorl.observations.sensor import BinnedSession, EventRegression, Kinetics, Pulses, convolve
from neurorl.observations.signal import SignalWeights
from neurorl.observations.term import Data, Term

TRACE = "trace"  # as a signal's event: the column holds samples, in the rows without an event
SPLIT = "bursts_and_dips"  # a readout with one gain for positive errors and one for negative
BLOCK = 120.0  # seconds that share an offset: far longer than a trial, so that a ramp is not drift
FEWEST_SESSIONS, N_PARTS = 5, 10  # with fewer sessions, about so many stretches are held out
FEWEST_SAMPLES = 50
TAIL = 4.0  # seconds of a mean time course, beyond the longest delay
ORDER = 2  # of the autoregression


class Recording(NamedTuple):
    """One subject's trace and baseline. Its sessions lie end to end on one even grid."""

    kinetics: Kinetics
    autoregression: np.ndarray
    n_points: int  # of the grid
    steps: np.ndarray  # at which a rule may give a pulse
    pulses: Pulses  # of those steps
    seen: np.ndarray  # the points with a sample, and with the samples before it that whiten it
    rows: np.ndarray  # the baseline's regressors and then the signal, whitened, at those points
    shape: np.ndarray  # what those leave of the signal's mean time course after each kind of event
    edges: np.ndarray  # of the blocks, among those points
    block_step: np.ndarray  # the step of each block's first sample
    part: np.ndarray  # of each block: its session, or the stretch of one, that is held out together
    events_a_sample: float


def recording_of(
    data: Dataset, subject: int, column: str, covariates: list[str]
) -> Recording | None:
    """None if the subject has no session with events and enough samples."""
    if not isinstance(task := data.task, TimedTask):
        raise ValueError(f"A trace needs the task events, not {task.name}.")
    rows = data.tape_of(subject).row
    table, kind = data.table.iloc[rows], data.tape_of(subject).event
    signal = numbers_of(require_column(table, column, "Add it with recordings.with_trace."))
    time, is_event = table["time"].to_numpy(), kind < len(task.kinds)
    is_sample = ~np.isnan(signal) & data.scored[rows]
    if (bad := is_sample & is_event).any():
        raise ValueError(
            f"Column {column!r} has a value at an event, in {rows_of(table, bad)}. A trace has "
            "rows of its own, from recordings.with_trace. For responses to events, name their kind."
        )
    sessions = [
        own
        for own in np.split(np.arange(len(rows)), np.flatnonzero(changes(data.session[rows]))[1:])
        if is_sample[own].sum() >= FEWEST_SAMPLES and is_event[own].any()
    ]
    if not sessions:
        return None
    samples, events = ([own[x[own]] for own in sessions] for x in (is_sample, is_event))
    step, points = _even_grid(table, time, samples)
    n_parts = 1 if len(sessions) >= FEWEST_SESSIONS else math.ceil(N_PARTS / len(sessions))
    binned: list[BinnedSession] = []
    parts: list[np.ndarray] = []
    for own, at, seen in zip(samples, events, points, strict=True):
        n_blocks = n_parts * max(round(len(seen) * step / BLOCK / n_parts), 1)
        block = np.arange(len(seen)) * n_blocks // len(seen)
        grid = time[own[0]] + step * np.arange(seen[-1] + 1)
        sizes = 1.0 * (kind[at, None] == np.arange(len(task.kinds)))
        binned.append(BinnedSession(grid, seen, signal[own], block, time[at], sizes))
        parts.append(len(parts) * n_parts + block * n_parts // n_blocks)
    paid = table["reward"].to_numpy()
    regression = EventRegression(
        [
            session.beside(*waiting_pulses(time[at], kind[at], paid[at], task.delays, task.tick))
            for session, at in zip(binned, events, strict=True)
        ]
    )
    if not regression.y.any():
        return None
    kinetics = regression.search()
    means = regression.solve(kinetics)[0][: len(task.kinds)]

    days = fading_terms(np.arange(len(sessions), dtype=float))
    nuisance = []
    for day, (session, own, at) in enumerate(zip(binned, samples, events, strict=True)):
        sizes = _baseline_sizes(table.iloc[at], session.sizes, means, days[:, day])
        made = [
            kinetics.respond(session.grid, session.times, sizes, binned=True).T[:, session.seen]
        ]
        for name in covariates:  # both as it is, like movement, and as pulses, like licks
            values = require_column(table, name, "Name a column of the table.").iloc[own]
            require_filled(values, f"A covariate is needed wherever {column!r} has a value.")
            through = kinetics.respond(
                session.grid, time[own], numbers_of(values)[:, None], binned=True
            )
            made += [numbers_of(values), through[session.seen, 0]]
        nuisance.append(np.vstack([*made, signal[own]]))

    # The gap between sessions lets the sensor's response die away.
    lengths = [len(x.grid) + math.ceil(20 * kinetics.decay / step) + ORDER for x in binned]
    offsets = np.cumsum([0, *lengths])
    ends_tick = np.abs(time / task.tick - np.round(time / task.tick)) < 1e-5
    steps, pulses = [], []
    for offset, session, own in zip(offsets, binned, sessions, strict=False):
        own = own[(is_event | ends_tick)[own] & (time[own] + kinetics.latency <= session.grid[-1])]
        first, heights, kept = kinetics.pulses(session.grid, time[own], binned=True)
        steps.append(own)
        pulses.append((first + offset, heights))
    seen = np.concatenate([x.seen + offset for x, offset in zip(binned, offsets, strict=False)])
    block = np.cumsum(changes(np.concatenate(parts), np.concatenate([x.block for x in binned])))
    usable = np.flatnonzero(seen[ORDER:] - seen[:-ORDER] == ORDER) + ORDER
    autoregression, whitened = _whitened(np.hstack(nuisance), block, usable)
    firsts, steps_in_order = np.flatnonzero(changes(block[usable])), np.concatenate(steps)
    onsets, at_event = np.concatenate([first for first, _ in pulses]), is_event[steps_in_order]
    n_lags = math.ceil((task.tick * np.nonzero(task.delays)[1].max(initial=0) + TAIL) / step)
    shape = _mean_shape(
        whitened, seen[usable], onsets[at_event], kind[steps_in_order][at_event], n_lags
    )
    return Recording(
        kinetics,
        autoregression,
        int(offsets[-1]),
        steps_in_order,
        Pulses(*map(np.concatenate, zip(*pulses, strict=True)), kept),  # type: ignore[call-arg]
        seen[usable],
        whitened,
        without_drift(shape[None], block[usable])[0],
        np.append(firsts, len(usable)),
        np.concatenate(samples)[usable[firsts]],
        np.concatenate(parts)[usable[firsts]],
        min(sum(map(len, events)) / len(usable), 1.0),
    )


def _even_grid(
    table: pd.DataFrame, time: np.ndarray, samples: list[np.ndarray]
) -> tuple[float, list[np.ndarray]]:
    """The seconds between samples, and each sample's place on its session's grid."""
    step, points = float(np.median(np.concatenate([np.diff(time[x]) for x in samples]))), []
    for own in samples:
        places = (time[own] - time[own[0]]) / step
        points.append(np.round(places).astype(np.int64))
        if (bad := (np.abs(places - points[-1]) > 0.1) | ~changes(points[-1])).any():
            raise ValueError(
                f"The samples of a trace must be evenly spaced, here by {step:.4g} s, but are not "
                f"from {rows_of(table, own[bad][:1])}. Average them with recordings.with_trace."
            )
    return step, points


def _baseline_sizes(
    events: pd.DataFrame, is_kind: np.ndarray, means: np.ndarray, day: np.ndarray
) -> np.ndarray:
    """Events x regressors: each kind's mean and its slope on log(interval); the reward; and the
    mean responses fading within the session and over days."""
    usual, time = is_kind @ means, events["time"].to_numpy()
    by_interval = is_kind * events["log_interval"].to_numpy()[:, None]
    fading = [*(usual * fading_terms(time)), *(usual * day[:, None])]
    return np.column_stack([is_kind, by_interval, events["reward"], *fading])


def _residuals(rows: np.ndarray) -> np.ndarray:
    """Of the last row, regressed on the others."""
    return rows[-1] - np.linalg.lstsq(rows[:-1] @ rows[:-1].T, rows[:-1] @ rows[-1])[0] @ rows[:-1]


def _mean_shape(
    rows: np.ndarray, seen: np.ndarray, onsets: np.ndarray, kinds: np.ndarray, n_lags: int
) -> np.ndarray:
    """The baseline's residuals as fitted by a free kernel for each kind of event, with a ridge."""
    points = (onsets[:, None] + np.arange(n_lags)).ravel()
    lags = (n_lags * kinds.astype(int)[:, None] + np.arange(n_lags)).ravel()
    size = max(seen[-1], points.max(initial=0)) + 1, lags.max(initial=0) + 1
    design = sparse.csr_array((np.ones(len(points)), (points, lags)), size)[seen]
    products = (design.T @ design).toarray() + np.eye(size[1])
    return design @ np.linalg.solve(products, design.T @ _residuals(rows))


def _whitened(rows: np.ndarray, block: np.ndarray, usable: np.ndarray) -> tuple[np.ndarray, ...]:
    """An autoregression of the baseline's residuals, and the rows filtered by it."""
    level = without_drift(rows, block)
    residuals = _residuals(level)
    earlier = np.array([residuals[usable - lag] for lag in range(1, ORDER + 1)])
    autoregression = np.linalg.lstsq(earlier @ earlier.T, earlier @ residuals[usable])[0]
    filtered = rows[:, usable]
    for lag, weight in enumerate(autoregression, 1):
        filtered -= weight * rows[:, usable - lag]
    return autoregression, np.ascontiguousarray(without_drift(filtered, block[usable]))


class Trace(Term):
    """The term of one whole trace. With `sign="positive"`, a single gain is not negative."""

    def __init__(self, column: str, readout: str, sign: str) -> None:
        super().__init__(column)
        self.readout, self.sign = readout, sign

    def recording(self, subject: Subject) -> Recording | None:
        return subject.cache[TRACE, self.column]

    def _included(self, subject: Subject, recording: Recording) -> np.ndarray:
        if subject.included is None:
            return np.arange(len(recording.part))
        return np.flatnonzero(subject.included[recording.block_step])

    def n_observations(self, subject: Subject) -> int:
        if (recording := self.recording(subject)) is None:
            return 0
        return int((np.diff(recording.edges) - 1)[self._included(subject, recording)].sum())

    def _readout(self, agent: Agent) -> tuple[np.ndarray, np.ndarray]:
        """Regressors x outputs, and the side of 0 that each regressor keeps; or 0 for both."""
        require_known("readout", self.readout, [*BASIC, SPLIT, *agent.output_names[2:]])
        if self.readout == SPLIT:
            return readout_matrix("rpe", agent.output_names).repeat(2, axis=0), np.array([1.0, -1])
        matrix = readout_matrix(self.readout, agent.output_names)
        return matrix, np.zeros(len(matrix))

    def arrays(self, subject: Subject, agent: Agent) -> dict[str, np.ndarray]:
        recording = self.recording(subject) or _NO_RECORDING
        (readout, side), (n_fixed, n_samples) = self._readout(agent), recording.rows.shape
        n_slopes = len(agent.model.free) if agent.model.learner.smooth else 0
        design = np.zeros((padded(n_fixed + len(readout) + n_slopes), n_samples))
        design[:n_fixed] = recording.rows
        blocks = self._included(subject, recording)
        included = recording.rows[:, np.isin(_block_of_sample(recording), blocks)]
        return {
            **recording.pulses._asdict(),
            "steps": recording.steps,
            "seen": recording.seen,
            "autoregression": recording.autoregression,
            "start": recording.edges[blocks],
            "stop": recording.edges[blocks + 1],
            "fixed": included @ included.T,
            "events_a_sample": np.array(recording.events_a_sample),
            "readout": readout,
            "side": side,
            "signed": np.array(self.sign == "positive" and len(readout) == 1),
            "n_slopes": np.array(n_slopes),
            "design": design,
            "sizes": np.zeros(len(recording.steps)),
            "grid": np.zeros(recording.n_points),
        }

    def products(self, subject: Subject, agent: Agent) -> np.ndarray:
        """For each block, the cross-products of the readout at the agent's last run, the mean
        shape, the baseline's regressors and the signal, in that order."""
        recording, (readout, side) = self.recording(subject) or _NO_RECORDING, self._readout(agent)
        used = np.flatnonzero(readout.any(axis=0))  # an unused extra may hold NaN
        outputs = agent.floats(agent.run["outputs"])[used[:, None], recording.steps, 0]
        sizes = readout[:, used] @ outputs
        sizes[side[:, None] * sizes < 0] = 0.0
        own, grid = np.empty((len(sizes), len(recording.seen))), np.empty(recording.n_points)
        filtering = (
            recording.seen,
            recording.autoregression,
            recording.edges[:-1],
            recording.edges[1:],
        )
        for row, pulses in zip(own, sizes, strict=True):
            _regressor(row, grid, *recording.pulses, pulses, *filtering)
        rows = np.vstack([own, recording.shape, recording.rows])
        return np.array([rows[:, a:b] @ rows[:, a:b].T for a, b in pairwise(recording.edges)])

    def solve(self, products: np.ndarray, rule: bool = True, shape: bool = False) -> np.ndarray:
        """From summed `products`, the weights of the baseline's regressors, with or without the
        rule's and the mean shape's; and -1 for the signal."""
        n_own = 2 if self.readout in (SPLIT, "mixture") else 1
        used = np.ones(len(products), bool)
        used[:n_own], used[n_own] = rule, shape
        own, weights = products[np.ix_(used, used)], np.zeros(len(products))
        signed = rule and self.sign == "positive" and n_own == 1
        weights[used] = [*_solve(own, own.diagonal().copy(), signed)[1], -1]
        return weights

    def weights(self, subject: Subject, agent: Agent) -> SignalWeights:
        """At the agent's last run. `r2` is of the whitened samples, beyond the baseline."""
        if self.recording(subject) is None:
            return SignalWeights()
        products, readout = self.products(subject, agent).sum(axis=0), self._readout(agent)[0]
        with_rule, without = self.solve(products), self.solve(products, rule=False)
        r2 = 1 - (with_rule @ products @ with_rule) / (without @ products @ without)
        own = reward_and_prediction(with_rule, readout)
        if self.readout == SPLIT:  # the gain of the bursts
            own = with_rule[0], np.nan
        return SignalWeights(*own, r2, self.n_observations(subject))

    @staticmethod
    def loglik(
        d: Data,
        outputs: np.ndarray,
        values: np.ndarray,
        gradient: np.ndarray,
        information: np.ndarray,
    ) -> float:
        """-½ n ln(RSS), for n events. The information is Gauss-Newton's, as for a signal."""
        n_fixed, n_own, dof = len(d.fixed), len(d.readout), 0
        y, n_rows = n_own + n_fixed - 1, n_fixed + n_own + d.n_slopes
        for block in range(len(d.start)):
            dof += d.stop[block] - d.start[block] - 1
        if dof <= y:
            return 0.0
        products = np.zeros((n_rows, n_rows))
        products[:n_fixed, :n_fixed] = d.fixed
        for row in range(n_own):
            for i in range(len(d.steps)):
                d.sizes[i] = _read_out(d, outputs, row, d.steps[i], 0)
            _add_row(d, products, n_fixed + row)
        weights = _solve_rule_first(products, n_fixed, n_own, d.signed)[1]
        for k in range(d.n_slopes):
            for i in range(len(d.steps)):
                d.sizes[i] = 0.0
                for row in range(n_own):
                    d.sizes[i] += weights[row] * _read_out(d, outputs, row, d.steps[i], 1 + k)
            _add_row(d, products, n_fixed + n_own + k)
        if not math.isfinite(products.sum()):
            return -math.inf
        left = _solve_rule_first(products, n_fixed, n_own, d.signed)[0]
        n, rss = d.events_a_sample * dof, max(left[y, y], 0.0) + NEGLIGIBLE * d.fixed[-1, -1]
        for k in range(d.n_slopes):
            gradient[k] = n / rss * left[y + 1 + k, y]
            for j in range(d.n_slopes):
                information[k, j] = n / rss * left[y + 1 + k, y + 1 + j]
        return -0.5 * n * math.log(rss / dof)


def _block_of_sample(recording: Recording) -> np.ndarray:
    return np.repeat(np.arange(len(recording.part)), np.diff(recording.edges))


def _read_out(d: Data, outputs: np.ndarray, row: int, step: int, lane: int) -> float:
    """One regressor at a step; or in a lane above 0, its derivative."""
    if d.side[row] * outputs[1, step, 0] < 0:
        return 0.0
    total = 0.0
    for output in range(d.readout.shape[1]):
        if d.readout[row, output]:
            total += d.readout[row, output] * outputs[output, step, lane]
    return total


def regressor(
    row: np.ndarray,
    grid: np.ndarray,
    first: np.ndarray,
    heights: np.ndarray,
    kept: np.ndarray,
    sizes: np.ndarray,
    seen: np.ndarray,
    autoregression: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> None:
    """Fill some blocks of a row: pulses through the sensor, whitened, less the block's mean."""
    convolve(grid, first, heights, kept, sizes)
    for block in range(len(starts)):
        total = 0.0
        for i in range(starts[block], stops[block]):
            at = seen[i]
            row[i] = grid[at] - autoregression[0] * grid[at - 1] - autoregression[1] * grid[at - 2]
            total += row[i]
        mean = total / (stops[block] - starts[block])
        for i in range(starts[block], stops[block]):
            row[i] -= mean


def _add_row(d: Data, products: np.ndarray, row: int) -> None:
    """Make a row of the design from `d.sizes`, with its products with the rows before it."""
    pulses = d.first, d.heights, d.kept, d.sizes
    regressor(d.design[row], d.grid, *pulses, d.seen, d.autoregression, d.start, d.stop)
    for block in range(len(d.start)):
        add_products(products, d.design, row, row, d.start[block], d.stop[block])


def _solve_rule_first(
    products: np.ndarray, n_fixed: int, n_own: int, signed: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """The design has the baseline and the signal first, and the solver wants the rule's rows so."""
    order = np.arange(len(products))
    for k in range(n_fixed + n_own):
        order[k] = (k + n_fixed) % (n_fixed + n_own)
    arranged, sizes = np.empty_like(products), np.empty(n_fixed + n_own)
    for k in range(len(order)):
        for j in range(len(order)):
            arranged[k, j] = products[order[k], order[j]]
    for k in range(len(sizes)):
        sizes[k] = arranged[k, k]
    return solve_normal_equations(arranged, sizes, signed)


_regressor = compiled("the trace's regressor")(regressor)
_solve = compiled("the trace's regression")(solve_normal_equations)
_NONE = np.zeros(0, np.int64)
_NO_RECORDING = Recording(
    Kinetics(0.1, 1.0),
    np.zeros(ORDER),
    0,
    _NONE,
    Pulses(_NONE, np.zeros((0, 3)), np.zeros(2)),
    _NONE,
    np.zeros((1, 0)),
    np.zeros(0),
    np.zeros(1, np.int64),
    _NONE,
    _NONE,
    1.0,
)
