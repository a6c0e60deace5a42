"""Photos as points: circles are real, crosses synthetic."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from lab.charts.style import colour, plain, styled
from lab.data.photos import REAL
from lab.evaluation.schema import Projection


def photo_map(projection: Projection, classes: Sequence[str]) -> go.Figure:
    """Each point carries its row in the projection as custom data."""
    x, y, labels = map(np.array, (projection.x, projection.y, projection.labels))
    real = np.array(projection.origins) == REAL
    figure = go.Figure()
    for kind, chosen in (("synthetic", ~real), ("real", real)):
        for label in np.unique(labels[chosen]):
            rows = np.flatnonzero(chosen & (labels == label))
            figure.add_scatter(
                x=x[rows],
                y=y[rows],
                customdata=rows.tolist(),
                mode="markers",
                name=plain(classes[label]),
                legendgroup=str(label),
                showlegend=kind == "real",
                hovertext=f"{plain(classes[label])}, {kind}",
                hoverinfo="text",
                marker={
                    "color": colour(label),
                    "size": 8,
                    "symbol": "circle" if kind == "real" else "x-thin-open",
                },
            )
    return styled(
        figure, 400, xaxis_visible=False, yaxis_visible=False, dragmode="select", margin_t=10
    )
