"""Splits, metrics and intervals, all by person."""
