"""Reports as one HTML file that needs no network."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader
from plotly.offline import get_plotlyjs

from lab.charts.curves import curves
from lab.charts.maps import photo_map
from lab.charts.scores import class_bars, confusion_matrix, gains, heat_map, radar, roc_curves
from lab.evaluation import prose
from lab.evaluation.comparison import Comparison
from lab.evaluation.scores import HEADINGS, LEADING_COLUMNS

# The CSV files beside the report hold every column.
MAIN_COLUMNS = [*LEADING_COLUMNS, "vs_none", "vs_geometric"]
CLASS_COLUMNS = ["augmenter", "class", "photos", "f1", "precision", "recall", "auc"]


@dataclass(frozen=True)
class Section:
    title: str
    lines: Sequence[str] = ()
    figures: dict[str, go.Figure] = field(default_factory=dict)  # by caption
    table: pd.DataFrame | None = None


def render_report(title: str, sections: Sequence[Section]) -> str:
    template = Environment(loader=PackageLoader("lab.charts", ""), autoescape=True).get_template(
        "report.html"
    )
    return template.render(title=title, sections=sections, headings=HEADINGS, plotly=get_plotlyjs())


def comparison_report(comparison: Comparison) -> str:
    results, record, classes = comparison.results, comparison.record, comparison.classes
    augmenter, best = comparison.selection.best
    arms = [arm for arm in comparison.probabilities if arm[1] == best]
    maps = {name: comparison.projection(name) for name in record.settings.augmenters}
    by_class = comparison.by_class[comparison.by_class.classifier == best]
    own = results[results.classifier == best]
    learning = {
        name: curves(comparison.curves(name))
        for name, steps in record.steps.items()
        if steps and comparison.curves(name)
    }
    sections = [
        Section(
            "Verdict",
            prose.account(comparison),
            figures={f"Gains with {best}": gains(own, "none")} if "gain_none" in own else {},
        ),
        Section(
            "Scores",
            figures={"F1": heat_map(results)},
            table=results.filter(MAIN_COLUMNS),
        ),
        Section(
            "Radar plots",
            figures={
                str(name): radar(rows, "augmenter")
                for name, rows in results.groupby("classifier", sort=False)
            },
        ),
        Section(
            f"Confusion matrices with {best}",
            figures={arm[0]: confusion_matrix(comparison.confusion(arm), classes) for arm in arms},
        ),
        Section(
            f"Each class with {best}",
            figures={
                "ROC AUC": class_bars(by_class),
                f"ROC curves with {augmenter}": roc_curves(
                    *comparison.pooled((augmenter, best)), classes
                ),
            },
            table=by_class.filter(CLASS_COLUMNS),
        ),
        Section("Learning curves", figures=learning),
        Section(
            "t-SNE: circles are real, crosses synthetic",
            figures={name: photo_map(drawn, classes) for name, drawn in maps.items() if drawn},
        ),
    ]
    return render_report(
        f"Comparison on {record.dataset}", [s for s in sections if s.lines or s.figures]
    )
