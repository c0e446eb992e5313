"""The options for what is written only on request."""

from typing import Annotated

from typer import BadParameter, Option


def _format(name: str | None) -> str | None:
    if name not in (None, "pdf", "svg"):
        raise BadParameter(f"It must be pdf or svg; got {name!r}.")
    return name


Steps = Annotated[bool, Option("--steps", help="Also write steps.csv, which is large.")]
Figures = Annotated[
    str | None,
    Option(metavar="FORMAT", callback=_format, help="Also save each figure: pdf or svg."),
]
