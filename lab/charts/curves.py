"""Values over training steps."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from lab.charts.style import colour, plain, styled

NOT_LOSSES = ["step", "seconds", "spent", "speed"]


def curves(histories: Mapping[str, list[dict[str, float]]], columns: int = 2) -> go.Figure:
    """A panel for each value, with a line for each history."""
    tables = {name: pd.DataFrame(rows) for name, rows in histories.items() if rows}
    values = list(
        dict.fromkeys(v for table in tables.values() for v in table if v not in NOT_LOSSES)
    )
    rows = max(1, -(-len(values) // columns))
    figure = make_subplots(rows, columns, subplot_titles=values, vertical_spacing=0.35 / rows)
    for number, (name, table) in enumerate(tables.items()):
        table = table.iloc[:: 1 + len(table) // 400]
        for panel, value in enumerate(values):
            if value in table:
                line = go.Scatter(x=table.step, y=table[value], name=plain(name), legendgroup=name)
                line.update(line_color=colour(number), showlegend=len(tables) > 1 and panel == 0)
                figure.add_trace(line, panel // columns + 1, panel % columns + 1)
    return styled(figure.update_xaxes(title="Step", row=rows), 100 + 170 * rows)
