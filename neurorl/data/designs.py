"""From a rule's `inputs` and the formulas of `vary` to the `Design` that the loop reads."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from neurorl._checks import listing
from neurorl.data.columns import numbers_of, require_column, require_filled
from neurorl.data.formulas import columns_in, formula_columns
from neurorl.data.order import changes
from neurorl.engine.design import NO_DESIGN, Design, Effect

Vary: TypeAlias = Mapping[str, str]
_ROUNDING = 1e-9  # of a column's sum of squares


def check_vary(vary: Vary | None) -> dict[str, str]:
    if not isinstance(vary or {}, Mapping):
        raise ValueError("vary must give each parameter's formula, as in {'alpha': 'laser'}.")
    return dict(vary or {})


def columns_of(inputs: Sequence[str], vary: Vary) -> list[str]:
    """All the columns that a design reads."""
    return list(dict.fromkeys([*inputs, *(x for y in vary.values() for x in columns_in(y))]))


def make_design(
    table: pd.DataFrame,
    inputs: Sequence[str],
    vary: Vary,
    fitting: bool = False,
    centre: bool = False,
) -> Design:
    """For an ordered table.

    For `fitting`, each formula must be identifiable, and the terms that differ only between
    subjects are set apart. A parameter's own value is the one at which every term is 0, or as near
    0 as its column comes; with `centre`, at which every term is at its mean.
    """
    if not inputs and not vary:
        return NO_DESIGN
    read = np.zeros((len(table), len(inputs)))
    for k, name in enumerate(inputs):
        values = require_column(table, name, "The rule has it among its inputs.")
        require_filled(values, "The rule reads it on every row. Write 0 where nothing happened.")
        read[:, k] = numbers_of(values)

    made = {x: _terms(table, x, fitting, centre) for x in dict.fromkeys(vary.values())}
    columns: dict[Effect, np.ndarray] = {}
    between = {}
    for parameter, formula in vary.items():
        terms, loadings = made[formula]
        columns |= {Effect(parameter, term): terms[term].to_numpy() for term in terms.columns}
        names = [parameter, *(Effect(parameter, term).name for term in terms.columns)]
        for term, shares in loadings.items():
            between[Effect(parameter, term)] = dict(zip(names, shares.T, strict=True))
    condition = np.zeros(len(table), np.int64)
    for column in columns.values():
        codes, levels = pd.factorize(column)
        condition = pd.factorize(condition * len(levels) + codes)[0]
    example = np.zeros(condition.max() + 1, np.int64)  # a row of each condition
    example[condition] = np.arange(len(table))
    distinct = np.reshape([x[example] for x in columns.values()], (len(columns), len(example))).T
    return Design(read, tuple(columns), distinct, condition.astype(np.uint32), vary, between)


def _terms(
    table: pd.DataFrame, formula: str, fitting: bool, centre: bool
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The terms that the loop needs; and each other one, in each subject, as a sum of those.

    The second are arrays of subjects x (intercept and the loop's terms).
    """
    for name in columns_in(formula):
        values = require_column(table, name, f"The formula {formula!r} names it.")
        require_filled(values, f"The formula {formula!r} needs it in every completed trial.")
    terms = formula_columns(table, formula)
    terms -= terms.mean() if centre else np.clip(0, terms.min().to_numpy(), terms.max().to_numpy())
    if not fitting:
        return terms, {}
    first_rows = np.flatnonzero(changes(table["subject"].array))
    span = np.append(1, np.ptp(terms.to_numpy(), axis=0))
    if len(span) == 1 or not span.all():
        raise ValueError(
            f"The formula {formula!r} cannot be identified: "
            f"{listing(terms.columns[span[1:] == 0]) or 'it'} is the same in every completed trial."
        )
    x = np.vstack([np.ones(len(table)), terms.to_numpy().T]) / span[:, None]
    products = np.array([np.add.reduceat(row * x, first_rows, axis=1) for row in x]).T
    _check_identified(products, formula, list(terms.columns), table["subject"].iloc[first_rows])
    within = _independent(products)
    weights = np.linalg.pinv(products[:, within][:, :, within], _ROUNDING) @ products[:, within]
    weights *= span / span[within, None]
    others = {name: weights[..., k] for k, name in enumerate(terms.columns, 1) if k not in within}
    return terms.iloc[:, [k - 1 for k in within[1:]]], others


def _independent(products: np.ndarray) -> list[int]:
    """The columns that those before them do not explain, in at least one of these Gram matrices."""
    kept = [0]
    for k in range(1, products.shape[1]):
        cross = products[:, kept, k]
        inverse = np.linalg.pinv(products[:, kept][:, :, kept], _ROUNDING)
        left = products[:, k, k] - np.einsum("si,sij,sj->s", cross, inverse, cross)
        if (left > _ROUNDING * products[:, 0, 0]).any():
            kept.append(k)
    return kept


def _check_identified(
    products: np.ndarray, formula: str, terms: list[str], subjects: pd.Series
) -> None:
    def redundant(gram: np.ndarray) -> str:
        kept = _independent(gram[None])
        return listing(term for k, term in enumerate(terms, 1) if k not in kept)

    total = products.sum(axis=0)
    if names := redundant(total):
        raise ValueError(
            f"The formula {formula!r} cannot be identified: in these trials {names} follows from "
            "its other terms. Leave one of them out."
        )
    if len(subjects) > 1:
        least = np.linalg.eigvalsh(total - products)[:, 0] / total[0, 0]
        for k in np.flatnonzero(least < _ROUNDING):
            if names := redundant(total - products[k]):
                raise ValueError(
                    f"The formula {formula!r} has a level in one animal only: without subject "
                    f"{subjects.iloc[k]} there is no {names} to estimate, so it cannot be tested "
                    "over animals. Fit that subject alone, or leave the level out."
                )
