"""Scoring next-stop predictions."""

from umsd.evaluation.prediction.metrics import Score, mean_interval
from umsd.evaluation.prediction.scoring import MAX_TARGETS, score

__all__ = ["MAX_TARGETS", "Score", "mean_interval", "score"]
