"""`to_r` and `from_r`."""

from typing import Any

import numpy as np
import pandas as pd

from gapsmooth.data.frames import as_frame, is_frame
from gapsmooth.errors import DataError, caution
from gapsmooth.estimands.design import Design
from gapsmooth.multiple.imputations import Imputations
from gapsmooth.r import session
from gapsmooth.r.designs_in import build_design
from gapsmooth.r.designs_out import REPEATED_CALIBRATION, describe_design, has_lonely_strata
from gapsmooth.r.frames import build_frame, describe_frame
from gapsmooth.r.imputations import build_imputations, describe_imputations

NO_DESIGN_IN_MIDS = (
    "A mids holds no sample design, so with() would ignore the weights. For survey and mitools, use "
    "to_r(imputations.designs())."
)


def to_r(obj: Any) -> Any:
    """A frame as a data.frame, a `Design` as survey's, or `Imputations` as a mids: an rpy2 object.

    A list of designs, such as `imputations.designs()`, becomes a svyimputationList for mitools.
    """
    if isinstance(obj, Design):
        made = _design(obj)
    elif isinstance(obj, Imputations):
        if obj.design is not None:
            caution(NO_DESIGN_IN_MIDS)
        made = session.call("build_mids", keep=True, parts=describe_imputations(obj))
    elif is_frame(obj):
        frame = obj if isinstance(obj, pd.DataFrame) else as_frame(obj)
        made = session.call("build_frame", keep=True, parts=describe_frame(frame))
    elif isinstance(obj, list) and obj and all(isinstance(part, Design) for part in obj):
        made = session.call("imputed_designs", keep=True, designs=[_design(part) for part in obj])
    else:
        raise DataError(
            f"Cannot carry a {type(obj).__name__} to R. Give a frame, a Design, Imputations or a list of "
            "designs; for a result, its to_frame(), and for an imputed fit, its completed()."
        )
    from gapsmooth.r.values import for_users

    return for_users(made)


def from_r(obj: Any) -> Any:
    """A data.frame as a frame, a svydesign or svrepdesign as a `Design`, or a mids as `Imputations`."""
    session.start()
    from gapsmooth.r.values import is_r_object

    if not is_r_object(obj):
        raise DataError(
            f"Expected an R object from rpy2, such as robjects.r['design']; got {type(obj).__name__}."
        )
    ((kind, parts),) = session.call("describe_object", x=obj).items()
    return {"frame": build_frame, "design": build_design, "imputations": build_imputations}[kind](parts)


def _design(design: Design) -> Any:
    frame = describe_frame(design.frame)
    made = session.call("build_design", keep=True, parts=describe_design(design), frame=frame, df=design.df)
    found = session.call("design_settings", design=made)
    if not np.allclose(found["weights"], design.weights, rtol=1e-8, atol=0):
        raise DataError(
            "survey's calibrate() does not reach this design's weights. Carry over as_replicates() instead."
        )
    if has_lonely_strata(design) and found["lonely"] != [design.lonely_psu]:
        caution(
            "R keeps the rule for lone PSUs as an option. Run options(survey.lonely.psu = "
            f"'{design.lonely_psu}')."
        )
    if design.replicates is None:
        if len(design.calibrations) > 1:
            caution(REPEATED_CALIBRATION)
        if design.df != found["df"].item():
            caution(
                f"A svydesign cannot hold this design's degrees of freedom. Pass df = {design.df:g} in R."
            )
    return made
