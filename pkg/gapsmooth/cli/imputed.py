"""The sections of a report that show imputations."""

from typing import TYPE_CHECKING

import gapsmooth as gs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gapsmooth.report.summary import Summary


def imputation_checks(imputations: "gs.Imputations | None") -> "list[tuple[Summary, Figure]]":
    """The imputed values beside the observed ones, and the chains that drew them."""
    from gapsmooth.report.summary import Summary, Table

    if imputations is None or not imputations.cells:
        return []
    values = {
        "Look for": "Imputed values that are implausible. They may rightly differ from the observed ones."
    }
    table = Table("Imputed columns", imputations.summary())
    chains = {"Look for": "A common trend, or chains that stay apart. If you see either, raise --sweeps."}
    return [
        (Summary("Imputed values", values, [table]), imputations.plot()),
        (Summary("Chains of the imputer", chains), imputations.plot_convergence()),
    ]
