"""The Compare page's views of a comparison, finished or not."""

from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import streamlit as st

from lab.charts.curves import curves
from lab.charts.maps import photo_map
from lab.charts.scores import (
    class_bars,
    confusion_matrix,
    gains,
    heat_map,
    radar,
    roc_curves,
)
from lab.data.dataset import dataset_behind
from lab.data.montage import cell
from lab.data.originals import load_stored
from lab.evaluation import prose
from lab.evaluation.comparison import Comparison
from lab.evaluation.projection import Projector
from lab.evaluation.schema import ComparisonRecord, Projection
from lab.evaluation.scores import HEADINGS
from lab.items import Item
from lab.ui import address
from lab.ui.current import show_provenance
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import friendly, public, text
from lab.ui.widgets import chart, download_name, gallery, show_tabs
from lab.workflows.compare import DOWNLOADS
from lab.workflows.maps import SHEET_COLUMNS, THUMBNAIL_SIDE, MapFeatures
from lab.workspace import Workspace


@st.cache_resource(max_entries=8, show_spinner=False)
def _opened(item: Item, changed: tuple[int, ...]) -> Comparison:
    return Comparison(item.folder)


def open_comparison(item: Item) -> Comparison:
    cells = item.folder.glob("cells/[!.]*.json")
    return _opened(item, tuple(file.stat().st_mtime_ns for file in cells))


@st.fragment(run_every=2)
@friendly()
def growing_grid(dataset: str, workspace: Workspace) -> None:
    """The cells of the dataset's newest comparison, as they finish."""
    for item in workspace.items("comparison", dataset)[:1]:
        comparison = open_comparison(item)
        if 0 < len(comparison.probabilities) < len(comparison.arms):
            st.caption(
                f"Macro-F1 so far: {len(comparison.probabilities)} of {len(comparison.arms)} cells"
            )
            chart(heat_map(comparison.results), "growing")


def show_comparison(comparison: Comparison, workspace: Workspace) -> None:
    record, results, item = comparison.record, comparison.results, comparison.item
    dataset = show_provenance(item, record.dataset, record.revision, workspace)
    if len(comparison.probabilities) < len(comparison.arms):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(
                f"{len(comparison.probabilities)} of {len(comparison.arms)} cells are finished.",
                width="content",
            )
            if dataset and workspace.owns(item) and st.button("Resume", f"resume-{item.id}"):
                start_job(
                    workspace,
                    dataset.item,
                    f"Compare on {dataset.name}",
                    "compare",
                    dataset=dataset.id,
                    **record.settings.model_dump(exclude_defaults=True),
                )
    if results.empty:
        for line in prose.caveats(comparison):
            st.warning(public(line))
        return
    headline, choice = st.columns([5, 1], vertical_alignment="center")
    with headline, st.container(gap=None):
        st.container(key="headline").markdown(f"**{text(prose.recommendation(comparison))}**")
        st.caption(text(prose.small_print(comparison)))
    with choice:
        names = results.classifier.unique().tolist()
        best = names.index(comparison.selection.best[1])
        classifier = st.selectbox(
            "Classifier", names, width=200, **address.view("model", names, best)
        )
    views = {
        "Scores": _scores,
        "Confusion": _confusion,
        "By class": _by_class,
        "Learning": _learning,
        "Map": _map,
        "Keep": _keep,
    }
    show_tabs(views, "view", comparison, classifier, workspace)


def comparison_title(item: Item) -> str:
    record = ComparisonRecord.cached(item.folder / "comparison.json")
    return prose.title(record, item.created) if record else f"{item.name} (damaged)"


def _augmenters(comparison: Comparison, classifier: str) -> list[str]:
    return [augmenter for augmenter, other in comparison.probabilities if other == classifier]


