"""The chromosomes of a cohort, in one order whatever the files' order and spelling."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa

from fastmotif.engine.formats import names as naming
from fastmotif.kernels.compile import I64

POSITION = 0xFFFFFFFF  # the low half of a key; the high half numbers the chromosome
_digits = re.compile(r"[0-9]+").sub
# Every sample of a fragmented genome brings the same hundred thousand names.
_remembered = lru_cache(maxsize=1 << 18)
chromosome_key = _remembered(naming.chromosome_key)


def natural_order(name: str) -> str:
    """Puts 2 before 10."""
    return _digits(lambda number: number[0].zfill(12), name) + "\0" + name


@_remembered
def chromosome_order(key: str) -> str:
    """Scaffolds come after the chromosomes proper."""
    return ("0" if key.isdecimal() or key in ("X", "Y") else "1") + natural_order(key)


class Chromosomes:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.numbers = {chromosome_key(name): number for number, name in enumerate(names)}

    @classmethod
    def of(cls, lists: Iterable[Sequence[str]], fallback: Sequence[str] = ()) -> "Chromosomes":
        """All that any list has, each spelt as most lists do."""
        votes = Counter(dict.fromkeys(fallback, 0))
        for names in lists:
            votes.update(names)
        spelling = {
            chromosome_key(name): name for name in sorted(votes, key=lambda name: (votes[name], name))
        }
        return cls([spelling[key] for key in sorted(spelling, key=chromosome_order)])

    def number(self, name: str) -> int:
        """-1 for a chromosome that the cohort lacks."""
        return self.numbers.get(chromosome_key(name), -1)

    def number_each(self, names: Iterable[str]) -> I64:
        return np.array([self.number(name) for name in names], np.int64)

    def number_column(self, column: pa.ChunkedArray) -> I64:
        encoded = column.combine_chunks().dictionary_encode()
        numbers: I64 = self.number_each(encoded.dictionary.to_pylist())[encoded.indices.to_numpy()]
        return numbers

    def name_each(self, keys: I64) -> pa.Array:
        return self.name_array.take(keys >> 32)

    @cached_property
    def name_array(self) -> pa.Array:
        return pa.array(self.names, pa.string())


def renumber(keys: I64, numbers: I64, bits: int = 32) -> I64:
    """Keys, or with `bits=16` tiles, whose chromosome `c` has become `numbers[c]`."""
    renumbered: I64 = numbers[keys >> bits] << bits | keys & ((1 << bits) - 1)
    return renumbered
