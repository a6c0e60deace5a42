"""The Classify page: new photos, the model card, the mistakes and the export."""

import secrets
from collections import Counter
from importlib import resources
from pathlib import Path, PurePosixPath

import pandas as pd
import streamlit as st
from PIL import Image

from lab import progress
from lab.charts.scores import confusion_matrix
from lab.classifiers.saved import SavedClassifier
from lab.data.dataset import Dataset, load_stored
from lab.data.decode import decode
from lab.data.sources import open_source
from lab.evaluation.card import ModelCard
from lab.jobs.queue import INPUT, OUTPUT
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder
from lab.ui.auditing import Editor
from lab.ui.jobs import show_jobs, start_job, weights_notice
from lab.ui.session import text
from lab.ui.uploads import Source, choose_source, limits_for
from lab.ui.widgets import chart, gallery, page_of, picture
from lab.workflows.demo import simulate_photos
from lab.workflows.predict import COLUMNS, Prediction, heat_map, nearest_references, predict
from lab.workspace import Workspace, folder_names

VISITOR_PHOTOS = 1000  # Classifying runs in the server, outside the queue.
STATUSES = {
    "ok": ":green-badge[ok]",
    "unsure": ":orange-badge[unsure] No class stands out.",
    "unfamiliar": ":red-badge[unfamiliar] It is unlike anything in training.",
}


def fit_form(dataset: Dataset, workspace: Workspace) -> None:
    weights_notice(workspace, "Fitting a classifier", "dinov2")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", workspace.unused_name("classifier", dataset.name), width=300
        ).strip()
        clicked = st.button("Fit", type="primary", icon=":material/play_arrow:")
    st.caption("It needs no settings, and takes about a minute for each thousand photos.")
    if clicked:
        workspace.vacant("classifier", name)
        start_job(workspace, f"Fit {name}", "fit", dataset=dataset.name, name=name)


def _source(saved: SavedClassifier, workspace: Workspace) -> Source | None:
    source = choose_source(workspace, "classify", camera=True)
    if source or not saved.record.simulated:
        return source
    if st.button("Try fresh simulated photos"):
        st.session_state["_fresh"] = 1 + secrets.randbelow(10**6)
    if not (seed := st.session_state.get("_fresh")):
        return None
    if not (folder := workspace.home / "uploads" / f"simulated-{seed}").exists():
        simulate_photos(folder, per_class=2, seed=seed)
    return Source(folder, "simulated")


def _predictions(saved: SavedClassifier, source: Source, workspace: Workspace) -> list[Prediction]:
    identity = (saved.folder, saved.record.weights, source.path)
    again = not source.uploads and st.button("Read the folder again", type="tertiary")
    if again or st.session_state.get("_predicted", [None])[0] != identity:
        limits = limits_for(workspace).model_copy(
            update={"files": VISITOR_PHOTOS} if workspace.host else {}
        )
        bar = st.progress(0.0, "Loading the classifier")
        with progress.listening(lambda fraction, _: bar.progress(fraction, "Classifying")):
            st.session_state["_predicted"] = (
                identity,
                predict(saved.name, source.path, limits=limits, workspace=workspace),
            )
        bar.empty()
    return st.session_state["_predicted"][1]


@st.cache_data(max_entries=32, show_spinner=False)
def _original(source: Path, name: str, _workspace: Workspace) -> bytes:
    with open_source(source, _workspace.home, limits_for(_workspace)) as files:
        return files[PurePosixPath(name)].read_bytes()


@st.cache_data(max_entries=32, show_spinner="Finding what decided it")
def _explained(
    _saved: SavedClassifier, weights: str, photo: bytes
) -> tuple[Image.Image, list[int]]:
    return heat_map(_saved, decode(photo)), nearest_references(_saved, decode(photo))


