"""One subject's signals, with drift removed and each stretch scaled to unit variance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from neurorl.readouts.nuisance import LONGEST_STRETCH, drift_basis, fading_terms
from neurorl.schema.order import changes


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
    first: np.ndarray  # observation of each stretch, and one past the last
    n_terms: np.ndarray  # of each stretch's drift
    scale: np.ndarray  # by which each stretch was divided
    unit: np.ndarray  # of each stretch
    step: np.ndarray
    response: np.ndarray
    reward: np.ndarray
    state: np.ndarray
    covariates: np.ndarray
    fading: np.ndarray
    basis: np.ndarray

    def only(self, keep: np.ndarray) -> "Signals":
        """The stretches where `keep` is true."""
        sizes = np.diff(self.first)
        observed = np.repeat(keep, sizes)
        return Signals(
            np.append(0, np.cumsum(keep))[self.first_stretch],
            np.append(0, np.cumsum(sizes[keep])),
            *(field[keep] for field in self[2:5]),
            *(field.compress(observed, axis=-1) for field in self[5:]),
        )

    def one(self, signal: int) -> "Signals":
        owner = np.repeat(np.arange(len(self.first_stretch) - 1), np.diff(self.first_stretch))
        found = self.only(owner == signal)
        return found._replace(first_stretch=np.array([0, len(found.unit)]))

    def in_own_units(self) -> "Signals":
        return self._replace(response=self.response * np.repeat(self.scale, np.diff(self.first)))

    @property
    def freedom(self) -> int:
        """The degrees of freedom that the drift leaves."""
        return len(self.step) - int(self.n_terms.sum())


def prepare(recorded: Sequence[Observations]) -> Signals:
    """A stretch with nothing but drift in it, such as a constant one, is left out."""
    stretches, counts = [], [0]
    for signal in recorded:
        for part in _stretches(signal.unit):
            position, response = signal.position[part], signal.response[part]
            basis = drift_basis(position)
            residual, freedom = response - basis @ response @ basis, len(part) - len(basis)
            if freedom > 0 and np.abs(residual).max() > 1e-10 * np.abs(response).max():
                scale = np.sqrt(residual @ residual / freedom)
                stretches.append((signal, part, basis, scale, residual / scale))
        counts.append(len(stretches))

    first = np.cumsum([0, *(len(stretch[1]) for stretch in stretches)])
    n, n_terms = first[-1], np.array([len(stretch[2]) for stretch in stretches], int)
    found = Signals(
        np.array(counts),
        first,
        n_terms,
        np.array([stretch[3] for stretch in stretches], float),
        np.array([signal.unit[part[0]] for signal, part, *_ in stretches], int),
        np.empty(n, int),
        np.empty(n),
        np.empty(n),
        np.empty(n, int),
        np.empty((len(recorded[0].covariates) if recorded else 0, n)),
        np.empty((2, n)),
        np.zeros((n_terms.max(initial=0), n)),
    )
    for start, (signal, part, basis, _, response) in zip(first, stretches, strict=False):
        to, covariates = slice(start, start + len(part)), signal.covariates[:, part]
        found.step[to], found.response[to] = signal.step[part], response
        found.reward[to], found.state[to] = signal.reward[part], signal.state[part]
        left = covariates - covariates @ basis.T @ basis
        is_drift = np.abs(left).max(axis=1) <= 1e-10 * np.abs(covariates).max(axis=1)
        found.covariates[:, to] = left * ~is_drift[:, None]
        found.fading[:, to] = fading_terms(signal.position[part])
        found.basis[: len(basis), to] = basis
    return found


def _stretches(unit: np.ndarray) -> list[np.ndarray]:
    runs = np.split(np.arange(len(unit)), np.flatnonzero(changes(unit)))[1:]
    return [part for run in runs for part in np.array_split(run, -(-len(run) // LONGEST_STRETCH))]
