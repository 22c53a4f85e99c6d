"""Figures are Vega-Lite specifications. The page draws them with Vega; vl-convert turns them into files."""

import os
import resource
import threading
from contextlib import suppress
from pathlib import Path

import vl_convert

from fastmotif.engine.errors import FastmotifError, UsageError
from fastmotif.engine.report.figures.parts import THEME, Spec

PNG_PIXELS_PER_INCH = 300
ADDRESS_SPACE_GB = 72  # V8 reserves 64 GiB of addresses, though it uses next to none, and aborts without them


def save(figure: Spec, path: Path) -> None:
    """Write the figure in the format that the path's suffix names."""
    if 0 <= resource.getrlimit(resource.RLIMIT_AS)[0] < ADDRESS_SPACE_GB * 10**9:
        raise FastmotifError(
            f"{path}: drawing reserves {ADDRESS_SPACE_GB} GB of addresses, which ulimit -v forbids here; "
            "run this where that is not limited, or open the report"
        )
    spec = figure | {"config": THEME}
    match path.suffix.lower():
        case ".png":
            content = vl_convert.vegalite_to_png(spec, ppi=PNG_PIXELS_PER_INCH)
        case ".svg":
            content = vl_convert.vegalite_to_svg(spec).encode()
        case ".pdf":
            content = vl_convert.vegalite_to_pdf(spec)
        case _:
            raise UsageError(f"{path}: give --out a file name that ends in .png, .svg or .pdf")
    write_whole(path, content)


def page_library() -> str:
    """Vega as one script. Bundling it takes two seconds, so it is kept beside the compiled kernels."""
    from fastmotif.kernels.compile import cache_folder

    folder = cache_folder()
    versions = f"{vl_convert.get_vega_version()}-{vl_convert.get_vegalite_versions()[-1]}"
    kept = folder and folder.parent / f"vega-{versions}.js"
    if kept and kept.exists():
        return kept.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;")
    if kept:
        with suppress(OSError):
            write_whole(kept, script.encode())
    return script


def write_whole(path: Path, content: bytes) -> None:
    """Write a file that appears whole or not at all."""
    partial = path.with_name(f".fastmotif-{os.getpid()}-{threading.get_ident()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            partial.unlink()
