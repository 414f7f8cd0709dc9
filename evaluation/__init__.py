"""Scoring predictions, discovering structure, benchmarking and reporting."""

from typing import TYPE_CHECKING

from umsd.lazy import lazy_names

if TYPE_CHECKING:
    from umsd.evaluation.structure.rcc import RCC as RCC

__getattr__, __all__ = lazy_names(__name__, {".structure.rcc": ("RCC",)})
