"""The tables of motifs and of their sites."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmotif.engine.formats.tsv import write_rows
from fastmotif.engine.motifs.findings import Finding
from fastmotif.engine.motifs.fractions import CALLS
from fastmotif.engine.motifs.readings import Gauge
from fastmotif.kernels.compile import I64

TEXT, WHOLE, REAL = pa.string(), pa.int64(), pa.float64()
MOTIF_COLUMNS = {"motif": TEXT, "position": WHOLE, "type": TEXT, "partner": TEXT}
MOTIF_COLUMNS |= dict.fromkeys(["fraction", "fraction_low", "fraction_high", "ipd_ratio"], REAL)
MOTIF_COLUMNS |= {"sites": WHOLE, "covered_sites": WHOLE, "coverage": REAL, "p_adjusted": REAL}
METHOD_COLUMNS = {"pooled": {"score": REAL}, "two-phase": {"llr": REAL, "phase": WHOLE}}
KNOWN_COLUMNS = {"verdict": TEXT, "sites_in_found_motifs": WHOLE}
SITE_COLUMNS = {"contig": TEXT, "pos": WHOLE, "strand": TEXT, "motif": TEXT, "position": WHOLE}
SITE_COLUMNS |= {"coverage": WHOLE, "ipd_ratio": pa.float32(), "probability": pa.float32(), "call": TEXT}
MOTIF_MAKER_HEADER = (
    "motifString,centerPos,modificationType,fraction,nDetected,nGenome,groupTag,"
    "partnerMotifString,meanScore,meanIpdRatio,meanCoverage,objectiveScore"
)


def table_of(rows: Sequence[Mapping[str, object]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    """Rows may lack columns, and NaN is stored as missing."""
    return pa.table(
        {
            name: pa.array([row.get(name) for row in rows], kind, from_pandas=True)
            for name, kind in columns.items()
        }
    )


def motif_columns(method: str, signal: str) -> dict[str, pa.DataType]:
    return MOTIF_COLUMNS | METHOD_COLUMNS[method] | ({signal: REAL} if signal == "modified_share" else {})


def write_sites(
    path: Path, findings: Sequence[Finding], gauge: Gauge, signal: str, offsets: I64 | None
) -> None:
    genome, schema = gauge.genome, pa.schema(SITE_COLUMNS | {signal: pa.float32()})
    names, strands, calls = pa.array(genome.names, TEXT), pa.array(["+", "-"]), pa.array(CALLS)
    origins = genome.starts - 1 - (0 if offsets is None else offsets)
    with pq.ParquetWriter(
        path, schema, use_dictionary=["contig", "strand", "motif", "position", "call"]
    ) as writer:
        for finding in findings:
            (positions, minus), readings, mixture = finding.places, finding.readings, finding.mixture
            contigs, count = genome.contig_of(positions), len(positions)
            columns = {
                "contig": names.take(contigs),
                "pos": positions - origins[contigs],
                "strand": strands.take(minus.view(np.uint8)),
                "motif": pa.repeat(finding.motif.pattern, count),
                "position": np.full(count, finding.motif.position),
                "coverage": readings.reads,
                "ipd_ratio": pa.nulls(count),
                "probability": mixture.probabilities if mixture else pa.nulls(count),
                "call": calls.take(mixture.calls if mixture else np.zeros(count, int)),
            }
            missing = (readings.reads == 0) | (readings.weights == 0)
            columns[signal] = pa.array(gauge.shown(readings.levels, readings.expected), mask=missing)
            writer.write_table(pa.table(columns).cast(schema))


def write_motif_summary(path: Path, findings: Sequence[Finding]) -> None:
    """MotifMaker's table. Its means are over the sites with reads, and its scores are Phred-scaled."""
    rows = []
    for finding in findings:
        own, mixture, read = finding.columns, finding.mixture, finding.readings.reads > 0
        assert mixture
        group = "/".join(sorted({finding.motif.pattern, str(own["partner"] or finding.motif.pattern)}))
        phred = np.clip(10 * np.log10(mixture.ratios[read]), 0, None).sum() / max(read.sum(), 1)
        detected = int((mixture.calls == CALLS.index("methylated")).sum())
        depth = finding.readings.reads.sum() / max(read.sum(), 1)
        identity = [own["motif"], own["position"], own["type"], own.get("fraction"), detected, own["sites"]]
        rows.append([*identity, group, own["partner"], phred, own.get("ipd_ratio"), depth, own["score"]])
    write_rows(path, [MOTIF_MAKER_HEADER.split(","), *rows], delimiter=",")
