"""Genes and other features, from GTF, GFF3 and BED files."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from fastmotif.engine.errors import DataError
from fastmotif.engine.formats.delimited import open_table
from fastmotif.engine.formats.text import read_lines, read_raw_lines, shown
from fastmotif.kernels.fields import LARGEST_WHOLE, WHOLE, WORD

SCHEMA = pa.schema(
    {"chrom": pa.string(), "start": pa.int64(), "end": pa.int64()}
    | {"strand": pa.string(), "kind": pa.string(), "name": pa.string()}
)
GENE_PARTS = {
    *("exon", "intron", "CDS", "start_codon", "stop_codon", "UTR", "5UTR", "3UTR"),
    *("five_prime_UTR", "three_prime_UTR", "five_prime_utr", "three_prime_utr"),
    *("Selenocysteine", "stop_codon_redefined_as_selenocysteine"),
}
# Rows about whole sequences or their alignments, which would touch everything.
BACKDROP = {"chromosome", "scaffold", "supercontig", "contig", "biological_region", "match", "cDNA_match"}
NAME_KEYS = ("gene_name", "Name", "gene", "gene_id", "ID")
BED_TITLES = {
    "chrom": ("chrom", "chr", "chromosome", "contig", "seqnames"),
    "start": ("start", "chromstart", "begin"),
    "end": ("end", "chromend", "stop"),
    "name": ("name", "gene", "symbol"),
    "strand": ("strand",),
}
BUILDS = {
    "ncbi36": "hg18",
    **dict.fromkeys(("grch37", "b37", "hs37d5"), "hg19"),
    **dict.fromkeys(("grch38", "b38"), "hg38"),
    **dict.fromkeys(
        ("t2t-chm13v2.0", "t2t-chm13v2", "t2t-chm13", "chm13v2.0", "chm13v2", "chm13", "t2t"), "hs1"
    ),
    "ncbim37": "mm9",
    "grcm38": "mm10",
    "grcm39": "mm39",
}
_STATED_BUILD = re.compile(r"genome-build +(?:(?:NCBI|UCSC|Ensembl) +)?(\S+)|\bdb=\"?(\w+)")
_MENTIONED_BUILD = re.compile(r"(?<![a-z])(GRC[hm]\d\d|hg(?:18|19|38)|mm(?:9|10|39))(?!\d)")
_gff_row = re.compile(
    r"([^\t]+)\t[^\t]*\t([^\t]*)\t(?P<start>\d{1,19})\t(?P<end>\d{1,19})\t[^\t]*\t([-+.?])\t[012.](?:\t|$)"
).match
_attributes = re.compile(
    f'; *({"|".join(NAME_KEYS)}|Parent|transcript_id)(?:=| +)(?:"([^"]*)"|([^;]*))'
).findall


class Features(NamedTuple):
    """`table` has chrom, start and end (1-based, inclusive), strand (+, - or .), kind and name.

    `kind` is "gene"; "transcript", for each form of a gene, under the gene's name; "region", for
    a row of a BED file; or the file's own type, such as "enhancer". Exons and the like are left out.
    """

    table: pa.Table
    build: str | None  # where the file states one


class _Feature(NamedTuple):
    chrom: str
    start: int
    end: int
    strand: str
    kind: str
    name: str


def same_build(first: str, second: str) -> bool:
    """Whether two names, such as hg38 and GRCh38.p14, mean the same coordinates."""
    names = [re.sub(r"\.p\d+$", "", name.strip().lower()) for name in (first, second)]
    return BUILDS.get(names[0], names[0]) == BUILDS.get(names[1], names[1])


def read_features(path: Path, *, named: bool = True) -> Features:
    """Read GTF, GFF3 or BED, told apart by their columns. Without `named`, a long BED file reads faster."""
    head = [line for _, line in islice(read_lines(path), 200)]
    remarks = "\n".join(line for line in head if line.startswith(("#", "track")))
    if "##gff-version" in remarks or any(map(_gff_row, head)):
        columns = list(zip(*_read_gff(path), strict=True))
        table = pa.table(columns, schema=SCHEMA) if columns else SCHEMA.empty_table()
    else:
        table = pa.Table.from_batches(_read_bed(path, named), SCHEMA).combine_chunks()
    if not table.num_rows:
        raise DataError(path, "has no features; give a GTF, GFF3 or BED file")
    # A lifted annotation mentions the build that it came from first.
    stated, mentioned = _STATED_BUILD.search(remarks), _MENTIONED_BUILD.findall(remarks) or [None]
    return Features(table, stated[1] or stated[2] if stated else mentioned[-1])


def _read_bed(path: Path, named: bool) -> Iterator[pa.RecordBatch]:
    table = open_table(path)
    titled = {
        name: table.header.index(title)
        for name, titles in BED_TITLES.items()
        for title in reversed(titles)
        if title in table.header
    }
    places = {"chrom": 0, "start": 1, "end": 2, "name": 3, "strand": 5}
    if {"chrom", "start", "end"} <= set(titled):
        places = titled if 3 in titled.values() else {"name": 3} | titled
    wanted = [name for name in places if named or name not in ("name", "strand")]
    plan = {name: (places[name], WHOLE if name in ("start", "end") else WORD) for name in wanted}
    for rows in table.read(plan, ragged=True):
        start, end = rows["start"].astype(np.int64), rows["end"].astype(np.int64)
        rows.refuse(end < start, "ends before it starts; a BED row is chromosome, start and end")
        chroms, chrom = rows.chromosomes()
        words = pa.array([*rows.words, "", "region"], pa.string())
        blank = np.full(len(rows), len(rows.words))
        strands = (
            rows.decode("strand", lambda word: {"+": 1, "-": 2}.get(word, 0), np.int32)
            if "strand" in rows
            else 0 * blank
        )
        # A row of no width is an insertion, or one base counted from 1. Both neighbours cover either.
        first, last = np.where(end > start, start + 1, np.maximum(start, 1)), np.maximum(end, start + 1)
        name = words.take(rows.columns.get("name", blank))
        columns = [
            pa.array(chroms).take(chrom),
            first,
            last,
            pa.array(list(".+-")).take(strands),
            words.take(blank + 1),
            name,
        ]
        yield pa.record_batch(columns, schema=SCHEMA)


def _gff_rows(path: Path) -> Iterator[tuple[_Feature, dict[str, str]]]:
    """Rows with their attributes, less the exons that are plainly inside a row already given."""
    parts = {kind.encode() for kind in GENE_PARTS}
    transcript = b"\0"  # how the parts of the last transcript name it, in a GTF
    for number, raw in read_raw_lines(path):
        # Nine rows in ten end here, so this comes first and does least.
        first = raw.split(b"\t", 3)
        if len(first) == 4 and first[2] in parts and (transcript in raw or b"Parent=" in raw):
            continue
        line = raw.decode(errors="replace").strip()
        if line.startswith(("##FASTA", ">")):
            return
        if not line or line.startswith(("#", "track", "browser")):
            continue
        row = _gff_row(line)
        if not row or not 0 < int(row["start"]) <= int(row["end"]) <= LARGEST_WHOLE:
            problem = "is not a feature; GTF and GFF3 have nine columns split by tabs, with start before end"
            raise DataError(path, f"line {number}, {shown(line)}, {problem}")
        chrom, kind, start, end, strand = row.groups()
        pairs = _attributes(f";{line[row.end() :]}")
        attributes = {key: quoted or unquote(bare) for key, quoted, bare in pairs}
        if kind == "transcript" and "transcript_id" in attributes:
            transcript = f'transcript_id "{attributes["transcript_id"]}"'.encode()
        name = next(filter(None, map(attributes.get, NAME_KEYS)), "")
        yield _Feature(chrom, int(start), int(end), strand.replace("?", "."), kind, name), attributes


def _read_gff(path: Path) -> list[_Feature]:
    features: list[_Feature] = []
    genes: dict[str, str] = {}  # names by identifier
    transcripts: dict[tuple[str, ...], tuple[_Feature, str]] = {}  # each with its gene's identifier
    for feature, attributes in _gff_rows(path):
        kind = feature.kind
        if kind.endswith("gene"):
            genes[attributes.get("ID") or attributes.get("gene_id", "")] = feature.name
            features.append(feature._replace(kind="gene"))
        elif kind in GENE_PARTS or kind.endswith(("RNA", "transcript", "gene_segment")):
            # UCSC's GTFs have no rows for genes, and some none for transcripts, which their exons then span.
            gene = attributes.get("Parent") or attributes.get("gene_id", "")
            key = (
                feature.chrom,
                attributes.get("ID") or attributes.get("transcript_id") or gene or str(feature),
            )
            if key in transcripts:
                before = transcripts[key][0]
                feature = before._replace(
                    start=min(before.start, feature.start), end=max(before.end, feature.end)
                )
            transcripts[key] = feature, gene
        elif kind not in BACKDROP and not (kind == "region" and feature.start == 1):
            features.append(feature)
    names = set(genes.values())
    for feature, gene in transcripts.values():
        if gene in genes:
            features.append(_Feature(*feature[:4], "transcript", genes[gene]))
        elif feature.name not in names:
            features.append(feature._replace(kind="gene"))
    return list(dict.fromkeys(features))
