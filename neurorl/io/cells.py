"""What the text in a column's cells means."""

import re

import numpy as np
import pandas as pd

from neurorl._checks import listing, rows_of
from neurorl.io.spreadsheet import FORMULA
from neurorl.io.understood import warn

EMPTY = {"", "na", "n/a", "nan", "#n/a", "<na>", "null"}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_FAILED_FORMULA = ["#VALUE!", "#DIV/0!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
_PLAIN_INTEGER = r"-?[1-9]\d{0,17}|0"
_THOUSANDS = r"[+-]?[1-9]\d?\d?{}\d\d\d"


def tidy(values: pd.Series, is_label: bool = False, comma_is_decimal: bool = False) -> pd.Series:
    """Numbers where every cell is one, else text without stray spaces; NaN where empty."""
    if values.dtype.kind in "biuf" and not isinstance(values.dtype, np.dtype):  # nullable
        values = values.astype(float if values.hasnans else values.dtype.numpy_dtype)
    if values.dtype.kind == "b":
        return values.astype(int)
    if values.dtype.kind in "iufMm":
        return values
    codes, distinct = pd.factorize(values)
    text = pd.Series(distinct).astype("str").str.replace("[\\s\u00a0]+", " ", regex=True)
    text = text.str.strip().str.normalize("NFC")
    text = text.mask(text.str.match("'" + FORMULA), text.str[1:]).mask(text.str.lower().isin(EMPTY))
    if is_label:
        is_numeric = text.dropna().str.fullmatch(_PLAIN_INTEGER).all()
        meaning = pd.to_numeric(text) if is_numeric else text
    else:
        meaning = _as_numbers(text, values, comma_is_decimal)
    return pd.Series(meaning.array.take(codes, allow_fill=True), values.index, name=values.name)


def _as_numbers(text: pd.Series, values: pd.Series, comma_is_decimal: bool) -> pd.Series:
    digits = text.str.replace("\u2212", "-").str.lower().replace({"true": "1", "false": "0"})
    is_number = digits.str.fullmatch(NUMBER.pattern) | digits.str.fullmatch(r"[+-]?inf(inity)?")
    if (with_comma := is_number & digits.str.contains(",")).any():
        _refuse_thousands(text, values, digits, with_comma, comma_is_decimal)
    pointed = digits.str.replace(",", ".")
    if not is_number[text.notna()].all():
        return text.mask(is_number, pointed)  # so that an error blames only the real culprits
    is_whole = text.notna().all() and pointed.str.fullmatch(r"-?\d{1,18}").all()
    return pointed.astype(int if is_whole else float)


def _refuse_thousands(
    text: pd.Series,
    values: pd.Series,
    digits: pd.Series,
    with_comma: pd.Series,
    comma_is_decimal: bool,
) -> None:
    if not comma_is_decimal and digits[with_comma].str.fullmatch(_THOUSANDS.format(",")).all():
        mark, doubtful = "comma", with_comma
    else:  # commas mark decimals, so it is a point that may mark thousands
        mark, doubtful = "point", digits.str.fullmatch(_THOUSANDS.format("[.]"))
    if doubtful.any():
        example = text[doubtful].iloc[0]
        where = rows_of(values, values.astype("str").str.strip() == example)
        raise ValueError(
            f"Column {values.name!r} has {example} in {where}, whose {mark} could mark decimals or "
            "thousands. Save the file without thousands separators, and with one decimal mark."
        )


def require_computed(values: pd.Series) -> None:
    """A spreadsheet's error is neither a label nor a missed trial."""
    if values.dtype.kind == "O" and (failed := values.isin(_FAILED_FORMULA)).any():
        raise ValueError(
            f"Column {values.name!r} has the spreadsheet error {values[failed].iloc[0]} in "
            f"{rows_of(values, failed)}. Correct the formula, or empty the cell."
        )


def whole_again(values: pd.Series) -> pd.Series:
    """Empty rows and arithmetic turn whole numbers into floats."""
    is_whole = values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**53)).all()
    return values.astype(int) if is_whole else values


def one_spelling(values: pd.Series) -> pd.Series:
    """Labels that differ only in letter case take the commonest spelling among them."""
    if not pd.api.types.is_string_dtype(values.dropna()):
        return values
    spellings = values.value_counts().index.to_series()
    usual = spellings.groupby(spellings.str.casefold()).transform("first")
    if not len(odd := usual[np.asarray(usual != spellings)]):
        return values
    changes = listing(f"{old!r} as {new!r}" for old, new in odd.items())
    warn(f"Column {values.name!r} differs in letter case; reading {changes}.")
    return values.map(usual).astype(values.dtype)
