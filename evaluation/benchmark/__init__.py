"""Comparing agents under equal budgets."""

from umsd.evaluation.benchmark.harness import benchmark
from umsd.evaluation.benchmark.results import BenchmarkResult
from umsd.evaluation.benchmark.sweep import sensitivity

__all__ = ["BenchmarkResult", "benchmark", "sensitivity"]
