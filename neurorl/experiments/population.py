"""Population-based training (Jaderberg et al. 2017). One whole population is one run."""

from collections.abc import Sequence

import numpy as np

from neurorl.experiments.algorithm import Algorithm, Values
from neurorl.experiments.ranges import Range
from neurorl.experiments.seeds import Seeds, derive
from neurorl.experiments.training import RunResult, Trainer

CUT, REDRAW, FACTORS = 0.2, 0.25, (0.8, 1.2)


def evolve(
    members: Sequence[Trainer], algorithm: Algorithm, start: Values, seeds: Seeds
) -> RunResult:
    """After each round the worst members copy the best, and then vary their values.

    Members are ranked by their training returns, so that selection costs no steps of its own.
    """
    rng, n = np.random.default_rng(derive(seeds.agent, "population")), len(members)
    for k, member in enumerate(members):
        drawn = algorithm.at({name: rng.random() for name in algorithm.ranges})
        member.restart(drawn if k else start, seeds, k)
    lineages: list[list[list[float]]] = [[] for _ in members]
    fitness, evaluations, n_cut = np.full(n, -np.inf), [], max(1, int(CUT * n))
    for point in members[0].points.tolist():
        for k, member in enumerate(members):
            lineages[k] = [*lineages[k], list(member.values.values())]
            earned = member.train(point)  # NaN if one long episode took up the round
            if member.has_diverged():
                fitness[k] = -np.inf
            elif not np.isnan(earned):
                fitness[k] = earned
        order = np.argsort(-fitness, kind="stable")
        if point == members[0].budget:
            break
        if members[0].config.score == "evaluation":
            evaluations.append(members[order[0]].evaluate())
        for loser in order[-n_cut:]:
            winner = rng.choice(order[:n_cut])
            members[loser].inherit(members[winner])
            inherited = members[winner].values.items()
            varied = {k: _vary(algorithm.ranges[k], x, rng) for k, x in inherited}
            members[loser].set({k: algorithm.rounded(k, x) for k, x in varied.items()})
            lineages[loser], fitness[loser] = lineages[winner], fitness[winner]
    return RunResult.of(members, members[order[0]], evaluations, lineages[order[0]])


def _vary(span: Range, x: float, rng: np.random.Generator) -> float:
    if rng.random() < REDRAW:
        return span.at(rng.random())
    if span.values:
        return span.at(max(span.place(x) + rng.choice((-1, 1)) / len(span.values), 0))
    factor = rng.choice(FACTORS)
    return span.clip(1 - factor * (1 - x) if span.scale == "log-complement" else factor * x)
