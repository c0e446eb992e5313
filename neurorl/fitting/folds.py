"""Which sessions, or blocks of them, are held out together."""

import numpy as np

NEVER_HELD = -1
_FEWEST_BLOCKS = 4  # for the first to be spared


def deal(block: np.ndarray, n_folds: int, spares_first: bool) -> np.ndarray:
    """The fold of each block. Blocks count from 0, and go to the folds in turn.

    With `spares_first`, the first is always fitted and never scored. Where learning starts only
    once, that block holds most of what is known of the rate. A fit without it is a guess, and the
    luck of the guess would swamp the differences between rules.
    """
    if spares_first and block.max(initial=0) + 1 >= _FEWEST_BLOCKS:
        return np.where(block == 0, NEVER_HELD, (block - 1) % n_folds)
    return block % n_folds
