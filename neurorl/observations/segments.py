"""A subject's signal cut into segments, each without its drift and at unit variance."""

from typing import NamedTuple

import numpy as np

from neurorl.data.subjects import Observations, Subject
from neurorl.observations.drift import drift_basis, fading_terms, residuals_from, segments_of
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
    state: np.ndarray
    covariates: np.ndarray
    # Terms x columns:
    fading: np.ndarray
    basis: np.ndarray

    def only(self, keep: np.ndarray) -> "Segments":
        """The segments where `keep` is true. The others' observations stay, unused."""
        return self._replace(**{name: getattr(self, name)[keep] for name in self._fields[:5]})

    def in_own_units(self) -> "Segments":
        response = self.response.copy()
        response[self.used()] *= np.repeat(self.scale, self.length)
        return self._replace(response=response)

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
        subject.cache[key] = _prepare(subject.observed[column])
    signal = subject.cache[key]
    if subject.included is None:
        return signal
    return signal.only(subject.included[signal.step[signal.start]])


def _prepare(observed: Observations) -> Segments:
    """A segment with nothing but drift in it, such as a constant one, is left out."""
    rows = np.vstack([observed.response, observed.covariates])
    kept = np.zeros(len(observed.step), bool)
    terms, segments, scales, start = _DriftTerms(), [], [], 0
    for part in segments_of(observed.block):
        column, basis = terms.at(observed.position[part])
        n_terms, length = basis.shape
        rows[:, part] = residuals_from(basis, rows[:, part])
        response = rows[0, part]
        if length > n_terms and response.any():
            scales.append(np.sqrt(response @ response / (length - n_terms)))
            response /= scales[-1]
            segments.append((start, length, n_terms, column))
            kept[part] = True
            start += length
    step, reward, state = observed.step.astype(np.uint32), observed.reward, observed.state
    if not kept.all():
        step, reward, state, rows = (x.compress(kept, -1) for x in (step, reward, state, rows))
    layout = np.array(segments, np.int64).reshape(-1, 4).T.copy()
    by_observation = step, rows[0], np.array(reward), np.array(state), rows[1:]
    return Segments._make([*layout, np.array(scales), *by_observation, *terms.side_by_side()])


class _DriftTerms:
    """The fading and drift terms of each distinct run of positions."""

    def __init__(self) -> None:
        self._known: dict[bytes, tuple[int, np.ndarray]] = {}
        self._n_columns = 0

    def at(self, positions: np.ndarray) -> tuple[int, np.ndarray]:
        """Their first column, and their drift basis."""
        if (key := (positions - positions.min()).tobytes()) not in self._known:
            self._known[key] = self._n_columns, drift_basis(positions)
            self._n_columns += len(positions)
        return self._known[key]

    def side_by_side(self) -> tuple[np.ndarray, np.ndarray]:
        most = max((len(basis) for _, basis in self._known.values()), default=0)
        fading, bases = np.empty((2, self._n_columns)), np.zeros((padded(most), self._n_columns))
        for key, (column, basis) in self._known.items():
            to = slice(column, column + basis.shape[1])
            fading[:, to], bases[: len(basis), to] = fading_terms(np.frombuffer(key)), basis
        return fading, bases
