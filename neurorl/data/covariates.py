"""The option `covariates=`: columns or formulas, as numbers."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from neurorl.data.columns import numbers_of
from neurorl.data.formulas import columns_in, formula_columns


def covariate_columns(table: pd.DataFrame, covariates: Sequence[str]) -> pd.DataFrame:
    """A column for each term. A plain name must hold numbers; labels need C()."""
    columns = {}
    for covariate in covariates:
        if covariate in table.columns:
            columns[covariate] = numbers_of(table[covariate])
        else:
            columns |= {k: x.to_numpy() for k, x in formula_columns(table, covariate).items()}
    return pd.DataFrame(columns, table.index)


def columns_behind(covariates: Sequence[str]) -> list[str]:
    """The names that they may stand for, before there is a table to say which are formulas."""
    names = list(covariates)
    for covariate in covariates:
        with suppress(ValueError):
            names += columns_in(covariate)
    return list(dict.fromkeys(names))
