"""Charts of a comparison's or a classifier's scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from lab.charts.style import DASHES, all_plain, colour, plain, styled
from lab.evaluation.escapes import Rate
from lab.evaluation.scores import SCORE_NAMES, ratio, roc_points

SYMBOLS = ("circle-open", "square-open", "diamond-open", "triangle-up-open", "x-thin-open")
RADAR_SCORES = ("macro_f1", "accuracy", "precision", "recall", "g_mean", "auc")


def radar(results: pd.DataFrame, by: str, scores: Sequence[str] = RADAR_SCORES) -> go.Figure:
    """A ring for each row of `results`, named by its column `by`."""
    ring = [*scores, scores[0]]
    widths = np.linspace(6, 1.5, len(results))  # Tied rings lie on each other, the widest below.
    rings = [
        go.Scatterpolar(
            r=row[ring].tolist(),
            theta=[SCORE_NAMES[score] for score in ring],
            name=plain(row[by]),
            line={"color": colour(n), "dash": DASHES[n % len(DASHES)], "width": widths[n]},
            marker={"symbol": SYMBOLS[n % len(SYMBOLS)], "size": 6 + 2 * widths[n]},
        )
        for n, (_, row) in enumerate(results.iterrows())
    ]
    floor = max(0, np.floor(20 * results[list(scores)].min().min() - 1) / 20)
    polar = {
        "radialaxis": {"range": [floor, 1], "nticks": 5, "angle": 30},
        "bgcolor": "rgba(0,0,0,0)",
    }
    return styled(
        go.Figure(rings),
        365,
        polar=polar,
        margin={"l": 70, "r": 70, "t": 25, "b": 65},
        showlegend=True,
    )


def gains(results: pd.DataFrame, baseline: str) -> go.Figure:
    """For one classifier: each method's change in macro-F1, with its 95% interval."""
    figure, column = go.Figure(), f"gain_{baseline}"
    for n, (_, row) in enumerate(results.iterrows()):
        if pd.notna(change := row[column]):
            spans = {
                "array": [row[f"{column}_high"] - change],
                "arrayminus": [change - row[f"{column}_low"]],
            }
            figure.add_scatter(
                x=[change],
                y=[plain(row.augmenter)],
                error_x=spans | {"thickness": 3, "width": 8},
                marker={"size": 14, "color": colour(n)},
                mode="markers+text",
                text=f"{change:+z.3f}, {row[f'vs_{baseline}']}",
                textposition="top center",
                cliponaxis=False,
            )
    figure.add_vline(0, line={"color": "#888888", "dash": "dot"})
    return styled(
        figure,
        max(300, 110 + 56 * len(figure.data)),
        showlegend=False,
        xaxis={
            "title": f"Macro-F1 against {baseline} on all held-out photos, with 95% intervals",
            "rangemode": "tozero",
        },
        yaxis={"type": "category", "range": [len(figure.data) - 0.5, -0.7]},
    )


def _heat(
    shares: np.ndarray,
    text: np.ndarray,
    rows: Sequence[str],
    columns: Sequence[str],
    **scale: float,
) -> go.Figure:
    cells = go.Heatmap(
        z=shares,
        x=all_plain(columns),
        y=all_plain(rows),
        text=text,
        texttemplate="%{text}",
        colorscale="Blues",
        showscale=False,
        xgap=2,
        ygap=2,
        **scale,
    )
    axes = {"xaxis": {"type": "category"}, "yaxis": {"type": "category", "autorange": "reversed"}}
    return styled(go.Figure(cells), 200 + 36 * len(rows)).update_layout(axes)


def heat_map(results: pd.DataFrame, score: str = "macro_f1") -> go.Figure:
    grid = results.pivot_table(score, "augmenter", "classifier", sort=False)
    text = grid.map("{:.3f}".format).replace("nan", "").to_numpy()
    return _heat(grid.to_numpy(), text, list(grid.index), list(grid.columns))


def confusion_matrix(matrix: np.ndarray, classes: Sequence[str]) -> go.Figure:
    """Counts, shaded by the share of each true class."""
    shares = ratio(matrix, np.broadcast_to(matrix.sum(1, keepdims=True), matrix.shape), 0)
    figure = _heat(
        shares, np.where(matrix > 0, matrix.astype(str), ""), classes, classes, zmin=0, zmax=1
    )
    return figure.update_layout(
        xaxis_title="Predicted class",
        yaxis_title="True class",
        height=max(280, 130 + 22 * len(classes)),
        margin_t=0,
    )


def class_bars(by_class: pd.DataFrame, score: str = "auc") -> go.Figure:
    """For each class, a bar an augmenter."""
    bars = [
        go.Bar(x=all_plain(rows["class"]), y=rows[score], name=plain(name), marker_color=colour(n))
        for n, (name, rows) in enumerate(by_class.groupby("augmenter", sort=False))
    ]
    return styled(
        go.Figure(bars),
        370,
        xaxis_type="category",
        yaxis_title=SCORE_NAMES[score],
        yaxis_range=[0, 1],
    )


def roc_curves(truth: np.ndarray, probabilities: np.ndarray, classes: Sequence[str]) -> go.Figure:
    figure = go.Figure()
    for label in np.unique(truth):
        false, true = roc_points(truth == label, probabilities[:, label])
        figure.add_scatter(
            x=false, y=true, name=plain(classes[label]), mode="lines", line_color=colour(label)
        )
    return styled(figure, 480, xaxis_title="False-positive rate", yaxis_title="True-positive rate")


def sweep(lines: Mapping[str, pd.Series], title: str) -> go.Figure:
    """A score against multiples of each setting's default."""
    traces = [
        go.Scatter(x=line.index, y=line, name=name, line_color=colour(n))
        for n, (name, line) in enumerate(lines.items())
    ]
    figure = go.Figure(traces)
    return styled(
        figure, xaxis={"type": "log", "title": "Times the default", "dtick": 1}, yaxis_title=title
    )


def escape_curve(curve: pd.DataFrame, escaped: Rate, held_back: Rate) -> go.Figure:
    """Every threshold as a line, and the chosen one as a point with its intervals."""

    def bars(rate: Rate) -> dict[str, list[float]]:
        return {"array": [rate.high - rate.share], "arrayminus": [rate.share - rate.low]}

    line = go.Scatter(x=curve["escaped"], y=curve["held back"], line_color=colour(0))
    point = go.Scatter(
        x=[escaped.share],
        y=[held_back.share],
        error_x=bars(escaped),
        error_y=bars(held_back),
        marker={"size": 12, "color": colour(3)},
    )
    return styled(
        go.Figure([line, point]),
        320,
        showlegend=False,
        xaxis={
            "title": "Defects that pass",
            "tickformat": ".0%",
            "range": [-0.01, max(0.3, escaped.high)],
        },
        yaxis={"title": "Good parts held back", "tickformat": ".0%", "range": [-0.03, 1]},
    )