def _scores(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    results = comparison.results
    rows = results[results.classifier == classifier]
    left, right = st.columns(2)
    with left:
        if "gain_none" in rows and rows.gain_none.notna().any():
            chart(gains(rows, "none"), "gains")
        else:
            st.info("Add the method none to a comparison to see what each of the others gains.")
    with right:
        chart(radar(rows, "augmenter"), "radar")
    for line in prose.caveats(comparison):
        st.warning(public(line))
    st.caption(text(prose.method(comparison)), help=text(" ".join(comparison.notes)) or None)
    left, right = st.columns(2)
    with left:
        best = comparison.selection.best[0]
        if projection := comparison.projection(best):
            st.markdown(f"**t-SNE after {text(best)}.** Circles are real, and crosses synthetic.")
            chart(photo_map(projection, comparison.classes), "best-map")
    with right:
        st.markdown("**Macro-F1 of every method and classifier**")
        chart(heat_map(results), "heat")
    table = results.drop(columns=results.filter(like="gain_").columns)
    st.dataframe(table.rename(columns=HEADINGS).round(3), hide_index=True, placeholder="")


def _confusion(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    names = _augmenters(comparison, classifier)
    matrices = st.grid(min_column_width=480)
    chosen = st.multiselect("Side by side", names, list(dict.fromkeys([names[0], names[-1]])))
    with matrices:
        for name in chosen:
            with st.container():
                st.markdown(f"**{text(name)}**")
                chart(
                    confusion_matrix(comparison.confusion((name, classifier)), comparison.classes),
                    f"confusion-{name}",
                )


def _by_class(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    table = comparison.by_class[comparison.by_class.classifier == classifier]
    chart(class_bars(table), "auc")
    name = st.selectbox("Method", _augmenters(comparison, classifier), width=300)
    chart(roc_curves(*comparison.pooled((name, classifier)), comparison.classes), "roc")
    st.dataframe(
        table[table.augmenter == name].iloc[:, 2:].rename(columns=HEADINGS).round(3),
        hide_index=True,
    )


def _learning(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    if comparison.record.steps[classifier]:
        chart(curves(comparison.curves(classifier)), "learning")
    else:
        st.info(
            "This classifier fits at once, so it has no curve. Compare or choose `dcnn` for one."
        )


def _map(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    show_jobs(workspace, comparison.item, "map_comparison")
    names = _augmenters(comparison, classifier)
    maps = st.columns(2)
    with st.container(horizontal=True):
        name = st.selectbox("After balancing by", names, len(names) - 1, width=260)
        projector = st.selectbox("Projection", get_args(Projector), width=160)
        features = st.selectbox("Features", get_args(MapFeatures), width=160)
    st.caption(
        "Circles are real photos and crosses synthetic. Drag across points to see them. "
        "A map illustrates; it proves nothing."
    )
    for column, augmenter, title in zip(
        maps, ("none", name), ("Before", f"After {text(name)}"), strict=True
    ):
        with column:
            st.markdown(f"**{title}**")
            choice = (augmenter, projector, features)
            key = f"{title.split()[0]}-{comparison.item.id}-{'-'.join(choice)}"
            if projection := comparison.projection(*choice):
                sheet = comparison.projection_file(*choice).with_suffix(".jpg")
                _selectable_map(comparison, projection, sheet, key, workspace)
            elif not workspace.owns(comparison.item):
                st.info("This map was not made. Run a comparison of your own to draw it.")
            elif st.button("Draw this map", key=f"draw-{key}"):
                options = {"augmenter": augmenter, "projector": projector, "features": features}
                start_job(
                    workspace,
                    comparison.item,
                    f"{projector} of {augmenter}",
                    "map_comparison",
                    comparison=comparison.item.id,
                    **options,
                )


def _selectable_map(
    comparison: Comparison, projection: Projection, file: Path, key: str, workspace: Workspace
) -> None:
    event = chart(photo_map(projection, comparison.classes), f"map-{key}", on_select="rerun")
    rows = [int(np.ravel(point["customdata"])[0]) for point in event.selection.points][:16]
    if rows and not dataset_behind(comparison.item, workspace):
        st.caption("The photos of this dataset are not available here.")
    elif rows:
        sheet = np.asarray(load_stored(file))
        gallery(
            [cell(sheet, THUMBNAIL_SIDE, *divmod(row, SHEET_COLUMNS)) for row in rows],
            [
                f"{comparison.classes[projection.labels[row]]}, {projection.origins[row]}"
                for row in rows
            ],
        )


def _keep(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    with st.container(horizontal=True):
        for name, make in DOWNLOADS.items():
            st.download_button(
                name,
                partial(make, comparison),
                download_name(
                    f"{comparison.record.dataset} {Path(name).stem}", Path(name).suffix[1:]
                ),
                icon=":material/download:",
                on_click="ignore",
            )
    if not dataset_behind(comparison.item, workspace):
        return
    show_jobs(workspace, comparison.item, "save_cell")
    names, best = _augmenters(comparison, classifier), comparison.selection.best[0]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        augmenter = st.selectbox(
            "Trained with", names, names.index(best) if best in names else 0, width=260
        )
        name = st.text_input(
            "Name",
            workspace.unused_name("classifier", f"{comparison.record.dataset}-{classifier}"),
            width=300,
        )
        clicked = st.button("Save as a classifier", f"save-{comparison.item.id}")
    if clicked:
        start_job(
            workspace,
            comparison.item,
            f"Save {name}",
            "save_cell",
            comparison=comparison.item.id,
            augmenter=augmenter,
            classifier=classifier,
            name=name,
        )
