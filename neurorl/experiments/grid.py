from itertools import product
from math import prod

from neurorl.experiments.entrant import Entrant


def grid(entrant: Entrant, most: int) -> list[dict[str, float]]:
    """The finest grid of at most so many settings, as places in each range."""
    ranges = entrant.ranges
    sizes = {name: len(span.values) or 2 for name, span in ranges.items()}
    if prod(sizes.values()) > most:
        raise ValueError(
            f"The coarsest grid of {entrant.name} and its starting point need "
            f"{prod(sizes.values()) + 1} trials; got {most + 1}."
        )
    while True:
        coarse = sorted((name for name in ranges if not ranges[name].values), key=sizes.__getitem__)
        if not coarse or prod((sizes | {coarse[0]: sizes[coarse[0]] + 1}).values()) > most:
            break
        sizes[coarse[0]] += 1
    axes = [[span.place(x) for x in span.levels(sizes[name])] for name, span in ranges.items()]
    return [dict(zip(ranges, places, strict=True)) for places in product(*axes)]
