"""The game of Jordan et al. 2020, which weights tasks and normalisers by how hard they are.

Payoffs are algorithms x (task, normaliser). Player P picks the row and earns the payoff; player Q
picks the column and pays it. A chain moves between cells, one player at a time, toward gains.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

_TIE = 1 / 50  # the rate of a move that gains nothing, beside 1 for a gain
_DENSE = 250  # states up to which a direct solution is the quicker


class Moves(NamedTuple):
    """The rates of moving from one cell to another, in units of η."""

    p: np.ndarray  # column x from row x to row
    q: np.ndarray  # row x from column x to column


def _rates(low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One player's certain rates, and which moves may have any rate from 0 to 1."""
    slack = 0.75e-8 * np.maximum(np.abs(low), np.abs(high))
    gains = (low - slack)[:, None, :] > (high + slack)[:, :, None]
    open_, point = ~(gains | gains.mT), high - low <= slack
    tied = open_ & point[:, None, :] & point[:, :, None]
    return gains + _TIE * tied, open_ & ~tied


def _solve(
    moves: Moves, right: np.ndarray, guess: np.ndarray | None = None, transposed: bool = False
) -> np.ndarray:
    """Solve (I - γC) v = (1 - γ) right, or the same with Cᵀ. C is never built for a large game."""
    (n_rows, n_columns), n_states = right.shape, right.size
    # Divided by γη, the system is (restart + rate of leaving) v - rates @ v = restart * right.
    restart = (n_rows + n_columns - 2) / (n_states - 1)
    diagonal = restart + moves.p.sum(axis=2).T + moves.q.sum(axis=2)
    p, q = (moves.p.mT, moves.q.mT) if transposed else moves

    def apply(vectors: np.ndarray) -> np.ndarray:
        v = vectors.reshape(n_rows, n_columns, -1)
        solution = v - ((p @ v.swapaxes(0, 1)).swapaxes(0, 1) + q @ v) / diagonal[..., None]
        return solution.reshape(vectors.shape)

    scaled = (restart * right / diagonal).ravel()
    if n_states > _DENSE:
        system = LinearOperator((n_states, n_states), apply, dtype=float)
        start = None if guess is None else guess.ravel()
        solution, failed = gmres(system, scaled, start, rtol=1e-10, restart=200, maxiter=20)
        if not failed:
            return solution.reshape(right.shape)
    return np.linalg.solve(apply(np.eye(n_states)), scaled).reshape(right.shape)


def equilibrium(payoffs: np.ndarray) -> np.ndarray:
    """The share of its time that the chain spends in each column."""
    moves = Moves(_rates(payoffs.T, payoffs.T)[0], _rates(-payoffs, -payoffs)[0])
    return _solve(moves, np.full(payoffs.shape, 1 / payoffs.size), transposed=True).sum(axis=0)


def extremes(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Each row's least and greatest aggregate over all games with payoffs between the bounds."""
    (sure_p, open_p), (sure_q, open_q) = _rates(low.T, high.T), _rates(-high, -low)

    def greatest(reward: np.ndarray) -> float:
        """Policy iteration: make every open move that leads to a higher value."""
        value = rewards = np.tile(reward, (len(low), 1))
        for _ in range(400):
            rises_p, rises_q = (v[:, None, :] > v[:, :, None] for v in (value.T, value))
            moves = Moves(sure_p + (open_p & rises_p), sure_q + (open_q & rises_q))
            value, before = _solve(moves, rewards, value), value
            if np.abs(value - before).max() < 1e-9:
                break
        return float(value.mean())

    return np.array([[-greatest(-row) for row in low], [greatest(row) for row in high]])
