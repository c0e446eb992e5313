"""Tests of a formula's terms, with the animal as the unit of inference.

One hierarchical fit gives the estimates. Their errors come from how much the animals disagree
(a sandwich estimate), but are never less than the model's own.
"""

import copy
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import stats

from neurorl.data.designs import Vary, make_design
from neurorl.engine.design import Effect
from neurorl.fitting.hierarchy import Hierarchy
from neurorl.fitting.likelihood import FitSpec
from neurorl.fitting.parameter_map import STARTS_IN_BLOCK
from neurorl.fitting.study import Study
from neurorl.fitting.tempering import fit_tempered
from neurorl.observations.choices import Choices

# A change in either of these makes choices more or less predictable, as one in `beta` does.
IMPOSTORS = ("stickiness", "epsilon")


def unfixed(study: Study, learner: str, readout: str | None, names: Iterable[str]) -> list[str]:
    """Those of these habits that the learner has, the choices can show, and the user left open."""
    model, terms = study.models[learner], study.spec(learner, readout).terms
    if not any(isinstance(term, Choices) for term in terms):
        return []
    return [name for name in names if name in model.parameters and name not in model.given]


def guarded_formulas(study: Study, learner: str, readout: str | None) -> dict[str, str]:
    """The learner's formulas, and all their terms on stickiness and lapses too."""
    formulas = dict(study.models[learner].design.formulas)
    every = " + ".join(f"({formula})" for formula in dict.fromkeys(formulas.values()))
    guards = unfixed(study, learner, readout, IMPOSTORS) if formulas else []
    return formulas | {name: every for name in guards if name not in formulas}


def spec_with_formulas(
    study: Study, learner: str, readout: str | None, vary: Vary, free: Iterable[str], centre: bool
) -> FitSpec:
    """For a study's learner, with these formulas in place of its own."""
    model, other = study.models[learner], copy.copy(study)
    design = make_design(study.data.table, model.learner.inputs, vary, fitting=True, centre=centre)
    freed = [*free, *(name for name in vary if name not in model.given)]
    other.models = {learner: model.with_design(design, freed)}
    return other.spec(learner, readout)


def fit_formulas(
    study: Study, learner: str, readout: str | None, vary: Vary, free: Iterable[str] = ()
) -> Hierarchy:
    """The hierarchical fit of such a spec.

    The columns are centred. Otherwise a prior that pulls on a poorly known parameter would pull
    harder at one level than at another, and so invent an effect.
    """
    spec = spec_with_formulas(study, learner, readout, vary, free, centre=True)
    if not spec.use_all_starts:  # under the group's prior, rival optima are rare
        spec = replace(spec, starts=spec.starts[:STARTS_IN_BLOCK])
    return fit_tempered(spec, study.subjects, study.options.n_jobs)[1]


def t_tests(hierarchy: Hierarchy, estimate: np.ndarray, weights: np.ndarray) -> pd.DataFrame:
    """Whether some functions of the group's coefficients are 0. `weights` are their gradients."""
    posterior = hierarchy.posterior
    direction = posterior.covariance @ weights.T
    # Each subject's influence, with and without itself in the information. For the means of one or
    # two groups, their products sum to the variance of Student's or Welch's test.
    others = np.linalg.inv(posterior.covariance) - posterior.information
    left_out = np.linalg.solve(others, posterior.scores[..., None])[..., 0] @ weights.T
    sandwich = np.sum(left_out * (posterior.scores @ direction), axis=0)
    error = np.sqrt(np.maximum(sandwich, np.einsum("ki,ik->k", weights, direction)))
    # Satterthwaite's count of the subjects that matter, less the coefficients that they share.
    shares = np.einsum("ik,sij,jk->sk", direction, posterior.information, direction)
    counts = shares.sum(axis=0) ** 2 / np.maximum((shares**2).sum(axis=0), 1e-300)
    loads = np.abs(hierarchy.model.loadings).max(axis=0) > 1e-9  # parameters x coefficients
    n_shared = ((weights != 0) @ loads.T * loads.sum(axis=1)).max(axis=1)
    dof = np.maximum(counts - n_shared, 1)
    unknown = hierarchy.is_unconstrained(weights)
    error[unknown] = np.nan
    reach = stats.t.ppf(0.975, dof) * error
    note = "" if hierarchy.converged else "did not converge"
    return pd.DataFrame(
        {
            "estimate": np.where(unknown, np.nan, estimate),
            "low": estimate - reach,
            "high": estimate + reach,
            "t": estimate / error,
            "p": 2 * stats.t.sf(np.abs(estimate) / error, dof),
            "note": np.where(unknown, "not constrained by the data", note),
        }
    )


def effects_of(study: Study, learner: str, readout: str | None) -> pd.DataFrame:
    """Each term of the learner's formulas, beside the same terms on stickiness and lapses."""
    design = study.models[learner].design
    if not design.formulas:
        raise ValueError("Only a fit with vary= has effects, as in vary={'alpha': 'laser'}.")
    study = study.by_animal()
    hierarchy = fit_formulas(study, learner, readout, guarded_formulas(study, learner, readout))
    asked = design.all_effects()
    rows = [hierarchy.model.names.index(effect.name) for effect in asked]
    coefficients = hierarchy.posterior.coefficients
    tests = t_tests(hierarchy, coefficients[rows], np.eye(len(coefficients))[rows])
    return pd.DataFrame(asked, columns=Effect._fields).join(tests.drop(columns="t"))
