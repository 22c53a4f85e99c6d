"""A control: amplified DNA or a knockout strain, on this reference or on any other."""

import numpy as np

from fastmotif.engine.motifs.background import fit_pairs, fit_words
from fastmotif.engine.motifs.noise import Mean, Noise, weighted_mean
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.sample import SiteSample, evenly, members, sample_sites
from fastmotif.engine.workers import Workers
from fastmotif.kernels.compile import F32, I64
from fastmotif.kernels.pileup import LEVEL_STEPS

# Errors in a single pass make and move motifs, and the more so the longer they are.
INTACT_PER_BASE, MOST_INTACT = 0.95, 0.75
FITTED_SITES = 300_000


class Control:
    """What a control says about the sites of one base. `paired` is its pileup, if on the same reference."""

    def __init__(self, sample: SiteSample, paired: Pileup | None, noisy: bool) -> None:
        self.sample, self.paired, self.noisy = sample, paired, noisy
        self.precisions = Noise().precisions(sample.weights)
        self.mean_level = weighted_mean(sample.levels, self.precisions).value
        some = evenly(np.arange(len(sample)), FITTED_SITES)
        pairs = fit_pairs(sample.contexts[some], sample.levels[some], self.precisions[some])
        residuals = sample.levels - pairs.predict(sample.contexts)
        self.background = pairs + fit_words(sample.contexts, residuals, self.precisions)

    def predict(self, contexts: I64, positions: I64) -> F32:
        """The control's background, and as much of each site's own departure as its depth supports."""
        levels = self.background.predict(contexts)
        if self.paired:
            sites, noise = self.paired.sites[positions], Noise()
            trust = np.float32(noise.site) * noise.precisions(sites["weight"].astype(np.float32))
            levels += trust * (sites["level"] * np.float32(1 / LEVEL_STEPS) - levels)
        return levels

    def intact_share(self, motif: Motif) -> float:
        """Of the places that read as this motif, those that truly are it."""
        return MOST_INTACT * INTACT_PER_BASE ** len(motif.pattern) if self.noisy else 1.0

    def slowing(self, motif: Motif) -> Mean:
        """How much slower than the average the motif's sites are in the control."""
        sites = members(self.sample.match(motif.flanks, self.sample.everything)[0])
        return weighted_mean(self.sample.levels[sites] - np.float32(self.mean_level), self.precisions[sites])


def controls_of(control: Pileup | None, sample: Pileup, workers: Workers) -> dict[str, Control]:
    """By base; none without a control."""
    if control is None:
        return {}
    sites, paired = sample_sites(control, workers), control if control.genome is sample.genome else None
    return dict(
        zip(sites, workers.map(lambda own: Control(own, paired, control.noisy), sites.values()), strict=True)
    )
