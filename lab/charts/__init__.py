"""Plotly figures and drawings, for pages and reports alike."""
