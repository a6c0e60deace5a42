"""The Classify page: fitting, the model card, the mistakes and the export."""

from importlib import resources

import streamlit as st

from lab.charts.scores import confusion_matrix
from lab.classifiers.saved import SavedClassifier
from lab.data.dataset import Dataset
from lab.data.intake import current_name
from lab.data.record import Edit
from lab.evaluation.card import ModelCard
from lab.jobs.queue import OUTPUT
from lab.ui.editor import Editor
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import text
from lab.ui.widgets import chart, page_of, picture, view_of
from lab.workspace import Workspace


def fit_form(dataset: Dataset, workspace: Workspace) -> None:
    weights_notice(workspace, "Fitting a classifier", "dinov2")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", workspace.unused_name("classifier", dataset.name), width=300
        ).strip()
        clicked = st.button(
            "Fit", f"fit-{dataset.id}", type="primary", icon=":material/play_arrow:"
        )
    st.caption("It needs no settings, and takes about a minute for each thousand photos.")
    if clicked:
        workspace.vacant("classifier", name)
        start_job(workspace, dataset.item, f"Fit {name}", "fit", dataset=dataset.id, name=name)


def refit_button(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not dataset or saved.record.kind != "auto" or not workspace.owns(saved.item):
        return
    if st.button("Refit", f"refit-{saved.item.id}", icon=":material/refresh:"):
        options = {"dataset": dataset.id, "name": saved.item.id, "replace": True}
        start_job(workspace, saved.item, f"Refit {saved.name}", "fit", **options)


def model_card(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    card = ModelCard(saved.record)
    st.markdown(text(card.summary()))
    if card.needs_photos:
        st.info(f"More photos would help most in: {text(', '.join(card.needs_photos))}.")
    st.dataframe(card.by_class.round(2), hide_index=True)
    chart(confusion_matrix(card.matrix, card.classes), "card-confusion")


def mistakes(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not dataset:
        st.info("The photos of this classifier's dataset are not available here.")
        return
    record, editor, table = saved.record, Editor(dataset, workspace), dataset.table
    classes = [current_name(name, dataset) for name in record.classes]
    held = set(zip(table.file.tolist(), table.label.tolist(), strict=True))
    wrong = [
        n for n in ModelCard(record).mistakes if (record.files[n], classes[record.truth[n]]) in held
    ]
    st.markdown(
        f"{len(wrong):,} mistakes, the most confident first. Some may be wrong labels: "
        "correct those, then refit."
    )
    editor.undo_button()
    shown = wrong[page_of(len(wrong), 12, "mistakes")]
    with st.container(horizontal=True):
        for n in shown:
            truth, called = classes[record.truth[n]], classes[record.called[n]]
            rows = table[(table.file == record.files[n]) & (table.label == truth)]
            with st.container(border=True, width=190):
                picture(
                    view_of(dataset.stored(rows)[0]),
                    f"Labelled {truth}; called {called} ({record.confidence[n]:.0%})",
                )
                edit = Edit(action="relabel", rows=tuple(rows.index), label=called)
                editor.button("The call is right", edit, str(n))
                editor.relabel_box(rows.index, str(n))


def export(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    show_jobs(workspace, saved.item, "export_classifier", saved.revision)
    if st.button("Export as ONNX", f"export-{saved.item.id}", type="primary"):
        start_job(
            workspace,
            saved.item,
            f"Export {saved.name}",
            "export_classifier",
            classifier=saved.item.id,
            out=f"{OUTPUT}/classifier.onnx",
        )
    st.caption("To use it, install onnxruntime, NumPy and Pillow:")
    st.code((resources.files("lab.classifiers") / "onnx_example.txt").read_text(), "python")
