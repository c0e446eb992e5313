"""The one model of drift: slow change within a session, which would pass for a prediction error.

A session is cut into segments of at most 5,000 observations. In each, a polynomial in the trial's
number or time is projected out.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np
from numpy.polynomial.legendre import legvander

from neurorl.data.order import changes

LONGEST_SEGMENT = 5000  # observations that share one drift polynomial


def segments_of(block: np.ndarray) -> Iterator[slice]:
    """Each run of one block, cut evenly where it is too long for one polynomial."""
    for start, stop in pairwise([*np.flatnonzero(changes(block)).tolist(), len(block)]):
        yield from _cut_evenly(start, stop)


def _cut_evenly(start: int, stop: int) -> Iterator[slice]:
    n_parts = -(-(stop - start) // LONGEST_SEGMENT)
    edges = (start + k * (stop - start) // n_parts for k in range(n_parts + 1))
    return starmap(slice, pairwise(edges))


def drift_basis(positions: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the polynomials up to degree round(√(n/5)) in n positions.

    The positions are one session's trial numbers or times.
    """
    return _basis((np.asarray(positions, float) - np.min(positions)).tobytes())


def fading_terms(positions: np.ndarray) -> np.ndarray:
    """The linear and the quadratic Legendre polynomial, as two rows."""
    x = _centred(positions)
    return np.array([x, 1.5 * x**2 - 0.5])


@lru_cache(maxsize=16)  # sessions of one design mostly share their trial numbers
def _basis(packed: bytes) -> np.ndarray:
    x = _centred(np.frombuffer(packed))
    basis = np.linalg.qr(legvander(x, round(np.sqrt(len(x) / 5))))[0].T
    basis.flags.writeable = False
    return basis


def _centred(positions: np.ndarray) -> np.ndarray:
    return 2 * (positions - np.min(positions)) / (np.ptp(positions) or 1) - 1


def without_drift(
    rows: np.ndarray, block: np.ndarray, positions: np.ndarray | None = None
) -> np.ndarray:
    """Variables x observations, less each block's drift; or without `positions`, less its mean.

    A block's observations are consecutive, and in order.
    """
    if positions is None:
        first = np.flatnonzero(changes(block))
        counts = np.diff(first, append=len(block))
        return rows - np.repeat(np.add.reduceat(rows, first, axis=1) / counts, counts, axis=1)
    residuals = np.empty(rows.shape)
    for segment in segments_of(block):
        residuals[:, segment] = residuals_from(drift_basis(positions[segment]), rows[:, segment])
    return residuals


def residuals_from(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A row that is all drift becomes exactly 0, not rounding."""
    left = rows - rows @ basis.T @ basis
    left[np.abs(left).max(axis=1) <= 1e-10 * np.abs(rows).max(axis=1)] = 0
    return left
