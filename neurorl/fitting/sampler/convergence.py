"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021).

They decide whether a run goes on, so they cannot wait for the extra ArviZ. The tests compare them
with its values.
"""

import numpy as np
import pandas as pd
from scipy import fft, special, stats

MOST_R_HAT, LEAST_ESS = 1.01, 400
_AT_ONCE = 2**21  # numbers


def diagnose(draws: np.ndarray) -> pd.DataFrame:
    """`r_hat`, `ess_bulk` and `ess_tail` for chains x draws x quantities."""
    width = max(_AT_ONCE // (draws.shape[0] * draws.shape[1]), 1)
    parts = [_diagnose(draws[..., k : k + width]) for k in range(0, draws.shape[2], width)]
    return pd.DataFrame(np.hstack(parts).T, columns=["r_hat", "ess_bulk", "ess_tail"])


def _diagnose(draws: np.ndarray) -> np.ndarray:
    half, by_quantity = draws.shape[1] // 2, np.moveaxis(draws, 2, 0)
    split = np.concatenate([by_quantity[..., :half], by_quantity[..., -half:]], axis=1)
    low, median, high = np.quantile(split, [0.05, 0.5, 0.95], axis=(1, 2), keepdims=True)
    bulk = _normal_scores(split)
    with np.errstate(all="ignore"):  # a quantity that never moved has no variance
        r_hat = np.maximum(_r_hat(bulk), _r_hat(_normal_scores(np.abs(split - median))))
        tail = np.minimum(_ess(1.0 * (split <= low)), _ess(1.0 * (split <= high)))
        return np.array([np.nan_to_num(r_hat, nan=np.inf, posinf=np.inf), _ess(bulk), tail])


def _normal_scores(x: np.ndarray) -> np.ndarray:
    ranks = stats.rankdata(x.reshape(len(x), -1), axis=1)
    scores = special.ndtri(
        (np.arange(2 * ranks.shape[1] + 1) / 2 - 3 / 8) / (ranks.shape[1] + 0.25)
    )
    return scores[(2 * ranks).astype(np.int64)].reshape(x.shape)  # ties have half ranks


def _variances(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and in all."""
    within = x.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / x.shape[2]) + x.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(x: np.ndarray) -> np.ndarray:
    within, total = _variances(x)
    return np.sqrt(total / within)


def _ess(x: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of the sums of pairs of autocorrelations."""
    n, size = x.shape[2], x.shape[1] * x.shape[2]
    length = fft.next_fast_len(2 * n, real=True)
    spectrum = fft.rfft(x - x.mean(axis=2, keepdims=True), length)
    autocovariance = (
        fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(axis=1), length)[:, :n] / n
    )
    within, total = _variances(x)
    correlation = 1 - (within[:, None] - autocovariance) / total[:, None]
    correlation[:, 0] = 1
    pairs = correlation[:, : n - n % 2].reshape(len(x), -1, 2).sum(axis=2)
    time = 2 * np.maximum(np.minimum.accumulate(pairs, axis=1), 0).sum(axis=1) - 1
    return np.nan_to_num(size / np.maximum(time, 1 / np.log10(size)))
