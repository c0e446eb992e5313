"""The one model of drift: slow change in a recording, which would pass for a prediction error.

A session is cut into segments of at most 5,000 observations. One of `DRIFTS` is projected out:

- "session": in each segment, a polynomial in the trial's number or time.
- "offset": each segment's mean.
- "shared": one offset, and one polynomial within the session, which all of an animal's sessions
  share. The differences between the sessions' means stay in, since they may be the learning.
- "none": one offset for the animal.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, starmap

import numpy as np
from numpy.polynomial.legendre import legvander

from neurorl.data.order import changes

DRIFTS = ("session", "offset", "shared", "none")
LONGEST_SEGMENT = 5000  # observations that share one drift polynomial


def segments_of(block: np.ndarray) -> Iterator[slice]:
    """Each run of one block, cut evenly where it is too long for one polynomial."""
    for start, stop in pairwise([*np.flatnonzero(changes(block)).tolist(), len(block)]):
        n_parts = -(-(stop - start) // LONGEST_SEGMENT)
        edges = (start + k * (stop - start) // n_parts for k in range(n_parts + 1))
        yield from starmap(slice, pairwise(edges))


def drift_basis(positions: np.ndarray, drift: str = "session") -> np.ndarray:
    """Orthonormal rows that span one segment's own drift, at its trial numbers or times."""
    if drift == "session":
        return _polynomials((np.asarray(positions, float) - np.min(positions)).tobytes())
    n_terms = 1 if drift == "offset" else 0
    return np.full((n_terms, len(positions)), len(positions) ** -0.5)


def shared_terms(session: np.ndarray, positions: np.ndarray, drift: str) -> np.ndarray:
    """The rows of drift that an animal's sessions have in common."""
    if drift in ("session", "offset") or not len(session):
        return np.zeros((0, len(session)))
    if drift == "none":
        return np.ones((1, len(session)))
    length = min(np.median(np.unique(session, return_counts=True)[1]), LONGEST_SEGMENT)
    return legvander(centred(place_in_session(session, positions)), _degree(length)).T


def fading_terms(positions: np.ndarray) -> np.ndarray:
    """The linear and the quadratic Legendre polynomial, as two rows."""
    x = centred(positions)
    return np.array([x, 1.5 * x**2 - 0.5])


def without_drift(
    rows: np.ndarray, block: np.ndarray, positions: np.ndarray | None = None, drift: str = "session"
) -> np.ndarray:
    """One animal's variables x observations, less the drift; without `positions`, less each mean.

    A block's observations are consecutive, and in order.
    """
    if positions is None:
        block = block if drift in ("session", "offset") else np.zeros(len(block))
        first = np.flatnonzero(changes(block))
        counts = np.diff(first, append=len(block))
        return rows - np.repeat(np.add.reduceat(rows, first, axis=1) / counts, counts, axis=1)
    if len(shared := shared_terms(block, positions, drift)):
        return residuals_from(span_of(shared), rows)
    residuals = np.empty(rows.shape)
    for segment in segments_of(block):
        residuals[:, segment] = residuals_from(
            drift_basis(positions[segment], drift), rows[:, segment]
        )
    return residuals


def residuals_from(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Less their part in an orthonormal basis. A row that is all drift becomes 0, not rounding."""
    left = rows - rows @ basis.T @ basis
    left[np.abs(left).max(axis=1) <= 1e-10 * np.abs(rows).max(axis=1)] = 0
    return left


def span_of(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span these. A row that the others explain adds nothing."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    rows = rows[lengths > 0] / lengths[lengths > 0, None]
    sizes, directions = np.linalg.eigh(rows @ rows.T)
    return (directions[:, sizes > 1e-9] / np.sqrt(sizes[sizes > 1e-9])).T @ rows


def place_in_session(session: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Each position, counted from its session's first."""
    opens = changes(session)
    return positions - positions[opens][np.cumsum(opens) - 1]


def centred(positions: np.ndarray) -> np.ndarray:
    """On a scale from -1 to 1."""
    return 2 * (positions - np.min(positions)) / (np.ptp(positions) or 1) - 1


def _degree(n_observations: float) -> int:
    return round(np.sqrt(n_observations / 5))


@lru_cache(maxsize=16)  # sessions of one design mostly share their trial numbers
def _polynomials(packed: bytes) -> np.ndarray:
    x = centred(np.frombuffer(packed))
    basis = np.linalg.qr(legvander(x, _degree(len(x))))[0].T
    basis.flags.writeable = False
    return basis
