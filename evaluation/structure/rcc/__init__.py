"""Robust continuous clustering."""

from umsd.evaluation.structure.rcc.estimator import RCC

__all__ = ["RCC"]
