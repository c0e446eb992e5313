"""The options that select and derive without editing a file."""

from typing import Annotated

from typer import Option

from neurorl.cli.pairs import Names, pairs_of

Where = Annotated[
    Names, Option(metavar="CONDITION", help="The rows to keep, such as \"phase != 'practice'\".")
]
Column = Annotated[
    Names,
    Option(
        metavar="OURS=THEIRS",
        help="What the file calls a column; an expression such as gain+loss; or nothing, to "
        "ignore it.",
    ),
]


def columns_of(option: str, given: Names) -> dict[str, str | None]:
    """As `pairs_of`, with None for `NAME=`."""
    ignored = [x for x in given or () if x.partition("=")[0].strip() + "=" == x.strip() != "="]
    named = pairs_of(option, [x for x in given or () if x not in ignored])
    return {**named, **{x.partition("=")[0].strip(): None for x in ignored}}


def condition_of(given: Names) -> str | None:
    """Every `--where` must hold."""
    if given and len(given) > 1:
        return " and ".join(f"({x})" for x in given)
    return given[0] if given else None
