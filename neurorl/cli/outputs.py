"""The options for what `fit` and `demo` write only on request."""

from typing import Annotated

from typer import Option

Steps = Annotated[bool, Option("--steps", help="Also write steps.csv, which is large.")]
Figures = Annotated[str | None, Option(metavar="FORMAT", help="Also save each figure: pdf or svg.")]
