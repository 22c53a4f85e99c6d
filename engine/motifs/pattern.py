"""A motif: IUPAC letters, written 5' to 3' on the modified strand, and the place of its modified base."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastmotif.engine.errors import UsageError
from fastmotif.kernels.compile import I64, U8, U64
from fastmotif.kernels.matching import match_starts
from fastmotif.kernels.shapes import CENTRE, WINDOW, shape_cost

IUPAC = "-ACMGRSVTWYHKDBN"  # a letter's index is its set of bases: A 1, C 2, G 4, T 8
COMPLEMENT = str.maketrans("ACMGRSVTWYHKDB", "TGKCYSBAWRDMHV")
MEMBERSHIP = (np.arange(len(IUPAC))[:, None] >> np.arange(4) & 1).astype(float)  # letter by base
TO_LETTERS = bytes.maketrans(IUPAC.encode(), bytes(range(len(IUPAC))))
TO_IUPAC = bytes.maketrans(bytes(range(len(IUPAC))), IUPAC.encode())
LONGEST_MOTIF = 32


def reverse_complement(pattern: str) -> str:
    return pattern.translate(COMPLEMENT)[::-1]


def _letters_of(pattern: str) -> U8:
    return np.frombuffer(bytearray(pattern, "ascii").translate(TO_LETTERS), np.uint8)


@dataclass(frozen=True, order=True)
class Motif:
    pattern: str
    position: int  # of the modified base, from 1

    @classmethod
    def parse(cls, text: str) -> "Motif":
        """Read a motif as users type it, such as GATC:2."""
        pattern, _, place = text.strip().upper().partition(":")
        if not (set(pattern) <= set(IUPAC[1:]) and place.isdecimal() and 1 <= int(place) <= len(pattern)):
            raise UsageError(
                f"{text}: give a motif as IUPAC letters and the place of its modified base, such as GATC:2"
            )
        if (base := pattern[int(place) - 1]) not in "AC":
            raise UsageError(
                f"{text}: letter {place} is {base}; give the place of an A or a C, counted from 1"
            )
        if len(pattern.strip("N")) > LONGEST_MOTIF:
            raise UsageError(f"{text}: a motif has at most {LONGEST_MOTIF} letters")
        return cls.trimmed(pattern, int(place))

    @classmethod
    def trimmed(cls, pattern: str, position: int) -> "Motif":
        return cls(pattern.strip("N"), position - len(pattern) + len(pattern.lstrip("N")))

    def __str__(self) -> str:
        return f"{self.pattern}:{self.position}"

    @property
    def base(self) -> str:
        return self.pattern[self.position - 1]

    @property
    def letters(self) -> U8:
        return _letters_of(self.pattern)

    def find(self, planes: U64, minus: bool, ranges: I64 | None = None) -> I64:
        """Positions of the modified base on one strand; only within `ranges` of whole contigs, if given."""
        seen = self
        if minus:
            seen = Motif(reverse_complement(self.pattern), len(self.pattern) + 1 - self.position)
        ranges = np.array([[0, 64 * (planes.shape[1] - 1)]]) if ranges is None else ranges
        found = np.empty(np.diff(ranges).sum() // 64, np.int64)  # few motifs have over one site in 64
        if (count := match_starts(planes, seen.letters, ranges, found)) > len(found):
            match_starts(planes, seen.letters, ranges, found := np.empty(count, np.int64))
        return found[:count] + (seen.position - 1)

    @cached_property
    def window(self) -> U8:
        """The letters around the modified base, which is at CENTRE. The motif must fit."""
        return _letters_of(("N" * (CENTRE + 1 - self.position) + self.pattern).ljust(WINDOW, "N"))

    @property
    def fits_window(self) -> bool:
        return self.position <= CENTRE + 1 and len(self.pattern) - self.position < WINDOW - CENTRE

    @classmethod
    def from_window(cls, window: U8) -> "Motif":
        return cls.trimmed(window.tobytes().translate(TO_IUPAC).decode(), CENTRE + 1)

    @cached_property
    def flanks(self) -> U8:
        return np.concatenate([self.window[:CENTRE], self.window[CENTRE + 1 :]])

    @cached_property
    def cost(self) -> float:
        return shape_cost(self.window)

    @property
    def is_palindrome(self) -> bool:
        return self.pattern == reverse_complement(self.pattern)

    def mates(self) -> list["Motif"]:
        """What an enzyme might mark on the other strand of the same sites."""
        other = reverse_complement(self.pattern)
        return [Motif(other, place) for place, letter in enumerate(other, 1) if letter in "AC"]
