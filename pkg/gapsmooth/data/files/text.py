"""A text file's characters, separator and records."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import pandas as pd
from pandas.io.common import get_handle

from gapsmooth.data.files.layout import HEAD_ROWS
from gapsmooth.data.files.options import Options, option
from gapsmooth.data.files.source import readable_as
from gapsmooth.errors import DataError

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
QUOTED = r'"[^"]*(?:""[^"]*)*"'


@dataclass
class Text:
    """A decoded file, and its dialect."""

    content: str
    encoding: str
    byte_order_mark: str
    separator: str

    def lines(self) -> Iterator[str]:
        return (match[0] for match in _LINE.finditer(self.content))

    def records(self, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each record, with the line on which it starts."""
        padded = self.separator != " "
        reader = csv.reader(self.lines(), delimiter=self.separator, skipinitialspace=padded, strict=strict)
        line = 1
        try:
            for record in reader:
                yield line, record
                line = reader.line_num + 1
        except csv.Error as error:
            raise DataError(
                f"A quotation mark on line {line} is not closed properly ({error}). Correct it."
            ) from None


def decode(path: Path, options: Options) -> Text:
    encoding = options.encoding or "utf-8"
    remedy = (
        f"Name its encoding: {option('encoding', 'cp1252')} for Windows, or 'utf-16'. If it is not text, "
        "its extension is unknown: save it as CSV or xlsx."
    )
    with readable_as("text"), get_handle(path, "rb", compression="infer", is_text=False) as file:
        raw = file.handle.read()
    try:
        content = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DataError(f"Line {line} is not {encoding} text. {remedy}") from None
    except LookupError:
        raise DataError(f"The encoding {encoding!r} is unknown. {remedy}") from None
    if (position := content.find("\0")) >= 0:
        line = content.count("\n", 0, position) + 1
        raise DataError(f"Line {line} holds a NUL character, so it may not be {encoding} text. {remedy}")
    mark = "\ufeff" * content.startswith("\ufeff")
    text = Text(content.removeprefix(mark), encoding, mark, ",")
    suffixes = {suffix.lower() for suffix in path.suffixes}
    is_tabbed = ".tsv" in suffixes and "\t" in content
    fallback = "," if suffixes & {".csv", ".tsv"} else " "
    text.separator = options.separator or ("\t" if is_tabbed else _sniff(text, options) or fallback)
    if text.separator == fallback == " ":
        _separate_aligned(text, options)
    return text


def _separate_aligned(text: Text, options: Options) -> None:
    """If spaces pad the columns, put tabs between them."""
    lines = pd.Series(list(text.lines())).str.rstrip()
    lines = lines.where(options.wants(lines.index + 1) & (lines.index + 1 >= (options.header_row or 1)), "")
    rows = [line.split() for line in lines]
    if max(line.count(" ") for line in lines) < max(map(len, rows)):
        return
    if len(set(map(len, rows)) - {0}) > 1:
        page = io.StringIO("\n".join(lines))
        cells = pd.read_fwf(
            page, header=None, dtype=str, na_filter=False, skip_blank_lines=False, infer_nrows=len(lines)
        )
        rows = cells.to_numpy().tolist()
    text.content, text.separator = "\n".join(map("\t".join, rows)), "\t"


def _sniff(text: Text, options: Options) -> str | None:
    """The separator that splits the longest run of lines alike. A comma loses a tie: it may mark decimals."""
    first = (options.header_row or 1) - 1
    lines = list(islice(text.lines(), first, first + HEAD_ROWS))

    def longest_run(separator: str) -> int:
        widths = map(len, csv.reader(lines, delimiter=separator, skipinitialspace=True))
        return max((len(list(run)) for width, run in groupby(widths) if width > 1), default=0)

    with readable_as("delimited text", "Look for a quotation mark that is never closed."):
        best = max("\t;|,", key=longest_run)
    return best if longest_run(best) > 1 else None
