"""The kernels behind the search, each against a slow, obvious twin."""

from collections import Counter, defaultdict
from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pacbio
from fastmotif.engine.formats.fasta import read_genome
from fastmotif.engine.motifs.background import fit_pairs
from fastmotif.engine.motifs.kmers import KmerTable
from fastmotif.engine.motifs.noise import COLUMNS, LOWEST, STEP, Noise, grade
from fastmotif.engine.motifs.pattern import IUPAC, Motif
from fastmotif.engine.motifs.pileup import Pileup
from fastmotif.engine.motifs.readings import Places
from fastmotif.engine.motifs.sample import members, sample_sites, some_members
from fastmotif.engine.workers import INLINE
from fastmotif.kernels.contexts import AFTER, BEFORE, SLOTS, sum_by_letter
from fastmotif.kernels.contigs import count_words, sum_coverage
from fastmotif.kernels.pileup import SITE
from fastmotif.kernels.shapes import CENTRE, score_changes

flanks = st.text("ACGTRYWBNNNNNN", max_size=9)
motifs = st.builds(
    lambda left, base, right: Motif.trimmed(left + base + right, len(left) + 1),
    flanks,
    st.sampled_from("AC"),
    flanks,
)
quick = settings(max_examples=40, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def contigs():
    rng = np.random.default_rng(1)
    return {
        "a": pacbio.random_bases(rng, 33_000),
        "b": "ACG",
        "c": pacbio.random_bases(rng, 700) + "NN" + pacbio.random_bases(rng, 300),
    }


@pytest.fixture(scope="module")
def pileup(contigs, tmp_path_factory):
    genome = read_genome(pacbio.write_fasta(tmp_path_factory.mktemp("genome") / "ref.fa", contigs))
    sites = np.zeros(len(genome.codes), SITE)
    sites["weight"] = sites["reads"] = np.random.default_rng(2).integers(0, 3, len(sites)) * (
        genome.codes < 4
    )
    return Pileup(genome, sites, sites[:0])


@pytest.fixture(scope="module")
def windows(contigs, pileup):
    """The bases from -BEFORE to +AFTER around each covered A and C that has no N nearby."""
    found = {}
    for start, bases in zip(pileup.genome.starts, contigs.values(), strict=True):
        for at in range(AFTER, len(bases) - AFTER):
            near = bases[at - AFTER : at + AFTER + 1]
            if "N" not in near and pileup.sites["weight"][start + at]:
                found[start + at] = (near if bases[at] in "AC" else pacbio.reverse_complement(near))[
                    AFTER - BEFORE :
                ]
    return found


@quick
@given(motifs)
def test_a_motif_is_found_where_a_regular_expression_finds_it(contigs, pileup, motif):
    genome = pileup.genome
    for chosen in (None, np.array([0, 2]), np.array([2])):
        places = Places.of(motif, genome, genome.ranges(chosen))
        expected = {
            (genome.starts[number] + at, strand)
            for number, bases in enumerate(contigs.values())
            if chosen is None or number in chosen
            for at, strand in pacbio.motif_sites(bases, motif.pattern, motif.position)
        }
        assert [
            (at, "+-"[minus]) for at, minus in zip(places.positions, places.minus.tolist(), strict=True)
        ] == sorted(expected)


def test_contexts_hold_the_bases_around_each_site(pileup, windows):
    packed = {}
    for base, sample in sample_sites(pileup, INLINE).items():
        minus = pileup.genome.codes[sample.positions] >= 2
        assert (Places(sample.positions, minus).contexts(pileup.genome) == sample.contexts).all()
        for at, context in zip(sample.positions.tolist(), sample.contexts.tolist(), strict=True):
            letters = "".join("ACGT"[context >> 2 * shift & 3] for shift in reversed(range(SLOTS)))
            packed[at] = letters[:BEFORE] + base + letters[BEFORE:]
    assert packed == windows
    assert sum(map(len, sample_sites(pileup, INLINE, most=5000).values())) == pytest.approx(5000, rel=0.03)


@settings(quick, max_examples=8)
@given(motifs)
def test_matches_near_misses_and_their_sums(pileup, windows, motif):
    sample = sample_sites(pileup, INLINE, pileup.genome.ranges(np.array([2])))[motif.base]
    inside, near = sample.match(motif.flanks, sample.everything)
    expected, misses = np.zeros((SLOTS, 4)), []
    for at in sample.positions:
        bases = ["ACGT".index(base) for base in windows[at][:BEFORE] + windows[at][BEFORE + 1 :]]
        off = {slot for slot, base in enumerate(bases) if not motif.flanks[slot] >> base & 1}
        misses.append(len(off))
        for slot, base in enumerate(bases):
            expected[slot, base] += off <= {slot}
    assert members(inside).tolist() == [site for site, count in enumerate(misses) if count == 0]
    assert members(near).tolist() == [site for site, count in enumerate(misses) if count == 1]
    sums, sites = np.zeros((SLOTS, 4, 2)), members(inside | near)
    sum_by_letter(sample.contexts, sites, np.tile(np.float32([1, 2]), (len(sites), 1)), motif.flanks, sums)
    assert (sums == expected[..., None] * [1, 2]).all()
    some, step = some_members(near, 10)
    assert some.tolist() == [site for site in members(near) if site // 64 % step == 0]


def test_the_kmer_table_counts_each_site_in_each_window(contigs, pileup):
    genome, table = pileup.genome, KmerTable(2, 5)
    values = np.random.default_rng(3).normal(size=(2, len(genome.codes))).astype(np.float32)
    values[values < -0.5] = np.nan
    moments = table.moments(genome, lambda part: values[:, part], genome.ranges(np.array([1, 2])), INLINE)
    expected = defaultdict(lambda: np.zeros(3))
    for start, bases in list(zip(genome.starts, contigs.values(), strict=True))[1:]:
        own = values[:, start : start + len(bases)]
        for strand, along in ((bases, own[0]), (pacbio.reverse_complement(bases), own[1, ::-1])):
            for k, first in product(table.lengths, range(len(bases))):
                kmer = strand[first : first + k]
                for place in range(k if len(kmer) == k and "N" not in kmer else 0):
                    expected[kmer, place] += np.nan_to_num(
                        [along[first + place] * 0 + 1, along[first + place], along[first + place] ** 2]
                    )
    for k in table.lengths:
        twin = [[expected["".join(kmer), place] for place in range(k)] for kmer in product("ACGT", repeat=k)]
        np.testing.assert_allclose(table.part(moments, k), twin, atol=1e-4)


def test_the_background_recovers_effects_of_bases_and_of_pairs():
    rng = np.random.default_rng(4)
    bases = rng.choice(4, (150_000, SLOTS), p=[0.15, 0.35, 0.35, 0.15])
    felt = range(BEFORE - 4, BEFORE + 8)
    truth = sum(rng.normal(0, 0.05, 4)[bases[:, slot]] for slot in felt)
    truth += sum(rng.normal(0, 0.02, (4, 4))[bases[:, a], bases[:, b]] for a, b in combinations(felt, 2))
    contexts = bases @ 4 ** np.arange(SLOTS)[::-1]
    levels = (truth + rng.normal(0, 0.3, len(truth))).astype(np.float32)
    fitted = fit_pairs(contexts, levels, np.full(len(levels), 1 / 0.09, np.float32)).predict(contexts)
    assert np.std(fitted - truth) < 0.025 < truth.std() / 5


def test_noise_is_split_between_sites_and_reads():
    rng = np.random.default_rng(5)
    weights = rng.integers(1, 20, 30_000).astype(np.float32)
    residuals = rng.normal(0, np.sqrt(0.2**2 + 0.5**2 / weights)).astype(np.float32)
    noise = Noise.estimate(residuals, weights)
    assert (noise.site**0.5, noise.read**0.5) == pytest.approx((0.2, 0.5), rel=0.05)
    columns = grade(residuals, weights) % COLUMNS
    assert np.abs(LOWEST + STEP * (columns + 0.5) - residuals.clip(LOWEST, None)).max() <= STEP / 2 + 1e-5


def test_the_prior_over_motifs_sums_to_under_one():
    """Which is what lets a score bound the p-value. These shapes hold nearly all of the prior."""
    rng, total = np.random.default_rng(6), 0.0
    odds = np.array(
        [
            0 if letter in "-N" else {1: 20, 2: 1.5, 3: 0.3}[code.bit_count()]
            for code, letter in enumerate(IUPAC)
        ]
    )
    odds /= odds.sum()
    shapes = [(size, 0, 0) for size in range(3, 9)] + list(product(range(2, 6), range(1, 11), range(2, 6)))
    for left, gap, right in shapes:
        for _ in range(30):
            codes, place = rng.choice(len(IUPAC), left + right, p=odds), rng.integers(left)
            chance = odds[np.delete(codes, place)].prod() / left / 2
            codes[place] = rng.integers(1, 3)
            letters = "".join(IUPAC[code] for code in codes)
            if (motif := Motif(letters[:left] + "N" * gap + letters[left:], int(place) + 1)).fits_window:
                total += np.exp(-motif.cost) / chance / 30
    assert 0.2 < total < 1


@quick
@given(motifs)
def test_a_change_is_scored_as_its_evidence_less_its_cost(motif):
    evidence, scores = np.random.default_rng(7).normal(size=(32, 4)), np.empty((32, 16))
    score_changes(motif.window, evidence, scores)
    for at, letter in ((CENTRE - 1, "R"), (CENTRE + 5, "N"), (CENTRE + 12, "T")):
        window = motif.window.copy()
        window[at] = IUPAC.index(letter)
        gained = sum(evidence[at, "ACGT".index(base)] for base in pacbio.BASES_OF[letter].rstrip("N"))
        assert scores[at, IUPAC.index(letter)] == pytest.approx(gained - Motif.from_window(window).cost)


def test_composition_and_coverage(contigs, pileup):
    genome, bases = pileup.genome, contigs["c"]
    ranges, counts, sums = genome.ranges(np.array([2])), np.zeros((1, 256), np.float32), np.zeros((1, 2))
    count_words(genome.codes, ranges, counts)
    words = Counter(bases[at : at + 4] for at in range(len(bases)))
    assert counts[0].tolist() == [words["".join(word)] for word in product("ACGT", repeat=4)]
    sum_coverage(pileup.sites, ranges, sums)
    reads = pileup.sites["reads"][genome.starts[2] :]
    assert sums[0].tolist() == [reads.sum(), np.count_nonzero(reads)]
