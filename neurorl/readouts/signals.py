"""One subject's signals, with drift removed and each stretch scaled to unit variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurorl.readouts.nuisance import drift_basis, fading_terms, stretches_of

BLOCK = 4


class Observations(NamedTuple):
    """One signal of one subject as it was recorded, with an entry for each observation."""

    step: np.ndarray  # on the subject's tape
    response: np.ndarray
    position: np.ndarray  # the trial's number
    unit: np.ndarray  # the session, or the block of one, that has a drift and scale of its own
    covariates: np.ndarray  # covariates x observations; the first is the previous reward
    reward: np.ndarray  # the regressors of the learner-free models
    state: np.ndarray


class Signals(NamedTuple):
    """All of a subject's signals end to end, cut into stretches, in a form that compiles."""

    first_stretch: np.ndarray  # of each signal, and one past the last
    # For each stretch:
    start: np.ndarray  # its first observation
    length: np.ndarray
    n_terms: np.ndarray  # of its drift
    column: np.ndarray  # where it starts in `fading` and `basis`, which like stretches share
    scale: np.ndarray  # by which it was divided
    unit: np.ndarray
    # For each observation:
    step: np.ndarray
    response: np.ndarray
    reward: np.ndarray
    state: np.ndarray
    covariates: np.ndarray
    # Terms x columns:
    fading: np.ndarray
    basis: np.ndarray

    def only(self, keep: np.ndarray) -> "Signals":
        """The stretches where `keep` is true. The others' observations stay, unused."""
        kept = {name: getattr(self, name)[keep] for name in _OF_STRETCHES}
        return self._replace(
            first_stretch=np.append(0, np.cumsum(keep))[self.first_stretch], **kept
        )

    def one(self, signal: int) -> "Signals":
        """One signal alone, from signals that have all their stretches."""
        own = slice(*self.first_stretch[signal : signal + 2])
        first, last = self.length[: own.start].sum(), self.length[: own.stop].sum()
        kept = {name: getattr(self, name)[own] for name in _OF_STRETCHES}
        kept |= {
            x: np.ascontiguousarray(getattr(self, x)[..., first:last]) for x in _OF_OBSERVATIONS
        }
        kept["start"] = kept["start"] - first
        return self._replace(first_stretch=np.array([0, own.stop - own.start]), **kept)

    def in_own_units(self) -> "Signals":
        return self._replace(response=self.response * np.repeat(self.scale, self.length))

    @property
    def freedom(self) -> np.ndarray:
        """The degrees of freedom that the drift leaves in each stretch."""
        return self.length - self.n_terms


_OF_STRETCHES, _OF_OBSERVATIONS = Signals._fields[1:7], Signals._fields[7:12]


def in_blocks(n_rows: int) -> int:
    """Room for so many rows, which compiled code takes `BLOCK` at a time."""
    return n_rows + -n_rows % BLOCK


def prepare(recorded: Sequence[Observations]) -> Signals:
    """A stretch with nothing but drift in it, such as a constant one, is left out."""
    n = sum(len(x.step) for x in recorded)
    n_covariates = len(recorded[0].covariates) if recorded else 0
    step, state = np.empty(n, np.uint32), np.empty(n, int)
    response, reward, covariates = np.empty(n), np.empty(n), np.empty((n_covariates, n))
    terms, stretches, first_stretch, start = _Terms(), [], [0], 0
    for signal in recorded:
        for part in stretches_of(signal.unit):
            column, basis = terms.at(signal.position[part])
            left = _without_drift(
                np.vstack([signal.response[part], signal.covariates[:, part]]), basis
            )
            (n_terms, length), to = basis.shape, slice(start, start + basis.shape[1])
            if length > n_terms and left[0].any():
                scale = np.sqrt(left[0] @ left[0] / (length - n_terms))
                response[to], covariates[:, to] = left[0] / scale, left[1:]
                step[to] = signal.step[part]
                reward[to] = signal.reward[part]
                state[to] = signal.state[part]
                stretches.append((start, length, n_terms, column, scale, signal.unit[part.start]))
                start += length
        first_stretch.append(len(stretches))
    kinds = int, int, int, int, float, int
    columns: list[np.ndarray] = [
        np.array([row[k] for row in stretches], kind) for k, kind in enumerate(kinds)
    ]
    observed = (
        np.ascontiguousarray(x[..., :start]) for x in (step, response, reward, state, covariates)
    )
    return Signals._make([np.array(first_stretch), *columns, *observed, *terms.side_by_side()])


def _without_drift(rows: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """A row that is all drift becomes exactly 0, not rounding."""
    left = rows - rows @ basis.T @ basis
    left[np.abs(left).max(axis=1) <= 1e-10 * np.abs(rows).max(axis=1)] = 0
    return left


class _Terms:
    """The fading and drift terms of each distinct run of positions."""

    def __init__(self) -> None:
        self._found: dict[bytes, tuple[int, np.ndarray]] = {}
        self._n_columns = 0

    def at(self, positions: np.ndarray) -> tuple[int, np.ndarray]:
        """Their first column, and their drift basis."""
        if (key := (positions - positions.min()).tobytes()) not in self._found:
            self._found[key] = self._n_columns, drift_basis(positions)
            self._n_columns += len(positions)
        return self._found[key]

    def side_by_side(self) -> tuple[np.ndarray, np.ndarray]:
        most = max((len(basis) for _, basis in self._found.values()), default=0)
        fading, bases = np.empty((2, self._n_columns)), np.zeros((in_blocks(most), self._n_columns))
        for key, (column, basis) in self._found.items():
            to = slice(column, column + basis.shape[1])
            fading[:, to], bases[: len(basis), to] = fading_terms(np.frombuffer(key)), basis
        return fading, bases
