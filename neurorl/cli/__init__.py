"""The command line. Each module in `commands` holds one function, named after it.

Commands import the library inside their bodies, so that `--help` is quick.
"""

import gc
import importlib
import logging
import pkgutil
import sys
import warnings

import typer

import neurorl
from neurorl.cli import commands
from neurorl.cli.interrupts import prompt_interrupts


def make_app() -> typer.Typer:
    app = typer.Typer(
        help=neurorl.__doc__,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    for entry in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{entry.name}")
        app.command()(getattr(module, entry.name))
    return app


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("neurorl")
    log.addHandler(screen := logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings(), prompt_interrupts():
            warnings.showwarning = lambda message, *_, **__: log.warning("Warning: %s", message)
            make_app()(arguments, prog_name="neurorl")
    except (ValueError, OSError, ModuleNotFoundError, MemoryError) as error:
        cause = "There is not enough memory. " if isinstance(error, MemoryError) else ""
        print(f"Error: {cause}{error}", file=sys.stderr)
        sys.exit(1)
    finally:
        log.removeHandler(screen)


def run() -> None:
    """`main` as a whole process, which need not keep searching its libraries for garbage."""
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # not all can print an α
    try:
        main()
    finally:
        gc.freeze()
