"""Small cohorts that a test can shape cell by cell. They share no code with the project's simulator."""

import numpy as np
import pyarrow.parquet as pq

from commands import read_rows, succeed

TABLES = ("model", "outliers", "regions", "calibration")


class Cohort:
    """`level` and `depth` have a row per site and a column per sample; change them before `write`."""

    def __init__(self, samples=8, sites=1500, chromosomes=("chr1",), depth=30, spacing=60, seed=1):
        self.random = random = np.random.default_rng(seed)
        self.names = [f"s{number}" for number in range(samples)]
        self.chrom = np.repeat(chromosomes, sites)
        self.pos = (
            1000 + np.cumsum(random.integers(3, 2 * spacing, (len(chromosomes), sites)), axis=1).ravel()
        )
        self.mu = np.repeat(random.choice([0.03, 0.5, 0.85, 0.9], len(self.pos) // 20 + 1), 20)[
            : len(self.pos)
        ]
        self.level = self.draw(self.mu, samples)
        self.depth = random.poisson(depth, self.level.shape)

    def draw(self, mu, samples, sigma=0.02):
        return self.random.beta(mu[:, None] / sigma, (1 - mu[:, None]) / sigma, (len(mu), samples))

    def plant(self, samples, first, cpgs=12):
        """Shift a run of an unmethylated stretch to 55%, and return it as regions.tsv would give it."""
        run = slice(first, first + cpgs)
        self.mu[first - 5 : first + cpgs + 5] = 0.03
        self.level[first - 5 : first + cpgs + 5] = self.draw(
            self.mu[first - 5 : first + cpgs + 5], len(self.names)
        )
        self.level[run, samples] = 0.55
        return self.place(first, cpgs)

    def place(self, first, cpgs):
        return str(self.chrom[first]), int(self.pos[first]), int(self.pos[first + cpgs - 1])

    def write(self, folder):
        folder.mkdir(exist_ok=True)
        self.methylated = self.random.binomial(self.depth, self.level)
        for sample, name in enumerate(self.names):
            rows = zip(self.chrom, self.pos, self.methylated[:, sample], self.depth[:, sample], strict=True)
            (folder / f"{name}.cov").write_text(coverage_text(rows))
        return [folder / f"{name}.cov" for name in self.names]


def coverage_text(rows):
    return "".join(f"{c}\t{p}\t{p + 1}\t{100 * x / n:.2f}\t{x}\t{n - x}\n" for c, p, x, n in rows if n)


def write_bed(path, ranges):
    """`ranges` are (chrom, first, last, more columns...), 1-based."""
    path.write_text("".join("\t".join(map(str, (c, first - 1, *rest))) + "\n" for c, first, *rest in ranges))
    return path


def analyse(folder, *arguments, command="cohort", name="out"):
    succeed(command, *arguments, "--out", folder / name)
    return folder / name


def found(out, q=0.05):
    """The regions, as (sample, chrom, start, end)."""
    rows = read_rows(out / "regions.tsv")
    return [
        (row["sample"], row["chrom"], int(row["start"]), int(row["end"]))
        for row in rows
        if float(row["q"]) <= q
    ]


def by_sample(out):
    return {row["sample"]: row for row in read_rows(out / "samples.tsv")}


def columns(path):
    table = pq.ParquetFile(path).read()
    return {name: np.array(table[name].to_pylist()) for name in table.column_names if name != "posterior"}


def contents(out):
    """Everything that two runs on the same counts must agree on."""
    paths = [next(out.glob(f"{name}.[pt]*")) for name in TABLES]
    return [
        path.read_text() if path.suffix == ".tsv" else pq.ParquetFile(path).read().to_pydict()
        for path in paths
    ]
