"""The Data page's forms for a new dataset and for more photos."""

from collections import Counter
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

import pandas as pd
import streamlit as st

from lab.data.dataset import Dataset
from lab.data.layouts.label_files import TITLES
from lab.data.layouts.listing import Listing
from lab.data.limits import Limits
from lab.data.reading import Layout
from lab.data.sources import folder_of_labels, is_label_file
from lab.data.split import parse_shares
from lab.data.text import ENCODINGS
from lab.items import Item
from lab.jobs.queue import INPUT
from lab.sharing import Rights
from lab.storage import fingerprint
from lab.ui.editor import Editor
from lab.ui.jobs import show_jobs, start_job
from lab.ui.session import friendly, text
from lab.ui.uploads import (
    Source,
    choose_source,
    reset_source,
    source_round,
    staged_file,
)
from lab.ui.widgets import picture
from lab.wording import counted
from lab.workflows.importing import preview_layout
from lab.workspace import Workspace

LAYOUT_NAMES = TITLES | {
    "auto": "Detect it",
    "folders": "One folder a class",
    "table": "A label table",
    "prefix": "Class starts the file name",
}
ARRANGEMENTS = (
    "Put each class in a folder of its own, start each file's name with its class, or add a table "
    "with the columns `file` and `label`. Masks, and exports in COCO, Pascal VOC, YOLO, LabelMe, "
    "CVAT and Label Studio formats, work as they come."
)
MARKS_ON = {"upright": "The upright photo", "stored": "The pixels as stored"}


def _state_of(source: Path) -> str:
    """Changes when any of its files does."""
    folder = folder_of_labels(source) if is_label_file(source) else source
    stamps = []
    for path in islice(chain([source], folder.rglob("*")), Limits().files):
        with suppress(OSError):
            stamps.append((path, (status := path.stat()).st_size, status.st_mtime_ns))
    return fingerprint(stamps)


@st.cache_resource(show_spinner="Looking at the files", max_entries=8, ttl=600)
def _preview(source: str, state: str, options: dict[str, Any], workspace_json: str) -> Listing:
    workspace = Workspace.model_validate_json(workspace_json)
    return preview_layout(
        Path(source), limits=Rights(workspace).source_limits, workspace=workspace, **options
    )


def _reading_choices(workspace: Workspace, key: str) -> dict[str, Any]:
    with st.container(horizontal=True):
        choices = {
            "layout": st.selectbox(
                "Layout",
                get_args(Layout),
                format_func=LAYOUT_NAMES.__getitem__,
                key=f"{key}-layout",
                width=240,
            ),
            "class_level": st.number_input(
                "Class level",
                1,
                9,
                None,
                key=f"{key}-level",
                width=160,
                help="In nested folders, 1 is the outermost that differs.",
            ),
            "encoding": st.selectbox(
                "Encoding",
                ENCODINGS,
                None,
                ENCODINGS.__getitem__,
                f"{key}-encoding",
                help="Of label files and of the names in a zip.",
                placeholder="Unicode or Western",
                width=260,
            ),
            "marks_on": st.selectbox(
                "Marks were drawn on",
                MARKS_ON,
                None,
                MARKS_ON.__getitem__,
                f"{key}-marks",
                help="It matters only for photos that their EXIF data turns.",
                placeholder=MARKS_ON["upright"],
                width=240,
            ),
            "good": st.text_input(
                "Good class",
                key=f"{key}-good",
                help="The class of photos with no defect.",
                width=200,
            ).strip()
            or None,
            "group_by": st.text_input(
                "Specimen in the path",
                key=f"{key}-group",
                placeholder=r"clip\d+",
                width=200,
                help="A regular expression. Photos with equal matches stay together.",
            )
            or None,
        }
    table = st.file_uploader(
        "Label file",
        ["csv", "tsv", "txt", "xlsx", "json", "xml"],
        key=f"{key}-table",
        max_upload_size=Rights(workspace).upload_mb,
    )
    return choices | {"labels": table and str(staged_file(table, workspace))}


def _confirmed_layout(
    source: Source, workspace: Workspace, key: str, dataset: Dataset | None = None
) -> dict[str, Any] | None:
    """Show how the source reads, and let the user change that. None if it does not read."""
    summary = st.container()
    with st.expander("Change the layout"):
        choices = _reading_choices(
            workspace, f"{key}-{source_round(key)}"
        )  # None outlives its source.
    with summary, friendly():
        state = fingerprint([_state_of(source.path), dataset and dataset.revision])
        options = choices | {"dataset": dataset and dataset.id}
        _show_listing(_preview(str(source.path), state, options, workspace.model_dump_json()))
        return choices
    return None


def _show_listing(listing: Listing) -> None:
    counts = Counter(entry.label for entry in listing.entries).most_common()
    images = counted(len(listing.entries), "image")
    if (photos := len({entry.name for entry in listing.entries})) != len(listing.entries):
        images = f"{counted(photos, 'photo')} with {len(listing.entries):,} marks"
    st.success(
        f"Read as **{text(listing.description)}**: {images} in "
        f"{counted(len(counts), 'class')}; {len(listing.set_aside):,} set aside."
    )
    st.caption(text(", ".join(f"{label} {count:,}" for label, count in counts[:30])))
    with st.container(horizontal=True, key="examples"):
        for image, labels in listing.examples:
            picture(image, labels, 300)
    for note in listing.notes:
        st.info(text(note))
    show_set_aside(listing.set_aside)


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
        limits=Rights(workspace).source_limits,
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
    st.caption(ARRANGEMENTS)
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
        workspace.vacant("dataset", name)  # Both checks come before the job takes the upload.
        if split:
            parse_shares(split)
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
    if not workspace.owns(dataset.item):
        st.info("This dataset is read-only. Use Import photos, above, to make one of your own.")
        return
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
    if not (
        options := {"label": label} if label else _confirmed_layout(source, workspace, key, dataset)
    ):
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
