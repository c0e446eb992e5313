"""Slow changes within a session, each of which would otherwise pass for a prediction error."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np
from numpy.polynomial.legendre import legvander

from neurorl.schema.order import changes

LONGEST_STRETCH = 5000  # observations that share one drift polynomial


def stretches_of(unit: np.ndarray) -> Iterator[slice]:
    """Each run of one unit, cut evenly where it is too long for one polynomial."""
    for start, stop in pairwise([*np.flatnonzero(changes(unit)).tolist(), len(unit)]):
        yield from cut_evenly(start, stop)


def cut_evenly(start: int, stop: int) -> Iterator[slice]:
    n_parts = -(-(stop - start) // LONGEST_STRETCH)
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
