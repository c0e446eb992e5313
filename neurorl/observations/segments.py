"""A subject's signal cut into segments, each without its drift and on a common scale."""

from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Subject
from neurorl.engine.tape import RESTART
from neurorl.observations.confounds import cell_codes
from neurorl.observations.drift import (
    drift_basis,
    fading_terms,
    residuals_from,
    segments_of,
    shared_terms,
    span_of,
)
from neurorl.observations.least_squares import padded


class Segments(NamedTuple):
    """One signal, in a form that compiles."""

    # For each segment:
    start: np.ndarray  # its first observation
    length: np.ndarray
    n_terms: np.ndarray  # of its drift
    column: np.ndarray  # where it starts in `fading` and `basis`, which like segments share
    scale: np.ndarray  # by which it was divided
    # For each observation:
    step: np.ndarray
    response: np.ndarray
    reward: np.ndarray
    covariates: np.ndarray
    # Terms x columns:
    fading: np.ndarray
    basis: np.ndarray
    level: np.ndarray  # one number: the mean that was taken off the response, on its new scale

    def only(self, keep: np.ndarray) -> "Segments":
        """The segments where `keep` is true. The others' observations stay, unused."""
        return self._replace(**{name: getattr(self, name)[keep] for name in self._fields[:5]})

    def in_own_units(self) -> "Segments":
        response = self.response.copy()
        response[self.used()] *= np.repeat(self.scale, self.length)
        return self._replace(response=response)

    def without_drift(self, rows: np.ndarray) -> np.ndarray:
        """Variables x observations, less each segment's own drift."""
        left = np.zeros(rows.shape)
        for start, n, n_terms, column in zip(*self[:4], strict=True):
            basis = self.basis[:n_terms, column : column + n]
            left[:, start : start + n] = residuals_from(basis, rows[:, start : start + n])
        return left

    def used(self) -> slice | np.ndarray:
        """The observations that are in a segment."""
        if self.length.sum() == len(self.step):
            return slice(None)
        before = np.cumsum(self.length) - self.length
        return np.arange(self.length.sum()) + np.repeat(self.start - before, self.length)

    @property
    def dof(self) -> int:
        """The degrees of freedom that the drift leaves."""
        return int(self.length.sum() - self.n_terms.sum())


def segments_for(subject: Subject, column: str) -> Segments:
    """The included segments of a subject's signal. All of them are prepared on the first call."""
    key = "segments", column
    if key not in subject.cache:
        subject.cache[key] = _prepare(subject, column)
    signal = subject.cache[key]
    if subject.included is None:
        return signal
    return signal.only(subject.included[signal.step[signal.start]])


def _prepare(subject: Subject, name: str) -> Segments:
    """A segment with nothing but drift in it, such as a constant one, is left out."""
    observed, nuisance = subject.observed[name], subject.nuisance
    drift = drift_of(subject, name)
    covariates = observed.covariates if nuisance.previous_reward else observed.covariates[1:]
    shared = shared_terms(observed.session, observed.position, drift)
    rows = np.vstack([observed.response, covariates, shared])
    level = rows[0].mean() if len(shared) else 0.0
    rows[0] -= level
    kept, terms, parts = np.zeros(rows.shape[1], bool), _DriftTerms(drift), []
    layout: list[tuple[int, ...]] = []
    for part in segments_of(observed.block):
        column, basis = terms.at(observed.position[part])
        n_terms, length = basis.shape
        rows[:, part] = residuals_from(basis, rows[:, part])
        if length > max(n_terms, 1) and np.ptp(rows[0, part]) > 0:
            start = layout[-1][0] + layout[-1][1] if layout else 0
            layout.append((start, length, n_terms, column))
            parts.append(part)
            kept[part] = True
    by_segment = np.array(layout, np.int64).reshape(-1, 4).T.copy()
    dof = by_segment[1] - by_segment[2]
    scales = np.sqrt([rows[0, part] @ rows[0, part] for part in parts] / dof)
    if parts and nuisance.scale == "residual":
        scales = _residual_scales(subject, name, parts, scales)
    elif parts and nuisance.scale == "none":
        scales[:] = np.sqrt(np.mean(scales**2))
    step, reward = observed.step.astype(np.uint32), np.array(observed.reward)
    if not kept.all():
        step, reward, rows = (x.compress(kept, -1) for x in (step, reward, rows))
    rows[0] /= np.repeat(scales, by_segment[1])
    level = np.array([level / np.median(scales) if parts else 0.0])
    by_observation = step, rows[0], reward, rows[1:]
    return Segments._make([*by_segment, scales, *by_observation, *terms.side_by_side(), level])


