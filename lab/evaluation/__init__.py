"""Scores, intervals, sample quality and projections: pure functions of arrays."""
