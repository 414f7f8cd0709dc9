"""The report: one offline page, with its figures, tables and GIS exports."""

from umsd.evaluation.report.exports import write_exports
from umsd.evaluation.report.write import write_report

__all__ = ["write_exports", "write_report"]
