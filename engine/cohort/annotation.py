"""Name the genes, promoters and other features that a range touches."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fastmotif.engine.cohort.chromosomes import Chromosomes
from fastmotif.engine.cohort.intervals import FeatureFile, Ranges, listed, overlaps
from fastmotif.kernels.compile import Bools

UPSTREAM, DOWNSTREAM = 2000, 500  # a promoter's bases about a transcript's start

Named = tuple[Ranges, pa.Array]


class Annotation:
    def __init__(self, files: list[FeatureFile], chromosomes: Chromosomes) -> None:
        self.files = [_by_column(file, chromosomes) for file in files]

    def columns(self, queries: Ranges) -> dict[str, pa.Array]:
        """What each query touches; no columns without files."""
        columns = {}
        for column in self.files[0] if self.files else ():
            rows, names = [], []
            for ranges, own_names in (file[column] for file in self.files):
                query, feature = overlaps(queries, ranges)
                rows.append(query)
                names.append(own_names.take(feature))
            columns[column] = listed(len(queries.start), np.concatenate(rows), pa.concat_arrays(names))
        return columns


def _by_column(file: FeatureFile, chromosomes: Chromosomes) -> dict[str, Named]:
    whole = file.ranges(chromosomes)
    kind, strand, name = (file.table[column].combine_chunks() for column in ("kind", "strand", "name"))
    from_bed, stranded, nameless = _is(kind, "region"), _is(strand, "+", "-"), _is(name, "", ".")
    # A BED row with a name and a strand is how genes are listed.
    gene = _is(kind, "gene") | (from_bed & stranded & ~nameless)
    transcribed = gene | _is(kind, "transcript")
    kind = pc.if_else(from_bed, file.path.name.partition(".")[0], kind)
    name = pc.if_else(nameless, kind, name)
    label = pc.if_else(from_bed | nameless, name, pc.binary_join_element_wise(kind, name, ":"))
    return {
        "genes": _some(whole, name, gene),
        "promoters": _some(_promoters(whole, _is(strand, "+")), name, transcribed & stranded),
        "features": _some(whole, label, ~transcribed),
    }


def _promoters(genes: Ranges, plus: Bools) -> Ranges:
    start = np.where(plus, genes.start - UPSTREAM, genes.end - DOWNSTREAM)
    end = np.where(plus, genes.start + DOWNSTREAM, genes.end + UPSTREAM)
    chromosome_start = genes.start >> 32 << 32
    return Ranges(np.maximum(start, chromosome_start), end)


def _some(ranges: Ranges, names: pa.Array, which: Bools) -> Named:
    return Ranges(ranges.start[which], ranges.end[which]), names.filter(which)


def _is(texts: pa.Array, *options: str) -> Bools:
    return np.array(pc.is_in(texts, pa.array(options)), bool)
