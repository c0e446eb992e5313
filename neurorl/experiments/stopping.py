from neurorl import evaluation
from neurorl.experiments.arena import Arena
from neurorl.experiments.design import Design
from neurorl.experiments.entrant import Entrant
from neurorl.experiments.seeds import derive


def new_test(design: Design, entrants: list[Entrant], arena: Arena) -> evaluation.AdaStop:
    """One task's test. The tasks share `alpha`, so that it bounds the chance of any false claim."""
    assert design.adastop is not None
    return evaluation.AdaStop(
        [entrant.name for entrant in entrants],
        n=design.adastop.batch,
        interims=design.runs // design.adastop.batch,
        alpha=design.adastop.alpha / len(design.tasks),
        rng=derive(design.seed, "adastop", arena.name),
    )
