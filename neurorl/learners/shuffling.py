from typing import Any

from neurorl.engine import integer


def shuffle(rng: Any, order: Any, n: int) -> None:
    """Put 0 ... n - 1 at the start of `order`, in a random order (Fisher-Yates, inside out)."""
    for k in range(n):
        other = integer(rng, k + 1)
        order[k] = order[other]
        order[other] = k
