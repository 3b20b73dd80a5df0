"""`load`: a checkpoint's results, without running anything."""

from os import PathLike

from gapsmooth.errors import DataError
from gapsmooth.studies.auditing.results import Audit
from gapsmooth.studies.checkpoint import read_checkpoint
from gapsmooth.studies.choosing import chosen
from gapsmooth.studies.results import Study
from gapsmooth.studies.trial import BASELINE


def load(checkpoint: str | PathLike[str], scenarios: str | list[str] | None = None) -> Study | Audit:
    """Read the results saved in a checkpoint, finished or not, and leave the file as it is.

    No method is run, so the numbers are those of the version that wrote the file.

    Parameters
    ----------
    scenarios
        Names, or patterns such as "Y1-*", to read only those.

    Returns
    -------
    Study or Audit
        The latter if all that is read comes from `audit`.

    Examples
    --------
    >>> gs.studies.load("study.jsonl").to_frame()
    """
    seed, saved = read_checkpoint(checkpoint)
    if all(method == BASELINE for _, method, _ in saved):
        raise DataError(f"{checkpoint} holds no finished replicate yet. Run the study to add some.")
    labels = dict.fromkeys(label for label, _, _ in saved)
    labels = labels if scenarios is None else chosen("scenario", labels, scenarios)
    methods = dict.fromkeys([BASELINE, *(method for _, method, _ in saved)])
    # Workers finish in any order, and the tables are in the order of the study.
    replicates = sorted({replicate for _, _, replicate in saved})
    keys = ((label, method, replicate) for label in labels for method in methods for replicate in replicates)
    records = [saved[key] for key in keys if key in saved]
    study = Study(records, seed)
    return Audit(study) if all("traits" in record for record in records) else study
