"""`gapsmooth study`: run the audit or a built-in simulation study, or show a saved one."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gapsmooth as gs
from gapsmooth.cli import options
from gapsmooth.cli.outputs import check_outputs, print_json, records, save_plot
from gapsmooth.errors import DataError
from gapsmooth.studies.builtin.catalogue import PLANS, find_plan, run
from gapsmooth.studies.choosing import chosen

if TYPE_CHECKING:
    from gapsmooth.studies import Audit, Study

DATA_HELP = (
    "The folder of apipop.csv and swissmunicipalities.csv: the tables of those names in R's survey and "
    "sampling packages, saved by write.csv."
)
CHOICE_HELP = "Run only these: names, or patterns such as 'Y1-*'."
NAME_HELP = f"One of audit, {', '.join(PLANS)}; or a checkpoint file, to show its results."
ONLY_HELP = "Audit only these levels of a trait: TRAIT=LEVEL, or several levels joined by commas."


def study(
    name: Annotated[str, typer.Argument(metavar="NAME", help=NAME_HELP)],
    replicates: Annotated[
        int | None, typer.Option(help="Replicates of each scenario; by default the study's own number.")
    ] = None,
    scenario: Annotated[list[str] | None, typer.Option(help=CHOICE_HELP)] = None,
    method: Annotated[list[str] | None, typer.Option(help="Run only these methods, named likewise.")] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(help="Keep finished replicates in this file, and resume from it.")
    ] = None,
    jobs: Annotated[int | None, typer.Option(help="Worker processes; by default one for each core.")] = None,
    seed: Annotated[int, typer.Option(help="The seed of the replicates.")] = 0,
    data: Annotated[Path | None, typer.Option(envvar="GAPSMOOTH_DATA", help=DATA_HELP)] = None,
    only: Annotated[list[str] | None, typer.Option(help=ONLY_HELP, metavar="TRAIT=LEVEL...")] = None,
    draw: Annotated[
        int | None, typer.Option(help="Print this draw of the audit, and rerun it alone.")
    ] = None,
    pairs: Annotated[
        str | None, typer.Option(help="Plot the audit's pairs of levels in this route.", metavar="ROUTE")
    ] = None,
    plot: options.Plot = None,
    as_json: options.Json = False,
    list_choices: Annotated[bool, typer.Option("--list", help="Show what can be chosen.")] = False,
) -> None:
    """Run the audit, or a built-in simulation study with published figures beside ours."""
    is_saved = name not in ("audit", *PLANS) and Path(name).expanduser().is_file()
    if list_choices:
        _list(name)
        return
    check_outputs(Path(name) if is_saved else checkpoint, plot)
    if pairs is not None and plot is None:
        raise DataError("--pairs chooses what is plotted. Name the picture with --plot.")
    running: dict[str, Any] = {"checkpoint": checkpoint, "random_state": seed, "n_jobs": jobs}
    result: Study | Audit
    if is_saved:
        _refuse(
            "a saved study", replicates=replicates, method=method, checkpoint=checkpoint, only=only, draw=draw
        )
        result = gs.studies.load(name, _names(scenario))
    elif name == "audit":
        from gapsmooth.studies.auditing.running import DRAWS
        from gapsmooth.studies.auditing.traits import read_restriction

        _refuse("the audit", scenario=scenario)
        traits, methods = read_traits(only or []), chosen("method", _audited(), _names(method) or "default")
        if pairs is not None:
            read_restriction({"route": pairs})
        if draw is not None:
            _refuse("one draw", replicates=replicates, checkpoint=checkpoint, plot=plot, json=as_json or None)
            problem = gs.studies.audit_draw(draw, only=traits, random_state=seed)
            print(problem, end="\n\n", flush=True)
            print(problem.run(methods).to_string())
            return
        result = gs.studies.audit(
            methods, DRAWS if replicates is None else replicates, only=traits, **running
        )
    else:
        find_plan(name)
        _refuse(f"the study {name}", only=only, draw=draw, pairs=pairs)
        result = run(
            name, replicates, scenarios=_names(scenario), methods=_names(method), data=data, **running
        )
    if isinstance(result, gs.studies.Study):
        _refuse("this study", pairs=pairs)
    # A long study should not lose its plot to a closed pipe, nor its table to a full disk.
    try:
        if as_json:
            print_json(_document(name, result))
        else:
            print(result if sys.stdout.isatty() else result.to_markdown())
    finally:
        if plot is not None:
            save_plot(result.plot(pairs), plot)


def _audited() -> dict[str, Any]:
    return {"default": None, "forest": gs.Forest()}


def _refuse(subject: str, **given: object) -> None:
    for option, value in given.items():
        if value is not None:
            raise DataError(f"--{option} does not apply to {subject}. Leave it out.")


def _names(given: list[str] | None) -> list[str] | None:
    return [name.strip() for entry in given for name in entry.split(",")] if given else None


def read_traits(given: list[str]) -> dict[str, list[str]]:
    traits: dict[str, list[str]] = {}
    for entry in given:
        trait, equals, levels = entry.partition("=")
        if not equals:
            raise DataError(f"--only {entry!r} has no '='. Write TRAIT=LEVEL, in quotes if it has spaces.")
        traits.setdefault(trait.strip(), []).extend(_names([levels]) or [])
    return traits


def _list(name: str) -> None:
    if name == "audit":
        from gapsmooth.studies.auditing.traits import LEVELS

        print(*(f"{trait}: {', '.join(levels)}" for trait, levels in LEVELS.items()), sep="\n")
        print("Methods: default\nMethods run only when named: forest")
        return
    plan = find_plan(name)
    print(f"{plan.title}: {plan.replicates:,} replicates")
    print(f"Scenarios: {', '.join(plan.scenarios)}\nMethods: {', '.join(plan.methods)}")
    if others := [method for method in plan.optional if method not in plan.methods]:
        print(f"Methods run only when named: {', '.join(others)}")


def _document(name: str, result: "Study | Audit") -> dict[str, Any]:
    from importlib.metadata import version

    document = {
        "study": name,
        "title": result.title,
        "seed": result.random_state,
        "version": version("gapsmooth"),
        "results": records(result.to_frame()),
    }
    if isinstance(result, gs.studies.Audit):
        return document | {
            "pairs": records(result.pairs()),
            "failures": records(result.failures.set_index(["method", "route"])),
            "passed": result.passed.to_dict(),
        }
    return document | {
        "overview": None if result.overview is None else records(result.overview),
        "failures": records(result.failures.set_index(["scenario", "method"])),
    }
