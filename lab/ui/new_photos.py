"""The Classify page's calls on new photos. A job makes them, and they are kept."""

import secrets
from datetime import datetime
from functools import lru_cache
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd
import streamlit as st

from lab.charts.overlay import enlarged, with_boxes, with_heat
from lab.classifiers.inspection import UNFAMILIAR
from lab.classifiers.occlusion import evidence
from lab.classifiers.saved import SavedClassifier
from lab.data.dataset import Dataset
from lab.data.decode import shrink
from lab.data.intake import current_name
from lab.jobs.queue import INPUT
from lab.sharing import Rights
from lab.spreadsheet import csv_bytes
from lab.storage import new_folder
from lab.ui import address
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import text
from lab.ui.uploads import Source, choose_source, reset_source
from lab.ui.widgets import download_name, gallery, picture, view_of
from lab.workflows.calls import Batch, KeptCall, batch_folders, forget_batch
from lab.workflows.demo import simulate_photos
from lab.workflows.predict import FINDING_COLUMNS
from lab.workspace import Workspace, folder_names

SURENESS = {
    "ok": "sure",
    "unsure": "unsure",
    "unfamiliar": "unfamiliar",
    "unreadable": "unreadable",
}
REMARKS = {"unsure": "no class stands out", "unfamiliar": UNFAMILIAR}
DECISIONS = {
    "pass": ":green-badge[Pass]",
    "fail": ":red-badge[Fail]",
    "review": ":orange-badge[Review] Look at this part yourself.",
}
MAX_LISTED = 12  # findings

_batch = lru_cache(maxsize=16)(Batch)  # A batch never changes.


def new_photos(saved: SavedClassifier, dataset: Dataset | None, workspace: Workspace) -> None:
    folders = batch_folders(saved, workspace)
    with st.expander("Classify photos", not folders, icon=":material/upload:"):
        _form(saved, workspace)
    left, right = st.columns(2, gap="medium")
    with left:
        show_jobs(workspace, saved.item, "keep_calls")
        if not (batch := _chosen({folder.name: _batch(folder) for folder in folders})):
            return
        if batch.record.revision != saved.revision:
            st.warning("These calls were made before the classifier's latest change.")
        number = _table(batch)
    with right:
        call = batch.record.calls[number]
        if call.row["status"] == "unreadable":
            st.warning(text(f"{call.row['path']}: {call.row['note']}"))
            return
        _one_photo(saved, batch, number)
        if dataset:
            _nearest(call, dataset)
        if dataset and workspace.owns(dataset.item):
            _offer_to_add(batch, number, dataset, workspace)


def _form(saved: SavedClassifier, workspace: Workspace) -> None:
    source = choose_source(workspace, "classify", camera=True)
    with st.container(horizontal=True):
        clicked = st.button(
            "Classify", f"classify-{saved.item.id}", type="primary", disabled=not source
        )
        if saved.record.simulated and st.button("Try fresh simulated photos"):
            seed = 1 + secrets.randbelow(10**6)
            folder = workspace.home / "uploads" / f"simulated-{seed}"
            simulate_photos(folder, per_class=2, seed=seed)
            source, clicked = Source(folder, "simulated", folder), True
    if not (clicked and source):
        return
    title = source.name
    if source.uploads:
        reset_source("classify")
        if (files := sum(path.is_file() for path in source.uploads.iterdir())) > 1:
            title = f"{files:,} files"
    address.put(calls=None)
    start_job(
        workspace,
        saved.item,
        f"Classify {title}",
        "keep_calls",
        source.uploads,
        classifier=saved.item.id,
        source=INPUT if source.uploads else source.path,
        title=title,
        uploaded=bool(source.uploads),
        limits=Rights(workspace).source_limits,
    )


def _chosen(batches: dict[str, Batch]) -> Batch | None:
    """The one in the address, or else the latest."""
    if not batches:
        return None

    def title(name: str) -> str:
        made = datetime.fromtimestamp(int(name) / 1e9)
        return f"{batches[name].record.title}, {made:%d %b %H:%M:%S}"

    def forget(folder: Path) -> None:
        forget_batch(folder)
        address.put(calls=None)

    wanted = address.get("calls") or next(iter(batches))
    batch = batches.get(wanted)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tie = address.tied("calls", batch and wanted)
        st.selectbox("Batch", batches, None, format_func=title, width=360, **tie)
        if not batch:
            st.warning("That batch is not here. Choose another.")
            return None
        st.button(
            "Delete these calls",
            f"forget-{wanted}",
            on_click=forget,
            args=[batch.folder],
            type="tertiary",
        )
    return batch


