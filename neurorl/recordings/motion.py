"""Artefacts, and a regression on the control that they cannot steer."""

from typing import NamedTuple

import numpy as np

from neurorl._checks import counted

_N_BLOCKS, _SHORTEST_BLOCK = 200, 10  # samples
_N_ARTEFACTS = 4  # blocks that may hold anything at all
_WILD = 3  # ranges beyond the usual range


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """From the 1st to the 99th percentile of samples that are not exactly zero."""
    few = values[:: len(values) // 20_000 | 1]
    low, high = np.quantile(few[few != 0] if few.any() else few, [0.01, 0.99])
    return low, high


def without_artefacts(
    name: str, time: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Drop the zeros that stand for lost data and lone wild samples, with a note for each."""
    low, high = usual_range(values)
    margin = _WILD * (high - low)
    is_lost = values == 0
    if low < (high - low) / 2 or is_lost.mean() > 0.5:
        is_lost[:] = False  # zero is a level that this channel takes
    is_wild = ((values < low - margin) | (values > high + margin)) & ~is_lost & (margin > 0)
    places = np.flatnonzero(is_wild)
    # A transient takes several samples to die away, so its peak has a high neighbour.
    for neighbour in (places - 1, places + 1):
        beside = values[np.clip(neighbour, 0, len(values) - 1)]
        is_inside = (neighbour >= 0) & (neighbour < len(values))
        is_wild[places[is_inside & (np.abs(beside - values[places]) < margin)]] = False
    notes = [
        f"Left out of the {name}: {counted(int(found.sum()), kind)}, from "
        f"{time[found.argmax()]:.6g} s."
        for kind, found in {"zero": is_lost, "wild sample": is_wild}.items()
        if found.any()
    ]
    if not notes:
        return time, values, notes
    kept = ~(is_lost | is_wild)
    return time[kept], values[kept], notes


def bridged(time: np.ndarray, values: np.ndarray) -> np.ndarray:
    """With a line across whatever is far outside the usual range, so that it bends no curve."""
    low, high = usual_range(values)
    is_far = (values < low - (high - low)) | (values > high + (high - low))
    if low == high or not is_far.any():
        return values
    values = values.copy()
    values[is_far] = np.interp(time[is_far], time[~is_far], values[~is_far])
    return values


class Motion(NamedTuple):
    slope: float
    r2: float
    offset: float  # the mean of what is left
    sd: float  # of what is left
    discounted: np.ndarray  # the first sample of each block that got under half its weight


def fit_motion(signal: np.ndarray, control: np.ndarray) -> Motion:
    """Bounded-influence regression: least squares, with a weight for each block of samples.

    Real movements have high leverage and are what the slope should fit, so weights that shrink
    with each sample's residual or leverage would bias it. Only two kinds of block are discounted,
    and a recording without them gets the ordinary slope.
    """
    n_blocks = max(min(_N_BLOCKS, len(signal) // _SHORTEST_BLOCK), 1)
    first = np.linspace(0, len(signal), n_blocks, endpoint=False).astype(int)
    blocks = zip(np.split(control, first[1:]), np.split(signal, first[1:]), strict=True)
    sums = np.array([(len(x), x.sum(), y.sum(), x @ x, x @ y, y @ y) for x, y in blocks])
    _, _, _, xx, xy, yy = sums.T

    # Those where the control moves and the signal does not: correcting them adds variance.
    typical = np.median(xy[xx > 0] / xx[xx > 0])
    left = yy - 2 * typical * xy + typical**2 * xx
    weights = np.where((left > 2 * yy) & (left > 4 * np.median(left)), 0.0, 1.0)
    # And the few that are far larger, in either channel, than all the others.
    for energy in (xx, yy) if n_blocks > 5 * _N_ARTEFACTS else ():
        bound = 2 * np.sort(energy * (weights > 0))[-1 - _N_ARTEFACTS]
        weights[energy > bound] *= (bound / energy[energy > bound]) ** 2

    _, x, y, xx, xy, yy = weights @ sums / (weights @ sums[:, 0])
    var_x, cov, var_y = xx - x * x, xy - x * y, yy - y * y
    slope = cov / var_x
    sd = np.sqrt(max(var_y - slope * cov, 0))
    return Motion(slope, slope * cov / var_y, y - slope * x, sd, first[weights < 0.5])
