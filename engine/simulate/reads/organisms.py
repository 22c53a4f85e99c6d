"""What to simulate: organisms, and the motifs that they methylate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike
from fastmotif.engine.motifs.pattern import Motif, reverse_complement

# The range of a motif's mean rise in log IPD. Kinetics do not show m5C.
SLOWDOWNS = {"m6A": (1.5, 1.9), "m4C": (1.0, 1.7), "m5C": (0.0, 0.0)}
USUAL_TYPES = {"A": "m6A", "C": "m4C"}


@dataclass(frozen=True)
class Organism:
    """One member of a simulated sample.

    motifs: each as PATTERN:POSITION, then optionally a type and the share of its sites that are methylated:
        "GATC:2", "CCWGG:2:m5C", "GANTC:2:0.5". Both strands are searched; no partner is added.
    coverage: bases of reads per base of genome, both strands together.
    length, gc: of the random genome, which gets a composition of its own.
    genome: a FASTA file to use instead.
    strain_of: the name of an earlier organism, whose genome is copied with 1% of its bases changed.
    plasmids: how many it carries. They share its methylation, but neither its composition nor its coverage.
    """

    motifs: Sequence[str] = ()
    coverage: float = 10.0
    length: int = 200_000
    gc: float = 0.5
    genome: PathLike | None = None
    strain_of: str | None = None
    plasmids: int = 0
    name: str | None = None

    def __post_init__(self) -> None:
        if not (0 <= self.coverage < np.inf and self.length >= 100 and self.plasmids >= 0):
            raise UsageError(
                "give a coverage and a number of plasmids of 0 or more, and a length of 100 or more"
            )
        if not 0.1 <= self.gc <= 0.9:
            raise UsageError(f"the GC share is {self.gc}; give one from 0.1 to 0.9")


@dataclass(frozen=True)
class Methylase:
    motif: Motif
    type: str
    share: float

    @classmethod
    def parse(cls, text: str) -> Self:
        fields = text.split(":")
        motif = Motif.parse(":".join(fields[:2]))
        kind, share = USUAL_TYPES[motif.base], 1.0
        for field in fields[2:]:
            if field in SLOWDOWNS:
                kind = field
            else:
                share = float(field) if field.replace(".", "", 1).isdecimal() else np.nan
        if not kind.endswith(motif.base) or not 0 <= share <= 1:
            raise UsageError(
                f"{text}: after PATTERN:POSITION may come a type that fits the base (m6A, m4C or m5C) "
                "and a share of sites from 0 to 1, as in GATC:2:m6A:0.5"
            )
        return cls(motif, kind, share)


def random_organisms(
    count: int, *, coverage: float = 10.0, length: int = 200_000, plasmids: int = 0, seed: int = 0
) -> list[Organism]:
    """A community of uneven abundance, around `coverage` and `length`, with 1 to 4 enzymes a member."""
    random = np.random.default_rng(seed)
    return [
        Organism(
            motifs=sorted({motif for _ in range(random.integers(1, 5)) for motif in _random_enzyme(random)}),
            coverage=round(coverage * random.lognormal(0, 1), 3),
            length=max(100, int(length * random.uniform(0.6, 1.4))),
            gc=round(random.uniform(0.3, 0.7), 2),
            plasmids=plasmids,
        )
        for _ in range(count)
    ]


def _random_enzyme(random: np.random.Generator) -> list[str]:
    """The motifs of a made-up enzyme: a palindrome, a gapped pair, or a block marked on one strand."""

    def letters(fewest: int, most: int) -> str:
        block = random.choice(list("ACGT"), random.integers(fewest, most + 1))
        if len(block) > 2 and random.random() < 0.25:
            block[random.integers(len(block))] = random.choice(list("RYSWKM"))
        return "".join(block)

    shape = random.choice(["palindrome", "gapped", "block"])
    base = "C" if shape != "gapped" and random.random() < 0.2 else "A"
    while True:  # until each pattern has that base to modify
        if shape == "palindrome":
            half = letters(2, 3)
            patterns = [half + random.choice(["", "", "N", "W"]) + reverse_complement(half)]
        elif shape == "gapped":
            pattern = letters(3, 3) + "N" * random.integers(5, 9) + letters(3, 4)
            patterns = [pattern, reverse_complement(pattern)]
        else:
            patterns = [letters(5, 6)]
        choices = [[i + 1 for i, letter in enumerate(p.split("NN")[0]) if letter == base] for p in patterns]
        if all(choices):
            return [f"{p}:{random.choice(places)}" for p, places in zip(patterns, choices, strict=True)]
