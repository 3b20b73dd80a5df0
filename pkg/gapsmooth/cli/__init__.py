"""The command line. Commands import the numeric libraries only when they run, so that --help is instant."""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence
from io import TextIOWrapper
from typing import Any

import typer

from gapsmooth.cli.curve import curve
from gapsmooth.cli.demo import demo
from gapsmooth.cli.estimate import estimate
from gapsmooth.cli.impute import impute
from gapsmooth.cli.r_check import r_check
from gapsmooth.cli.release import release
from gapsmooth.cli.study import study
from gapsmooth.errors import DataError, collect_cautions

app = typer.Typer(
    help="Survey estimates and regression curves from incomplete data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo)
app.command()(estimate)
app.command()(release)
app.command()(r_check)
app.command()(curve)
app.command()(impute)
app.command()(study)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: with 2, and a message alone, if the input needs mending."""
    # Otherwise Python ends by sweeping every object of the numeric libraries, a fifth of a small run.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    group = typer.main.get_command(app)
    arguments = _with_repeated_flags(list(sys.argv[1:] if arguments is None else arguments), group)
    with warnings.catch_warnings(), collect_cautions():
        warnings.showwarning = lambda message, *_, **__: print(f"Warning: {message}", file=sys.stderr)
        try:
            group.main(arguments, prog_name="gapsmooth")
        except DataError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)


def _with_repeated_flags(arguments: list[str], group: Any) -> list[str]:
    """`--x a b` as `--x a --x b`, the only form of a list that the parser takes."""
    command = group.commands.get(arguments[0]) if arguments else None
    lists = {
        flag for option in (command.params if command else ()) if option.multiple for flag in option.opts
    }
    expanded: list[str] = []
    flag = ""
    for argument in arguments:
        if argument.startswith("--"):
            flag = argument.partition("=")[0]
        elif flag in lists and expanded[-1] != flag:
            expanded.append(flag)
        expanded.append(argument)
    return expanded
