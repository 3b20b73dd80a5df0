"""`gapsmooth release`: the tables, files and report of a survey, from one plan."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gapsmooth.cli import options
from gapsmooth.errors import DataError


def release(
    plan: Annotated[
        Path, Argument(help="Names the file, design, items, rules and tables.", metavar="PLAN.toml")
    ],
    out: Annotated[
        Path | None, Option(help="The folder to make, whole or not at all.", metavar="FOLDER")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace an earlier release in that folder.")] = False,
    check: Annotated[bool, Option("--check", help="Check the plan against the file, and stop.")] = False,
    jobs: options.Jobs = None,
) -> None:
    """Impute a survey's items jointly, and write its tables, completed files and report."""
    from gapsmooth.cli.release.making import check_plan, make_release

    if check:
        print(check_plan(plan))
    elif out is None:
        raise DataError("Name the folder to make with --out, or give --check.")
    else:
        print(make_release(plan, out, replace, jobs))
