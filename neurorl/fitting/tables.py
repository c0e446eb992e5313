"""Set out the estimates, with what is doubtful about them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurorl.fitting.fitter import Estimate
from neurorl.fitting.group import Fitted
from neurorl.fitting.plan import Plan
from neurorl.fitting.search import IDLE
from neurorl.fitting.subjects import Subject

# A standard error beyond this share of the range searched puts the whole range in the interval.
_UNCONSTRAINED = 0.5
SIGNAL_COLUMNS = ["reward_weight", "prediction_weight", "r2", "n"]


def cube_variances(information: np.ndarray) -> np.ndarray:
    """The diagonals of the inverses of a stack of matrices; huge where one is singular."""
    sizes, directions = np.linalg.eigh(np.nan_to_num(information, posinf=0, neginf=0))
    return np.einsum("sij,sj->si", directions**2, 1 / np.maximum(sizes, 1e-9))


def parameter_table(
    plan: Plan, signals: Sequence[str], subjects: Sequence[Subject], fits: Sequence[Fitted]
) -> pd.DataFrame:
    model = plan.model
    found = Estimate._make(map(np.array, zip(*(fit.estimate for fit in fits), strict=True)))
    failed = np.array([bool(fit.problem) for fit in fits])
    spread_in_cube = np.sqrt(cube_variances(found.information))
    vague, felt = spread_in_cube > _UNCONSTRAINED, np.einsum("sii->si", found.information) >= IDLE
    low, high = felt & (found.place == 0), felt & (found.place == 1)
    errors = np.where(vague | low | high | failed[:, None], np.nan, spread_in_cube * found.stretch)

    table = {"subject": pd.Series([subject.label for subject in subjects])}
    for name in model.parameters:
        if name in model.free:
            k = model.free.index(name)
            table[name] = np.where(failed, np.nan, found.values[:, k])
            table[f"{name}_se"] = errors[:, k]
        elif name in model.given or name == "beta":
            table[name], table[f"{name}_se"] = model.value(name), np.nan

    notes = [[fit.problem] if fit.problem else [] for fit in fits]
    remarks = {"at its lower bound": low, "at its upper bound": high}
    for remark, flags in (remarks | {"not constrained by the data": vague & ~low & ~high}).items():
        for subject, k in zip(*np.nonzero(flags & ~failed[:, None]), strict=True):
            notes[subject].append(f"{model.free[k]} {remark}")
    for subject in np.flatnonzero(~found.converged & ~failed):
        notes[subject].append("did not converge")
    for note, fit in zip(notes, fits, strict=True):
        for name, (*_, r2, _) in zip(signals, fit.signals, strict=True):
            if np.isnan(r2) and not fit.problem:
                note.append(f"{name} left out: it is constant or too short")

    n_choices = np.array([fit.n_choices for fit in fits])
    loglik = np.where(failed | (n_choices == 0), np.nan, found.loglik)
    table |= {
        "loglik": loglik,
        "n_choices": n_choices,
        "aic": 2 * len(model.free) - 2 * loglik,
        "bic": np.log(np.maximum(n_choices, 1)) * len(model.free) - 2 * loglik,
        "converged": found.converged & ~failed,
        "n_starts": found.n_started,
        "n_agreeing": found.n_reached,
        "note": ["; ".join(note) for note in notes],
    }
    return pd.DataFrame(table)


def signal_table(
    names: Sequence[str], subjects: Sequence[Subject], fits: Sequence[Fitted]
) -> pd.DataFrame:
    rows = [
        [subject.label, name, *numbers]
        for subject, fit in zip(subjects, fits, strict=True)
        for name, numbers in zip(names, fit.signals, strict=True)
    ]
    return pd.DataFrame(rows, columns=["subject", "signal", *SIGNAL_COLUMNS])
