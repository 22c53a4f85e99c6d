"""Turn lines of delimited text into columns of numbers.

The text always ends with a line break, so a scan that stops at one cannot run off its end.
"""

from typing import NamedTuple

import numpy as np

from fastmotif.kernels.compile import I32, U8, inner, kernel

# What to make of a column. A decimal is stored as the bits of a float32, a word as its number.
IGNORED, WHOLE, DECIMAL, WORD = range(4)
NO_FAULT = -1
LARGEST_WHOLE = 2**31 - 1
SAFE_DIGITS = 9  # any number of nine digits fits an int32

TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, PLUS, COMMA, MINUS, POINT, ZERO = b'\t\n\r "#%+,-.0'
SMALL_E, CAPITAL_E = b"eE"


class Columns(NamedTuple):
    """Where `parse_lines` puts what it reads."""

    values: I32  # (wanted column, row)
    words: I32  # a row per distinct word of a column: the column, and where the word starts and stops
    slots: I32  # hash table over `words`, filled with -1; a power of two in size


@inner
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@inner
def _ends_field(byte: int, delimiter: int) -> bool:
    return (byte == delimiter) | _ends_line(byte) | ((byte == TAB) & (delimiter == SPACE))


@inner
def _field(text: U8, at: int, delimiter: int) -> tuple[int, int, int]:
    """The bounds of a field less its padding and quotes, and the place of the byte that ends it."""
    while text[at] == SPACE or (delimiter == SPACE and text[at] == TAB):
        at += 1
    start = at
    if text[at] == QUOTE:
        at += 1
        while text[at] != QUOTE and not _ends_line(text[at]):
            at += 1
    while not _ends_field(text[at], delimiter):
        at += 1
    stop = at
    while stop > start and text[stop - 1] == SPACE:
        stop -= 1
    if stop - start >= 2 and text[start] == QUOTE and text[stop - 1] == QUOTE:
        return start + 1, stop - 1, at
    return start, stop, at


@inner
def _digits(text: U8, at: int, value: float) -> tuple[int, float]:
    """Append a run of digits to `value`."""
    while ZERO <= text[at] <= ZERO + 9:
        value = 10 * value + (text[at] - ZERO)
        at += 1
    return at, value


@inner
def _number(text: U8, start: int, stop: int, whole: bool) -> float:
    """A number in any usual notation; NaN if it is none, or is not certain to be the whole number meant."""
    first = start + (text[start] == MINUS or text[start] == PLUS)
    at, value = _digits(text, first, 0.0)
    digits, decimals, exponent = at - first, 0, 0.0
    if at < stop and (text[at] == POINT or (text[at] == COMMA and not whole)):
        point = at
        at, value = _digits(text, point + 1, value)
        decimals = at - point - 1
    if whole and decimals == 3 and at == stop:
        return np.nan  # 1.000 is one in Britain and a thousand in Germany
    if at + 1 < stop and (text[at] == SMALL_E or text[at] == CAPITAL_E):
        mark = at
        at, exponent = _digits(text, mark + 1 + (text[mark + 1] == MINUS or text[mark + 1] == PLUS), 0.0)
        exponent = -exponent if text[mark + 1] == MINUS else exponent
        # R writes 1.2e+07 only where that is exact and shorter. Excel's 1.23E+08 and awk's
        # 1.23457e+08 have lost digits.
        if whole and 0 < decimals < exponent and (text[mark] == CAPITAL_E or stop - first > exponent):
            return np.nan
    if digits + decimals == 0 or at + (not whole and text[at] == PERCENT) != stop:
        return np.nan
    scale = exponent - decimals
    value = value * 10.0**scale if scale >= 0 else value / 10.0**-scale
    return float(-value if text[start] == MINUS else value)


@inner
def _same(text: U8, start: int, stop: int, other_start: int, other_stop: int) -> bool:
    same = stop - start == other_stop - other_start
    while same and start < stop:
        same = text[start] == text[other_start]
        start, other_start = start + 1, other_start + 1
    return same


@inner
def _word(text: U8, start: int, stop: int, column: int, words: I32, slots: I32) -> int:
    """The slot that holds a word, or is free for it."""
    slot = column
    for at in range(start, stop):
        slot = (slot ^ text[at]) * 0x100000001B3  # FNV-1a
    while True:
        slot &= len(slots) - 1
        word = slots[slot]
        if word < 0 or (
            words[word, 0] == column and _same(text, start, stop, words[word, 1], words[word, 2])
        ):
            return slot
        slot += 1


@kernel
def parse_lines(
    text: U8, at: int, delimiter: int, kinds: U8, into: Columns
) -> tuple[int, int, int, int, int]:
    """Parse lines from `at` until the text ends, `into` is full, or a line does not fit `kinds`.

    Blank lines and # comments are passed over. A space as the delimiter stands for any run of blanks.
    Returns where it stopped, how many lines, rows and words it read, and NO_FAULT or the column at
    fault; `len(kinds)` means that the line has too few or too many.
    """
    values, words, slots = into
    decimals = values.view(np.float32)
    lines = rows = known = 0
    while at < len(text) and rows < values.shape[1] and known + len(kinds) <= len(words):
        line, wanted = at, 0
        if text[at] == HASH:
            while not _ends_line(text[at]):
                at += 1
        while text[at] == delimiter or text[at] == SPACE:
            at += 1
        if not _ends_line(text[at]):
            at = line - 1
            for column in range(len(kinds)):
                if column and _ends_line(text[at]):
                    return line, lines, rows, known, len(kinds)
                kind, start = kinds[column], at + 1
                if kind == WHOLE:
                    at, whole = start, 0
                    while np.uint8(text[np.uint64(at)] - ZERO) <= 9:
                        whole = 10 * whole + (text[np.uint64(at)] - ZERO)
                        at += 1
                    if not (0 < at - start <= SAFE_DIGITS and _ends_field(text[at], delimiter)):
                        start, stop, at = _field(text, start, delimiter)
                        number = _number(text, start, stop, True)
                        if not (0 <= number <= LARGEST_WHOLE and number == np.floor(number)):
                            return line, lines, rows, known, column
                        whole = int(number)
                    values[wanted, rows] = whole
                else:
                    start, stop, at = _field(text, start, delimiter)
                    if kind == DECIMAL:
                        decimals[wanted, rows] = _number(text, start, stop, False)
                    elif kind == WORD:
                        slot = _word(text, start, stop, column, words, slots)
                        if slots[slot] < 0:
                            slots[slot] = known
                            words[known, 0], words[known, 1], words[known, 2] = column, start, stop
                            known += 1
                        values[wanted, rows] = slots[slot]
                wanted += kind != IGNORED
            while text[at] == delimiter or text[at] == SPACE or text[at] == TAB:
                at += 1
            if not _ends_line(text[at]):
                return line, lines, rows, known, len(kinds)
            rows += 1
        at += 1 + (text[at] == CR and at + 1 < len(text) and text[at + 1] == LF)
        lines += 1
    return at, lines, rows, known, NO_FAULT
