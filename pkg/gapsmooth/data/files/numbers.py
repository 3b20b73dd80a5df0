"""Numbers as people write them: decimal commas, grouped thousands, currency and percent signs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapsmooth.data.detection import LIMIT_SIGN

_GROUPING = r" \x{00a0}\x{202f}\x{2009}'’"
LIKE_A_NUMBER = r"^\W*\d"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def all_match(text: pa.Array, pattern: str) -> bool:
    """Whether every value that is present matches. Most columns fail in their first rows."""
    return all(matches(part.drop_null(), pattern).all() for part in (text[:200], text))


def may_be_names(text: pa.Array) -> bool:
    """A quick test for a leading zero, or more digits than a float keeps."""
    length = pc.binary_length(text)
    padded = pc.and_(pc.starts_with(text, "0"), pc.greater(length, 1))
    return bool(matches(text.filter(pc.or_(padded, pc.greater(length, 15))), "^[0-9]+$").any())


def unsigned(text: pa.Array) -> pa.Array:
    """Without the sign of a detection limit."""
    return pc.replace_substring_regex(text, LIMIT_SIGN, "")


def plain_numbers(text: pa.Array, mark: str) -> np.ndarray | None:
    """The quick way, for numbers that have at most a sign, a decimal mark and an exponent."""
    try:
        for part in (text[:200], text):
            if mark == ",":
                part = pc.replace_substring(pc.replace_substring(part, ".", " "), ",", ".")
            values = pc.cast(part, pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(values)


def written_numbers(text: pa.Array, mark: str) -> np.ndarray:
    """Each text as a number under this decimal mark; NaN where it is none."""
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    symbols = pc.unique(pc.extract_regex(text, r"(?P<currency>\p{Sc})").flatten()[0].drop_null())
    if len(symbols):
        symbol = rf"\x{{{ord(symbols[0].as_py()):x}}}"
        text = pc.replace_substring_regex(text, rf"^(-?){symbol}\pZ?|\pZ?{symbol}$", r"\1")
    # 12% beside 0.12 is on another scale, so the sign is dropped only where it is the rule.
    if is_percent(text):
        bare = pc.replace_substring_regex(text, r"\pZ?%$", "")
        text = pc.if_else(pc.ends_with(text, "%"), bare, None)
    group = f"[{'.,'.replace(mark, '')}{_GROUPING}]"
    whole = rf"([0-9]+|[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+)"
    pattern = rf"^[-+]?(({whole}([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))$"
    valid = pc.if_else(pc.match_substring_regex(text, pattern), text, None)
    plain = pc.replace_substring(pc.replace_substring_regex(valid, group, ""), mark, ".")
    return np.asarray(pc.cast(plain, pa.float64()))


def is_percent(text: pa.Array) -> bool:
    return bool((pc.mean(pc.ends_with(text, "%")).as_py() or 0) > 0.5)


def numbers_under(text: pa.Array, mark: str) -> np.ndarray:
    values = plain_numbers(text, mark)
    if values is None:
        encoded = text.dictionary_encode()
        levels = np.append(written_numbers(encoded.dictionary, mark), np.nan)
        values = levels[encoded.indices.fill_null(-1).to_numpy()]
    return values


def first_marked(text: pa.Array) -> tuple[int, str]:
    """A row whose number needs a decimal mark, and the marks that can read it, if there is one.

    A row that settles the mark (12,5) comes before one that does not (1,234).
    """
    found = -1, ""
    for part in (text[:200], text):
        rows = np.flatnonzero(pc.or_(*(pc.match_substring(part, mark) for mark in ".,")).fill_null(False))
        point, comma = (~np.isnan(numbers_under(unsigned(part.take(rows)), mark)) for mark in ".,")
        mark, settled = (".", point & ~comma) if point.sum() >= comma.sum() else (",", comma & ~point)
        if settled.any():
            return int(rows[settled.argmax()]), mark
        if point.any():
            found = int(rows[point.argmax()]), ".,"
    return found
