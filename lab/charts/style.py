"""One look for every chart: large type, and colours safe for colour blindness and dark themes."""

import html
from collections.abc import Iterable

import plotly.graph_objects as go

# Okabe and Ito's colours, then the mid-tones of Paul Tol's muted scheme.
COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7"),
    *("#999933", "#AA4499", "#44AA99", "#999999", "#CC6677", "#DDCC77"),
)
DASHES = ("solid", "dash", "dot", "dashdot")


def colour(index: int) -> str:
    """By a class's place among the sorted classes, so its colour is the same everywhere."""
    return COLOURS[index % len(COLOURS)]


def plain(text: object) -> str:
    """Plotly reads tags in every label."""
    return html.escape(str(text), quote=False)


def all_plain(texts: Iterable[object]) -> list[str]:
    return [plain(text) for text in texts]


def styled(figure: go.Figure, height: int = 400, **layout: object) -> go.Figure:
    figure.update_layout(
        height=height,
        font_size=15,
        margin={"l": 10, "r": 10, "t": 40, "b": 10},
        legend={
            "orientation": "h",
            "yref": "container",
            "y": 0,
            "yanchor": "bottom",
            "font_size": 14,
        },
    )
    axes = {"tickfont_size": 14, "automargin": True}
    return figure.update_xaxes(**axes).update_yaxes(**axes).update_layout(**layout)
