"""Select rows and compute columns with pandas' expressions, held to arithmetic on columns."""

import ast
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from neurorl._checks import counted, listing, rows_of, source_of, suggestion
from neurorl.io.names import IGNORED, Columns, fold
from neurorl.io.understood import say, warn

_FUNCTIONS = ("abs", "ceil", "exp", "floor", "log", "log10", "sqrt")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|`[^`]+`|[&|]|\b[^\W\d]\w*(\.\w+)+(?![\w(])|\breturn\b""")
_LONGEST = 2000  # characters
_ALLOWED = (
    "An expression holds columns, numbers, 'text', + - * / // % **, comparisons, in, and, or, not, "
    f"COLUMN.isna(), COLUMN.notna() and {listing(_FUNCTIONS)}. Put `backticks` around a column's "
    "name if it has spaces or signs."
)


class _Expression:
    """An expression that was checked node by node, and written out again for `pandas.eval`."""

    def __init__(self, text: str, columns: Mapping[str, pd.Series]) -> None:
        self.columns = columns
        self.quoted: dict[str, str] = {}
        self.used: dict[str, pd.Series] = {}
        self.needed: list[pd.Series] = []  # where one of these is empty, so is the result
        self.absent: list[str] = []  # a sentence for each label that its column never holds
        try:
            if len(text) > _LONGEST:
                raise SyntaxError
            self.tree = ast.parse(_TOKEN.sub(self._plain, text).strip(), mode="eval").body
        except SyntaxError:
            raise ValueError(
                f"It is no expression (a test of equality is ==). {_ALLOWED}"
            ) from None

    def _plain(self, token: re.Match[str]) -> str:
        # `return` is a usual column, and a keyword. PsychoPy's and R's names have dots.
        is_dotted = token[1] and fold(token[0]) in map(fold, self.columns)
        if is_dotted or token[0] == "return" or token[0].startswith("`"):
            self.quoted[name := f"_quoted_{len(self.quoted)}"] = token[0].strip("`")
            return name
        return {"&": " and ", "|": " or "}.get(token[0], token[0])

    def run(self, code: str) -> Any:
        try:
            with np.errstate(all="ignore"):
                return pd.eval(code, engine="python", local_dict=self.used, global_dict={})
        except (TypeError, ArithmeticError, NotImplementedError, AttributeError) as error:
            raise ValueError(f"pandas cannot compute it: {error}.") from error

    def column(self, node: ast.Name) -> pd.Series:
        name = self.quoted.get(node.id, node.id)
        matches = [x for x in self.columns if x == name]
        if not (matches := matches or [x for x in self.columns if fold(x) == fold(name)]):
            raise ValueError(
                f"There is no column {name!r}.{suggestion(name, self.columns)} The columns are: "
                f"{listing(self.columns, 30)}. Text goes in 'quotes'."
            )
        return self.columns[matches[0]]

    def _variable(self, node: ast.Name) -> str:
        self.used[name := f"column{len(self.used)}"] = self.column(node)
        return name

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Name():
                self.needed.append(self.column(node))
                return self._variable(node)
            case ast.Constant(value=str() | int() | float() as constant):
                return repr(constant)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=x):
                return f"({'-' if isinstance(sign, ast.USub) else ''}{self.number(x)})"
            case ast.BinOp(left=a, op=ast.Add(), right=b) if self.is_text(a) and self.is_text(b):
                return f"({self.value(a)} + {self.value(b)})"
            case ast.BinOp(left=a, op=op, right=b) if isinstance(op, _ARITHMETIC):
                parts = ast.Name(self.number(a)), op, ast.Name(self.number(b))
                return f"({ast.unparse(ast.BinOp(*parts))})"
            case ast.Call(func=ast.Name(id=name), args=[x], keywords=[]) if name in _FUNCTIONS:
                return f"{name}({self.number(x)})"
        return self._test(node)

    def number(self, node: ast.expr) -> str:
        """As a float, so that True + True is 2 and no power runs for ever."""
        if self.is_text(node):
            where = ""
            if isinstance(node, ast.Name):
                cells = self.column(node)
                text = cells.notna() & pd.to_numeric(cells, errors="coerce").isna()
                where = f", as in {rows_of(cells, text)}" if text.any() else ""
            raise ValueError(f"{ast.unparse(node)} is text{where}, where a number is needed.")
        return f"({self.value(node)} * 1.0)"

    def is_text(self, node: ast.expr) -> bool:
        match node:
            case ast.Name():
                return not pd.api.types.is_numeric_dtype(self.column(node))
            case ast.BinOp(left=first):
                return self.is_text(first)
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    def truth(self, node: ast.expr) -> str:
        """A column of 0s and 1s is a condition too."""
        return f"(abs({self.number(node)}) > 0)"

    def _test(self, node: ast.expr) -> str:
        match node:
            case ast.BoolOp(op=op, values=parts):
                word = " and " if isinstance(op, ast.And) else " or "
                return f"({word.join(map(self.truth, parts))})"
            case ast.UnaryOp(op=ast.Not() | ast.Invert(), operand=x):
                return f"({self.number(x)} == 0)"
            case ast.Call(
                func=ast.Attribute(value=ast.Name() as x, attr="isna" | "notna" as test),
                args=[],
                keywords=[],
            ):
                name = self._variable(x)
                self.used[name] = getattr(self.used[name], test)()
                return name
            case ast.Compare(left=first, ops=ops, comparators=rest):
                tests = map(self._comparison, [first, *rest], ops, rest)
                return f"({' and '.join(tests)})"
        raise ValueError(f"{ast.unparse(node)} is not allowed. {_ALLOWED}")

    def _comparison(self, a: ast.expr, op: ast.cmpop, b: ast.expr) -> str:
        if isinstance(b, ast.List | ast.Tuple) and b.elts:
            if isinstance(op, ast.In | ast.Eq):
                return f"({' or '.join(self._comparison(a, ast.Eq(), x) for x in b.elts)})"
            if isinstance(op, ast.NotIn | ast.NotEq):
                return f"({' and '.join(self._comparison(a, ast.NotEq(), x) for x in b.elts)})"
        if isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot):
            raise ValueError(f"`in` takes a list, such as [1, 2], and `is` is ==. {_ALLOWED}")
        if self.is_text(a) != self.is_text(b):
            raise ValueError(
                f"{ast.unparse(a)} and {ast.unparse(b)} cannot be compared, since only one is "
                "text. Put quotes around text, and none around numbers."
            )
        for x, y in [(a, b), (b, a)] if isinstance(op, ast.Eq | ast.NotEq) else []:
            if isinstance(x, ast.Name) and isinstance(y, ast.Constant) and self.is_text(y):
                self._check_spelling(self.column(x), str(y.value))
        return ast.unparse(ast.Compare(ast.Name(self.value(a)), [op], [ast.Name(self.value(b))]))

    def _check_spelling(self, cells: pd.Series, label: str) -> None:
        """A label that is nearly in the column would keep or drop the wrong rows in silence."""
        labels = cells.dropna().unique()
        if twins := [x for x in labels if x != label and fold(x) == fold(label)]:
            raise ValueError(
                f"Column {cells.name!r} spells {label!r} as {twins[0]!r} in "
                f"{rows_of(cells, cells == twins[0])}. Use one spelling."
            )
        if label not in set(labels):
            self.absent.append(f"No {cells.name} is {label!r}.{suggestion(label, labels)}")


