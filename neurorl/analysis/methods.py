"""A methods paragraph, made from what an analysis really ran."""

from collections.abc import Iterator, Mapping

from neurorl import __version__
from neurorl._checks import Label, as_names, counted, listing
from neurorl.analysis import questions, ranking
from neurorl.analysis.conclusion import Conclusion
from neurorl.fitting.fit import Fit
from neurorl.fitting.study import Study
from neurorl.observations.choices import CHOICES
from neurorl.observations.segments import drift_of

_TEXTBOOK = {"td", "sarsa", "q_learning", "actor_critic"}
_REFERENCES = {
    "Sutton & Barto 2018": "Sutton RS, Barto AG (2018). Reinforcement Learning: An Introduction, "
    "2nd edition. MIT Press.",
    "neurorl": f"neurorl, version {__version__}.",
}
_DRIFTS = {
    "session": "A polynomial in trial number, of degree √(n/5) for n trials, was projected out of "
    "each session",
    "offset": "Each session's mean was removed",
    "shared": "One offset and one within-session polynomial were fitted for each animal",
    "none": "One offset was fitted for each animal",
}
_SCALES = {
    "residual": ", and each session was scaled by its residual SD",
    "total": ", and each session was scaled by its SD",
    "none": "",
}


def methods_of(study: Study, fits: Mapping[str, Fit], answers: Mapping[Label, Conclusion]) -> str:
    sentences = [*_models(study, fits), *_on_choices(study, answers), *_on_signals(study, fits)]
    sentences.append(
        "Claims were tested over animals by one-sided t-tests, or else within every animal."
    )
    for target, conclusion in answers.items():
        sentences += [f"For {target}: {conclusion.assumption}"] if conclusion.assumption else []
        sentences += [
            f"Subject {name} was left out of the tests of {target}, since it {why}."
            for name, why in conclusion.left_out.items()
        ]
    text = " ".join(sentences)
    return "\n".join([text, "", *(full for key, full in _REFERENCES.items() if key in text)])


def _models(study: Study, fits: Mapping[str, Fit]) -> Iterator[str]:
    data, options = study.data, study.options
    yield (
        f"We analysed {counted(len(study.animals), 'animal')} on the task {data.task.name} with "
        f"neurorl {__version__}."
    )
    source = " (Sutton & Barto 2018)" if set(study.models) <= _TEXTBOOK else ""
    own = {fit.learner: fit.free for fit in fits.values()}
    described = [f"{name} ({listing(free, 30) or 'none'})" for name, free in own.items()]
    yield f"The learners{source}, with their free parameters, were {listing(described, 30)}."
    if options.fixed:
        held = [f"{name} = {getattr(x, 'value', x):g}" for name, x in options.fixed.items()]
        yield f"We fixed {listing(held, 30)}."
    for name, formula in (options.vary or {}).items():
        yield f"The parameter {name} varied with {formula}."
    if options.carry_over:
        yield "Learning carried over sessions."
    else:
        yield "Learning restarted with each session."
    priors = [
        *(["weak priors"] if options.regularise else []),
        *([f"our own priors on {listing(options.priors, 30)}"] if options.priors else []),
    ]
    how = f"maximum a posteriori, under {listing(priors)}" if priors else "maximum likelihood"
    yield (
        f"Each animal was fitted by {how}, and each model was scored by its log-likelihood on "
        "held-out data in five-fold cross-validation."
    )


def _on_choices(study: Study, answers: Mapping[Label, Conclusion]) -> Iterator[str]:
    if CHOICES in answers:
        habits = ", all with the learners' habits" if study.options.habits else ""
        yield (
            "A learner was credited with the choices only if it beat uniform choice, and rivals "
            f"with habits alone, a fixed policy and win-stay/lose-shift{habits} (level "
            f"{ranking.LEVEL:g}, divided by the number of distinct learners)."
        )
    for term in study.measures:
        yield f"The column {term.column} was modelled as {term.name or type(term).__name__}."


def _on_signals(study: Study, fits: Mapping[str, Fit]) -> Iterator[str]:
    options = study.options
    if study.traces:
        yield (
            f"The whole trace of {listing(study.traces)} was fitted through a sensor's kernel, and "
            "judged on held-out data."
        )
    if not study.signals:
        return
    events = [f"{column} (at {event})" for column, event in study.signals.items()]
    readouts = dict.fromkeys(fit.readout for fit in fits.values() if fit.readout)
    yield f"The responses {listing(events, 30)} were regressed on the readouts {listing(readouts)}."
    if study.choosers():
        target = {"both": "choices and signals together"}.get(
            options.fit_to, f"the {options.fit_to}"
        )
        yield f"For that, the learners were fitted to {target}."
    drifts = {drift_of(subject, column) for subject in study.subjects for column in study.signals}
    yield f"{'; or '.join(_DRIFTS[x] for x in sorted(drifts))}{_SCALES[options.scale]}."
    terms = ["reward", *(["the previous reward"] if options.previous_reward else [])]
    terms += [
        "side",
        "switching",
        "recent choices",
        "fading",
        "satiety",
        *as_names(options.covariates),
    ]
    yield (
        "To ask whether an expectation was subtracted, each learner's prediction over a grid of "
        "learning rates, and the mean reward of each cue and choice, was added to a regression on "
        f"{listing(terms, 30)}. To ask whether it was learnt, that regression also had a mean for "
        f"each cue and choice. These tests had a level of {questions.LEVEL:g}, adjusted for the "
        "search over rates and learners."
    )