def new_photos(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not (source := _source(saved, workspace)):
        return
    rows = _predictions(saved, source, workspace)
    left, right = st.columns(2, gap="medium")
    with left:
        st.markdown(
            " · ".join(
                f"**{count:,}** {status}"
                for status, count in Counter(row["status"] for row in rows).items()
            )
        )
        bar = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
        event = st.dataframe(
            pd.DataFrame(rows),
            hide_index=True,
            column_config={"confidence": bar},
            on_select="rerun",
            selection_mode="single-row",
        )
        st.download_button(
            "Download CSV", csv_bytes(rows, COLUMNS), "predictions.csv", on_click="ignore"
        )
    row = rows[next(iter(event["selection"]["rows"]), 0)]
    with right:
        if row["status"] == "unreadable":
            st.warning(text(f"{row['path']}: {row['note']}"))
        else:
            _one_photo(
                saved, row, _original(source.path, row["path"], workspace), dataset, workspace
            )


def _one_photo(
    saved: SavedClassifier,
    row: Prediction,
    photo: bytes,
    dataset: Dataset | None,
    workspace: Workspace,
) -> None:
    record = saved.record
    st.markdown(
        f"**{text(row['label'])}**, {row['confidence']:.0%} sure. {STATUSES[row['status']]}"
    )
    plain, heated = st.columns(2)
    with plain:
        picture(decode(photo), row["path"])
    heat, nearest = _explained(saved, record.weights, photo)
    with heated:
        picture(heat, "Orange: without this part, the call weakens most")
    if not dataset:
        return
    if nearest := [n for n in nearest if dataset.file(record.reference_files[n]).exists()]:
        st.caption("The nearest training photos")
        gallery(
            [load_stored(dataset.file(record.reference_files[n])) for n in nearest],
            [record.classes[record.reference_labels[n]] for n in nearest],
        )
    if workspace.owns("dataset", dataset.name):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            known = list(dict.fromkeys([row["label"], *dataset.classes]))
            label = st.selectbox("It really shows", known, accept_new_options=True, width=260)
            clicked = st.button("Add it to the dataset")
        if clicked:
            with new_folder(folder := workspace.home / "uploads" / secrets.token_hex(8)) as partial:
                (partial / folder_names([PurePosixPath(row["path"]).name])[0]).write_bytes(photo)
            start_job(
                workspace,
                f"Add a photo to {dataset.name}",
                "add_photos",
                folder,
                source=INPUT,
                dataset=dataset.name,
                label=label,
            )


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
    record, editor = saved.record, Editor(dataset, workspace)
    held = set(zip(dataset.table.file, dataset.table.label, strict=True))
    wrong = [
        n
        for n in ModelCard(record).mistakes
        if (record.files[n], record.classes[record.truth[n]]) in held
    ]
    st.markdown(
        f"{len(wrong):,} mistakes, the most confident first. Some may be wrong labels: "
        "correct those, then refit."
    )
    editor.undo_button()
    shown = wrong[page_of(len(wrong), 12, "mistakes")]
    with st.container(horizontal=True):
        for n in shown:
            truth, called = record.classes[record.truth[n]], record.classes[record.called[n]]
            rows = dataset.table.index[
                (dataset.table.file == record.files[n]) & (dataset.table.label == truth)
            ].tolist()
            with st.container(border=True, width=190):
                picture(
                    load_stored(dataset.file(record.files[n])),
                    f"Labelled {truth}; called {called} ({record.confidence[n]:.0%})",
                )
                editor.button(
                    "The call is right", f"right-{n}", action="relabel", rows=rows, label=called
                )
                editor.relabel_box(rows, f"correct-{n}")


def export(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    show_jobs(workspace, "export_classifier")
    if st.button("Export as ONNX", type="primary"):
        start_job(
            workspace,
            f"Export {saved.name}",
            "export_classifier",
            classifier=saved.name,
            out=f"{OUTPUT}/classifier.onnx",
        )
    st.caption("To use it, install onnxruntime, NumPy and Pillow:")
    st.code((resources.files("lab.classifiers") / "onnx_example.txt").read_text(), "python")
