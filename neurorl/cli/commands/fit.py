import inspect
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from neurorl.cli.outputs import Figures, Steps
from neurorl.cli.pairs import Names, pairs_of
from neurorl.cli.reading import Column, Where, columns_of, condition_of
from neurorl.cli.workers import Jobs, Scheduler, workers

if TYPE_CHECKING:
    from neurorl.engine import Task


def fit(
    files: Annotated[
        list[Path],
        Argument(help="Tables of trials, or folders: CSV, xlsx, Parquet, MATLAB, NWB or a log."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the tables and the report.")],
    task: Annotated[
        str, Option(metavar="NAME", help="Such as two_step, graded or events.")
    ] = "bandit",
    learner: Annotated[
        Names, Option(metavar="NAME", help="By default the task's usual ones.")
    ] = None,
    signal: Annotated[
        Names, Option(metavar="COLUMN=EVENT", help="A response, and the event that it follows.")
    ] = None,
    column: Column = None,
    where: Where = None,
    missed: Annotated[Names, Option(metavar="LABEL", help="The choice of a missed trial.")] = None,
    fit_to: Annotated[str, Option(metavar="WHAT", help="both, choices or signals.")] = "both",
    readout: Annotated[
        Names, Option(metavar="NAME", help="By default rpe, value and mixture.")
    ] = None,
    free: Annotated[Names, Option(metavar="NAME", help="A held parameter to fit as well.")] = None,
    fixed: Annotated[Names, Option(metavar="NAME=VALUE", help="A parameter not to fit.")] = None,
    covariate: Annotated[
        Names, Option(metavar="COLUMN", help="Regressed out of the signals; or a formula.")
    ] = None,
    vary: Annotated[
        Names, Option(metavar="NAME=FORMULA", help="A parameter that changes, as in alpha=laser.")
    ] = None,
    behaviour: Annotated[
        Names, Option(metavar="COLUMN=KIND:EVENT", help="KIND is counts, latency or diffusion.")
    ] = None,
    unit: Annotated[
        str | None, Option(metavar="COLUMN", help="Names a neuron or fibre within an animal.")
    ] = None,
    posterior: Annotated[
        bool, Option("--posterior", help="Sample each learner's posterior, and compare none.")
    ] = False,
    draws: Annotated[int, Option(metavar="N", help="Of each of a posterior's 4 chains.")] = 1000,
    sign: Annotated[str, Option(help="A single readout's gain: positive or any.")] = "positive",
    scored: Annotated[
        str | None, Option(metavar="COLUMN", help="Its false rows teach, but are not scored.")
    ] = None,
    carry_over: Annotated[
        bool | None,
        Option(
            "--carry-over/--no-carry-over",
            help="Keep learning from one session to the next; by default only on events.",
        ),
    ] = None,
    drift: Annotated[
        str, Option(metavar="KIND", help="Of a signal: auto, session, offset, shared or none.")
    ] = "auto",
    scale: Annotated[
        str, Option(metavar="SD", help="To divide each session by: auto, residual, total or none.")
    ] = "auto",
    previous_reward: Annotated[bool, Option(help="Regress it out of the signals.")] = True,
    habits: Annotated[bool, Option(help="Give every model the same habits of choice.")] = True,
    task_option: Annotated[
        Names, Option(metavar="NAME=VALUE", help="Of the task, such as delay=2 for pavlovian.")
    ] = None,
    tick: Annotated[
        float | None, Option(metavar="SECONDS", help="Of a step of events or pavlovian.")
    ] = None,
    order: Annotated[
        Names, Option(metavar="EVENT", help="Each kind of the task events, in ANCCR's order.")
    ] = None,
    arms: Annotated[int | None, Option(metavar="N", help="The bandit's arms, if not two.")] = None,
    states: Annotated[
        int | None, Option(metavar="N", help="The bandit's states, if many or seldom met.")
    ] = None,
    each_file: Annotated[
        str | None, Option(metavar="WHAT", help="subject or session, if no column says.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="For the starts and the bootstrap.")] = 0,
    steps: Steps = False,
    figures: Figures = None,
    jobs: Jobs = -1,
    scheduler: Scheduler = None,
) -> None:
    """Find which learning rule the choices and the signals follow."""
    from neurorl import learners
    from neurorl.cli.analysing import analyse_and_write, sample_and_write
    from neurorl.data.covariates import columns_behind
    from neurorl.data.designs import columns_of as columns_of_design
    from neurorl.fitting.cross_validation import usual_learners
    from neurorl.fitting.study import READOUTS
    from neurorl.io.trials import find_files, load_trials
    from neurorl.io.understood import understood
    from neurorl.report.analysis import Outputs

    sizes = {name: n for name, n in {"n_arms": arms, "n_states": states}.items() if n is not None}
    if sizes and task != "bandit":
        raise ValueError(f"--arms and --states are for the task bandit, not {task}.")
    settings = {name: x for name, x in {"tick": tick, "order": order}.items() if x is not None}
    settings |= {
        name: _value(text) for name, text in pairs_of("--task-option", task_option).items()
    }
    world = _task(task, sizes | settings)
    names = [
        learners.learner(name).name for name in dict.fromkeys(learner or usual_learners(world))
    ]
    signals, columns = pairs_of("--signal", signal), columns_of("--column", column)
    options: dict[str, Any] = {
        "learners": names,
        "signals": signals,
        "readout": readout or READOUTS,
        "fit_to": fit_to,
        "free": free or [],
        "fixed": {name: _number(name, text) for name, text in pairs_of("--fixed", fixed).items()},
        "covariates": covariate or [],
        "vary": pairs_of("--vary", vary),
        "behaviour": {k: _kind(k, x) for k, x in pairs_of("--behaviour", behaviour).items()},
        "unit": unit,
        "sign": sign,
        "drift": drift,
        "scale": scale,
        "previous_reward": previous_reward,
        "habits": habits,
        "scored": scored,
        "carry_over": carry_over,
    }
    paths = find_files(files)
    named = [*signals, *options["behaviour"], *filter(None, [scored, unit]), *world.headers_read()]
    named += [*columns_of_design([], options["vary"]), *columns_behind(covariate or [])]
    with understood() as lines:
        trials = load_trials(paths, columns, missed, each_file, named, condition_of(where))
    reading = {
        "arms": arms,
        "states": states,
        **settings,
        "columns": columns,
        "where": where,
        "understood": lines,
        "missed": missed,
        "each_file": each_file,
    }
    with workers(jobs, scheduler) as n_jobs:
        record = {"command": "fit", "task": task, **reading}
        if posterior:
            options |= {"readout": readout or ["mixture"], "draws": draws}
            sample_and_write(trials, world, options, seed, n_jobs, out, record, paths, figures)
        else:
            outputs = Outputs(steps, figures)
            analyse_and_write(trials, world, options, seed, n_jobs, out, record, paths, outputs)


def _kind(column: str, text: str) -> list[str]:
    parts = text.replace(",", ":").split(":")
    if len(parts) not in (2, 3):
        raise ValueError(f"--behaviour needs a kind and an event, as in {column}=counts:cue.")
    return parts


def _task(name: str, options: dict[str, Any]) -> "Task":
    from neurorl import tasks
    from neurorl._checks import require_known
    from neurorl.engine import Task
    from neurorl.engine.catalogue import catalogue

    known = catalogue(tasks.__name__, Task)
    accepted = inspect.signature(known[require_known("task", name, known)]).parameters
    if all(x.kind != x.VAR_KEYWORD for x in accepted.values()):
        for option in options:
            require_known(f"option of the task {name}", option, accepted)
    try:
        return tasks.task(name, **options)
    except TypeError as error:
        raise ValueError(f"The task {name} cannot take the options {options}: {error}") from error


def _value(text: str) -> Any:
    """A number, list or table in JSON; or else the text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"--fixed needs a number for {name}; got {text!r}.") from None
