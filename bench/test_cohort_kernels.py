"""The cohort's kernels on their own, in nanoseconds a cell, and the fit beside BOREALIS's own library."""

import subprocess
import time

import numpy as np
import pytest

from fastmotif.engine.cohort import CohortSettings, distribution, grid
from fastmotif.engine.cohort.scoring import Job, predict
from fastmotif.engine.cohort.strata import Stratum
from fastmotif.kernels.betabinomial import two_sided_p
from measure import program

SAMPLES = 20
GAMLSS = """
suppressMessages(library(gamlss))
counts <- as.matrix(read.table(file("stdin")))
half <- ncol(counts) / 2
fit <- function(row) {
  x <- row[1:half] + 1
  n <- row[-(1:half)] + 2
  fitted(gamlss(cbind(x, n - x) ~ 1, family = BB, trace = FALSE, n.cyc = 100))[1]
}
seconds <- system.time(mu <- apply(counts, 1, fit))
cat(seconds[["user.self"]], mu)
"""


def cells(sites, depth):
    random = np.random.default_rng(1)
    mu = random.beta(0.6, 0.4, (sites, 1)).clip(0.01, 0.99)
    reads = random.poisson(depth, (sites, SAMPLES))
    return random.binomial(reads, random.beta(mu / 0.03, (1 - mu) / 0.03, reads.shape)), reads


@pytest.mark.parametrize("depth", [30, 100_000])
@pytest.mark.parametrize("step", ["fit", "p-values", "predictive"])
def test_kernel(benchmark, record, step, depth):
    sites = distribution.as_sites(*cells(10_000 if depth < 100 else 300, depth))
    mu, sigma, _ = distribution.fit_each(sites, 5, 5, True)
    everyone = np.ones(SAMPLES, bool)
    prior = grid.learn_prior(sites, sites.depth > 0, grid.tables_for(2 * depth, 0.2))
    stratum = Stratum(0, None, None, everyone, everyone, 3, prior)
    steps = {
        "fit": lambda: distribution.fit_each(sites, 5, 5, True),
        "p-values": lambda: two_sided_p(sites, mu, sigma, 10, np.empty(len(sites.depth))),
        "predictive": lambda: predict(Job(None, CohortSettings(), [stratum], 2 * depth), stratum, sites),
    }
    benchmark.pedantic(steps[step], rounds=5, warmup_rounds=1)
    record("Cohort kernels", **{"ns a cell": f"{benchmark.stats['min'] / len(sites.depth) * 1e9:.0f}"})


def test_fit_beside_gamlss(record, tmp_path):
    rscript = program("Rscript")
    if subprocess.run([rscript, "-e", "library(gamlss)"], capture_output=True, check=False).returncode:
        pytest.skip("gamlss is not installed")
    methylated, depth = cells(20_000, 30)
    text = "\n".join(" ".join(map(str, row)) for row in np.c_[methylated, depth][:100])
    (script := tmp_path / "fit.R").write_text(GAMLSS)
    done = subprocess.run([rscript, script], input=text, text=True, capture_output=True, check=True)
    seconds, *their_mu = map(float, done.stdout.split())
    distribution.fit(methylated[:1], depth[:1])
    start = time.process_time()
    mu, _ = distribution.fit(methylated, depth, smoothing=True)
    ours, theirs = (time.process_time() - start) / len(mu), seconds / len(their_mu)
    assert np.median(np.abs(mu[:100] - their_mu)) < 1e-3
    figures = {
        "µs a site": f"{ours * 1e6:.2f}",
        "gamlss's": f"{theirs * 1e6:.0f}",
        "ratio": f"{theirs / ours:.0f}",
    }
    record("The fit beside gamlss", **figures)
