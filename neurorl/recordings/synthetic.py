"""Synthetic responses, one for each event: a readout plus white noise."""

import numpy as np


def with_noise(
    clean: np.ndarray, groups: np.ndarray, snr: float, rng: np.random.Generator
) -> np.ndarray:
    """`snr` is the ratio of the response's variance to the noise's, within each group.

    A response that does not vary has no scale, and gets noise of variance 1 / snr.
    """
    counts = np.maximum(np.bincount(groups), 1)
    deviation = clean - (np.bincount(groups, clean) / counts)[groups]
    variance = np.bincount(groups, deviation**2) / counts
    variance[variance <= 1e-20 * np.bincount(groups, clean**2) / counts] = 1.0
    return clean + np.sqrt(variance / snr)[groups] * rng.standard_normal(len(clean))
