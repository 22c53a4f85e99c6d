"""Motifs that lie on a slow sequence context, in pileups whose every level is set here."""

import numpy as np
import pytest

import pacbio
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.motifs.fractions import fit_mixture
from fastmotif.engine.motifs.noise import WIDENING, Noise
from fastmotif.engine.motifs.pattern import Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.readings import Places, Readings
from fastmotif.engine.motifs.residuals import Residuals
from fastmotif.engine.motifs.sample import sample_sites
from fastmotif.engine.motifs.search import Search, motifs_of
from fastmotif.engine.workers import INLINE
from fastmotif.kernels.pileup import LEVEL_STEPS, SITE

# Each letter of GCCG slows its first C further, as a context does.
CONTEXT = {"GC:2": 0.25, "CC:1": 0.25, "CNG:1": 0.25, "GCCG:2": 0.1}


def found(folder, effects, repeat=""):
    rng = np.random.default_rng(1)
    bases = pacbio.random_bases(rng, 200_000) + repeat + pacbio.random_bases(rng, 200_000)
    genome = read_genome(pacbio.write_fasta(folder / "ref.fa", {"one": bases}))
    levels = rng.normal(0, 0.25, len(genome.codes))
    for text, effect in [*CONTEXT.items(), *effects.items()]:
        levels[Places.of(Motif.parse(text), genome).positions] += effect
    sites = np.zeros(len(levels), SITE)
    sites["level"], sites["weight"] = levels * LEVEL_STEPS, 8 * (genome.codes < 4)
    pileup = Pileup(genome, sites, sites[:0])
    residuals = {base: Residuals(sample) for base, sample in sample_sites(pileup, INLINE).items()}
    return set(map(str, motifs_of(Search(pileup, residuals, INLINE).run())))


def test_a_sure_motif_vouches_for_its_partner(tmp_path):
    assert found(tmp_path, {"ACGGC:2": 1.0, "GCCGT:2": 0.65}) == {"ACGGC:2", "GCCGT:2"}


def test_a_context_opposite_a_motif_is_not_its_partner(tmp_path):
    assert found(tmp_path, {"ACGGC:2": 1.0}) == {"ACGGC:2"}


@pytest.mark.parametrize(("neighbour", "expected"), [(0.0, {"AGGTA:1"}), (0.24, set())])
def test_a_faint_m6a_must_be_sharp(tmp_path, neighbour, expected):
    """Half of the cells give such an effect, and so can a context, which has slow neighbours too."""
    assert found(tmp_path, {"AGGTA:1": 0.55, "AGGTB:1": neighbour}) == expected


def test_a_faint_pair_need_not_be_so_sharp(tmp_path):
    pair = {"AGGTA:1": 0.55, "TACCT:2": 0.55}
    assert found(tmp_path, pair | {"AGGTB:1": 0.24}) == set(pair)


@pytest.mark.parametrize("copies", [15, 40, 200])
def test_a_slow_tandem_repeat_is_no_motif(tmp_path, copies):
    unit = "ATTGAACG"
    assert found(tmp_path, {f"{2 * unit}:1": 1.2}, repeat=copies * unit) == set()


def readings(residuals, expected):
    size = len(residuals)
    columns = residuals + expected, np.full(size, expected), np.full(size, 5)
    return Readings(*np.float32(columns), np.full(size, 5, np.uint32))


def test_a_slow_context_does_not_lower_the_fraction():
    spread = np.sqrt(Noise().site + Noise().read / 5 * ((1 + WIDENING * 0.6) * (1 + WIDENING * 0.9)) ** 2)
    residuals = np.random.default_rng(2).normal(0.6, spread, 2000)
    assert fit_mixture(readings(residuals, 0.9), Noise(), 0.25).fraction == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(("effect", "told"), [(0.35, False), (1.1, True)])
def test_faint_marks_at_some_sites_tell_no_fraction(effect, told):
    """That is how a motif looks which a few of the cells methylate at every site."""
    rng = np.random.default_rng(3)
    residuals = rng.normal(effect * (rng.random(2000) < 0.3), 0.2)
    assert fit_mixture(readings(residuals, 0), Noise(read=0.12), 0.05).told == told