def drift_of(subject: Subject, column: str) -> str:
    """One of `DRIFTS`. By default the sessions' means stay in where learning carries over them."""
    if subject.nuisance.drift != "auto":
        return subject.nuisance.drift
    observed = subject.observed[column]
    restarts = np.cumsum(subject.tape.has(RESTART))[observed.step]
    carries_over = (np.diff(observed.session).astype(bool) & (np.diff(restarts) == 0)).any()
    return "shared" if carries_over else "session"


def _residual_scales(
    subject: Subject, column: str, parts: list[slice], totals: np.ndarray
) -> np.ndarray:
    """Each segment's SD about a response that depends on cue, choice and reward, and may fade.

    The total SD would hold the learning, and dividing by it would erase some. Differences between
    segments that sampling error explains are shrunk away, so that scaling adds no noise.
    """
    observed = subject.observed[column]
    cell = 2 * cell_codes(subject.tape, observed.step) + (observed.reward > observed.reward.mean())
    pattern = (np.bincount(cell, observed.response) / np.maximum(np.bincount(cell), 1))[cell]
    variances, dof = np.zeros((2, len(parts)))
    for k, part in enumerate(parts):
        position, own = observed.position[part], pattern[part] - pattern[part].mean()
        rival = [
            own,
            own * fading_terms(position),
            observed.reward[part],
            observed.covariates[:, part],
        ]
        drift = drift_basis(position)
        rows = residuals_from(drift, np.vstack([observed.response[part], *rival]))
        basis = span_of(rows[1:])
        variances[k] = np.sum(residuals_from(basis, rows[:1]) ** 2)
        dof[k] = len(position) - len(drift) - len(basis)
    known = (dof >= 3) & (variances > 1e-12 * totals**2 * dof)
    if not known.any():
        return np.full(len(parts), np.sqrt(np.mean(totals**2)))
    logs, errors = 0.5 * np.log(variances[known] / dof[known]), 0.5 / dof[known]
    centre = np.average(logs, weights=dof[known])
    spread = max(np.sum((logs - centre) ** 2) / max(len(logs) - 1, 1) - errors.mean(), 0.0)
    scales = np.full(len(parts), np.exp(centre))
    scales[known] *= np.exp((logs - centre) * spread / (spread + errors))
    return scales


class _DriftTerms:
    """The fading and drift terms of each distinct run of positions."""

    def __init__(self, drift: str) -> None:
        self._drift = drift
        self._known: dict[bytes, tuple[int, np.ndarray]] = {}
        self._n_columns = 0

    def at(self, positions: np.ndarray) -> tuple[int, np.ndarray]:
        """Their first column, and their drift basis."""
        if (key := (positions - positions.min()).tobytes()) not in self._known:
            self._known[key] = self._n_columns, drift_basis(positions, self._drift)
            self._n_columns += len(positions)
        return self._known[key]

    def side_by_side(self) -> tuple[np.ndarray, np.ndarray]:
        most = max((len(basis) for _, basis in self._known.values()), default=0)
        fading, bases = np.empty((2, self._n_columns)), np.zeros((padded(most), self._n_columns))
        for key, (column, basis) in self._known.items():
            to = slice(column, column + basis.shape[1])
            fading[:, to], bases[: len(basis), to] = fading_terms(np.frombuffer(key)), basis
        return fading, bases
