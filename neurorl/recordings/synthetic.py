"""Synthetic responses, one for each event: a readout plus white noise."""

import numpy as np


def with_noise(
    clean: np.ndarray, groups: np.ndarray, snr: float, rng: np.random.Generator
) -> np.ndarray:
    """`snr` is the ratio of the response's variance to the noise's, within each group.

    A response that does not vary has no scale, and gets noise of variance 1 / snr.
    """
    counts = np.maximum(np.bincount(groups), 1)
    mean = np.bincount(groups, clean) / counts
    variance = np.bincount(groups, (mean[groups] - clean) ** 2) / counts
    variance[variance <= 1e-20 * mean**2] = 1.0
    return rng.standard_normal(len(clean)) * np.sqrt(variance / snr)[groups] + clean