def computed(text: str, columns: Mapping[str, pd.Series], index: pd.Index) -> pd.Series:
    """The expression's value in each row. It is empty where a cell that it needs is."""
    expression = _Expression(text, columns)
    values = pd.Series(expression.run(expression.value(expression.tree)), index)
    values = values.astype(int) if values.dtype.kind == "b" else values
    if expression.absent:
        warn(" ".join(expression.absent))
    for column in expression.needed:
        values = values.where(column.notna().to_numpy())
    return values


def selected(table: pd.DataFrame, where: str | None, columns: Columns) -> pd.DataFrame:
    """The rows that meet the condition, in which a column goes by our name or the file's."""
    if not where:
        return table
    names = {x: ours for ours, x in columns.items() if x and ours in table}
    names |= {x: IGNORED.format(x) for x in columns if IGNORED.format(x) in table}
    names |= {str(name): name for name in table}
    try:
        expression = _Expression(where, {x: table[ours] for x, ours in names.items()})
        keep = pd.Series(expression.run(expression.truth(expression.tree)), table.index)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{source_of(table)}In the condition {where!r}: {error}") from error
    absent = " ".join(expression.absent)
    if not keep.any():
        raise ValueError(
            f"{source_of(table)}No row meets the condition {where!r}. {absent}".strip()
        )
    if absent:
        warn(absent)
    say(f"Left out: {counted(int((~keep).sum()), 'row')} of {len(table):,}, which fail {where}.")
    return table[keep.to_numpy()]
