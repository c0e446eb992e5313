"""Compiled linear algebra on small matrices, and on designs with a row for each variable."""

import numpy as np

NEGLIGIBLE = 1e-12  # of a variable's sum of squares; what is left below this is rounding
ROWS_AT_ONCE = 4  # since reading a row costs more than the arithmetic


def padded(n_rows: int) -> int:
    """Room for so many rows, which compiled code takes `ROWS_AT_ONCE` at a time."""
    return n_rows + -n_rows % ROWS_AT_ONCE


def _four_rows(table: np.ndarray, first: int, start: int, stop: int) -> tuple[np.ndarray, ...]:
    return (
        table[first, start:stop],
        table[first + 1, start:stop],
        table[first + 2, start:stop],
        table[first + 3, start:stop],
    )


def _dots(row: np.ndarray, rows: tuple[np.ndarray, ...]) -> tuple[float, ...]:
    a, b, c, d = rows
    on_a = on_b = on_c = on_d = 0.0
    for i in range(len(row)):
        on_a += row[i] * a[i]
        on_b += row[i] * b[i]
        on_c += row[i] * c[i]
        on_d += row[i] * d[i]
    return on_a, on_b, on_c, on_d


def project_out(row: np.ndarray, basis: np.ndarray, column: int, n_terms: int) -> None:
    """Remove from a row its part in the first orthonormal rows of `basis`, from `column` on."""
    for first in range(0, n_terms, ROWS_AT_ONCE):
        a, b, c, d = rows = _four_rows(basis, first, column, column + len(row))
        on_a, on_b, on_c, on_d = _dots(row, rows)
        for i in range(len(row)):
            row[i] -= on_a * a[i] + on_b * b[i] + on_c * c[i] + on_d * d[i]


def add_products(
    products: np.ndarray, design: np.ndarray, first_row: int, last_row: int, start: int, stop: int
) -> None:
    """Over some observations, of these rows with each other and with all those before them."""
    for row in range(first_row, last_row + 1):
        for first in range(0, row + 1, ROWS_AT_ONCE):
            dots = _dots(design[row, start:stop], _four_rows(design, first, start, stop))
            for other in range(first, min(first + ROWS_AT_ONCE, row + 1)):
                products[row, other] += dots[other - first]
                products[other, row] = products[row, other]


def eliminate(matrix: np.ndarray, pivot: int) -> None:
    """One step of Gauss-Jordan elimination, in place: clear the pivot's column in other rows."""
    for row in range(matrix.shape[0]):
        if row != pivot:
            factor = matrix[row, pivot] / matrix[pivot, pivot]
            for column in range(matrix.shape[1]):
                matrix[row, column] -= factor * matrix[pivot, column]


def solve_normal_equations(
    products: np.ndarray, sizes: np.ndarray, signed: bool
) -> tuple[np.ndarray, np.ndarray, int]:
    """From cross-products: what the regressors leave of them, their weights, and their rank.

    `sizes` has the raw sums of squares of the regressors and then the response. A regressor that
    the others explain gets no weight. The first is eliminated last, so that with `signed` it can be
    left out if its weight would be negative.
    """
    left, y, rank = products.copy(), len(sizes) - 1, 0
    weights = np.zeros(y)
    for pivot in range(y - 1, -1, -1):
        if not left[pivot, pivot] > NEGLIGIBLE * sizes[pivot]:
            continue
        rank += 1
        if signed and pivot == 0 and left[0, y] < 0:
            continue
        eliminate(left, pivot)
        weights[pivot] = 1.0
    for row in range(y):
        if weights[row]:
            weights[row] = left[row, y] / left[row, row]
    return left, weights, rank
