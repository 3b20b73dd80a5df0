"""One self-contained HTML page for a set of results."""

import base64
import io
import platform
from collections.abc import Iterable, Mapping
from importlib import metadata

import jinja2
from matplotlib.figure import Figure

from gapsmooth.errors import cautions_so_far
from gapsmooth.report.summary import Summary

LIBRARIES = ("gapsmooth", "numpy", "scipy", "pandas", "numba", "scikit-learn", "statsmodels")


def render_page(
    title: str, results: Iterable[tuple[Summary, Figure | None]], method: str, settings: Mapping[str, object]
) -> str:
    """Each result's tables and plots, then the method, the settings and the versions. It loads nothing."""
    loader = jinja2.PackageLoader("gapsmooth.report", "")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("page.html")
    drawn = [(summary, figure and _png(figure)) for summary, figure in results]
    shown = {message for summary, _ in drawn for message in summary.cautions}
    return template.render(
        title=title,
        cautions=[message for message in cautions_so_far() if message not in shown],
        results=drawn,
        method=method,
        settings=settings,
        versions=versions(),
    )


def versions() -> dict[str, str]:
    return {"Python": platform.python_version()} | {name: metadata.version(name) for name in LIBRARIES}


def _png(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return base64.b64encode(image.getvalue()).decode()
