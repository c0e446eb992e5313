"""A methods paragraph, made from what an analysis really ran."""

from collections.abc import Iterator, Mapping

from neurorl import __version__
from neurorl._checks import Label, as_names, counted, listing
from neurorl.analysis import questions, ranking
from neurorl.analysis.conclusion import Conclusion
from neurorl.fitting.estimates import targets_of
from neurorl.fitting.fit import Fit
from neurorl.fitting.posterior import Posterior
from neurorl.fitting.safeguards import weak_prior
from neurorl.fitting.study import Study
from neurorl.fitting.tempering import signals_in
from neurorl.observations.choices import CHOICES
from neurorl.observations.segments import drift_of

_SOURCES = {
    **dict.fromkeys(["td", "sarsa", "q_learning", "actor_critic", "td_csc"], "Sutton & Barto 2018"),
    "anccr": "Jeong et al. 2022",
    "confidence": "Lak et al. 2020",
    "td_belief": "Starkweather et al. 2017",
    "td_context": "Qian et al. 2025",
    "td_microstimulus": "Ludvig et al. 2008",
    "hybrid": "Daw et al. 2011",
}
_REFERENCES = {
    "Daw et al. 2011": "Daw ND, Gershman SJ, Seymour B, Dayan P, Dolan RJ (2011). Model-based "
    "influences on humans' choices and striatal prediction errors. Neuron 69, 1204-1215.",
    "Jeong et al. 2022": "Jeong H, et al. (2022). Mesolimbic dopamine release conveys causal "
    "associations. Science 378, eabq6740.",
    "Lak et al. 2020": "Lak A, et al. (2020). Dopaminergic and prefrontal basis of learning from "
    "sensory confidence and reward value. Neuron 105, 700-711.",
    "Langsrud 2005": "Langsrud Ø (2005). Rotation tests. Statistics and Computing 15, 53-60.",
    "Ludvig et al. 2008": "Ludvig EA, Sutton RS, Kehoe EJ (2008). Stimulus representation and the "
    "timing of reward-prediction errors in models of the dopamine system. Neural Computation 20, "
    "3034-3054.",
    "neurorl": f"neurorl, version {__version__}.",
    "Qian et al. 2025": "Qian L, et al. (2025). Prospective contingency explains behavior and "
    "dopamine signals during associative learning. Nature Neuroscience.",
    "Starkweather et al. 2017": "Starkweather CK, Babayan BM, Uchida N, Gershman SJ (2017). "
    "Dopamine reward prediction errors reflect hidden-state inference across time. Nature "
    "Neuroscience 20, 581-589.",
    "Sutton & Barto 2018": "Sutton RS, Barto AG (2018). Reinforcement Learning: An Introduction, "
    "2nd edition. MIT Press.",
    "Vehtari et al. 2021": "Vehtari A, et al. (2021). Rank-normalization, folding, and "
    "localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis 16, "
    "667-718.",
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
    """For an analysis: the paragraph, an empty line, and its references."""
    sentences = [
        *_models(study, {fit.learner: fit.free for fit in fits.values()}),
        *_fitting(study, fits),
        *_on_choices(study, answers),
        *_on_traces(study),
        *_on_signals(study, fits),
        "Claims were tested over animals by one-sided t-tests, or else within every animal.",
    ]
    for target, conclusion in answers.items():
        sentences += [f"For {target}: {conclusion.assumption}"] if conclusion.assumption else []
        sentences += [
            f"Subject {name} was left out of the tests of {target}, since it {why}."
            for name, why in conclusion.left_out.items()
        ]
    return _with_references(sentences)


def methods_of_posterior(posterior: Posterior) -> str:
    """For a posterior of the command line, which takes no priors."""
    study, names = posterior.study, posterior.spec.parameters.names
    n_chains, n_draws, _ = posterior.draws[names[0]].shape
    return _with_references(
        [
            *_models(study, dict.fromkeys(study.models, names)),
            f"The likelihood was that of the {listing(targets_of(posterior.spec))}.",
            *(
                f"That of the signals was raised to the power {signal.power:.2g}, to allow for "
                "their fitted weights and for slow or shared noise."
                for signal in signals_in(posterior.spec)[:1]
            ),
            "Each parameter was normal over subjects, on a logit, log or linear scale. The "
            "group's means and SDs had neurorl's default priors, normal and half-normal.",
            f"We drew {n_chains} Markov chains of {n_draws:,} draws from the joint posterior, and "
            "judged them by rank-normalised split R-hat and effective sample size (Vehtari et al. "
            "2021).",
            posterior.convergence(),
        ]
    )


def _with_references(sentences: list[str]) -> str:
    text = " ".join(sentences)
    return "\n".join([text, "", *(full for key, full in _REFERENCES.items() if key in text)])


def _models(study: Study, free: Mapping[str, list[str]]) -> Iterator[str]:
    data, options = study.data, study.options
    yield (
        f"We analysed {counted(len(study.animals), 'animal')} on the task {data.task.name} with "
        f"neurorl {__version__}."
    )
    if study.units:
        yield (
            f"Each of {len(study.subjects):,} units ({study.units.column}) was fitted alone, and "
            "an animal's units were pooled before any test."
        )
    elif options.unit:
        yield f"An animal's units ({options.unit}) shared its parameters, but not weights."
    by_source: dict[str | None, list[str]] = {}
    for name in free:
        learner = study.models[name].learner
        is_ours = type(learner).__module__.startswith("neurorl.")
        by_source.setdefault(_SOURCES.get(learner.name) if is_ours else None, []).append(name)
    cited = [listing(names, 30) + (f" ({k})" if k else "") for k, names in by_source.items()]
    yield f"The {'learners were' if len(free) > 1 else 'learner was'} {'; '.join(cited)}."
    yield from _free_parameters(free)
    if options.fixed:
        held = [f"{name} = {getattr(x, 'value', x):g}" for name, x in options.fixed.items()]
        yield f"We fixed {listing(held, 30)}."
    for name, formula in (options.vary or {}).items():
        yield f"The parameter {name} varied with {formula}."
    if options.carry_over:
        yield "Learning carried over sessions."
    else:
        yield "Learning restarted with each session."


def _free_parameters(free: Mapping[str, list[str]]) -> Iterator[str]:
    shared = [x for x in next(iter(free.values())) if all(x in own for own in free.values())]
    if shared:
        yield f"{'Each' if len(free) > 1 else 'It'} had the free parameters {listing(shared, 30)}."
    by_further: dict[str, list[str]] = {}
    for name, own in free.items():
        if further := [x for x in own if x not in shared]:
            by_further.setdefault(listing(further, 30), []).append(name)
    for parameters, names in by_further.items():
        yield f"For {listing(names, 30)} we {'also ' if shared else ''}fitted {parameters}."


def _fitting(study: Study, fits: Mapping[str, Fit]) -> Iterator[str]:
    options = study.options
    declared = {k: x for fit in fits.values() for k, x in fit.spec.parameters.declared.items()}
    given = options.priors or {}
    flat = [k for k, x in declared.items() if k not in given and weak_prior(k, x, 1.0) is None]
    weak = "weak priors" + (f" (flat within bounds for {listing(flat, 30)})" if flat else "")
    priors = [
        *([weak] if options.regularise else []),
        *([f"our own priors on {listing(options.priors, 30)}"] if options.priors else []),
    ]
    how = f"maximum a posteriori, under {listing(priors)}" if priors else "maximum likelihood"
    yield (
        f"Each {'unit' if study.units else 'animal'} was fitted by {how}, and each model was "
        "scored by its log-likelihood on held-out data in five-fold cross-validation."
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


def _on_traces(study: Study) -> Iterator[str]:
    if study.traces:
        yield (
            f"The whole trace of {listing(study.traces)} was regressed on each learner's output, "
            "convolved with a kernel for the sensor, beside each kind of event's mean response, "
            "with autoregressive noise. A learner was credited only if it added to a free mean "
            f"time course for each kind of event (level {ranking.LEVEL:g}, divided by the number "
            "of distinct learners)."
        )


def _on_signals(study: Study, fits: Mapping[str, Fit]) -> Iterator[str]:
    options = study.options
    if not study.signals:
        return
    events = [f"{column} (at {event})" for column, event in study.signals.items()]
    readouts = dict.fromkeys(fit.readout for fit in fits.values() if fit.readout)
    yield (
        f"The responses {listing(events, 30)} were regressed on each learner's "
        f"{'readouts' if len(readouts) > 1 else 'readout'} {listing(readouts)}."
    )
    if study.choosers():
        target = {"both": "choices and signals together"}.get(
            options.fit_to, f"the {options.fit_to}"
        )
        yield f"For that, the learners were fitted to {target}."
    drifts = {drift_of(subject, column) for subject in study.subjects for column in study.signals}
    yield f"{'; or '.join(_DRIFTS[x] for x in sorted(drifts))}{_SCALES[options.scale]}."
    terms = ["reward", *(["the previous reward"] if options.previous_reward else [])]
    if study.data.has_choices:
        terms += ["side", "switching", "recent choices"]
    if "log_interval" in study.data.task.covariates:
        terms.append("the logarithm of the time since the last reward")
    terms += ["fading", "satiety", *as_names(options.covariates)]
    yield (
        "To ask whether an expectation was subtracted, each learner's prediction over a grid of "
        "learning rates, and the mean reward of each cue and choice, was added to a regression on "
        f"{listing(terms, 30)}. To ask whether it was learnt, that regression also had a mean for "
        f"each cue and choice. These tests had a level of {questions.LEVEL:g}, adjusted for the "
        "search over rates and learners by random rotations (Langsrud 2005)."
    )
