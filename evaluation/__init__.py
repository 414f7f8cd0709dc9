"""Scoring predictions, discovering structure, benchmarking and reporting."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from umsd.evaluation.structure.rcc import RCC

__all__ = ["RCC"]


def __getattr__(name: str) -> Any:
    """Load scikit-learn only for those who ask for `RCC`."""
    if name != "RCC":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from umsd.evaluation.structure.rcc import RCC

    return RCC
