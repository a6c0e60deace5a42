"""How many photos each class has."""

import pandas as pd
import plotly.graph_objects as go

from lab.charts.style import all_plain, colour, styled

PATTERNS = ("", "/", "x", ".")


def class_counts(counts: pd.DataFrame) -> go.Figure:
    """A bar a row, in its class's colour, with a pattern for each column."""
    colours = [colour(n) for n in range(len(counts))]
    bars = [
        go.Bar(
            y=all_plain(counts.index),
            x=counts[part],
            name=part,
            orientation="h",
            marker={"color": colours, "pattern_shape": pattern},
        )
        for part, pattern in zip(counts, PATTERNS, strict=False)
    ]
    bars[-1].update(text=counts.sum(axis=1), textposition="outside", cliponaxis=False)
    return styled(
        go.Figure(bars),
        130 + 26 * len(counts),
        barmode="stack",
        yaxis={"type": "category", "autorange": "reversed"},
        xaxis={"title": "Photos", "range": [0, 1.12 * counts.sum(axis=1).max()]},
        legend_traceorder="normal",
        margin_t=10,
    )
