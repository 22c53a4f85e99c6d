"""A cohort of Bismark coverage files with known outliers.

The genome has unmethylated islands of dense CpGs, half-methylated stretches, and a methylated sea.
Samples deviate on the logit scale, smoothly along the genome, and neighbouring CpGs share reads' depth.
None of that is the beta-binomial that the analysis assumes.
"""

import zlib
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from fastmotif.engine.errors import UsageError
from fastmotif.engine.formats.results import PathLike, Result, new_result, open_result
from fastmotif.engine.formats.tsv import write_rows
from fastmotif.engine.progress import SILENT, Progress
from fastmotif.engine.workers import thread_workers
from fastmotif.kernels.compile import F64, I64

AUTOSOMES, FEWEST_CHROMOSOME_SITES = 22, 5000
X_SHARE, Y_SHARE = 0.08, 0.012  # of the sites: more than in people, so that small cohorts have some
BLOCK = 32  # CpGs of one state; an event lies within a block
ISLAND, MIXED, SEA = range(3)
STATE_SHARE = (0.15, 0.12, 0.73)
STATE_LOGIT, STATE_GAP = np.array([-3.4, 0.0, 1.8]), np.array([12, 60, 130])
SPREAD = 0.45  # of a sample's deviation, in logits, at a typical site
REACH = 150  # bases over which a sample's deviation holds
SIBLINGS = 0.2  # the share of events that two samples have
MOST_SAMPLES, MOST_SITES, MOST_DEPTH = 100_000, 100_000_000, 1_000_000


@dataclass(frozen=True)
class Plan:
    samples: int
    sites: int
    depth: float
    events: int
    covered: float
    males: int | None
    seed: int


class Chromosome(NamedTuple):
    name: str
    pos: I64
    logit: F64
    spread: F64
    reach: I64  # CpGs with one number share a deviation
    coverage: F64


class Event(NamedTuple):
    sample: int
    chromosome: int
    first: int
    cpgs: int
    shift: float


