"""Comparing agents under equal budgets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from umsd.evaluation.benchmark.harness import benchmark
    from umsd.evaluation.benchmark.results import BenchmarkResult
    from umsd.evaluation.benchmark.sweep import sensitivity

__all__ = ["BenchmarkResult", "benchmark", "sensitivity"]
_HOMES = {"BenchmarkResult": "results", "benchmark": "harness", "sensitivity": "sweep"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a run's process pays neither time nor memory for pandas and matplotlib."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
