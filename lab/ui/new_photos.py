"""The Classify page's calls on new photos. They stay until others are given, whatever the tab."""

import secrets
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import pandas as pd
import streamlit as st
from PIL import Image

from lab import progress
from lab.classifiers.saved import SavedClassifier
from lab.data.dataset import Dataset
from lab.data.decode import decode
from lab.data.intake import current_name
from lab.data.originals import digest_of
from lab.data.sources import open_source, read_file
from lab.errors import LabError
from lab.jobs.queue import INPUT
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import text
from lab.ui.uploads import Source, choose_source, limits_for, reset_source
from lab.ui.widgets import gallery, picture
from lab.workflows.demo import simulate_photos
from lab.workflows.predict import COLUMNS, Prediction, classify_files, heat_map, nearest_references
from lab.workspace import Workspace, folder_names

VISITOR_PHOTOS = 1000  # Classifying runs in the server, outside the queue.
STATUSES = {
    "ok": ":green-badge[ok]",
    "unsure": ":orange-badge[unsure] No class stands out.",
    "unfamiliar": ":red-badge[unfamiliar] It is unlike anything in training.",
}


@dataclass(frozen=True)
class Calls:
    source: Source
    revision: str  # of the classifier
    rows: list[Prediction]
    digests: list[str]  # of each file, as it was when it was classified
    key: str


def _classified(saved: SavedClassifier, source: Source, workspace: Workspace) -> Calls:
    limits = limits_for(workspace).model_copy(
        update={"files": VISITOR_PHOTOS} if workspace.host else {}
    )
    bar = st.progress(0.0, "Loading the classifier")
    try:
        with (
            progress.listening(lambda fraction, _: bar.progress(fraction, "Classifying")),
            open_source(source.path, workspace.home, limits) as files,
        ):
            rows, digests = map(list, zip(*classify_files(saved, files), strict=True))
    finally:
        bar.empty()
    return Calls(source, saved.revision, rows, digests, secrets.token_hex(4))


def _current_calls(saved: SavedClassifier, workspace: Workspace) -> Calls | None:
    kept: dict[str, Calls] = st.session_state.setdefault("_calls", {})
    source, calls = choose_source(workspace, "classify", camera=True), kept.get(saved.item.id)

    def clear() -> None:
        reset_source("classify")
        kept.pop(saved.item.id, None)

    with st.container(horizontal=True):
        if saved.record.simulated and not source and st.button("Try fresh simulated photos"):
            seed = 1 + secrets.randbelow(10**6)
            folder = workspace.home / "uploads" / f"simulated-{seed}"
            simulate_photos(folder, per_class=2, seed=seed)
            source = Source(folder, "simulated", folder)
        if calls and not source:
            source = calls.source
        if not source:
            return None
        again = not source.uploads and st.button("Read the folder again", type="tertiary")
        st.button("Clear these photos", on_click=clear, type="tertiary")
    if again or not calls or (calls.source, calls.revision) != (source, saved.revision):
        kept[saved.item.id] = _classified(saved, source, workspace)
    return kept[saved.item.id]


@st.cache_data(max_entries=32, show_spinner=False)
def _classified_file(source: Path, name: str, digest: str, _workspace: Workspace) -> bytes:
    """The very bytes that the call was made on, or an error."""
    with open_source(source, _workspace.home, limits_for(_workspace)) as files:
        path = files.get(PurePosixPath(name))
        if not path or digest_of(content := read_file(path)) != digest:
            raise LabError(f"{name} has changed or gone since this call. Read the folder again.")
    return content


@st.cache_data(max_entries=32, show_spinner="Finding what decided it")
def _explained(
    _saved: SavedClassifier, revision: str, photo: bytes
) -> tuple[Image.Image, list[int]]:
    image = decode(photo, levels=_saved.record.levels)
    return heat_map(_saved, image), nearest_references(_saved, image)


def new_photos(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    if not (calls := _current_calls(saved, workspace)):
        return
    left, right = st.columns(2, gap="medium")
    with left:
        statuses = Counter(row["status"] for row in calls.rows)
        counts = [f"**{count:,}** {status}" for status, count in statuses.items()]
        st.markdown(" · ".join([text(calls.source.name), *counts]))
        bar = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
        event = st.dataframe(
            pd.DataFrame(calls.rows),
            key=f"calls-{calls.key}",
            hide_index=True,
            column_config={"confidence": bar},
            on_select="rerun",
            selection_mode="single-row",
        )
        st.download_button(
            "Download CSV", csv_bytes(calls.rows, COLUMNS), "predictions.csv", on_click="ignore"
        )
    number = next(iter(event["selection"]["rows"]), 0)
    row = calls.rows[number]
    with right:
        if row["status"] == "unreadable":
            st.warning(text(f"{row['path']}: {row['note']}"))
            return
        photo = _classified_file(calls.source.path, row["path"], calls.digests[number], workspace)
        _one_photo(saved, row, photo, dataset)
        if dataset and workspace.owns(dataset.item):
            _offer_to_add(row, photo, dataset, workspace)


def _one_photo(
    saved: SavedClassifier, row: Prediction, photo: bytes, dataset: Dataset | None
) -> None:
    st.markdown(
        f"**{text(row['label'])}**, {row['confidence']:.0%} sure. {STATUSES[row['status']]}"
    )
    plain, heated = st.columns(2)
    with plain, st.container(key="classified-photo"):
        picture(decode(photo, levels=saved.record.levels), row["path"])
    heat, nearest = _explained(saved, saved.revision, photo)
    with heated:
        picture(heat, "Orange: without this part, the call weakens most")
    if not dataset:
        return
    files, held = [saved.record.reference_files[n] for n in nearest], dataset.rows_by_file
    rows = held.loc[[file for file in files if file in held.index]]
    if len(rows):
        st.caption("The nearest training photos")
        gallery([stored.view() for stored in dataset.stored(rows)], rows.label.tolist())


def _offer_to_add(row: Prediction, photo: bytes, dataset: Dataset, workspace: Workspace) -> None:
    key = f"{dataset.id}-{digest_of(photo)}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        known = list(dict.fromkeys([current_name(row["label"], dataset), *dataset.classes]))
        label = st.selectbox(
            "It really shows", known, key=f"really-{key}", accept_new_options=True, width=260
        )
        clicked = st.button("Add it to the dataset", f"add-{key}")
    show_jobs(workspace, dataset.item, "add_photos", dataset.revision)
    if clicked:
        with new_folder(folder := workspace.home / "uploads" / secrets.token_hex(8)) as partial:
            (partial / folder_names([PurePosixPath(row["path"]).name])[0]).write_bytes(photo)
        start_job(
            workspace,
            dataset.item,
            f"Add a photo to {dataset.name}",
            "add_photos",
            folder,
            source=INPUT,
            dataset=dataset.id,
            label=label,
        )
