"""Adjust p-values for the number of tests. NaN stands for a test that was not made."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _checked(p: Any) -> tuple[np.ndarray, int]:
    values = np.array(p, float, ndmin=1).copy()  # pandas 2.2 hands over its own memory
    if values.ndim > 1 or (values < 0).any() or (values > 1).any():
        raise ValueError("Give a list of p-values, each between 0 and 1.")
    return values, int(np.isfinite(values).sum())


def bonferroni(p: Any) -> np.ndarray:
    """Multiply each p-value by the number of tests.

    Parameters
    ----------
    p
        The p-values. NaN stands for a test that was not made.

    Returns
    -------
    ndarray
        The adjusted p-values.

    Examples
    --------
    >>> nrl.evaluation.bonferroni([0.01, 0.04]).tolist()
    [0.02, 0.08]
    """
    values, n_tests = _checked(p)
    return np.minimum(n_tests * values, 1)


def holm(p: Any) -> np.ndarray:
    """Holm's step-down adjustment, which is never less powerful than Bonferroni's.

    Parameters
    ----------
    p
        The p-values. NaN stands for a test that was not made.

    Returns
    -------
    ndarray
        The adjusted p-values.

    Examples
    --------
    >>> nrl.evaluation.holm([0.01, 0.04]).tolist()
    [0.02, 0.04]
    """
    values, n_tests = _checked(p)
    order = np.argsort(values)[:n_tests]
    values[order] = np.maximum.accumulate(np.arange(n_tests, 0, -1) * values[order])
    return np.minimum(values, 1)


CORRECTIONS: dict[str, Callable[[Any], np.ndarray]] = {
    "holm": holm,
    "bonferroni": bonferroni,
    "none": lambda p: _checked(p)[0],
}
