"""Mobility types and roles: finding, scoring and comparing them. Only the functions load torch."""

from typing import TYPE_CHECKING

from umsd.lazy import lazy_names

if TYPE_CHECKING:
    from umsd.evaluation.structure.comparison import compare as compare
    from umsd.evaluation.structure.discovery import discover as discover
    from umsd.evaluation.structure.external import score_embeddings as score_embeddings
    from umsd.evaluation.structure.result import Grouping as Grouping
    from umsd.evaluation.structure.result import PeriodStructure as PeriodStructure
    from umsd.evaluation.structure.result import Structure as Structure
    from umsd.evaluation.structure.score_table import MethodScore as MethodScore
    from umsd.evaluation.structure.score_table import ScoreTable as ScoreTable
    from umsd.evaluation.structure.settings import DiscoverySettings as DiscoverySettings

__getattr__, __all__ = lazy_names(
    __name__,
    {
        ".comparison": ("compare",),
        ".discovery": ("discover",),
        ".external": ("score_embeddings",),
        ".result": ("Grouping", "PeriodStructure", "Structure"),
        ".score_table": ("MethodScore", "ScoreTable"),
        ".settings": ("DiscoverySettings",),
    },
)
