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
from fastmotif.engine.formats.text import read_lines, shown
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
_is_gff = re.compile(r"([^\t]*\t){3}\d+\t\d+\t[^\t]*\t[-+.?]\t[012.](\t|$)").match
_attributes = re.compile(r'(\w+)(?:=([^;]*)| +"([^"]*)"| +([^;]*))').findall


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
    if "##gff-version" in remarks or any(map(_is_gff, head)):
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
    whole = "\0"  # how the attributes of the last gene or transcript's parts name it, in a GTF
    for number, line in read_lines(path):
        if line.startswith(("##FASTA", ">")):
            return
        if line.startswith(("#", "track", "browser")):
            continue
        fields = line.split("\t")
        if len(fields) > 8 and fields[2] in GENE_PARTS and (whole in fields[8] or "Parent=" in fields[8]):
            continue
        if not _is_gff(line) or not 0 < float(fields[3]) <= float(fields[4]) <= LARGEST_WHOLE:
            problem = "is not a feature; GTF and GFF3 have nine columns split by tabs, with start before end"
            raise DataError(path, f"line {number}, {shown(line)}, {problem}")
        pairs = _attributes(fields[8]) if len(fields) > 8 else []
        attributes = {key: unquote(encoded) or quoted or bare for key, encoded, quoted, bare in pairs}
        if fields[2] == "transcript" and "transcript_id" in attributes:
            whole = f'transcript_id "{attributes["transcript_id"]}"'
        name = next((attributes[key] for key in NAME_KEYS if attributes.get(key)), "")
        strand = fields[6].replace("?", ".")
        yield _Feature(fields[0], int(fields[3]), int(fields[4]), strand, fields[2], name), attributes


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
            before, _ = transcripts.get(key, (feature, gene))
            start, end = min(before.start, feature.start), max(before.end, feature.end)
            transcripts[key] = before._replace(start=start, end=end), gene
        elif kind not in BACKDROP and not (kind == "region" and feature.start == 1):
            features.append(feature)
    names = set(genes.values())
    for feature, gene in transcripts.values():
        if gene in genes:
            features.append(feature._replace(kind="transcript", name=genes[gene]))
        elif feature.name not in names:
            features.append(feature._replace(kind="gene"))
    return list(dict.fromkeys(features))
