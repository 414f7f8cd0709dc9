"""Mobility types and roles: finding them, scoring them and comparing them with other methods."""

import importlib
from typing import TYPE_CHECKING, Any

from umsd.evaluation.structure.result import Grouping, MethodScore, PeriodStructure, ScoreTable, Structure
from umsd.evaluation.structure.settings import DiscoverySettings

if TYPE_CHECKING:
    from umsd.evaluation.structure.comparison import compare
    from umsd.evaluation.structure.discovery import discover
    from umsd.evaluation.structure.external import score_embeddings

__all__ = [
    "DiscoverySettings",
    "Grouping",
    "MethodScore",
    "PeriodStructure",
    "ScoreTable",
    "Structure",
    "compare",
    "discover",
    "score_embeddings",
]
_MODULES = {"compare": "comparison", "discover": "discovery", "score_embeddings": "external"}


def __getattr__(name: str) -> Any:
    """Load torch only for those who need it, not for reading a result or for `RCC`."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
