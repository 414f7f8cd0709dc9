"""Comparing agents under equal budgets. Names load on first use, so a run's process needs no pandas or matplotlib."""

from typing import TYPE_CHECKING

from umsd.lazy import lazy_names

if TYPE_CHECKING:
    from umsd.evaluation.benchmark.harness import benchmark as benchmark
    from umsd.evaluation.benchmark.results import BenchmarkResult as BenchmarkResult
    from umsd.evaluation.benchmark.sweep import sensitivity as sensitivity

__getattr__, __all__ = lazy_names(
    __name__, {".harness": ("benchmark",), ".results": ("BenchmarkResult",), ".sweep": ("sensitivity",)}
)
