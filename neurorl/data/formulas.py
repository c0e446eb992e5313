"""The right side of a formula, such as `drug * genotype`, as columns of numbers.

formulaic would run any Python that a formula holds. So each factor is first held to a few plain
forms, and a formula from a command line or a file can run no code.
"""

import ast
import re

import numpy as np
import pandas as pd

from neurorl._checks import listing, rows_of
from neurorl.data.columns import require_column
from neurorl.data.labels import sorted_labels

FUNCTIONS = ("C", "I", "log", "exp", "center", "scale")
MOST_LEVELS = 50
_ARITHMETIC = (ast.BinOp, ast.UnaryOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub, ast.Load)


def quoted(column: str) -> str:
    """A column's name as a formula."""
    return column if column.isidentifier() else f"`{column}`"


def columns_in(formula: str) -> list[str]:
    """The columns that a formula reads."""
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    example = "Give the right side alone, as in 'laser' or 'drug * genotype'."
    if not isinstance(formula, str):
        raise ValueError(f"A formula is text; got {formula!r}. {example}")
    try:
        terms = Formula(formula)
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"Cannot read the formula {formula!r}: {cause} {example}") from None
    if not isinstance(terms, SimpleFormula):
        raise ValueError(f"The formula {formula!r} has several parts. {example}")
    if "1" not in map(str, terms):
        raise ValueError(f"The formula {formula!r} needs its intercept. Leave out '0 +' or '- 1'.")
    names = []
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method.value == "lookup":
            names.append(factor.expr)
        elif factor.eval_method.value == "python":
            names += _columns_in_call(factor.expr)
    if not names:
        raise ValueError(f"The formula {formula!r} names no column. {example}")
    return list(dict.fromkeys(names))


def _columns_in_call(code: str) -> list[str]:
    refusal = ValueError(
        f"A formula runs no code, so it cannot hold {code!r}. It may use columns, numbers, "
        f"arithmetic and {listing(f'{x}()' for x in FUNCTIONS)}. Put anything else in a column."
    )
    if re.search(r"""['"#\\]""", code):
        raise refusal
    names, functions = re.findall("`([^`]*)`", code), set()
    for node in ast.walk(ast.parse(re.sub("`[^`]*`", "(0)", code), mode="eval").body):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in FUNCTIONS:
            functions.add(node.func)
        elif isinstance(node, ast.Name):
            names += [] if node in functions else [node.id]
        elif not isinstance(node, (ast.Constant, *_ARITHMETIC)):
            raise refusal
    return names


def formula_columns(table: pd.DataFrame, formula: str) -> pd.DataFrame:
    """A column for each term but the intercept, by formulaic's name for it.

    Text is categorical, and its first label in natural order is the reference. A row is NaN if any
    cell that the formula reads is empty.
    """
    from formulaic import model_matrix
    from formulaic.errors import FormulaicError

    remedy = f"The formula {formula!r} names it."
    read = pd.DataFrame({x: require_column(table, x, remedy).array for x in columns_in(formula)})
    filled = read.notna().all(axis=1).to_numpy()
    read = pd.DataFrame({name: _typed(values[filled]) for name, values in read.items()})
    try:
        with np.errstate(all="ignore"):
            made = model_matrix(formula, read, context={}, na_action="ignore")
    except FormulaicError as error:
        raise ValueError(f"Cannot work out the formula {formula!r}: {error}") from None
    terms = [name for name in made.columns if name != "Intercept"]
    if len(terms) > MOST_LEVELS:
        raise ValueError(
            f"The formula {formula!r} has {len(terms):,} terms; the limit is {MOST_LEVELS}. If a "
            "column holds numbers, correct its text and leave out C()."
        )
    numbers = np.full((len(table), len(terms)), np.nan)
    numbers[filled] = made[terms].to_numpy(float)
    if (bad := filled & ~np.isfinite(numbers).all(axis=1)).any():
        raise ValueError(f"The formula {formula!r} is not finite in {rows_of(table, bad)}.")
    return pd.DataFrame(numbers, table.index, terms)


def _typed(values: pd.Series) -> pd.Series:
    """As plain numbers, or as categories."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return values.cat.remove_unused_categories()
    if pd.api.types.is_numeric_dtype(values := values.infer_objects()):
        return values.astype(float if (values.astype(float) % 1).any() else np.int64)
    labels = sorted_labels(values)
    is_number = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").notna()
    if is_number.sum() > 2 and not is_number.all():
        text = [repr(label) for label, number in zip(labels, is_number, strict=True) if not number]
        raise ValueError(
            f"Column {values.name!r} mixes numbers with {listing(text, 4)}. Correct those cells, "
            "or make the column categorical."
        )
    return values.astype(pd.CategoricalDtype(labels))