def _table(batch: Batch) -> int:
    """Returns the photo that is selected."""
    record = batch.record
    rows = [call.row for call in record.calls]
    table = pd.DataFrame(rows).assign(findings=[len(call.findings) for call in record.calls])
    table["call"] = table.status.map(SURENESS)  # "ok" would read as "the part is fine".
    lead = "decision" if "decision" in table else "call"
    counts = [f"**{count:,}** {name}" for name, count in table[lead].value_counts().items()]
    st.markdown(" · ".join([text(record.title), *counts]))
    bar = st.column_config.ProgressColumn(min_value=0, max_value=1, format="percent")
    event = st.dataframe(
        table[
            [
                name
                for name in ("path", "decision", "call", "label", "confidence", "findings")
                if name in table
            ]
        ],
        key=f"calls-{batch.folder.name}",
        hide_index=True,
        column_config={"confidence": bar, "path": st.column_config.Column(width=170)},
        on_select="rerun",
        selection_mode="single-row",
    )
    found = [finding for call in record.calls for finding in call.findings]
    with st.container(horizontal=True):
        st.download_button(
            "Download the calls",
            lambda: csv_bytes(rows, record.columns),
            download_name(f"{record.title} predictions", "csv"),
            on_click="ignore",
        )
        if found:
            st.download_button(
                "Download the findings",
                lambda: csv_bytes(found, FINDING_COLUMNS),
                download_name(f"{record.title} findings", "csv"),
                on_click="ignore",
            )
    return next(iter(event["selection"]["rows"]), 0)


@st.cache_data(max_entries=32, show_spinner="Finding what decided it")
def _evidence(
    _saved: SavedClassifier, _batch: Batch, number: int, batch: Path, revision: str
) -> np.ndarray:
    return evidence(_saved, shrink(_batch.preview(number)))


def _one_photo(saved: SavedClassifier, batch: Batch, number: int) -> None:
    call = batch.record.calls[number]
    row = call.row
    note = row["note"] or REMARKS.get(row["status"])
    remark = f"{note.capitalize()}." if note else ""
    verdict = DECISIONS.get(row.get("decision", ""), "")
    st.markdown(f"**{text(row['label'])}**, {row['confidence']:.0%} sure. {remark} {verdict}")
    photo, heat, caption = enlarged(batch.preview(number)), batch.heat(number), row["path"]
    if st.toggle("Show the map", heat is None, key="show-map"):
        if heat is None:
            photo = with_heat(photo, _evidence(saved, batch, number, batch.folder, saved.revision))
            caption += ". Orange: without this part, the call weakens most"
        else:
            # From its usual level to its peak, so that a faint finding shows too.
            low, high = np.median(heat), max(heat.max(), 0 if call.findings else 0.5)
            photo = with_heat(photo, ((heat - low) / (high - low + 1e-6)).clip(0) ** 2)
    boxes = [(f["x0"], f["y0"], f["x1"], f["y1"]) for f in call.findings]
    with st.container(key="classified-photo"):
        picture(with_boxes(photo, boxes, call.size or photo.size), caption, "content")
    listed = enumerate(call.findings[:MAX_LISTED], 1)
    if call.findings:
        st.markdown(
            " · ".join(f"**Box {n}:** {text(f['label'])} ({f['score']:.2f})" for n, f in listed)
        )


def _nearest(call: KeptCall, dataset: Dataset) -> None:
    held = dataset.rows_by_file
    if len(rows := held.loc[[file for file in call.nearest if file in held.index]]):
        st.caption("The nearest training photos")
        gallery([view_of(stored) for stored in dataset.stored(rows)], rows.label.tolist())


def _offer_to_add(batch: Batch, number: int, dataset: Dataset, workspace: Workspace) -> None:
    call = batch.record.calls[number]
    key = f"{dataset.id}-{call.digest}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        known = list(dict.fromkeys([current_name(call.row["label"], dataset), *dataset.classes]))
        label = st.selectbox(
            "It really shows", known, key=f"really-{key}", accept_new_options=True, width=260
        )
        clicked = st.button("Add it to the dataset", f"add-{key}")
    show_jobs(workspace, dataset.item, "add_photos", dataset.revision)
    if clicked:
        photo, name = batch.original(number, workspace), PurePosixPath(call.row["path"]).name
        with new_folder(folder := workspace.home / "uploads" / secrets.token_hex(8)) as partial:
            (partial / folder_names([name])[0]).write_bytes(photo)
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
