"""The Compare page's views of a comparison, finished or not."""

from functools import partial
from pathlib import Path
from typing import get_args

import numpy as np
import streamlit as st

from lab.charts.curves import curves
from lab.charts.maps import photo_map
from lab.charts.scores import (
    RADAR_SCORES,
    class_bars,
    confusion_matrix,
    heat_map,
    radar,
    roc_curves,
)
from lab.data.dataset import dataset_behind, load_stored
from lab.data.montage import GAP
from lab.evaluation.comparison import Comparison, Projection
from lab.evaluation.projection import Projector
from lab.evaluation.scores import SCORE_NAMES
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import public, text
from lab.ui.widgets import chart, gallery, mark_if_older, show_tabs
from lab.workflows.compare import DOWNLOADS
from lab.workflows.maps import SHEET_COLUMNS, THUMBNAIL_SIDE, MapFeatures
from lab.workspace import Workspace

TITLES = SCORE_NAMES | {
    "f1_low": "F1, at least",
    "f1_high": "F1, at most",
    "vs_none": "Against nothing",
    "vs_geometric": "Against geometric",
}


@st.cache_resource(max_entries=8, show_spinner=False)
def _opened(folder: Path, changed: tuple[int, ...]) -> Comparison:
    return Comparison(folder)


def open_comparison(folder: Path) -> Comparison:
    return _opened(
        folder, tuple(file.stat().st_mtime_ns for file in folder.glob("cells/[!.]*.json"))
    )


@st.fragment(run_every=2)
def growing_grid(workspace: Workspace) -> None:
    """The cells of the newest comparison, as they finish."""
    if names := [
        name for name in workspace.names("comparison") if workspace.owns("comparison", name)
    ]:
        comparison = open_comparison(workspace.find("comparison", names[0]))
        if 0 < len(comparison.probabilities) < len(comparison.arms):
            st.caption(
                f"Macro-F1 so far: {len(comparison.probabilities)} of {len(comparison.arms)} cells"
            )
            chart(heat_map(comparison.results), "growing")


def show_comparison(comparison: Comparison, workspace: Workspace) -> None:
    record, results = comparison.record, comparison.results
    mark_if_older(dataset_behind(record.dataset, comparison.folder, workspace), record.revision)
    if len(comparison.probabilities) < len(comparison.arms):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.caption(
                f"{len(comparison.probabilities)} of {len(comparison.arms)} cells are finished.",
                width="content",
            )
            if workspace.owns("comparison", comparison.name) and st.button("Resume"):
                start_job(
                    workspace,
                    f"Compare on {record.dataset}",
                    "compare",
                    dataset=record.dataset,
                    **record.settings.model_dump(exclude_defaults=True),
                )
    for line in comparison.caveats():
        st.warning(public(line))
    if results.empty:
        return
    st.markdown("\n".join(f"- {text(line)}" for line in comparison.verdicts()))
    st.caption(text(comparison.method()), help=text(" ".join(comparison.notes)) or None)
    classifier = st.selectbox("Classifier", results.classifier.unique(), width=300)
    views = {
        "Scores": _scores,
        "Confusion": _confusion,
        "By class": _by_class,
        "Learning": _learning,
        "Map": _map,
        "Keep": _keep,
    }
    show_tabs(views, "view", comparison, classifier, workspace)


def _augmenters(comparison: Comparison, classifier: str) -> list[str]:
    return [augmenter for augmenter, other in comparison.probabilities if other == classifier]


