"""What commands print and save."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Context

from gapsmooth.errors import DataError

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from gapsmooth.report.summary import Summary

PLOT_FORMATS = (".png", ".svg", ".pdf")
# These change no number. Other files are recorded without their folders, since the page gets shared.
UNRECORDED = ("file", "plot", "report", "completed", "out", "jobs", "json")


def check_outputs(source: Path | None, plot: Path | None = None, report: Path | None = None) -> None:
    """Refuse, before any work, a plot or report that could not be saved."""
    from gapsmooth.data.files import check_destination

    for path, formats in ((plot, PLOT_FORMATS), (report, (".html", ".htm"))):
        if path is not None:
            if path.suffix.lower() not in formats:
                raise DataError(f"Cannot write {path}: its extension must be one of {', '.join(formats)}.")
            check_destination(path, source)


def save_plot(figure: "Figure", path: Path) -> None:
    from gapsmooth.data.files import atomic_path

    with atomic_path(path) as scratch:
        figure.savefig(scratch, format=path.suffix[1:].lower(), dpi=150)


def save_report(
    path: Path,
    source: Path,
    results: "Sequence[tuple[Summary, Figure | None]]",
    method: str,
    seed: int,
    context: Context,
) -> None:
    """The page records the options that were given, so that its numbers can be made again."""
    from gapsmooth.data.files import atomic_path
    from gapsmooth.report.page import render_page

    settings: dict[str, object] = {"Command": f"gapsmooth {context.info_name}", "File": source.name}
    for option in context.command.params:
        value = context.params[option.name]
        if value not in (option.default, None, ()) and option.name not in UNRECORDED:
            values = value if isinstance(value, tuple | list) else [value]
            settings[option.opts[0]] = " ".join(v.name if isinstance(v, Path) else str(v) for v in values)
    page = render_page(
        f"gapsmooth {context.info_name}: {source.name}", results, method, settings | {"--seed": seed}
    )
    with atomic_path(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def records(table: "pd.DataFrame") -> dict[str, Any]:
    """A table for JSON: the names of its row labels, and each row with its labels."""
    labels = table.index.tolist() if table.index.nlevels > 1 else [[label] for label in table.index.tolist()]
    finite = table.replace([float("inf"), float("-inf")], float("nan"))
    rows = finite.astype(object).where(finite.notna(), None).to_dict("records")
    return {
        "label_names": list(table.index.names),
        "rows": [{"labels": list(label)} | row for label, row in zip(labels, rows, strict=True)],
    }


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str, allow_nan=False))