def simulate_cohort(
    *,
    out: PathLike,
    samples: int = 20,
    sites: int = 100_000,
    depth: float = 30,
    events: int = 40,
    covered: float = 1.0,
    males: int | None = None,
    seed: int = 1,
    threads: int | None = None,
    progress: Progress = SILENT,
) -> Result:
    """Write `samples/NAME.cov.gz` for each sample, `genes.bed`, and the table truth.

    Each of the `events` shifts 5 to 20 CpGs of one sample, or two, by 0.3 to 0.5. `covered` is the share
    of the genome that a sample has reads for. With `males`, there are a chrX and a chrY, and that many
    of the first samples are male.
    """
    plan = Plan(samples, sites, depth, events, covered, males, seed)
    limits = {"samples": (1, MOST_SAMPLES), "sites": (4 * BLOCK, MOST_SITES), "depth": (0.1, MOST_DEPTH)}
    limits |= {"events": (0, sites // (2 * BLOCK)), "covered": (0.001, 1), "males": (0, samples)}
    for name, (least, most) in limits.items():
        if (value := getattr(plan, name)) is not None and not least <= value <= most:
            raise UsageError(f"--{name} is {value}; give from {least} to {most:,}")
    random = np.random.default_rng(seed)
    genome = [_chromosome(name, size, random) for name, size in _sizes(plan).items()]
    planted = _plant(plan, genome, random)
    names = [f"s{number + 1:0{max(2, len(str(samples)))}}" for number in range(samples)]
    with new_result(out, "simulate cohort", asdict(plan)) as draft, thread_workers(threads) as workers:
        (draft.folder / "samples").mkdir()
        progress.stage("Writing samples", samples)
        paths = [draft.folder / "samples" / f"{name}.cov.gz" for name in names]
        for _ in workers.map(partial(_write_sample, plan, genome, planted), enumerate(paths)):
            progress.advance()
        schema = pa.schema(
            {"sample": pa.string(), "chrom": pa.string()}
            | dict.fromkeys(("start", "end", "cpgs"), pa.int64())
            | {"shift": pa.float64()}
        )
        truth = [
            (
                names[sample],
                genome[number].name,
                *genome[number].pos[[first, first + cpgs - 1]].tolist(),
                cpgs,
                shift,
            )
            for sample, number, first, cpgs, shift in planted
        ]
        draft.write_table(
            "truth.tsv",
            pa.Table.from_pylist([dict(zip(schema.names, row, strict=True)) for row in truth], schema),
        )
        _write_genes(draft.folder / "genes.bed", genome)
        draft.run["summary"] = [
            f"Wrote {samples:,} samples of {sites:,} CpGs, with {events:,} events, in the folder samples."
        ]
    return open_result(out)


def _sizes(plan: Plan) -> dict[str, int]:
    sex = {} if plan.males is None else {"chrX": int(X_SHARE * plan.sites), "chrY": int(Y_SHARE * plan.sites)}
    rest = plan.sites - sum(sex.values())
    count = min(max(rest // FEWEST_CHROMOSOME_SITES, 1), AUTOSOMES)
    return {f"chr{number + 1}": (rest + number) // count for number in range(count)} | sex


def _chromosome(name: str, sites: int, random: np.random.Generator) -> Chromosome:
    block = np.arange(sites) // BLOCK
    blocks = int(block[-1]) + 1
    state = random.choice(3, blocks, p=STATE_SHARE)[block]
    gaps = 1 + random.geometric(1 / STATE_GAP[state])
    logit = STATE_LOGIT[state] + random.normal(0, 0.5, blocks)[block] + random.normal(0, 0.35, sites)
    spread = SPREAD * random.lognormal(0, 0.3, blocks)[block]
    reach = np.cumsum(random.random(sites) > np.exp(-gaps / REACH))
    coverage = random.gamma(10, 0.1, reach[-1] + 1)[reach]
    return Chromosome(name, 10_000 + np.cumsum(gaps), logit, spread, reach, coverage)


def _plant(plan: Plan, genome: list[Chromosome], random: np.random.Generator) -> list[Event]:
    blocks = np.array([0 if own.name in ("chrX", "chrY") else len(own.pos) // BLOCK for own in genome])
    events = []
    for block in np.sort(random.choice(blocks.sum(), plan.events, replace=False)):
        number = int(np.searchsorted(np.cumsum(blocks), block, side="right"))
        cpgs = int(random.integers(5, 21))
        first = int((block - blocks[:number].sum()) * BLOCK + random.integers(1, BLOCK - cpgs))
        sign = 1 if genome[number].logit[first : first + cpgs].mean() < 0 else -1
        shift = sign * round(random.uniform(0.3, 0.5), 3)
        carriers = random.choice(
            plan.samples, min(plan.samples, 1 + (random.random() < SIBLINGS)), replace=False
        )
        events += [Event(int(sample), number, first, cpgs, shift) for sample in sorted(carriers)]
    return events


def _write_sample(plan: Plan, genome: list[Chromosome], events: list[Event], task: tuple[int, Path]) -> None:
    sample, path = task
    random = np.random.default_rng([plan.seed, sample + 1])
    male, mean_depth = sample < (plan.males or 0), plan.depth * random.uniform(0.75, 1.25)
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    packer = zlib.compressobj(4, wbits=31)
    with path.open("wb") as file:
        for number, (name, pos, logit, spread, reach, coverage) in enumerate(genome):
            deviation = 0.8 * random.normal(size=reach[-1] + 1)[reach] + 0.6 * random.normal(size=len(pos))
            level = 1 / (1 + np.exp(-logit - spread * deviation))
            if name == "chrX" and not male:
                level = (level + np.where(logit < -2, 0.75, 0.65)) / 2  # the inactive X
            for event in events:
                if event[:2] == (sample, number):
                    level[event.first : event.first + event.cpgs] += event.shift
            copies = {"chrX": 0.5 if male else 1.0, "chrY": 0.5 * male}.get(name, 1.0)
            seen = (random.random(reach[-1] + 1) < plan.covered)[reach]
            depth = random.poisson(mean_depth * copies * coverage * seen)
            rows = np.flatnonzero(depth)
            depth, methylated = depth[rows], random.binomial(depth[rows], level[rows].clip(0, 1))
            percent = (100 * methylated / depth).round(6)
            columns = [
                pa.repeat(name, len(rows)),
                pos[rows],
                pos[rows] + 1,
                percent,
                methylated,
                depth - methylated,
            ]
            text = pa.BufferOutputStream()
            pyarrow.csv.write_csv(pa.table(columns, names=list("123456")), text, options)
            file.write(packer.compress(text.getvalue()))
        file.write(packer.flush())


def _write_genes(path: Path, genome: list[Chromosome]) -> None:
    """A made-up gene over every five blocks in eight."""
    spans = [
        (own.name, int(own.pos[first]) - 1, int(own.pos[first + 5 * BLOCK]))
        for own in genome
        for first in range(0, len(own.pos) - 5 * BLOCK, 8 * BLOCK)
    ]
    write_rows(path, [(*span, f"GENE{number + 1}", 0, "+-"[number % 2]) for number, span in enumerate(spans)])