def _scores(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    results = comparison.results
    rows = results[results.classifier == classifier]
    left, right = st.columns(2)
    with left:
        chart(radar(rows, "augmenter"), "radar")
    with right:
        st.dataframe(
            rows.set_index("augmenter")[list(RADAR_SCORES)].rename(columns=TITLES).round(3)
        )
        chart(heat_map(results), "heat")
    table = results.drop(columns=results.filter(like="gain_").columns)
    st.dataframe(table.rename(columns=TITLES).round(3), hide_index=True, placeholder="")


def _confusion(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    names = _augmenters(comparison, classifier)
    chosen = st.multiselect("Side by side", names, list(dict.fromkeys([names[0], names[-1]])))
    with st.grid(min_column_width=480):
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
    name = st.selectbox("Augmenter", _augmenters(comparison, classifier), width=300)
    chart(
        roc_curves(
            comparison.truth, comparison.probabilities[name, classifier][0], comparison.classes
        ),
        "roc",
    )
    st.dataframe(
        table[table.augmenter == name].iloc[:, 2:].rename(columns=TITLES).round(3), hide_index=True
    )


def _learning(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    if comparison.record.steps[classifier]:
        chart(curves(comparison.curves(classifier)), "learning")
    else:
        st.info("This classifier fits at once. Networks, such as `dcnn`, have learning curves.")


def _map(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    show_jobs(workspace, "map_comparison")
    names = _augmenters(comparison, classifier)
    with st.container(horizontal=True):
        name = st.selectbox("After balancing by", names, len(names) - 1, width=260)
        projector = st.selectbox("Projection", get_args(Projector), width=160)
        features = st.selectbox("Features", get_args(MapFeatures), width=160)
    st.caption(
        "Circles are real photos and crosses synthetic. Drag across points to see them. "
        "A map illustrates; it proves nothing."
    )
    for column, augmenter, title in zip(
        st.columns(2), ("none", name), ("Before", "After"), strict=True
    ):
        with column:
            st.markdown(f"**{title}**")
            file = comparison.projection_file(augmenter, projector, features)
            if comparison.projection(augmenter, projector, features):
                _selectable_map(comparison, file, title, workspace)
            elif not workspace.owns("comparison", comparison.name):
                st.info("This map was not made. Run a comparison of your own to draw it.")
            elif st.button("Draw this map", key=f"draw-{title}"):
                options = {"augmenter": augmenter, "projector": projector, "features": features}
                start_job(
                    workspace,
                    f"{projector} of {augmenter}",
                    "map_comparison",
                    comparison=comparison.name,
                    **options,
                )


def _selectable_map(comparison: Comparison, file: Path, key: str, workspace: Workspace) -> None:
    projection = Projection.read(file)
    event = chart(
        photo_map(projection, comparison.classes), f"map-{key}-{file.stem}", on_select="rerun"
    )
    rows = [int(np.ravel(point["customdata"])[0]) for point in event.selection.points][:16]
    if rows and not dataset_behind(comparison.record.dataset, comparison.folder, workspace):
        st.caption("The photos of this dataset are not available here.")
    elif rows:
        sheet, pitch = np.asarray(load_stored(file.with_suffix(".jpg"))), THUMBNAIL_SIDE + GAP
        corners = [pitch * np.array(divmod(row, SHEET_COLUMNS)) for row in rows]
        gallery(
            [sheet[y : y + THUMBNAIL_SIDE, x : x + THUMBNAIL_SIDE] for y, x in corners],
            [
                f"{comparison.classes[projection.labels[row]]}, {projection.origins[row]}"
                for row in rows
            ],
        )


def _keep(comparison: Comparison, classifier: str, workspace: Workspace) -> None:
    with st.container(horizontal=True):
        for name, make in DOWNLOADS.items():
            st.download_button(
                name, partial(make, comparison), name, icon=":material/download:", on_click="ignore"
            )
    show_jobs(workspace, "save_cell")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        augmenter = st.selectbox("Trained with", _augmenters(comparison, classifier), width=260)
        name = st.text_input(
            "Name",
            workspace.unused_name("classifier", f"{comparison.record.dataset}-{classifier}"),
            width=300,
        )
        clicked = st.button("Save as a classifier")
    if clicked:
        start_job(
            workspace,
            f"Save {name}",
            "save_cell",
            comparison=comparison.name,
            augmenter=augmenter,
            classifier=classifier,
            name=name,
        )
