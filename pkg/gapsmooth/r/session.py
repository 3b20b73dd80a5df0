"""R inside this process. Nothing here may import numpy before R is loaded: see `start`."""

import os
import re
import sys
import threading
from functools import cache
from importlib.resources import files
from typing import Any

from gapsmooth.errors import DataError
from gapsmooth.r.installation import Installation, RSetupError, find_r


def start() -> None:
    """Load R into this process, as `to_r` and `from_r` do when first called.

    Call it before importing numpy or pandas if R comes from conda-forge and Python does not, so that
    both use R's C++ library.
    """
    if threading.current_thread() is not threading.main_thread():
        raise RSetupError("R runs in the main thread only. Call to_r and from_r from there.")
    _loaded()


@cache
def _loaded() -> tuple[Installation, Any]:
    """The installation, and a private R environment that holds the functions in scripts/."""
    found = find_r()
    os.environ["R_HOME"] = str(found.home)
    if sys.platform == "linux":
        # This mode binds to the R that was found, not to the one that rpy2 was built against.
        os.environ.setdefault("RPY2_CFFI_MODE", "ABI")
    try:
        from rpy2 import rinterface

        rinterface.initr()
    except (OSError, ImportError, AttributeError, RuntimeError) as error:
        raise found.load_failure(str(found), error) from None
    functions = rinterface.evalr("new.env(parent = asNamespace('stats'))")
    for script in (files("gapsmooth.r") / "scripts").iterdir():
        # Editors and file managers leave backups and hidden files about.
        if re.fullmatch(r"\w+\.R", script.name):
            rinterface.baseenv["eval"](rinterface.parse(script.read_text(encoding="utf-8")), functions)
    return found, functions


def call(function: str, *, keep: bool = False, **arguments: Any) -> Any:
    """Run one of our R functions on these values. With `keep`, the result stays an R object."""
    start()
    from gapsmooth.r.values import from_sexp, to_sexp

    found, functions = _loaded()
    status, result = functions["guarded"](functions[function], to_sexp(arguments))
    if status[0] == "done":
        return result if keep else from_sexp(result)
    if status[0] == "missing":
        raise found.missing_package(result[0])
    if status[0] == "broken":
        raise found.load_failure(f"The R package {result[0]}", result[1])
    raise DataError(result[0] if status[0] == "refused" else f"R stopped with: {result[0]}")
