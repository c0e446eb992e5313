"""Two-sided tests of two samples (Colas et al. 2019). Each takes many rows of samples at once."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

from neurorl._checks import Seed, require_known
from neurorl.evaluation.checks import finite, resamples, share
from neurorl.evaluation.resampling import Strata, batches

_ROUNDING = 1e-13  # of the largest score


class TestResult(NamedTuple):
    """Numbers for one pair of samples, or arrays for many."""

    difference: Any  # mean(x) - mean(y)
    low: Any
    high: Any
    effect_size: Any
    statistic: Any
    p: Any
    direction: Any  # +1 where the test leans toward x, -1 toward y


class _Options(NamedTuple):
    paired: bool
    confidence: float
    n_resamples: int
    rng: np.random.Generator


def _t(x: np.ndarray, y: np.ndarray, o: _Options, equal_var: bool = False) -> dict[str, Any]:
    if o.paired:
        result = stats.ttest_rel(x, y, axis=1)
    else:
        result = stats.ttest_ind(x, y, axis=1, equal_var=equal_var)
    low, high = result.confidence_interval(o.confidence)
    return {"statistic": result.statistic, "p": result.pvalue, "low": low, "high": high}


def _student(x: np.ndarray, y: np.ndarray, o: _Options) -> dict[str, Any]:
    return _t(x, y, o, equal_var=True)


def _mann_whitney(x: np.ndarray, y: np.ndarray, o: _Options) -> dict[str, Any]:
    tied = (np.diff(np.sort(np.hstack([x, y]))) == 0).any(axis=1)
    exact = ~tied & (x.shape[1] * y.shape[1] <= 400)
    u, p = np.empty((2, len(x)))
    for method, rows in ("exact", exact), ("asymptotic", ~exact):
        if rows.any():
            u[rows], p[rows] = stats.mannwhitneyu(x[rows], y[rows], axis=1, method=method)
    return _t(x, y, o) | {"statistic": u, "p": p, "direction": u - x.shape[1] * y.shape[1] / 2}


def _ranked_t(x: np.ndarray, y: np.ndarray, o: _Options) -> dict[str, Any]:
    ranks = np.hsplit(stats.rankdata(np.hstack([x, y]), axis=1), [x.shape[1]])
    t, p = stats.ttest_ind(*ranks, axis=1)
    return _t(x, y, o) | {"statistic": t, "p": p, "direction": t}


def _resampled_means(x: np.ndarray, o: _Options) -> np.ndarray:
    strata = Strata([x[0]])
    parts = batches(o.n_resamples, strata.total)
    return np.hstack([x @ strata.draw(b.stop - b.start, o.rng) for b in parts]) / strata.total


def _bootstrap(x: np.ndarray, y: np.ndarray, o: _Options) -> dict[str, Any]:
    """The basic interval, and the level at which it would just reach 0."""
    d = x.mean(axis=1) - y.mean(axis=1)
    drawn = (
        _resampled_means(x - y, o) if o.paired else _resampled_means(x, o) - _resampled_means(y, o)
    )
    mirrored = 2 * d[:, None] - drawn
    low, high = np.quantile(mirrored, [(1 - o.confidence) / 2, (1 + o.confidence) / 2], axis=1)
    slack = _ROUNDING * _scale(x, y)[:, None]
    tail = np.minimum((mirrored <= slack).sum(axis=1), (mirrored >= -slack).sum(axis=1))
    p = np.minimum(2 * (tail + 1) / (o.n_resamples + 1), 1)
    return {"statistic": d, "p": p, "low": low, "high": high}


def _permutation(x: np.ndarray, y: np.ndarray, o: _Options) -> dict[str, Any]:
    """Exact if `n_resamples` covers every split. Paired scores swap within their pair."""
    scale = _scale(x, y)[:, None]

    def distance(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        # SciPy's allowance for rounding is relative, so it needs the offset when means are equal.
        return 1 + np.abs(a.mean(axis) - b.mean(axis))

    result = stats.permutation_test(
        (x / scale, y / scale),
        distance,
        permutation_type="samples" if o.paired else "independent",
        alternative="greater",
        n_resamples=o.n_resamples,
        batch=next(batches(o.n_resamples, x.size + y.size)).stop,
        axis=1,
        rng=o.rng,
    )
    return _t(x, y, o) | {"statistic": np.abs(x.mean(axis=1) - y.mean(axis=1)), "p": result.pvalue}


class Test(NamedTuple):
    title: str
    run: Callable[[np.ndarray, np.ndarray, _Options], dict[str, Any]]
    can_pair: bool = False
    resamples: bool = False


TESTS = {
    "welch": Test("Welch's test", _t),
    "student": Test("Student's t-test", _student),
    "paired": Test("the paired t-test", _t, can_pair=True),
    "mann_whitney": Test("the Mann-Whitney test", _mann_whitney),
    "ranked_t": Test("the ranked t-test", _ranked_t),
    "bootstrap": Test("the bootstrap test", _bootstrap, can_pair=True, resamples=True),
    "permutation": Test("the permutation test", _permutation, can_pair=True, resamples=True),
}


def uses_pairs(test: str, paired: bool) -> bool:
    return test == "paired" or (TESTS[require_known("test", test, TESTS)].can_pair and paired)


def _scale(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    largest = np.maximum(np.abs(x).max(axis=1), np.abs(y).max(axis=1))
    return np.where(largest > 0, largest, 1)


def _test_rows(x: np.ndarray, y: np.ndarray, test: str, o: _Options) -> np.ndarray:
    (n_x, n_y), difference = (x.shape[1], y.shape[1]), x.mean(axis=1) - y.mean(axis=1)
    fields = dict.fromkeys(TestResult._fields, np.full(len(x), np.nan))
    fields |= {"difference": difference, "direction": difference}
    if min(n_x, n_y) > 1:
        variance = (x - y).var(1, ddof=1) if o.paired else (x.var(1, ddof=1) + y.var(1, ddof=1)) / 2
        # SciPy warns of constant samples, which are settled below.
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            fields |= TESTS[test].run(x, y, o) | {"effect_size": difference / np.sqrt(variance)}
        slack = _ROUNDING * _scale(x, y)
        constant, equal = np.sqrt(variance) <= slack, np.abs(difference) <= slack
        # With no spread to judge by, p is the chance that shuffling gives so clean a split.
        chance = 2 * 0.5**n_x if o.paired else (1 + (n_x == n_y)) / special.comb(n_x + n_y, n_x)
        settled = {
            "p": np.where(equal, 1, chance),
            "effect_size": np.where(equal, 0, np.copysign(np.inf, difference)),
            "low": difference,
            "high": difference,
        }
        fields |= {key: np.where(constant, value, fields[key]) for key, value in settled.items()}
    fields["direction"] = np.sign(np.nan_to_num(fields["direction"]))
    return np.array(list(fields.values()))


def two_sample(
    x: Any,
    y: Any,
    test: str = "welch",
    *,
    paired: bool = False,
    confidence: float = 0.95,
    n_resamples: int = 10_000,
    rng: Seed = 0,
) -> TestResult:
    """Test whether `x` and `y` differ, along their last axis.

    The interval is for the difference of means; rank and permutation tests borrow the t-test's. The
    effect size divides it by √((s₁² + s₂²) / 2), or by the SD of paired differences. A sample of
    one gives the difference alone.

    Parameters
    ----------
    x
        One sample, or many along leading axes.
    y
        The other.
    test : str
        "welch", "student", "paired", "mann_whitney", "ranked_t", "bootstrap" or "permutation".
    paired : bool
        The bootstrap and the permutation keep `x[i]` with `y[i]`.
    confidence : float
        Of the intervals.
    n_resamples : int
        How many resamples to draw.
    rng : int or Generator
        A seed or a NumPy generator. Equal seeds give equal results.

    Returns
    -------
    TestResult
        `difference, low, high, effect_size, statistic, p, direction`.

    Examples
    --------
    >>> nrl.evaluation.two_sample([1, 2, 3], [4, 5, 6]).difference
    -3.0
    """
    x, y = finite("x", x), finite("y", y)
    options = _Options(
        uses_pairs(test, paired),
        share("confidence", confidence),
        resamples(n_resamples),
        np.random.default_rng(rng),
    )
    if x.shape[:-1] != y.shape[:-1] or (options.paired and x.shape != y.shape):
        need = "the same shape, to be paired" if options.paired else "the same leading axes"
        raise ValueError(f"x and y need {need}; got {x.shape} and {y.shape}.")
    shape, x, y = x.shape[:-1], x.reshape(-1, x.shape[-1]), y.reshape(-1, y.shape[-1])
    size = x.shape[1] + y.shape[1] + n_resamples * TESTS[test].resamples
    parts = [
        _test_rows(x[rows], y[rows], test, options) for rows in batches(len(x), size // 16 + 1)
    ]
    fields = np.hstack(parts).reshape(len(TestResult._fields), *shape)
    return TestResult(*(fields if shape else fields.tolist()))
