"""The tables and the report of `neurorl fit`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from neurorl._checks import Label
from neurorl.analysis.analyse import Analysis
from neurorl.analysis.comparison import for_reading
from neurorl.analysis.conclusion import YES, Conclusion, model_in_words
from neurorl.engine.parameters import HABITS
from neurorl.fitting.fit import Fit
from neurorl.fitting.predictive import can_yoke
from neurorl.io.spreadsheet import write_csv
from neurorl.plots.behaviour import plot_learning, plot_stays
from neurorl.plots.comparison import height_for
from neurorl.plots.conclusions import plot_effect, plot_expectation, plot_leads, plot_time_courses
from neurorl.plots.parameters import plot_parameters
from neurorl.plots.style import literal
from neurorl.plots.traces import plot_calibration, plot_trace
from neurorl.report.page import Panel, write_page
from neurorl.report.saved_traces import saved_traces

_TRIALS_SHOWN, _ROWS_SHOWN, _EVENTS_SHOWN = 80, 300, 6
_MOST_STEPS = 5_000_000  # beyond this, steps.csv holds the leading models alone
_STEPS_SIMULATED = 100_000


class Outputs(NamedTuple):
    """What is written only on request."""

    steps: bool = False
    figures: str | None = None  # the format in which each figure is also saved


def write_analysis(result: Analysis, folder: Path, outputs: Outputs, synthetic: str = "") -> None:
    """`synthetic` says how the data were made, if they were."""
    tables = {"conclusions": result.conclusions.map(_as_cell)}
    tables |= {"parameters": result.parameters, "scores": result.scores}
    tables |= {"signals": result.signals} if result.study.is_recorded else {}
    tables |= {"effects": result.effects} if len(result.effects) else {}
    if result.study.signals and result.study.options.covariates:
        weights = {name: fit.covariates for name, fit in result.fits.items() if fit.readout}
        tables["covariates"] = pd.concat(weights, names=["model"]).reset_index("model")
    for name, table in (tables | result.comparison.tables()).items():
        write_csv(table, folder / f"{name}.csv")
    if outputs.steps:
        write_csv(_steps(result), folder / "steps.csv")
    data, answers = result.study.data, result.comparison.answers
    leaders = {target: result.best_error(str(target)) for target in answers}
    drawn = {fit.learner for fit in leaders.values()}
    write_page(
        "analysis.html",
        folder,
        outputs.figures,
        result=result,
        synthetic=synthetic,
        answers=_answers(result),
        conclusions=[_conclusion(result, x, leaders[k].learner) for k, x in answers.items()],
        further={k: x for k, x in result.findings().items() if k not in map(str, answers)},
        data=data,
        n_sessions=len(set(data.session)),
        targets=[_target(result, x) for x in answers if x in result.comparison.merged],
        parameters=[_parameters(result, name, name in drawn) for name in result.study.models],
        traces=[_trace(result, x, leaders[x]) for x in result.study.signals if x in answers],
        behaviour=_behaviour(result),
    )


def _as_cell(value: object) -> object:
    return "; ".join(map(str, value)) if isinstance(value, list) else value


def _steps(result: Analysis) -> Iterator[pd.DataFrame]:
    data, fits = result.study.data, list(result.fits.values())
    if data.tape.n_steps * len(fits) > _MOST_STEPS:
        fits = list(dict.fromkeys(map(result.best, result.comparison.answers)))
    extras = [name for fit in fits for name in fit.output_names()]
    for fit in fits:
        steps = fit.replay()  # too large to keep
        shared = [name for name in steps.columns if name not in extras]
        steps.insert(0, "model", fit.name)
        yield steps.reindex(columns=["model", *shared, *dict.fromkeys(extras)])


def _answers(result: Analysis) -> pd.DataFrame:
    headings = {"target": "", "rpe": "Prediction error", "learns": "Learns", "best": "Best"}
    table = result.conclusions[list(headings)].map(_as_cell).dropna(axis=1, how="all")
    return table.fillna("").rename(columns=headings)


class _Question(NamedTuple):
    text: str
    answer: str
    sentence: str
    panel: Panel | None


def _conclusion(result: Analysis, conclusion: Conclusion, learner: str) -> dict[str, Any]:
    """Each question about one target, with its answer and the plot that shows it."""
    target, words, questions = conclusion.target, conclusion.sentences(), []
    if conclusion.rpe:
        question = "Does it subtract an expectation?"
        panel = _expectation(result.responses(str(target)), target, learner)
        questions.append(_Question(question, conclusion.rpe.answer, words["rpe"], panel))
    learns = conclusion.learns.answer
    questions.append(_Question("Does it learn?", learns, words["learns"], _learning(conclusion)))
    question = "By which rule?" if learns == YES else "What accounts for it best?"
    if learns == YES and conclusion.rule.answer == YES:
        best = " or ".join(conclusion.best)
    else:
        best = conclusion.rule.answer if learns == YES else ""
    questions.append(_Question(question, best, words["rule"], _leads(result, target)))
    return {
        "name": target,
        "questions": questions,
        "remarks": words["remarks"],
        "time_courses": _time_courses(result, str(target), learner),
    }


def _expectation(responses: pd.DataFrame, signal: Label, learner: str) -> Panel:
    caption = (
        f"Responses in fifths of what {learner} expects, ± SEM over animals. A prediction error "
        "rises with that at a cue, and falls with it at an outcome."
    )
    return Panel(f"{signal} by expectation", partial(plot_expectation, responses), caption)


def _learning(conclusion: Conclusion) -> Panel | None:
    """The very effect that the sentence gives."""
    learns, label = conclusion.learns, "Partial correlation with\na learnt value"
    if not learns.effect.each:
        return None
    caption = "Each point is an animal. The line and band are the estimate and its 95% interval."
    if conclusion.rpe is None:
        label = "Held-out gain\nper observation"
        caption = f"The gain over {model_in_words(learns.against, conclusion.target)}. {caption}"
    else:
        caption += " They are for the best of many rates, and the test allows for that search."
    draw = partial(plot_effect, *learns.effect, label)
    return Panel(f"{conclusion.target} learning", draw, caption, (4.2, 2.2))


def _leads(result: Analysis, target: Label) -> Panel:
    leads = result.leads(target)
    caption = (
        "The leading learner's held-out log-likelihood per observation, less each other model's. "
        "The last row has no learner. Each point is an animal, and bars are 95% intervals."
    )
    size = 4.2, height_for(leads.shape[1]) + 0.2
    return Panel(f"{target} leads", partial(plot_leads, leads), caption, size)


def _time_courses(result: Analysis, signal: str, learner: str) -> list[Panel]:
    study, traces = result.study, None
    if signal in study.signals and not study.units:
        traces = saved_traces(study.trials, signal, study.signals[signal])
    if traces is None and signal not in study.traces:
        return []
    caption = f"Means ± SEM over animals, below and above the median of what {learner} expects."
    return [
        Panel(f"{signal} around {event}", partial(plot_time_courses, rows), caption)
        for event, rows in result.time_courses(signal, traces).groupby("event")
    ][:_EVENTS_SHOWN]


def _target(result: Analysis, target: Label) -> dict[str, Any]:
    comparison = result.comparison
    overview, pairs = (
        table[table["target"] == target].drop(columns="target")
        for table in (comparison.overview(), comparison.pairs)
    )
    r2 = result.scores[result.scores["target"] == target].groupby("model")["r2"].mean()
    return {
        "name": target,
        "overview": overview.assign(r2=overview["name"].map(r2)).dropna(axis=1, how="all"),
        "pairs": for_reading(pairs),
    }


def _parameters(result: Analysis, name: str, is_drawn: bool) -> dict[str, Any]:
    fits = {fit.readout or "choices": fit for fit in result.fits.values() if fit.learner == name}
    free = [x for x in next(iter(fits.values())).free if x not in (*HABITS, "forget")]
    tables = {k: fit.table for k, fit in fits.items()}
    panels = [
        Panel(f"{name} {x}", partial(plot_parameters, tables, [x]), size=(3.0, 2.3)) for x in free
    ]
    table = result.parameters[lambda x: x["model"].isin([fit.name for fit in fits.values()])]
    table = table.drop(columns=["aic", "bic", "converged", "n_starts", "n_agreeing"])
    return {
        "name": name,
        "panels": panels if is_drawn else [],
        "table": table.dropna(axis=1, how="all").head(_ROWS_SHOWN),
    }


def _typical_subject(fit: Fit, signal: str) -> Any:
    rows = fit.signals[fit.signals["signal"] == signal].dropna(subset="r2").sort_values("r2")
    labels = fit.study.units.labels(rows) if fit.study.units else rows["subject"]
    return labels.iloc[len(rows) // 2]


def _trace(result: Analysis, signal: str, fit: Fit) -> dict[str, Any]:
    traces, subject = fit.traces(signal), _typical_subject(fit, signal)
    own = traces[traces["subject"] == subject]
    session = own["session"].iloc[0]

    def draw(ax: Axes) -> None:
        plot_trace(own[own["session"] == session].head(_TRIALS_SHOWN), ax=ax)
        ax.set_title(literal(f"Animal {subject}, session {session}"))

    panels = [
        Panel(f"{signal} trials", draw, "The animal with the median fit.", (5.4, 2.5)),
        Panel(
            f"{signal} calibration",
            partial(plot_calibration, traces),
            "Each animal, in tenths of the model's trace. A true model lies on the diagonal.",
            (3.0, 2.5),
        ),
    ]
    weights = result.signals[lambda x: x["signal"] == signal]
    medians = weights.groupby("model", sort=False)[
        ["reward_weight", "prediction_weight", "r2"]
    ].median()
    return {"name": signal, "model": fit.name, "panels": panels, "weights": medians.reset_index()}


def _behaviour(result: Analysis) -> dict[str, Any] | None:
    data = result.study.data
    if "choices" not in result.comparison.merged or not can_yoke(data):
        return None
    fit = result.best("choices")
    check = fit.check(n_repeats=min(max(_STEPS_SIMULATED // data.tape.n_steps, 1), 5))
    draws = {"staying": plot_stays, "learning curve": plot_learning}
    return {"model": fit.name, "panels": [Panel(k, partial(x, check)) for k, x in draws.items()]}
