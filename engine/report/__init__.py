"""Figures and the HTML page, drawn from a result folder alone."""

from fastmotif.engine.report.plotting import plot
from fastmotif.engine.report.reporting import report, write_report

__all__ = ["plot", "report", "write_report"]
