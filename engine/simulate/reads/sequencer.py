"""Draw molecules from contigs, sequence them, and write the reads as BAM."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import deflate
import numpy as np

from fastmotif.engine.progress import Progress
from fastmotif.engine.simulate.reads.chemistry import MOLECULE_SPREAD, MOST_AVERAGED_PASSES, Chemistry
from fastmotif.engine.simulate.reads.genomes import Contig
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import U8, U16, U32
from fastmotif.kernels.simulate_reads import LOG_STEP, misread, time_strand

LENGTH_SPREAD = 0.35  # of a molecule's log length
SHORTEST_READ = 50
LONGEST_READ = 100_000  # keeps a CIGAR well within the 65,535 operations that a record can count
BASES_PER_TASK = 1_000_000
BLOCK_SIZE = 0xFF00
REVERSE, UNMAPPED = 16, 4
BAM_BASES = np.array([1, 2, 4, 8], np.uint8)


class Molecule(NamedTuple):
    number: int
    contig: int
    start: int
    end: int


@dataclass(frozen=True)
class Sequencer:
    contigs: Sequence[Contig]
    chemistry: Chemistry
    sample: str
    hifi: bool
    aligned: bool
    read_length: int
    passes: int
    unmethylated: float
    depth: float  # as a multiple of each contig's coverage
    seed: tuple[int, ...]

    def write(self, path: Path, workers: Workers, progress: Progress) -> tuple[int, int]:
        """Write the BAM file, and return the numbers of reads and of bases."""
        reads = bases = 0
        expected = self.depth * sum(contig.length * contig.coverage for contig in self.contigs)
        progress.stage(f"Sequencing the {self.sample}", expected)
        with path.open("wb") as file:
            file.write(_bgzf(self._header()))
            for blocks, lengths in workers.map(self._sequence_batch, self._batches()):
                file.write(blocks)
                reads, bases = reads + len(lengths), bases + sum(lengths)
                progress.advance(sum(lengths))
            file.write(_bgzf_block(b""))
        return reads, bases

    @property
    def _reads_per_molecule(self) -> int:
        return 1 if self.hifi else self.passes

    def _header(self) -> bytes:
        contigs = self.contigs if self.aligned else []
        kind = "READTYPE=CCS" if self.hifi else "READTYPE=SUBREAD;Ipd:CodecV1=ip"
        text = "".join(
            [
                f"@HD\tVN:1.6\tSO:{'coordinate' if self.aligned else 'unknown'}\tpb:5.0.0\n",
                *(f"@SQ\tSN:{contig.name}\tLN:{contig.length}\n" for contig in contigs),
                f"@RG\tID:00000001\tPL:PACBIO\tPU:{self.sample}\tSM:{self.sample}\tDS:{kind};FRAMERATEHZ=100\n",
                "@PG\tID:fastmotif\tPN:fastmotif\tDS:simulated reads\n",
            ]
        )
        names = (
            _counted(f"{contig.name}\0".encode()) + struct.pack("<i", contig.length) for contig in contigs
        )
        return b"".join([b"BAM\1", _counted(text.encode()), struct.pack("<i", len(contigs)), *names])

    def _batches(self) -> Iterator[list[Molecule]]:
        """Molecules in the reference's order. Those that overhang a contig are cut, so coverage is even."""
        random = np.random.default_rng([*self.seed, 0])
        batch: list[Molecule] = []
        count = bases = 0
        for index, contig in enumerate(self.contigs):
            per_base = self.depth * contig.coverage / (self.read_length * self._reads_per_molecule)
            reach = min(4 * self.read_length, LONGEST_READ)
            starts = np.sort(
                random.integers(-reach, contig.length, random.poisson(per_base * (contig.length + reach)))
            )
            lengths = self.read_length * random.lognormal(-(LENGTH_SPREAD**2) / 2, LENGTH_SPREAD, len(starts))
            ends = np.minimum(starts + np.minimum(lengths, reach).astype(int), contig.length)
            for start, end in zip(np.maximum(starts, 0).tolist(), ends.tolist(), strict=True):
                if end - start >= SHORTEST_READ:
                    count += 1
                    batch.append(Molecule(count, index, start, end))
                    bases += (end - start) * self._reads_per_molecule
                    if bases >= BASES_PER_TASK:
                        yield batch
                        batch, bases = [], 0
        if batch:
            yield batch

    def _sequence_batch(self, molecules: list[Molecule]) -> tuple[bytes, list[int]]:
        random = np.random.default_rng([*self.seed, molecules[0].number])
        reads = [read for molecule in molecules for read in self._sequence(molecule, random)]
        return _bgzf(b"".join(record for record, _ in reads)), [length for _, length in reads]

    def _sequence(self, molecule: Molecule, random: np.random.Generator) -> Iterator[tuple[bytes, int]]:
        """Yield each read's record and length. A read of the plus strand times the minus strand."""
        contig = self.contigs[molecule.contig]
        start, end = contig.start + molecule.start, contig.start + molecule.end
        methylated = bool(random.random() >= self.unmethylated)
        reverse = bool(random.integers(2))
        speed = np.int16(random.normal(0, MOLECULE_SPREAD) / LOG_STEP)
        steps = (end - start) * 9 // 8 + SHORTEST_READ  # room for insertions
        bases, sources, cigar = (
            np.empty(steps, np.uint8),
            np.empty(steps, np.int32),
            np.empty(steps, np.uint32),
        )

        def kinetics(tag: bytes, length: int, plus: bool, passes: int) -> bytes:
            noise = self.chemistry.noise[passes - 1].take(_draws(random, length)) + speed
            ipds = np.empty(length, np.uint8)
            time_strand(
                contig.genome,
                start,
                sources[:length],
                plus,
                methylated,
                self.chemistry.polymerase,
                noise,
                ipds,
            )
            return tag + b"BC" + _counted(ipds.tobytes())

        read_so_far = 0
        for _ in range(self._reads_per_molecule):
            events = self.chemistry.events.take(_draws(random, steps))
            length, operations = misread(contig.genome, start, end, events, bases, sources, cigar)
            if self.hifi:
                passes = int(np.clip(random.poisson(self.passes), 2, 2 * MOST_AVERAGED_PASSES))
                forward, backward = passes - passes // 2, passes // 2
                name = f"{self.sample}/{molecule.number}/ccs"
                tags = kinetics(b"fi", length, reverse, forward) + kinetics(
                    b"ri", length, not reverse, backward
                )
                tags += _integer_tags(fn=forward, rn=backward, np=passes, zm=molecule.number)
            else:
                name = f"{self.sample}/{molecule.number}/{read_so_far}_{read_so_far + length}"
                tags = kinetics(b"ip", length, reverse, 1)
                tags += _integer_tags(np=1, qs=read_so_far, qe=read_so_far + length, zm=molecule.number)
            yield self._record(name, molecule, reverse, bases[:length], cigar[:operations], tags), length
            read_so_far += length
            reverse = not reverse

    def _record(
        self, name: str, molecule: Molecule, reverse: bool, bases: U8, cigar: U32, tags: bytes
    ) -> bytes:
        if self.aligned:
            place, quality, flag = (molecule.contig, molecule.start), 60, REVERSE * reverse
        else:
            place, quality, flag = (-1, -1), 255, UNMAPPED
            bases, cigar = np.uint8(3) - bases[::-1] if reverse else bases, cigar[:0]
        letters = BAM_BASES.take(bases)
        packed = letters[::2] << 4
        packed[: len(bases) // 2] |= letters[1::2]
        index_bin = _index_bin(molecule.start, molecule.end) if self.aligned else _index_bin(-1, 0)
        core = struct.pack(
            "<iiBBHHHiiii", *place, len(name) + 1, quality, index_bin, len(cigar), flag, len(bases), -1, -1, 0
        )
        qualities = b"\xff" * len(bases)
        return _counted(
            b"".join(
                [
                    core,
                    name.encode(),
                    b"\0",
                    cigar.tobytes(),
                    packed.tobytes(),
                    qualities,
                    tags,
                    b"RGZ00000001\0",
                ]
            )
        )


def _draws(random: np.random.Generator, count: int) -> U16:
    return random.bit_generator.random_raw(count // 4 + 1).view(np.uint16)[:count]


def _counted(data: bytes) -> bytes:
    return struct.pack("<i", len(data)) + data


def _integer_tags(**values: int) -> bytes:
    return b"".join(struct.pack("<2sci", tag.encode(), b"i", value) for tag, value in values.items())


def _index_bin(start: int, end: int) -> int:
    """The smallest bin of a BAM index that holds the range. Past 512 Mb it is unused, and wraps."""
    for level in range(5, 0, -1):
        shift = 29 - 3 * level
        if start >> shift == (end - 1) >> shift:
            return int((8**level - 1) // 7 + (start >> shift)) & 0xFFFF
    return 0


def _bgzf(data: bytes) -> bytes:
    return b"".join(
        _bgzf_block(data[start : start + BLOCK_SIZE]) for start in range(0, len(data), BLOCK_SIZE)
    )


def _bgzf_block(data: bytes) -> bytes:
    """A gzip member that states its own size. An empty one ends the file."""
    body = deflate.deflate_compress(data, 1) if data else b"\3\0"
    header = struct.pack("<4sIBBH2sHH", b"\x1f\x8b\x08\x04", 0, 0, 255, 6, b"BC", 2, len(body) + 25)
    return b"".join([header, body, struct.pack("<II", deflate.crc32(data), len(data))])
