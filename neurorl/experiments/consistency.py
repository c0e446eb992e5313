"""The checks that span several tables of an experiment."""

import numpy as np

from neurorl.engine.memory import Layout
from neurorl.experiments.arena import Arena
from neurorl.experiments.design import Design
from neurorl.experiments.entrant import Entrant
from neurorl.experiments.grid import grid
from neurorl.experiments.places import Misplaced, at
from neurorl.experiments.stopping import new_test
from neurorl.schema.extras import import_extra

MAX_CURVE_POINTS, MAX_TOTAL = 100_000_000, 10**13


def check_together(design: Design, entrants: list[Entrant], arenas: list[Arena]) -> None:
    if design.score == "evaluation" and design.evaluation.episodes == 0:
        message = 'The score needs at least one episode; or set score = "training".'
        raise Misplaced(message, "evaluation", "episodes")
    if (kept := design.runs * design.points * len(entrants) * len(arenas)) > MAX_CURVE_POINTS:
        raise Misplaced(
            f"The curves would have {kept:,} points; the limit is {MAX_CURVE_POINTS:,}. Use fewer "
            "runs or points.",
            "runs",
        )
    if design.score == "training" and design.evaluation.measure == "rpe":
        raise Misplaced('This needs score = "evaluation".', "evaluation", "measure")
    _check_ranges(design, entrants)
    _check_total(design, entrants, arenas)
    for arena in arenas:
        with at("tasks", arena.name, design.unit):
            _check_budget(design, arena)
        for entrant in entrants:
            with at("learners", entrant.name):
                _check_fit(design, entrant, arena)
    if design.adastop:
        if design.runs % design.adastop.batch:
            message = f"This must divide runs ({design.runs}), the most that AdaStop may use."
            raise Misplaced(message, "adastop", "batch")
        with at("adastop"):
            new_test(design, entrants, arenas[0])


def _check_total(design: Design, entrants: list[Entrant], arenas: list[Arena]) -> None:
    n_runs, tuning, sweep = design.runs * len(entrants), design.tuning, design.sensitivity
    if tuning and tuning.searches:
        n_runs += tuning.trials * tuning.runs * sum(bool(x.ranges) for x in entrants)
    if sweep:
        spans = [span for entrant in entrants for span in entrant.ranges.values()]
        n_runs += sweep.runs * sum(len(span.levels(sweep.levels)) for span in spans)
    if (total := n_runs * sum(arena.budget for arena in arenas)) > MAX_TOTAL:
        raise Misplaced(
            f"All the runs together have {total:,} {design.unit}; the limit is {MAX_TOTAL:,}, "
            "which is days of one core's work. Use fewer runs, or a smaller budget.",
            design.unit,
        )


def _check_ranges(design: Design, entrants: list[Entrant]) -> None:
    ranged, tuning = [entrant for entrant in entrants if entrant.ranges], design.tuning
    for table in ("tuning", "sensitivity"):
        if getattr(design, table) and not ranged:
            example = "alpha = { low = 0.01, high = 1 }"
            raise Misplaced(f"No learner has a range, such as {example}.", table)
    if ranged and not tuning and not design.sensitivity:
        raise Misplaced(
            'A range needs a [tuning] table, whose method is "grid", "random", "bayesian", '
            '"population" or "draw".',
            *("learners", ranged[0].name, next(iter(ranged[0].ranges))),
        )
    if tuning is None:
        return
    used = {"trials", "runs"} if tuning.searches else {tuning.method}
    for key in sorted(tuning.model_fields_set - used - {"method"}):
        raise Misplaced(f"This has no effect on the method {tuning.method!r}.", "tuning", key)
    if tuning.searches:
        import_extra("optuna", "tune")
    for entrant in ranged:
        if tuning.method == "grid":
            with at("tuning", "trials"):
                grid(entrant, tuning.trials - 1)
        for key in entrant.ranged_settings if tuning.method == "population" else ():
            message = "A population cannot adapt this, since it is fixed when a run starts."
            raise Misplaced(message, "learners", entrant.name, key)


def _check_budget(design: Design, arena: Arena) -> None:
    members = design.tuning.population if design.tuning and design.method == "population" else 1
    by_returns = design.unit == "steps" and (design.score == "training" or members > 1)
    least = members * max(design.points, arena.task.max_steps if by_returns else 1)
    if arena.budget < least:
        whose = f"each of {members} members" if members > 1 else "a run"
        raise ValueError(
            f"{design.unit} must be at least {least:,}, so that {whose} has one for each of "
            f"{design.points} points{' and can finish an episode' * by_returns}; "
            f"got {arena.budget:,}."
        )


def _check_fit(design: Design, entrant: Entrant, arena: Arena) -> None:
    """Whether the learner suits the task, with its arrays at their largest."""
    model = entrant.model(arena.task, entrant.at(dict.fromkeys(entrant.ranges, 1.0)))
    if not model.learner.has_policy and design.evaluation.measure == "return":
        raise ValueError(
            f"{entrant.name} has no policy, so its returns would be those of chance. To score its "
            'predictions, set measure = "rpe" under [evaluation].'
        )
    Layout(model.learner, arena.task, dict.fromkeys(model.parameters, 0), np.dtype(float))
