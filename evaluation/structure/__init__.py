"""Mobility types and roles: finding them, scoring them and comparing them with other methods."""

from umsd.evaluation.structure.result import Grouping, MethodScore, PeriodStructure, ScoreTable, Structure

__all__ = ["Grouping", "MethodScore", "PeriodStructure", "ScoreTable", "Structure"]
