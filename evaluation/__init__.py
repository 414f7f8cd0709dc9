"""Scoring predictions, discovering structure, benchmarking and reporting."""
