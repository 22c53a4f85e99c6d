"""Turn lines of delimited text into columns of numbers.

The text ends with a line break, so a scan that stops at one cannot run off its end. After that
come SLACK more bytes, so that it can be read 8 or 64 bytes at a time.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fastmotif.kernels.compile import I32, U8, U64, inner, kernel
from fastmotif.kernels.machine import float_bits, lowest_bit

# What to make of a column. A decimal is stored as the bits of a float32, a word as its number.
IGNORED, WHOLE, DECIMAL, WORD = range(4)
NO_FAULT = -1
LARGEST_WHOLE = 2**31 - 1
SLACK = 64
SLOTS = 1 << 13  # a batch ends when half are taken by distinct words

TAB, LF, CR, SPACE, QUOTE, HASH, PERCENT, PLUS, COMMA, MINUS, POINT, ZERO = b'\t\n\r "#%+,-.0'
SMALL_E, CAPITAL_E = b"eE"
POWERS_OF_TEN = 10.0 ** np.arange(64)
EACH_BYTE = 0x0101010101010101
MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # from SplitMix64


class Layout(NamedTuple):
    kinds: U8  # of each column
    delimiter: int  # a space stands for any run of blanks
    ragged: bool  # whether a line may have more columns, or lack its last words


class Batch(NamedTuple):
    """Where `parse_lines` puts what it reads."""

    values: I32  # (column that is not ignored, row)
    words: I32  # a row per distinct word of a column: the column, and where the word starts and stops
    slots: I32  # a hash table of rows of `words`, -1 where free
    fingerprints: U64  # of the word in each slot


def empty_batch(columns: int, rows: int) -> Batch:
    values, words = np.empty((columns, rows), np.int32), np.empty((SLOTS // 2, 3), np.int32)
    return Batch(values, words, np.full(SLOTS, -1, np.int32), np.empty(SLOTS, np.uint64))


def _equal_bytes(_: Any, text: Any, at: Any, byte: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), SLACK)
        first = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        loaded = builder.load(
            builder.bitcast(builder.gep(first, [arguments[1]]), vector.as_pointer()), align=1
        )
        wanted = builder.insert_element(vector(ir.Undefined), arguments[2], ir.IntType(32)(0))
        wanted = builder.shuffle_vector(wanted, wanted, ir.VectorType(ir.IntType(32), SLACK)(None))
        return builder.bitcast(builder.icmp_unsigned("==", loaded, wanted), ir.IntType(SLACK))

    return types.uint64(text, types.intp, types.uint8), generate


def _borrowed(_: Any, array: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        view = context.make_array(signature.args[0])(context, builder, arguments[0])
        view.meminfo = view.meminfo.type(None)
        return view._getvalue()

    return array(array), generate


# A bit for each of the 64 bytes from `at` that equals `byte`.
equal_bytes = cast("Callable[[U8, int, int], np.uint64]", intrinsic(_equal_bytes))
# The same array with no reference count, which each call would otherwise raise and lower atomically.
borrowed = cast("Callable[[Any], Any]", intrinsic(_borrowed))


@inner
def _byte(text: U8, at: int) -> int:
    return int(np.int64(text[np.uint64(at)]))  # unsigned, so that Numba need not allow for negative indexes


@inner
def _eight_bytes(text: U8, start: int, stop: int) -> np.uint64:
    """Up to eight bytes from `start`, in the high end of a word. The compiler makes one load of this."""
    word = np.uint64(0)
    for place in range(8):
        word |= np.uint64(_byte(text, start + place)) << np.uint64(8 * place)
    return word << np.uint64(64 - 8 * min(stop - start, 8))


@inner
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)


@inner
def _field_ends(text: U8, at: int, delimiter: int) -> np.uint64:
    """A bit for each of the next 64 bytes that would end a field."""
    _byte(text, at + SLACK - 1)  # so that bounds checks cover the loads below
    ends = equal_bytes(text, at, delimiter) | equal_bytes(text, at, LF) | equal_bytes(text, at, CR)
    # No branch here: LLVM would carry the 64 bits across it one by one.
    return ends | equal_bytes(text, at, delimiter - (SPACE - TAB) * (delimiter == SPACE))


@inner
def _field(text: U8, at: int, delimiter: int) -> tuple[int, int, int]:
    """The bounds of a field less its padding and quotes, and the place of the byte that ends it."""
    while _byte(text, at) == SPACE or (delimiter == SPACE and _byte(text, at) == TAB):
        at += 1
    start = at
    if _byte(text, at) == QUOTE:
        at += 1
        while _byte(text, at) != QUOTE and not _ends_line(_byte(text, at)):
            at += 1
    while not _field_ends(text, at, delimiter):
        at += SLACK
    stop = at = at + lowest_bit(_field_ends(text, at, delimiter))
    while stop > start and _byte(text, stop - 1) == SPACE:
        stop -= 1
    if stop - start >= 2 and _byte(text, start) == QUOTE and _byte(text, stop - 1) == QUOTE:
        return start + 1, stop - 1, at
    return start, stop, at


@inner
def _plain_whole(text: U8, start: int, stop: int) -> int:
    """The value of one to nine digits, or -1 for anything else. Eight are summed at once, in pairs."""
    ninth = stop - start == 9
    first = (_byte(text, start) ^ ZERO) * ninth
    start += ninth
    if not 0 < stop - start <= 8:
        return -1
    digits = _eight_bytes(text, start, stop) ^ np.uint64(ZERO * EACH_BYTE) << np.uint64(
        64 - 8 * (stop - start)
    )
    if (digits | digits + np.uint64(0x76 * EACH_BYTE)) & np.uint64(0x80 * EACH_BYTE) or first > 9:
        return -1
    twos = digits * np.uint64(10 << 8 | 1) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    fours = twos * np.uint64(100 << 16 | 1) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    return first * 100_000_000 + int(np.int64(fours * np.uint64(10_000 << 32 | 1) >> np.uint64(32)))


@inner
def _digits(text: U8, at: int, value: float) -> tuple[int, float]:
    """Append a run of digits to `value`."""
    while ZERO <= _byte(text, at) <= ZERO + 9:
        value = 10 * value + (_byte(text, at) - ZERO)
        at += 1
    return at, value


@inner
def _sign(text: U8, at: int) -> tuple[int, float]:
    byte = _byte(text, at)
    return at + (byte in (MINUS, PLUS)), -1.0 if byte == MINUS else 1.0


@inner
def _number(text: U8, start: int, stop: int, kind: int) -> float:
    """A number in any usual notation; NaN if it is none, or is not certain to be the whole number meant."""
    whole = kind == WHOLE
    first, sign = _sign(text, start)
    at, value = _digits(text, first, 0.0)
    digits, decimals, exponent = at - first, 0, 0.0
    while whole and at + 4 <= stop and _byte(text, at) == COMMA and (digits <= 3 or at > first + digits):
        group, (at, value) = at, _digits(text, at + 1, value)  # 24,780,133, as genome browsers write
        if at - group != 4:
            return np.nan
    if at < stop and (_byte(text, at) == POINT or (_byte(text, at) == COMMA and not whole)):
        point, (at, value) = at, _digits(text, at + 1, value)
        decimals = at - point - 1
    if whole and decimals == 3 and digits <= 3 and value and at == stop:
        return np.nan  # 1.000 is one in Britain and a thousand in Germany
    mark = _byte(text, at)
    if at + 1 < stop and mark in (SMALL_E, CAPITAL_E):
        at, direction = _sign(text, at + 1)
        at, exponent = _digits(text, at, 0.0)
        exponent *= direction
        # R writes 1.2e+07 only where that is exact and shorter. Excel's 1.23E+08 and awk's
        # 1.23457e+08 have lost digits.
        if whole and 0 < decimals < exponent and (mark == CAPITAL_E or stop - first > exponent):
            return np.nan
    scale = exponent - decimals
    if not digits + decimals or at + (not whole and _byte(text, at) == PERCENT) != stop:
        return np.nan
    power = float(POWERS_OF_TEN[int(min(abs(scale), len(POWERS_OF_TEN) - 1))])
    return sign * (value * power if scale >= 0 else value / power)


@inner
def _fingerprint(text: U8, start: int, stop: int, column: int) -> np.uint64:
    """Well-mixed bits that stand for a word. Two words share them in under one batch of 10^12."""
    bits = np.uint64(column << 32 | stop - start) * MIXERS[0]
    while start < stop:
        bits ^= _eight_bytes(text, start, stop)
        bits = (bits ^ bits >> np.uint64(32)) * MIXERS[0]
        bits = (bits ^ bits >> np.uint64(29)) * MIXERS[1]
        bits ^= bits >> np.uint64(32)
        start += 8
    return bits


@inner
def _past_blanks(text: U8, at: int, delimiter: int) -> int:
    while _byte(text, at) == delimiter or _byte(text, at) == SPACE or _byte(text, at) == TAB:
        at += 1
    return at


@inner
def _line_end(text: U8, at: int) -> int:
    while not _ends_line(_byte(text, at)):
        at += 1
    return at


@kernel
def parse_lines(text: U8, at: int, layout: Layout, into: Batch) -> tuple[int, int, int, int, int]:
    """Parse lines from `at` until the text ends, `into` is full, or a line does not fit the layout.

    Blank lines and # comments are passed over. Returns where it stopped; how many lines, rows and
    words it read; and NO_FAULT, the column at fault, or `len(kinds)` for too few or too many.
    """
    text, (values, words, slots, fingerprints) = borrowed(text), into
    kinds, delimiter, ragged = borrowed(layout.kinds), layout.delimiter, layout.ragged
    lines = rows = known = 0
    while at < len(text) - SLACK and rows < values.shape[1] and known + len(values) <= len(words):
        line = at
        at = _line_end(text, at) if _byte(text, at) == HASH else _past_blanks(text, at, delimiter)
        if not _ends_line(_byte(text, at)):
            start, wanted = line, np.uint64(0)
            base, ends = line, _field_ends(text, line, delimiter)
            for column in range(len(kinds)):
                kind = _byte(kinds, column)
                stop = at = base + lowest_bit(ends)
                if ends and stop > start and _byte(text, start) > QUOTE and _byte(text, stop - 1) != SPACE:
                    ends &= ends - np.uint64(1)
                else:  # padded, quoted, empty, or past the 64 bytes in view
                    start, stop, at = _field(text, start, delimiter)
                    base, ends = at + 1, _field_ends(text, at + 1, delimiter)
                if kind == WHOLE:
                    value = _plain_whole(text, start, stop)
                    if value < 0:
                        number = _number(text, start, stop, kind)
                        if not (0 <= number <= LARGEST_WHOLE and number == np.floor(number)):
                            return line, lines, rows, known, column
                        value = int(number)
                elif kind == WORD:
                    fingerprint = _fingerprint(text, start, stop, column)
                    slot = fingerprint % np.uint64(SLOTS)
                    while slots[slot] >= 0 and fingerprints[slot] != fingerprint:
                        slot = (slot + np.uint64(1)) % np.uint64(SLOTS)
                    if slots[slot] < 0:
                        words[known, 0], words[known, 1], words[known, 2] = column, start, stop
                        slots[slot], fingerprints[slot], known = known, fingerprint, known + 1
                    value = slots[slot]
                elif kind == DECIMAL:
                    value = int(float_bits(np.float32(_number(text, start, stop, kind))))
                if kind != IGNORED:
                    values[wanted, np.uint64(rows)] = value
                    wanted += np.uint64(1)
                start = at + 1
                if _ends_line(_byte(text, at)) and column + 1 < len(kinds):
                    if not ragged:
                        return line, lines, rows, known, len(kinds)
                    start = at  # the columns that it lacks read as empty
            at = _line_end(text, at) if ragged else _past_blanks(text, at, delimiter)
            if not _ends_line(_byte(text, at)):
                return line, lines, rows, known, len(kinds)
            rows += 1
        at += 1 + (_byte(text, at) == CR and _byte(text, at + 1) == LF)
        lines += 1
    return at, lines, rows, known, NO_FAULT
