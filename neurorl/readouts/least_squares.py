"""The compiled steps of a signal's regression. They take a stretch at a time, to stay in cache.

A design is one array with a row for each variable: the model's regressors, the first of them times
the two fading terms, the covariates, the response, and inside a fit the response's derivatives.
"""

import numpy as np

from neurorl.readouts.signals import BLOCK, Signals

NEGLIGIBLE = 1e-12  # of a variable's sum of squares; what is left below this is rounding


def _block(table: np.ndarray, first: int, start: int, stop: int) -> tuple[np.ndarray, ...]:
    return (
        table[first, start:stop],
        table[first + 1, start:stop],
        table[first + 2, start:stop],
        table[first + 3, start:stop],
    )


def _dots(row: np.ndarray, block: tuple[np.ndarray, ...]) -> tuple[float, ...]:
    """Four at once, since reading the row costs more than the arithmetic."""
    a, b, c, d = block
    on_a = on_b = on_c = on_d = 0.0
    for i in range(len(row)):
        on_a += row[i] * a[i]
        on_b += row[i] * b[i]
        on_c += row[i] * c[i]
        on_d += row[i] * d[i]
    return on_a, on_b, on_c, on_d


def remove_drift(row: np.ndarray, basis: np.ndarray, column: int, n_terms: int) -> None:
    for first in range(0, n_terms, BLOCK):
        a, b, c, d = block = _block(basis, first, column, column + len(row))
        on_a, on_b, on_c, on_d = _dots(row, block)
        for i in range(len(row)):
            row[i] -= on_a * a[i] + on_b * b[i] + on_c * c[i] + on_d * d[i]


def add_products(
    products: np.ndarray, design: np.ndarray, first_row: int, last_row: int, start: int, stop: int
) -> None:
    """Over some observations, of these rows with each other and with all those before them."""
    for row in range(first_row, last_row + 1):
        for first in range(0, row + 1, BLOCK):
            dots = _dots(design[row, start:stop], _block(design, first, start, stop))
            for other in range(first, min(first + BLOCK, row + 1)):
                products[row, other] += dots[other - first]
                products[other, row] = products[row, other]


def complete(
    design: np.ndarray, sizes: np.ndarray, n_own: int, signals: Signals, stretch: int
) -> None:
    """Fill in the rows that follow the model's own, and remove the drift.

    Each row's sum of squares before that is added to `sizes`.
    """
    start, n, column = signals.start[stretch], signals.length[stretch], signals.column[stretch]
    first = design[0, start : start + n]
    for row in range(len(sizes) - 1, -1, -1):  # the first is needed as it came until the last
        target, size = design[row, start : start + n], 0.0
        if row >= n_own + 2:
            is_last = row == len(sizes) - 1
            source = (signals.response if is_last else signals.covariates[row - n_own - 2])[start:]
            for i in range(n):
                target[i] = source[i]
        elif row >= n_own:
            fading = signals.fading[row - n_own, column:]
            for i in range(n):
                target[i] = first[i] * fading[i]
        for i in range(n):
            size += target[i] * target[i]
        sizes[row] += size
        if row < n_own + 2:
            remove_drift(target, signals.basis, column, signals.n_terms[stretch])


def eliminate(
    products: np.ndarray, sizes: np.ndarray, signed: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """Gauss-Jordan elimination of the regressors: what is left, their weights, and their rank.

    A regressor that the others explain gets no weight. The first comes last, so that with `signed`
    it can be left out if its weight would be negative.
    """
    left, y, rank = products.copy(), len(sizes) - 1, 0
    weights = np.zeros(y)
    for pivot in range(y - 1, -1, -1):
        if not left[pivot, pivot] > NEGLIGIBLE * sizes[pivot]:
            continue
        rank += 1
        if signed and pivot == 0 and left[0, y] < 0:
            continue
        for row in range(len(left)):
            if row != pivot:
                factor = left[row, pivot] / left[pivot, pivot]
                for column in range(len(left)):
                    left[row, column] -= factor * left[pivot, column]
        weights[pivot] = 1.0
    for row in range(y):
        if weights[row]:
            weights[row] = left[row, y] / left[row, row]
    return left, weights, rank
