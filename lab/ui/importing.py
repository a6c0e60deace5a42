"""The Data page's forms for a new dataset and for more photos."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import streamlit as st

from lab.data.dataset import Dataset
from lab.data.layouts import Layout
from lab.data.layouts.listing import Listing
from lab.items import Item
from lab.jobs.queue import INPUT
from lab.ui.editor import Editor
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import friendly, text
from lab.ui.uploads import (
    Source,
    choose_source,
    limits_for,
    reset_source,
    source_round,
    stage,
    upload_limit,
)
from lab.workflows.importing import preview_layout
from lab.workspace import Workspace

LAYOUT_NAMES = {
    "auto": "Detect it",
    "folders": "One folder a class",
    "table": "A label table",
    "prefix": "Class starts the file name",
    "voc": "Pascal VOC boxes",
    "coco": "COCO boxes",
    "yolo": "YOLO boxes",
}


@st.cache_data(show_spinner="Looking at the files", max_entries=8, ttl=120)
def _preview(source: Path, options: dict[str, Any], workspace_json: str) -> Listing:
    workspace = Workspace.model_validate_json(workspace_json)
    return preview_layout(source, limits=limits_for(workspace), workspace=workspace, **options)


def _confirmed_layout(source: Source, workspace: Workspace, key: str) -> dict[str, Any] | None:
    """Show how the source reads, and let the user change that. None if it does not read."""
    summary, key = st.container(), f"{key}-{source_round(key)}"  # No choice outlives its source.
    with st.expander("Change the layout"):
        layout = st.selectbox(
            "Layout", get_args(Layout), format_func=LAYOUT_NAMES.__getitem__, key=f"{key}-layout"
        )
        level = st.number_input(
            "Class level",
            1,
            9,
            None,
            key=f"{key}-level",
            help="In nested folders, 1 is the outermost that differs.",
        )
        table = st.file_uploader(
            "Label table",
            ["csv", "tsv", "xlsx", "json"],
            key=f"{key}-table",
            max_upload_size=upload_limit(workspace),
        )
    with summary, friendly():
        options = {
            "layout": layout,
            "class_level": level,
            "labels": table and stage([table], workspace).path,
        }
        listing = _preview(source.path, options, workspace.model_dump_json())
        counts = Counter(entry.label for entry in listing.entries).most_common()
        st.success(
            f"Read as **{text(listing.description)}**: "
            f"{len(listing.entries):,} images in {len(counts)} classes."
        )
        st.caption(text(", ".join(f"{label} {count:,}" for label, count in counts[:30])))
        show_set_aside(listing.set_aside)
        return options
    return None


def show_set_aside(set_aside: dict[str, str]) -> None:
    if set_aside:
        with st.expander(f"{len(set_aside):,} set aside"):
            st.dataframe(pd.DataFrame(set_aside.items(), columns=["File", "Why"]), hide_index=True)


def _submit(
    workspace: Workspace,
    item: Item | None,
    title: str,
    workflow: str,
    source: Source,
    key: str,
    **arguments: Any,
) -> None:
    reset_source(key)
    place = INPUT if source.uploads else source.path
    start_job(
        workspace,
        item,
        title,
        workflow,
        source.uploads,
        source=place,
        limits=limits_for(workspace),
        **arguments,
    )


def _link_choice(source: Source, key: str) -> bool:
    return (
        not source.uploads
        and source.path.is_dir()
        and st.checkbox(
            "Leave the photos in place",
            key=f"{key}-link",
            help="It saves room. The lab then needs those files where they are, unchanged.",
        )
    )


def import_form(workspace: Workspace) -> None:
    source = choose_source(workspace, "import")
    if not source or not (options := _confirmed_layout(source, workspace, "import")):
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input(
            "Name", workspace.unused_name("dataset", source.name), width=260
        ).strip()
        split = st.text_input("Train/val/test", placeholder="Yours, or 70/15/15", width=180)
        link = _link_choice(source, "import")
        clicked = st.button("Import", type="primary")
    if clicked:
        workspace.vacant("dataset", name)
        _submit(
            workspace,
            None,
            f"Import {name}",
            "import_dataset",
            source,
            "import",
            name=name,
            split=split or None,
            link=link,
            **options,
        )


def add_form(dataset: Dataset, workspace: Workspace) -> None:
    workspace.writable("dataset", dataset.id)
    key = f"add-{dataset.id}"
    show_jobs(workspace, dataset.item, "add_photos", dataset.revision)
    if any(change.action == "add" for change in dataset.record.history[-1:]):
        Editor(dataset, workspace).undo_button()
    label = st.selectbox(
        "Class",
        dataset.classes,
        None,
        key=f"{key}-class-{source_round(key)}",  # It empties with the uploader.
        placeholder="Read it from the files",
        accept_new_options=True,
        width=420,
    )
    if not (source := choose_source(workspace, key)):
        return
    if not (options := {"label": label} if label else _confirmed_layout(source, workspace, key)):
        return
    link = _link_choice(source, key)
    if st.button("Add", f"{key}-go", type="primary"):
        _submit(
            workspace,
            dataset.item,
            f"Add photos to {dataset.name}",
            "add_photos",
            source,
            key,
            dataset=dataset.id,
            link=link,
            **options,
        )
